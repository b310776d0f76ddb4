package textfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// spelling is a way in which a column's values may be written.
type spelling int

const (
	point spelling = iota // numbers, by their decimal mark
	comma
	dayFirst // dates, with or without a time of day
	monthFirst
	yearFirst
	clock
	boolean
	spellings
)

var kindNames = [spellings]string{"numbers", "numbers", "dates", "dates", "dates", "times", "booleans"}

func (s spelling) isDate() bool { return s >= dayFirst && s <= yearFirst }

// traits is a set of things that are true of a cell.
type traits uint64

const (
	blank  traits = 1 << iota
	marker        // it is NA or the like, which is NULL unless the column is text
	padded
	notADate   // in any order
	respelt    // a cast would not read it as it stands
	particular // it means something else in a sister spelling, or nothing

	fraction    // a number is not written as an integer
	amount      // it is unlike a code such as (1), 555 123 456 or 10.120.130.140
	unlikeAList // as 1,2 is like one
	leadingZero
	plus
	inexact   // a DOUBLE would round it
	overFloat // a FLOAT would, which is known only of a column that must be one
	notFinite
	negativeZero

	lopsided // a date's day is not its month
	dotted
	hyphenated
	shortYear
	eitherCentury
	farYear // 64 bits of nanoseconds do not reach it
	timed
	afterMidnight
	zoned
	local

	trueOrFalse
	yes
	no
	terse // a boolean is y, n, 1 or 0

	bare // a JSON value is a number or a boolean
	quoted
	nested
	notUUID
	riskyDate // it holds what DuckDB may take for a date in an order of its choice, or round
)

func (t traits) when(b bool) traits { return t * traits(count(b)) }

// count is 1 for true and 0 for false.
func count(b bool) int {
	if b {
		return 1
	}
	return 0
}

// value is a cell as a spelling reads it. The survey and DuckDB's scan parse cells with the same code.
type value struct {
	traits
	text []byte // as a cast reads it
	// whole counts a number's digits before the point. scale counts those after it, or after a time's
	// seconds, up to the last that is not zero.
	whole, scale int
}

// parse reports whether a trimmed cell, which is not empty, is written in a spelling.
func (v *value) parse(s spelling, cell string) bool {
	*v = value{text: v.text[:0]}
	switch s {
	case point, comma:
		return v.parseNumber(cell, ".,"[s])
	case clock:
		return v.parseClock(cell) && v.traits&zoned == 0
	case boolean:
		at := slices.IndexFunc(booleans, func(word string) bool { return len(word) == len(cell) && strings.EqualFold(word, cell) })
		v.text, v.traits = append(v.text, cell...), []traits{trueOrFalse, trueOrFalse, yes, yes, no, no, terse}[min(max(at, 0), 6)]
		return at >= 0
	}
	return v.parseDate(cell, s)
}

var (
	booleans = []string{"true", "false", "t", "yes", "f", "no", "y", "n", "1", "0"}
	markers  = []string{"na", "n/a", "n.a.", "#n/a", "<na>", "null", "none", "nat", `\n`, "-", "--", "–", "—", "."}
)

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// missing reports whether a trimmed cell stands for NULL, provided that its column is not text.
func missing(cell string) bool {
	return cell == "" || len(cell) < 5 && !isDigit(cell[len(cell)-1]) &&
		slices.ContainsFunc(markers, func(m string) bool { return len(m) == len(cell) && strings.EqualFold(m, cell) })
}

// CellFunction is the name of a volatile scalar function that the SQL of a Table calls, and that the
// database must have. It takes a VARCHAR and the code of a CellReader, and returns what that reads.
const CellFunction = "ducksplit_cell"

// CellReader rewrites cells for a cast. It refuses those that are unlike what a survey has seen.
type CellReader struct {
	spelling spelling
	allowed  traits
	scale    int // the most that is allowed
	value    value
}

// NewCellReader returns the reader that a call of CellFunction asks for.
func NewCellReader(code int64) *CellReader {
	return &CellReader{allowed: traits(code >> 24), spelling: spelling(code >> 21 & 7), scale: int(code & (1<<21 - 1))}
}

func (r CellReader) call(cell string) string {
	return fmt.Sprintf("%s(%s, %d)", CellFunction, cell, int64(r.allowed)<<24|int64(r.spelling)<<21|int64(r.scale))
}

var errUnlike = errors.New("a value of the text is unlike those at its start")

// Read returns a cell's text, which holds until the next call, or nil for NULL.
func (r *CellReader) Read(cell string) ([]byte, error) {
	switch cell = trim(cell); {
	case missing(cell) && (cell == "" || r.allowed&marker != 0):
		return nil, nil
	case !r.value.parse(r.spelling, cell) || r.value.traits&^r.allowed != 0 || r.value.scale > r.scale:
		return nil, errUnlike
	}
	return r.value.text, nil
}
