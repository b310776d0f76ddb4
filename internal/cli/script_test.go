package cli

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func TestDecodeScript(t *testing.T) {
	const clean = "-- café 🦆\nSELECT 'two\nlines';\n"
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16 := func(order unicode.Endianness, mark unicode.BOMPolicy) string {
		text, err := unicode.UTF16(order, mark).NewEncoder().String(crlf)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, saved := range map[string]string{
		"clean":              clean,
		"byte-order mark":    "\uFEFF" + clean,
		"CRLF":               crlf,
		"CR":                 strings.ReplaceAll(clean, "\n", "\r"),
		"DOS end of file":    crlf + "\x1a",
		"UTF-16LE":           utf16(unicode.LittleEndian, unicode.UseBOM),
		"UTF-16BE":           utf16(unicode.BigEndian, unicode.UseBOM),
		"UTF-16LE, unmarked": utf16(unicode.LittleEndian, unicode.IgnoreBOM),
		"UTF-16BE, unmarked": utf16(unicode.BigEndian, unicode.IgnoreBOM),
	} {
		if got, err := decodeScript([]byte(saved)); got != clean || err != nil {
			t.Errorf("%s reads as %q, %v", name, got, err)
		}
	}
	for saved, want := range map[string]string{
		"SELECT\n'caf\xe9'":             "line 2 is not UTF-8",
		"SELECT 1\x00 WHERE false":      "line 1 is not UTF-8",
		"\xff\xfe\x00\x00S\x00\x00\x00": "line 1 is not UTF-8",
		"\xff\xfeS\x00E\x00L\x00E\x00C": "ends within a character",
	} {
		if _, err := decodeScript([]byte(saved)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", saved, err, want)
		}
	}
}
