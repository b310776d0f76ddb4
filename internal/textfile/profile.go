package textfile

import (
	"bytes"
	"slices"
	"strings"
)

// sightings keeps the first cell that had each trait.
type sightings struct {
	seen  traits
	first map[traits]Note
}

func (g *sightings) has(t traits) bool { return g.seen&t != 0 }

func (g *sightings) add(t traits, at *Note) {
	for t &^= g.seen; t != 0; t &= t - 1 {
		if g.seen |= t & -t; g.first == nil {
			g.first = map[traits]Note{}
		}
		g.first[t&-t] = at.kept()
	}
}

// kept returns a note that does not share the reader's memory.
func (n Note) kept() Note {
	n.Value = strings.Clone(n.Value)
	return n
}

// profile is what a column's cells have shown in one spelling.
type profile struct {
	sightings
	fits, misses int
	whole        int  // the most digits before a number's point
	miss         Note // the first
	// deepest has the largest scale, and extremes are the numbers of each sign with the largest magnitude.
	deepest  extreme
	extremes [2]extreme
}

type extreme struct {
	size int
	text []byte
	at   Note
}

func (e *extreme) raise(size int, text []byte, at *Note) {
	if size > e.size || size == e.size && size > 0 && bytes.Compare(text, e.text) > 0 {
		e.size, e.text, e.at = size, append(e.text[:0], text...), at.kept()
	}
}

// alive reports whether all the values are in the spelling.
func (p *profile) alive() bool { return p.misses == 0 }

// column is what a column's cells have shown, and then what is decided from that.
type column struct {
	name  string
	field string // its name in DuckDB's reader
	spare bool   // it is among the last, and has no name
	want  string // the type that it must have, if any
	given bool   // by the options, and not by a table

	sightings
	values   int  // cells that are not missing
	example  Note // the first of them
	profiles [spellings]profile

	typ    string
	value  string // as SQL
	native bool   // DuckDB's reader gives it its type
}

func (s *survey) newColumn(name, field string) *column {
	c := &column{name: name, field: field, want: s.target.typeOf(name)}
	if given := (&Target{Columns: s.given}).typeOf(name); given != "" {
		c.want, c.given = given, true
	}
	s.columns = append(s.columns, c)
	return c
}

// is reports whether all of a column's values, of which there are some, are in one of some spellings.
func (c *column) is(some ...spelling) bool {
	return c.values > 0 && slices.ContainsFunc(some, func(s spelling) bool { return c.profiles[s].alive() })
}

// isText reports whether no spelling reads all the values.
func (c *column) isText() bool {
	return !slices.ContainsFunc(c.profiles[:], func(p profile) bool { return p.alive() })
}

// hopeless is how many misses end the trial of a spelling, once they are most of the values.
const hopeless = 256

func (s *survey) observe(c *column, cell string, f *file, line int) {
	at, trimmed := &Note{File: f.name, Line: line, Column: c.name, Value: cell}, trim(cell)
	null := slices.Contains(s.Null, cell) || trimmed == ""
	if c.add(padded.when(len(trimmed) < len(cell))|blank.when(null)|marker.when(!null && missing(trimmed)), at); null || missing(trimmed) {
		return
	}
	if c.values++; c.values == 1 {
		c.example = at.kept()
	}
	v, read, date := &s.value, spelling(-1), false
	for sp := point; sp < spellings && c.want != varchar; sp++ {
		p := &c.profiles[sp]
		if p.misses > hopeless && p.misses > p.fits && (!sp.isDate() || c.has(notADate)) {
			continue
		}
		// A cell that is not particular reads the same in a sister spelling.
		if same := read >= 0 && kindNames[read] == kindNames[sp] && v.traits&particular == 0; !same && !v.parse(sp, trimmed) {
			if read, p.misses = -1, p.misses+1; p.misses == 1 {
				p.miss = at.kept()
			}
			continue
		}
		read, p.fits, p.whole, date = sp, p.fits+1, max(p.whole, v.whole), date || sp.isDate()
		p.add(v.traits|unlikeAList.when(!f.commas)|overFloat.when(c.want == "FLOAT" && sp <= comma && !holds(v.text, 32)), at)
		if p.deepest.raise(v.scale, nil, at); v.whole > 18 || c.want != "" {
			p.extremes[count(v.text[0] == '-')].raise(v.whole, v.text, at)
		}
	}
	c.add(notADate.when(!date), at)
}
