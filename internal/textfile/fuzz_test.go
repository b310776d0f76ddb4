package textfile

import (
	"errors"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"
)

// TestWhatIsSettledCanBeRead holds this package's reading of random text against DuckDB's: a file
// that is read where it lies must give what its UTF-16 twin does, which is read through a copy.
func TestWhatIsSettledCanBeRead(t *testing.T) {
	cells := rapid.SampledFrom([]string{
		"", "", " ", "a", "b c", " d", "NA", "-", "1", "-20", "007", "1.5", "1,5", "1.234", "1 234", "1,234.5", "(3)", "4-", "1e3", "1.", "nan", "0x1F",
		"99999999999999999999", "true", "no", "2025-12-25", "2025-1-2", "25/12/2025", "1/2/25", "2 Jan 2025", "0000-01-01", "10:00", "24:00", "1:05 pm",
		"2025-12-25 10:00", "2025-12-25T10:00:00.5Z", "2025-12-25 1:00:00 +0100", "2025-12-25T10:00Z", "25.12.2025 10:00:00.1234567", "Total", "# x",
		`"`, `""`, `"x"`, `"x""y"`, `"x\"y"`, `"x\y"`, `x"y`, `x "y"`, `'x'`, "\"x\ny\"", "\"x\r\ny\"", `"1,5"`, ` "x" `, `\`,
	})
	rapid.Check(t, func(r *rapid.T) {
		delimiter := rapid.SampledFrom([]string{",", ";", "\t"}).Draw(r, "delimiter")
		end := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(r, "end")
		width := rapid.IntRange(1, 3).Draw(r, "width")
		lines := []string{strings.Join([]string{"aa", "b", "c"}[:width], delimiter)}
		for range rapid.IntRange(1, 3).Draw(r, "rows") {
			lines = append(lines, strings.Join(rapid.SliceOfN(cells, width, width).Draw(r, "row"), delimiter))
		}
		text := strings.Join(lines, end) + end[:len(end)*rapid.IntRange(0, 1).Draw(r, "last")]
		var results []string
		for _, path := range write(t, text, encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), text)) {
			table, err := Open(t.Context(), query, []string{path}, Options{TempDir: t.TempDir()})
			if _, described := errors.AsType[*Error](err); described {
				return
			}
			got, err := show(t.Context(), must(table, err).SQL)
			if err != nil {
				r.Fatalf("%q: %v", text, err)
			}
			results = append(results, got)
		}
		if results[0] != results[1] {
			r.Fatalf("%q gives %q, and its copy %q", text, results[0], results[1])
		}
	})
}
