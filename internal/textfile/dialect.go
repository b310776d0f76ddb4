package textfile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

const (
	headRows    = 512  // records from which a dialect and a layout are told
	noDelimiter = 0x1f // stands for one where there is one column
)

// trial is the start of a file as one dialect reads it, without blank rows.
type trial struct {
	dialect
	records []record
	err     error // ended it early
	width   int   // the commonest, above 1
	agree   int   // records of that width
}

func (f *file) try(ctx context.Context, d dialect) trial {
	t, counts, bytes := trial{dialect: d, width: 1}, map[int]int{}, 0
	if err := f.records(ctx, layout{dialect: d, skip: f.skip}, func(r record) error {
		if n := len(r.cells); r.extent() > 0 {
			if counts[n]++; n > 1 && cmp.Or(counts[n]-t.agree, n-t.width) > 0 {
				t.width, t.agree = n, counts[n]
			}
			t.records, bytes = append(t.records, r.clone()), bytes+r.bytes
		}
		if len(t.records) == headRows || len(t.records) > 1 && bytes > minSampleBytes {
			return errEnough
		}
		return nil
	}); !errors.Is(err, errEnough) {
		t.err = err
	}
	return t
}

// contains reports whether some cell has what a test looks for.
func (t trial) contains(test func(string) bool) bool {
	return slices.ContainsFunc(t.records, func(r record) bool { return slices.ContainsFunc(r.cells, test) })
}

func (t trial) has(b byte) bool {
	return t.contains(func(cell string) bool { return strings.IndexByte(cell, b) >= 0 })
}

var (
	wordyComma = regexp.MustCompile(`(^|\D),|,(\D|$)`) // it cannot be part of a number
	sepLine    = regexp.MustCompile(`^"?(?i:sep)=([^"])"?[,;\t]*$`)
)

// findDelimiter returns the one that Excel's first line names, or that gives the most rows the same number of
// fields. With any of its options, DuckDB's sniffer is misled by some titles, footnotes or decimal commas.
func (s *survey) findDelimiter(ctx context.Context, f *file, lines trial, quote byte) byte {
	given := strings.NewReplacer("tab", "\t", `\t`, "\t").Replace(s.Delimiter)
	if match := sepLine.FindStringSubmatch(lines.records[0].cells[0]); match != nil {
		given, f.skip = cmp.Or(given, match[1]), lines.records[0].line
	}
	if given != "" || s.Format == TSV {
		return cmp.Or(given, "\t")[0]
	}
	best := trial{dialect: dialect{delimiter: noDelimiter}}
	for _, d := range slices.DeleteFunc([]byte("\t;|,"), func(d byte) bool { return !lines.has(d) }) {
		t := f.try(ctx, dialect{d, quote, quote})
		if t.err != nil { // the quoting is found later
			t = f.try(ctx, dialect{delimiter: d})
		}
		switch narrow := t.agree > 0 && len(t.records[0].cells) == 1; {
		case t.err != nil && lines.err == nil: // its fault is the one to report
			return d
		case t.agree == 0, narrow && 2*t.agree <= len(t.records): // it occurs in some values, no more
		case d == ',' && (best.agree >= t.agree || narrow && t.width == 2) && !lines.contains(wordyComma.MatchString): // decimal commas
		case cmp.Or(t.agree-best.agree, t.width-best.width) >= 0:
			best = t
		}
	}
	return best.delimiter
}

// findDialect reads a file's start with the usual quotes, unless those that DuckDB's sniffer finds give a more
// regular table, or enclose the first row.
func (s *survey) findDialect(ctx context.Context, f *file) (trial, error) {
	lines, quote := f.try(ctx, dialect{}), cmp.Or(s.Quote, `"`)[0]*byte(count(s.Quote != "none"))
	if len(lines.records) == 0 {
		return lines, lines.err
	}
	t := f.try(ctx, dialect{s.findDelimiter(ctx, f, lines, quote), quote, quote})
	enclosed := len(t.records) > 0 && strings.HasPrefix(t.records[0].lead(), "'")
	if quote == 0 || t.err == nil && !enclosed && (t.width == 1 || t.agree == len(t.records) || !lines.has('\'')) {
		return t, t.err
	}
	rows, err := s.table.query(ctx, fmt.Sprintf("SELECT replace(quote || escape, '(empty)', '') FROM sniff_csv(%s, delim = %s, skip = %d, comment = '', "+
		"all_varchar = true, ignore_errors = true, sample_size = %d)", literal(sqltext.ExactPath(f.path)), literal(string(t.delimiter)), f.skip, headRows))
	if err != nil {
		return t, t.err // it has nothing better
	}
	sniffed := dialect{delimiter: t.delimiter}
	if marks := rows[0][0]; marks != "" {
		sniffed.quote, sniffed.escape = marks[0], marks[len(marks)-1]
	}
	// Only TSV is commonly written with no quoting at all. Elsewhere a stray quote is a fault.
	if (s.Quote == "" || sniffed.quote == quote) && (sniffed.quote != 0 || t.delimiter == '\t') {
		if u := f.try(ctx, sniffed); u.err == nil && (t.err != nil || u.agree+count(enclosed) > t.agree) {
			t = u
		}
	}
	return t, t.err
}
