package textfile

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

const (
	headRows    = 512  // records from which a dialect and a layout are told
	noDelimiter = 0x1f // stands in for one where there is one column
)

// trial is the start of a file as one dialect reads it, without blank rows.
type trial struct {
	dialect
	records []record
	err     error // ended it early
	width   int   // the commonest, above 1
	agree   int   // records of that width
}

// head is a file's first lines.
type head struct {
	file *file
	text string
	skip int
	cut  bool // more follow
}

func (f *file) readHead(ctx context.Context, skip int) (head, error) {
	src, err := f.open(ctx)
	if err != nil {
		return head{}, err
	}
	defer src.Close()
	var text strings.Builder
	r := newRecordReader(f, src, dialect{}, 0)
	for lines := 0; err == nil && text.Len() < maxRowBytes && (lines < 2*headRows && text.Len() < minSampleBytes || lines < 2); {
		var line string
		line, err = r.nextLine()
		text.WriteString(line)
		lines += count(r.line > skip && strings.TrimSpace(line) != "")
	}
	if errors.Is(err, io.EOF) {
		return head{f, text.String(), skip, false}, nil
	}
	return head{f, text.String(), skip, true}, err
}

func (h head) try(d dialect) trial {
	t, r := trial{dialect: d, width: 1}, newRecordReader(h.file, strings.NewReader(h.text), d, h.skip)
	for counts, blank := map[int]int{}, false; len(t.records) < headRows; {
		rec, err := r.next()
		if err != nil {
			if !errors.Is(err, io.EOF) && (!h.cut || r.bytes < len(h.text)) { // the head may end inside quotes
				t.err = err
			}
			break
		}
		if rec.afterBlank, blank = blank, rec.extent() == 0; !blank {
			n := len(rec.cells)
			if counts[n]++; n > 1 && cmp.Or(counts[n]-t.agree, n-t.width) > 0 {
				t.width, t.agree = n, counts[n]
			}
			t.records = append(t.records, rec.clone())
		}
	}
	return t
}

// wordyComma is a comma that cannot be part of a number.
var wordyComma = regexp.MustCompile(`(^|\D),|,(\D|$)`)

// delimiter returns the one that gives the most rows the same number of fields. DuckDB's sniffer is
// misled by titles, footnotes and decimal commas.
func (h head) delimiter(quote byte) (byte, error) {
	best := trial{dialect: dialect{delimiter: noDelimiter}}
	for _, d := range []byte("\t;|,") {
		if !strings.Contains(h.text, string(d)) {
			continue
		}
		t := h.try(dialect{d, quote, quote})
		if t.err != nil { // the quoting is settled later
			t = h.try(dialect{delimiter: d})
		}
		switch narrow := t.agree > 0 && len(t.records[0].cells) == 1; {
		case t.err != nil:
			return 0, t.err
		case t.agree == 0, narrow && 2*t.agree <= len(t.records): // it occurs in some values, no more
		case d == ',' && !wordyComma.MatchString(h.text) && (best.agree >= t.agree || narrow && t.width == 2): // decimal commas
		case cmp.Or(t.agree-best.agree, t.width-best.width) >= 0:
			best = t
		}
	}
	return best.delimiter, nil
}

// findDialect reads the head with the usual quotes, unless those that DuckDB's sniffer finds give a more
// regular table, or enclose the first row.
func (s *survey) findDialect(ctx context.Context, h head, given string) (t trial, err error) {
	t.quote = cmp.Or(s.Quote, `"`)[0] * byte(count(s.Quote != "none"))
	if given == "tab" || given == `\t` || given == "" && s.Format == TSV {
		t.delimiter = '\t'
	} else if given != "" {
		t.delimiter = given[0]
	} else if t.delimiter, err = h.delimiter(t.quote); err != nil {
		return t, err
	}
	t = h.try(dialect{t.delimiter, t.quote, t.quote})
	enclosed := len(t.records) > 0 && strings.HasPrefix(t.records[0].lead(), "'")
	if t.quote == 0 || t.err == nil && !enclosed && (t.width == 1 || t.agree == len(t.records) || !strings.Contains(h.text, "'")) {
		return t, t.err
	}
	path, err := s.save("", func(w *bufio.Writer) error {
		_, err := w.WriteString(h.text)
		return err
	})
	if err != nil {
		return t, h.file.failed("cannot copy it to a temporary file", err)
	}
	rows, err := s.query(ctx, fmt.Sprintf("SELECT replace(quote, '(empty)', '') || replace(escape, '(empty)', '') FROM sniff_csv(%s, delim = %s, skip = %d, "+
		"comment = '', all_varchar = true, ignore_errors = true)", literal(sqltext.ExactPath(path)), literal(string(t.delimiter)), h.skip))
	if err != nil {
		return t, t.err // it has nothing better
	}
	sniffed := dialect{delimiter: t.delimiter}
	if marks := rows[0][0]; marks != "" {
		sniffed.quote, sniffed.escape = marks[0], marks[len(marks)-1]
	}
	// Only TSV is commonly written with no quoting at all. Elsewhere a stray quote is a fault.
	if allowed := (s.Quote == "" || sniffed.quote == t.quote) && (sniffed.quote != 0 || t.delimiter == '\t'); allowed {
		if u := h.try(sniffed); u.err == nil && (t.err != nil || u.agree+count(enclosed) > t.agree) {
			t = u
		}
	}
	return t, t.err
}
