// Package sqltext writes the pieces of SQL statements, such as quoted names.
package sqltext

import "strings"

// Name quotes an identifier.
func Name(name string) string { return enclose(name, `"`) }

// Text writes an expression whose value is text. It is a plain literal unless the text has a NUL,
// at which DuckDB would take the statement to end.
func Text(text string) string {
	literal := enclose(text, "'")
	if !strings.Contains(text, "\x00") {
		return literal
	}
	return "(" + strings.ReplaceAll(literal, "\x00", "' || chr(0) || '") + ")"
}

// Commas joins the items of a list.
func Commas(items []string) string { return strings.Join(items, ", ") }

func enclose(text, mark string) string {
	return mark + strings.ReplaceAll(text, mark, mark+mark) + mark
}

// Fold returns a name in lower case. As in DuckDB and SQLite, only ASCII letters have a case.
func Fold(name string) string {
	folded := []byte(name)
	for i, c := range folded {
		if 'A' <= c && c <= 'Z' {
			folded[i] += 'a' - 'A'
		}
	}
	return string(folded)
}

// SameName reports whether SQL takes two names for one.
func SameName(a, b string) bool { return len(a) == len(b) && Fold(a) == Fold(b) }

var globEscapes = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

// ExactPath returns the pattern that matches only a path, since DuckDB's readers take each for a glob.
func ExactPath(path string) string { return globEscapes.Replace(path) }
