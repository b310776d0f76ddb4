package textfile

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
)

// file is an input as a survey has found it.
type file struct {
	input
	layout
	untidy  bool   // DuckDB would not read it as we do
	copied  string // the path of a tidy copy
	longest int    // bytes in a row
	lastRow Note   // on a row that is labelled as totals, and is data
	filler  Note   // the first record that was left out between the rows
}

// rows visits the text of each row, with the line on which it starts. length returns that of the row that some
// text starts with. If the row may go on beyond the text, it is asked again with more. skip, if not nil, is now and then
// offered the text after a row, and returns the lines at its start that need no visit.
func (f *file) rows(ctx context.Context, skip func(text string, line int) skimmed, length func(text string) int, visit func(row string, line int) error) error {
	raw, err := os.Open(f.path)
	if err != nil {
		return f.failed("cannot open it", err)
	}
	defer raw.Close()
	src, err := decode(ctx, raw, encoding.Nop)
	block, unoffered := blockBytes, 0
	for text, line := "", 1; err == nil || errors.Is(err, io.EOF); {
		n := length(text)
		switch {
		case n > maxRowBytes:
			return f.at(line).because("the row is longer than the limit of %d MiB, or a quote is not closed", maxRowBytes>>20).fail()
		case n == len(text) && err == nil:
			var more strings.Builder
			more.Grow(n + max(n, block))
			more.WriteString(text)
			_, err = io.CopyN(&more, src, int64(max(n, block)))
			if text = more.String(); skip != nil {
				block, unoffered = min(2*block, skimAhead()), blockBytes
			}
			continue
		case n == 0:
			return nil
		}
		row := text[:n]
		if !utf8.ValidString(row) || f.transcoded && strings.Contains(row, "\ufffd") {
			bad := strings.IndexRune(row, utf8.RuneError)
			at := Note{File: f.name, Line: line + strings.Count(row[:bad], "\n"), Value: strings.TrimSpace(row[strings.LastIndexByte(row[:bad], '\n')+1:])}
			return at.because("the text %s", []string{"is not UTF-8", "has bytes that its encoding lacks"}[count(f.transcoded)]).
				set(OptionEncoding, "to the file's, such as windows-1252, windows-1250 or shift_jis").fail()
		}
		if err := visit(row, line); err != nil {
			return err
		}
		text, line, f.longest = text[n:], line+max(strings.Count(row, "\n"), strings.Count(row, "\r")), max(f.longest, n)
		if unoffered += n; skip != nil && unoffered >= blockBytes {
			if past := skip(text, line); past.lines > 0 {
				text, line, f.longest, unoffered = text[past.bytes:], line+past.lines, max(f.longest, past.longest), 0
			}
		}
	}
	return f.damaged(err)
}
