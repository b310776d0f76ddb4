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
