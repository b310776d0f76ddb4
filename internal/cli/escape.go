package cli

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Escape spells out the characters that would move a terminal's cursor or reorder its line, and the
// bytes that are not UTF-8.
func Escape(text string) string { return escape(text, "", goSpelling) }

// escapeLines is Escape for text that may have lines and tabs.
func escapeLines(text string) string { return escape(text, "\n\t", goSpelling) }

// escapeJSON is escapeLines in JSON's spelling, so that JSON keeps its meaning.
func escapeJSON(text string) string {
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
