package textfile

import (
	"regexp"
	"slices"
	"strings"
)

// kind is what a value looks like.
type kind uint8

const (
	other kind = iota
	number
	date // with or without a time of day
	clock
	boolean
	kinds
)

var kindNames = [kinds]string{"text", "numbers", "dates", "times", "booleans"}

// shape is what values have in common that differ only in their digits.
type shape struct {
	kind kind
	numberShape
	dateShape
}

const (
	maxShapeBytes = 128 // a longer value is text
	maxShapes     = 1 << 14
)

var textShape, booleanShape = &shape{}, &shape{kind: boolean}

// shapeOf classifies a trimmed value. Columns have few shapes, so the patterns seldom run.
func (s *survey) shapeOf(value string) *shape {
	if len(value) > maxShapeBytes {
		return textShape
	}
	var buffer [maxShapeBytes]byte
	key, digits, run := buffer[:len(value)], false, false
	for i := range key {
		b := value[i]
		digit := b >= '0' && b <= '9'
		if digit && (run || b != '0') { // a leading zero matters
			b = '9'
		}
		key[i], digits, run = b, digits || digit, digit
	}
	if !digits {
		return wordShape(value)
	}
	sh := s.shapes[string(key)]
	if sh == nil {
		sh = &shape{}
		if sh.numberShape = numberShapeOf(string(key)); sh.reads != [marks]bool{} {
			sh.kind = number
		} else {
			sh.kind, sh.dateShape = dateShapeOf(string(key))
		}
		if len(s.shapes) == maxShapes {
			clear(s.shapes)
		}
		s.shapes[string(key)] = sh
	}
	return sh
}

func (s *survey) kindOf(cell string) kind { return s.shapeOf(trim(cell)).kind }

var nonFiniteShape = &shape{kind: number, numberShape: numberShape{reads: [marks]bool{true, true}, fraction: [marks]bool{true, true}, nonFinite: true}}

func wordShape(word string) *shape {
	switch {
	case among(word, "true", "false", "t", "f", "yes", "no"):
		return booleanShape
	case among(strings.TrimPrefix(word, "-"), "nan", "inf", "infinity"):
		return nonFiniteShape
	}
	return textShape
}

func among(word string, words ...string) bool {
	return slices.ContainsFunc(words, func(w string) bool { return len(w) == len(word) && strings.EqualFold(w, word) })
}

// missing reports whether a trimmed value stands for NULL, provided that its column is not text.
func (s *survey) missing(value string) bool {
	if value != "" && value[0] >= '0' && value[0] <= '9' {
		return slices.Contains(s.Null, value)
	}
	return among(value, "", "na", "n/a", "n.a.", "#n/a", "<na>", "null", "none", "nat", `\n`, "-", "--", "–", "—", ".") || slices.Contains(s.Null, value)
}

// sighting counts the cells of some sort, and keeps the first.
type sighting struct {
	count int
	first Note
}

func (g *sighting) add(at *Note) {
	if g.count++; g.count == 1 {
		g.first = *at
	}
}

// column is the profile of a column's cells, and then what is decided from it.
type column struct {
	name  string
	spare bool // it is among the last, and has no name

	cells      int // those that hold a value
	byKind     [kinds]sighting
	nulls      int      // empty cells
	markers    []string // the spellings of a missing value that were met
	marked     sighting
	padded     sighting
	examples   []string
	wordy      bool // some cell is not of any type that DuckDB detects
	units      int  // numbers with a unit, such as $ or % or kg
	looseDates bool // a JSON value has a date within it that is not ISO 8601
	numbers    numberProfile
	dates      dateProfile

	typ     string
	given   bool                     // by the options
	convert func(text string) string // nil if DuckDB's reader does so itself
}

const (
	maxExamples = 32
	// textCells is how many cells show that a column is text, if most of them are.
	textCells = 256
)

var withUnit = regexp.MustCompile(`^-?([$€£¥] ?-?[\d.,]+|[\d.,]+([ \x{a0}]?([%$€£]|°[CF]?)|[ \x{a0}][a-zA-Z/]{1,4}))$`)

func (s *survey) observe(c *column, cell string, in input, line int) {
	if cell == "" {
		c.nulls++
		return
	}
	if c.byKind[other].count > textCells && 2*c.byKind[other].count > c.cells {
		return
	}
	value := trim(cell)
	at := &Note{File: in.name, Line: line, Column: c.name, Value: cell}
	if len(value) < len(cell) {
		c.padded.add(at)
	}
	if s.missing(value) {
		if !slices.Contains(c.markers, value) {
			c.markers = append(c.markers, strings.Clone(value))
		}
		if value != "" && !slices.Contains(s.Null, value) {
			c.marked.add(at)
		}
		return
	}
	sh := s.shapeOf(value)
	kind := sh.kind
	switch kind {
	case number:
		c.numbers.add(&sh.numberShape, value, at)
	case date, clock:
		if !c.dates.add(&sh.dateShape, value, at) {
			kind = other
		}
	case other:
		c.wordy = c.wordy || strings.IndexByte("+-0123456789", value[0]) < 0 && !among(value, "epoch")
		if withUnit.MatchString(value) {
			c.units++
		}
	}
	c.cells++
	if c.byKind[kind].add(at); len(c.examples) < maxExamples {
		c.examples = append(c.examples, strings.Clone(value[:min(len(value), maxShapeBytes)]))
	}
}

// commonest returns the commonest kind but text, and the first cell that is not of it.
func (c *column) commonest() (most kind, stray Note) {
	most = number
	for k := number; k < kinds; k++ {
		if c.byKind[k].count > c.byKind[most].count {
			most = k
		}
	}
	for k, g := range c.byKind {
		if kind(k) != most && g.count > 0 && (stray.Line == 0 || g.first.File == stray.File && g.first.Line < stray.Line) {
			stray = g.first
		}
	}
	return most, stray
}

// is reports whether all of a column's values, of which there are some, are of one kind.
func (c *column) is(k kind) bool { return c.cells > 0 && c.byKind[k].count == c.cells }
