package textfile

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// firstExamples is how many of a column's first values are kept.
const firstExamples = 128

// column is what a column's cells have shown, and what follows from that.
type column struct {
	name  string
	field string // its name in DuckDB's reader
	want  string // the type that it must have, if any
	given bool   // by the options, and not by a table
	mark  string // the decimal mark that other columns suggest
	guess Note   // says what they have suggested

	values   int    // cells that are not missing
	examples []Note // the first of those, and each later one that did not fit
	cause    Note   // the last that did not fit
	seen     traits
	first    map[traits]Note   // the first cell with each trait
	within   map[string]traits // of the numbers nested in JSON, by key

	spelling spelling
	typ      cellType // without a name if it has none of ours
	sqlType  string   // as it is in the end
	value    string   // as SQL
	native   bool     // DuckDB's reader gives it its type
}

func (s *survey) newColumn(name, field string) *column {
	c := &column{name: name, field: field, want: s.target.typeOf(name), first: map[traits]Note{}, within: map[string]traits{}}
	if given := s.given.typeOf(name); given != "" {
		c.want, c.given = given, true
	}
	s.columns, s.byName[sqltext.Fold(name)] = append(s.columns, c), c
	return c
}

func (s *survey) columnNamed(name string) *column {
	if c := s.byName[name]; c != nil { // most names are folded already
		return c
	}
	return s.byName[sqltext.Fold(name)]
}

func (c *column) has(t traits) bool { return c.seen&t != 0 }

func (c *column) add(t traits, at *Note) {
	for t &^= c.seen; t != 0; t &= t - 1 {
		c.seen, c.first[t&-t] = c.seen|t&-t, *at
	}
}

// absence returns the trait of a cell that has no value, or else none.
func (s *survey) absence(cell string) traits {
	trimmed := trim(cell)
	if trimmed == "" || slices.Contains(s.Null, cell) {
		return blank
	}
	return marker.when(missing(trimmed))
}

// observe shows a cell to its column, which takes another spelling or type if the cell does not fit its own.
func (s *survey) observe(c *column, cell string, f *file, line int) {
	at, v := &Note{File: f.name, Line: line, Column: c.name, Value: cell}, &s.value
	if absent := s.absence(cell); absent != 0 {
		c.add(absent, at)
		return
	}
	c.values++
	fits := c.values > 1 && v.parse(c.spelling, trim(cell)) && c.typ.holds(v)
	if !fits || c.values <= firstExamples {
		c.examples = append(c.examples, *at)
	}
	if fits {
		c.add(v.traits, at)
	} else {
		c.cause = *at
		s.choose(c)
	}
}

// choose gives a column the first spelling, and then the first type, that suit all its examples. If it has had
// other cells too, they must be looked at again.
func (s *survey) choose(c *column) {
	c.spelling, c.typ = text, cellType{}
	for sp := text + 1; sp <= clock && c.spelling == text; sp++ {
		if !s.allows(c, sp) || slices.ContainsFunc(c.examples, func(at Note) bool { return !s.value.parse(sp, trim(at.Value)) }) {
			continue
		}
		types := s.typesFor(c, spellings[sp].kind)
		c.spelling, c.seen, s.stale = sp, c.seen&^ofSpelling, s.stale || c.values > len(c.examples)
		for _, at := range c.examples {
			s.value.parse(sp, trim(at.Value))
			c.add(s.value.traits, &at)
			types = slices.DeleteFunc(types, func(t cellType) bool { return !t.holds(&s.value) })
		}
		c.typ = append(types, cellType{})[0]
	}
}
