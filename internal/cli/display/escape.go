// Package display lays out what the commands show to people, so that a terminal can safely print it.
package display

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out the characters that would move a terminal's cursor or reorder its line, and the
// bytes that are not UTF-8.
func Escape(text string) string { return escape(text, "", goSpelling) }

// EscapeLines is Escape for text that may have lines and tabs.
func EscapeLines(text string) string { return escape(text, "\n\t", goSpelling) }

// EscapeJSON is EscapeLines in JSON's spelling, so that JSON keeps its meaning.
func EscapeJSON(text string) string {
	return escape(text, "\n\t", func(character string) string { return fmt.Sprintf(`\u%04x`, []rune(character)[0]) })
}

func goSpelling(character string) string { return strings.Trim(strconv.Quote(character), `"`) }

func escape(text, kept string, spell func(character string) string) string {
	var escaped strings.Builder
	done := 0
	for at, r := range text {
		if r >= ' ' && r < 0x7f || strings.ContainsRune(kept, r) {
			continue
		}
		if _, size := utf8.DecodeRuneInString(text[at:]); r == utf8.RuneError && size == 1 || unicode.IsControl(r) ||
			r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp) {
			escaped.WriteString(text[done:at] + spell(text[at:at+size]))
			done = at + size
		}
	}
	if done == 0 {
		return text
	}
	return escaped.String() + text[done:]
}

// OneLine puts a single space for each run of white space, and escapes other control characters.
func OneLine(text string) string { return Escape(strings.Join(strings.Fields(text), " ")) }

// WriteJSON writes a value and a line end, with what a terminal would act on escaped.
func WriteJSON[T any](to io.Writer, value T, indent string) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", indent)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return err
	}
	_, err := io.WriteString(to, EscapeJSON(text.String()))
	return err
}
