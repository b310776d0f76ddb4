package textfile

import (
	"cmp"
	"context"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
)

const (
	layoutRows   = 512 // records from which a layout is told
	maxTitleRows = 64
	noDelimiter  = 0x1f // stands in for one where there is one column
)

// layout is where a delimited file's table lies, and how it is written.
type layout struct {
	dialect
	skip   int      // lines above it
	header []string // nil if there is none
	units  int      // the line of a row of units under it, or 0
	width  int
	unpad  bool
}

// trial is the start of a file as one dialect reads it, without blank rows.
type trial struct {
	dialect
	records []record
	err     error // ended it early
	width   int   // the commonest
	agree   int   // records of that width
	quoted  int
}

// try reads a file's head in a dialect. If the head is cut, more of the file follows it.
func try(in input, head string, d dialect, skip int, cut bool) trial {
	t := trial{dialect: d, width: 1}
	r := recordReader{lineReader: newLineReader(in, strings.NewReader(head), true), dialect: d, skip: skip}
	counts, blank := map[int]int{}, false
	for len(t.records) < layoutRows {
		rec, err := r.next()
		if err != nil {
			if !errors.Is(err, io.EOF) && (!cut || r.bytes < len(head)) { // the head may end inside quotes
				t.err = err
			}
			break
		}
		if rec.afterBlank, blank = blank, rec.extent() == 0; blank {
			continue
		}
		t.records, t.quoted = append(t.records, rec.clone()), t.quoted+rec.quoted
		n := len(rec.cells)
		if counts[n]++; n > 1 && cmp.Or(counts[n]-t.agree, n-t.width) > 0 {
			t.width, t.agree = n, counts[n]
		}
	}
	return t
}

// tryQuotes returns the best reading with a delimiter. Double quotes hold unless they fail, or there are none.
func (s *survey) tryQuotes(in input, head string, delimiter byte, skip int, cut bool) trial {
	with := func(quote, escape byte) trial { return try(in, head, dialect{delimiter, quote, escape}, skip, cut) }
	if s.Quote == "none" {
		return with(0, 0)
	}
	quote := cmp.Or(s.Quote, `"`)[0]
	t := with(quote, quote)
	switch {
	case t.err != nil:
		if other := with(quote, '\\'); other.err == nil {
			return other
		}
		enclosed := func(cell string) bool { return len(cell) > 1 && cell[0] == quote && cell[len(cell)-1] == quote }
		other := with(0, 0)
		if s.Quote == "" && delimiter == '\t' && other.agree == len(other.records) &&
			!slices.ContainsFunc(other.records, func(r record) bool { return slices.ContainsFunc(r.cells, enclosed) }) {
			return other // TSV is often written with no quoting at all
		}
		t.width, t.agree = other.width, other.agree // so that the fault is reported with the right delimiter
	case t.quoted == 0 && s.Quote == "" && strings.Contains(head, "'"):
		if other := with('\'', '\''); other.err == nil && other.quoted > 0 && other.agree >= t.agree {
			return other
		}
	}
	return t
}

var (
	sepLine = regexp.MustCompile(`^"?(?i:sep)=([^\r\n"])"?[,;\t]*[\r\n]`)
	// wordyComma is a comma that cannot be part of a number.
	wordyComma = regexp.MustCompile(`(^|\D),|,(\D|$)`)
)

// bestTrial returns the reading in which most rows have the same number of fields.
func (s *survey) bestTrial(in input, head string, skip int, cut bool) trial {
	const delimiters = "\t;|,"
	switch match := sepLine.FindStringSubmatch(head); {
	case s.Delimiter == "tab", s.Delimiter == `\t`, s.Delimiter == "" && s.Format == TSV:
		return s.tryQuotes(in, head, '\t', skip, cut)
	case s.Delimiter != "":
		return s.tryQuotes(in, head, s.Delimiter[0], skip, cut)
	case match != nil:
		return s.tryQuotes(in, head, match[1][0], skip, cut)
	}
	var best trial
	for _, d := range []byte(delimiters) {
		if !strings.Contains(head, string(d)) {
			continue
		}
		t := s.tryQuotes(in, head, d, skip, cut)
		if e, ok := errors.AsType[*Error](t.err); ok && e.Option != OptionQuote {
			return t
		}
		if t.err == nil && t.agree > 0 && 2*t.agree <= len(t.records) && len(t.records[0].cells) == 1 {
			continue // it occurs in some values, no more
		}
		if d == ',' && !wordyComma.MatchString(head) && t.agree > 0 &&
			(best.agree >= t.agree || len(t.records) > 0 && len(t.records[0].cells) == 1 && t.width == 2) {
			continue // decimal commas
		}
		if t.agree > 0 && cmp.Or(t.agree-best.agree, t.width-best.width) >= 0 {
			best = t
		}
	}
	if best.agree == 0 {
		return s.tryQuotes(in, head, noDelimiter, skip, cut)
	}
	return best
}

// readHead returns a file's first lines, and whether more follow.
func (s *survey) readHead(ctx context.Context, in input) (head string, cut bool, err error) {
	src, err := in.open(ctx, s.Encoding)
	if err != nil {
		return "", false, err
	}
	defer src.close()
	r := newLineReader(in, src, src.utf8)
	var text strings.Builder
	for lines := 0; text.Len() < maxRowBytes && (lines < 2*layoutRows && text.Len() < 16*headBytes || lines < 2); {
		line, err := r.next()
		if errors.Is(err, io.EOF) {
			return text.String(), false, nil
		} else if err != nil {
			return "", false, err
		}
		if text.WriteString(line); (s.SkipRows == nil || r.line > *s.SkipRows) && strings.TrimSpace(line) != "" {
			lines++
		}
	}
	return text.String(), true, nil
}

func (s *survey) findLayout(ctx context.Context, in input) (layout, error) {
	head, cut, err := s.readHead(ctx, in)
	if err != nil {
		return layout{}, err
	}
	skip := 0
	if s.SkipRows != nil {
		skip = *s.SkipRows
	} else if sepLine.MatchString(head) {
		skip = 1
	}
	t := s.bestTrial(in, head, skip, cut)
	switch {
	case t.err != nil:
		return layout{}, t.err
	case len(t.records) == 0:
		return layout{}, in.at(0).because("it is empty: there is not even a header").fail()
	}
	rows := t.records
	if title := s.withGroupRow(rows, s.titleRows(t)); title > 0 && s.SkipRows == nil {
		s.note(in.cell(rows[0]).because("the lines above line %d were taken for a title, and left out", rows[title].line).
			set(OptionSkipRows, "to the number of lines above the header"))
		rows = rows[title:]
	}
	l := layout{dialect: t.dialect, skip: rows[0].line - 1, width: len(rows[0].cells), unpad: padded(rows)}
	switch {
	case s.Header != nil && *s.Header, s.Header == nil && s.isHeader(rows):
		if l.header = rows[0].cells; s.Header == nil && s.isUnits(rows[1:]) {
			l.units = rows[1].line
			s.note(in.cell(rows[1]).because("the row was taken for the columns' units, and left out").set(OptionHeader, "to keep it"))
		}
	case s.Header == nil:
		s.note(in.cell(rows[0]).because("the first row looks like the rest, and was read as data").set(OptionHeader, "if it names the columns"))
	}
	return l, nil
}
