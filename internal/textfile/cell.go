package textfile

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// traits is a set of things that are true of a cell.
type traits uint32

const (
	blank      traits = 1 << iota
	marker            // it is NA or the like, which is NULL unless the column is text
	particular        // it would mean something else, or nothing, with the other decimal mark or order of dates

	fraction // a number is not written as an integer
	grouped  // in thousands
	pointed  // it is an integer such as 1.200
	code     // it is like (1), 555 123 456, 10.120.130.140 or Nan
	leadingZero
	plus
	inexact // a DOUBLE would round it
	notFinite
	negativeZero

	shortYear
	eitherCentury
	farYear // 64 bits of nanoseconds do not reach it
	timed
	afterMidnight
	zoned
	local

	bare // a JSON value is a number or a boolean
	bareFraction
	bareInexact
	quoted
	nested
	notUUID
	riskyDate     // it holds a date or time that DuckDB may misread
	roundedWithin // it holds numbers that DuckDB would round
)

// ofSpelling are the traits that depend on how a cell is read.
const ofSpelling = bare - particular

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
	return spellings[s].parse(v, cell)
}

func trim(s string) string {
	if s == "" || s[0] > ' ' && s[0] < 0x80 && s[len(s)-1] > ' ' && s[len(s)-1] < 0x80 {
		return s
	}
	return strings.Trim(s, " \t\u00a0")
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

func among(cell string, words []string) bool {
	return slices.ContainsFunc(words, func(word string) bool { return len(word) == len(cell) && strings.EqualFold(word, cell) })
}

var markers = []string{"na", "n/a", "n.a.", "#n/a", "<na>", "null", "none", "nat", `\n`, "-", "--", "–", "—", "."}

// missing reports whether a trimmed cell stands for NULL, provided that its column is not text.
func missing(cell string) bool {
	return cell == "" || len(cell) < 5 && !isDigit(cell[len(cell)-1]) && among(cell, markers)
}

// CellFunction is the name of a volatile scalar function that the SQL of a Table calls, and that the
// database must have. It takes a VARCHAR and the code of a CellReader, and returns what that reads.
const CellFunction = "ducksplit_cell"

// CellReader rewrites cells for a cast. It refuses those that are unlike what a survey has seen.
type CellReader struct {
	spelling spelling
	refused  traits
	scale    int // the most that is allowed
	value    value
}

// NewCellReader returns the reader that a call of CellFunction asks for.
func NewCellReader(code int64) *CellReader {
	return &CellReader{refused: traits(code >> 32), spelling: spelling(code >> 24 & 0xff), scale: int(code & 0xffffff)}
}

func (r CellReader) call(cell string) string {
	return fmt.Sprintf("%s(%s, %d)", CellFunction, cell, int64(r.refused)<<32|int64(r.spelling)<<24|int64(r.scale))
}

var errUnlike = errors.New("a value of the text is unlike those at its start")

// Keeps is a quick test of whether Read would return a cell as it is. It may fail where that would.
func (r *CellReader) Keeps(cell string) bool {
	return r.spelling >= unmarked && r.spelling <= comma && cell != "" && isPlain(cell)
}

// Read returns a cell's text, which holds until the next call, or nil for NULL.
func (r *CellReader) Read(cell string) ([]byte, error) {
	switch cell = trim(cell); {
	case missing(cell) && (cell == "" || r.refused&marker == 0):
		return nil, nil
	case !r.value.parse(r.spelling, cell) || r.value.traits&r.refused != 0 || r.value.scale > r.scale:
		return nil, errUnlike
	}
	return r.value.text, nil
}
