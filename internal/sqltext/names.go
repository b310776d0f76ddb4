package sqltext

import "strings"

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
