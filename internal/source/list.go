package source

import (
	"bytes"
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
	"github.com/ducksplit/ducksplit/internal/view"
)

// The limits on a row group's lists.
const (
	maxListLevels = 1 << 24
	maxListBytes  = 1 << 28
)

var errLongLists = unsupported("a row group's lists have over %d elements, or %d MiB of text", maxListLevels, maxListBytes>>20)

// listColumn is the filler of a list of texts, as DuckDB casts that to VARCHAR. Lists may span pages, so it
// spells a whole row group's at a time.
type listColumn struct {
	element *parquetColumn
	// From these levels of definition on, a list is not NULL, and is not empty.
	present, filled byte
}

// newListColumn takes the form with three levels that Parquet prescribes.
func newListColumn(file *parquetStore, list *layout.Field) (origin, error) {
	if repeated := file.footer.Members(list); list.Converted == deprecated.List && list.Repeats == 0 && len(repeated) == 1 &&
		repeated[0].Repetition == format.Repeated && repeated[0].Name != "array" && !strings.HasSuffix(repeated[0].Name, "_tuple") {
		if elements := file.footer.Members(repeated[0]); len(elements) == 1 {
			if element, err := file.flatColumn(elements[0]); err == nil && element.sqlType.Kind == plan.Varchar {
				return &listColumn{element, byte(list.Defined), byte(repeated[0].Defined)}, nil
			}
		}
	}
	return nil, unsupported("it is not a plain list of texts")
}

func (l *listColumn) dataType() plan.Type { return l.element.sqlType }

func (l *listColumn) summarise(g *group, _ bool) (summary, error) {
	chunk := &g.Chunks[l.element.Leaf]
	if chunk.Values > maxListLevels || chunk.ExpandedSize > maxListBytes {
		return summary{}, errLongLists
	}
	return summary{Bounds: plan.Bounds{Nullable: true}}, l.element.readable(chunk)
}

func (*listColumn) fit(_ *group, _ int64, rows int) (int, error) { return rows, nil }

func (l *listColumn) fill(c *cursor, g *group, row int64, rows int) (Column, error) {
	if c.lists == nil {
		c.lists = new(lists)
	}
	if c.lists.group != g {
		if err := c.lists.read(l, g); err != nil {
			return Column{}, err
		}
	}
	column := c.shape.column()
	column.Width, column.Data, column.Valid = 4, view.As[byte](c.lists.entries[row:][:rows]), c.lists.valid[row:][:rows]
	column.Offsets, column.Bytes, column.Dictionary = c.lists.offsets, c.lists.bytes, g.dictionary+uint64(l.element.Leaf)
	return column, nil
}

// lists holds those of a row group, with an entry of text for each that differs.
type lists struct {
	// group is nil unless they are whole.
	group *group
	// These are by row.
	entries []uint32
	valid   []byte
	offsets []uint32
	bytes   []byte
	// tree has the lists so far, and elements the text of each of its elements, NULL first.
	tree     listTree
	elements []string
	// dictionary is the first of the elements that the chunk's dictionary has, or 0.
	dictionary uint32
	// last is the node of the last row's list so far.
	last uint32
}

func (s *lists) read(l *listColumn, g *group) error {
	file, release, err := l.element.file.hold(true)
	if err != nil {
		return err
	}
	defer release()
	*s = lists{entries: s.entries[:0], valid: s.valid[:0], offsets: append(s.offsets[:0], 0), bytes: s.bytes[:0], tree: s.tree, elements: append(s.elements[:0], "NULL")}
	s.tree.reset()
	// The cursor takes each of the chunk's levels for a row.
	c, levels := &cursor{text: true, column: *l.element}, g.Chunks[l.element.Leaf].Values
	defer c.release()
	var repetitions decode.Runs
	err = c.open(file, g)
	for c.row < levels && err == nil {
		if c.left == 0 {
			if err = c.nextPage(c.row); err == nil {
				err = repetitions.Reset(c.repetitions, 1)
			}
		}
		if err == nil {
			err = s.readBlock(l, c, &repetitions)
		}
	}
	if err == nil && int64(len(s.entries)) != g.Rows {
		err = errors.New("the lists are not as many as the row group's rows")
	}
	if err = cmp.Or(err, s.spell()); err == nil {
		s.group = g
	}
	return err
}

// readBlock adds some of a page's elements. It leaves each row's node in its entry.
func (s *lists) readBlock(l *listColumn, c *cursor, repetitions *decode.Runs) error {
	count, defined := min(c.left, decode.Block), byte(c.column.Defined)
	repeats, levels := c.memory.valid.Bytes(count), c.memory.levels.Bytes(count)
	c.row, c.left = c.row+int64(count), c.left-count
	if err := cmp.Or(repetitions.Read(repeats, 1, 2), c.levels.Read(levels, 1, int(defined)+1)); err != nil {
		return err
	}
	first, codes, err := s.readValues(c, bytes.Count(levels, []byte{defined}))
	if err != nil {
		return err
	}
	// The loop has no branch on where a list ends, which could not be predicted.
	rows, node, stray := len(s.entries), s.last, false
	entries, valid := slices.Grow(s.entries, count)[:rows+count], slices.Grow(s.valid, count)[:rows+count]
	if rows == 0 && repeats[0] != 0 {
		return errStrayElement
	}
	for i, level := range levels {
		rows, node = rows+1-int(repeats[i]), node&-uint32(repeats[i])
		if level >= l.filled {
			var element uint32
			if level == defined {
				element, codes = first+codes[0], codes[1:]
			}
			stray = stray || node == 0 && repeats[i] != 0
			node = s.tree.child(node, element)
		} else {
			stray = stray || repeats[i] != 0
		}
		entries[rows-1], valid[rows-1] = node, (l.present-1-level)>>7
	}
	if s.entries, s.valid, s.last = entries[:rows], valid[:rows], node; stray {
		return errStrayElement
	}
	return nil
}

var errStrayElement = errors.New("an element belongs to no list")

// readValues returns the next values, each as its place among the elements from a first one on.
func (s *lists) readValues(c *cursor, count int) (first uint32, places []uint32, err error) {
	memory := c.memory.codes.Bytes(4 * count)
	if places = buffer.As[uint32](memory); c.source == fromCodes {
		if s.dictionary == 0 {
			s.dictionary = s.addElements(&c.dictionary)
		}
		return s.dictionary, places, c.codes.Read(memory, 4, c.entries)
	}
	c.plain.reset()
	if c.arrays.Fit(count, maxListBytes) < count {
		return 0, nil, errLongLists
	}
	countFrom(places, 0)
	if err = c.plain.add(&c.arrays, count, count, nil, false); err == nil {
		first = s.addElements(&c.plain)
	}
	return first, places, err
}

func (s *lists) addElements(l *entryList) (first uint32) {
	first, all := uint32(len(s.elements)), string(l.bytes)
	for i, end := range l.offsets[1:] {
		s.elements = append(s.elements, asElement(all[l.offsets[i]:end]))
	}
	return first
}

// spell replaces each row's node with the entry that has its text.
func (s *lists) spell() error {
	var path []uint32
	for row, at := range s.entries {
		node := &s.tree.nodes[at]
		if node.entry == 0 {
			path, s.bytes = s.tree.path(path[:0], at), append(s.bytes, '[')
			for i, element := range slices.Backward(path) {
				if s.bytes = append(s.bytes, s.elements[element]...); len(s.bytes) > maxListBytes {
					return errLongLists
				} else if i > 0 {
					s.bytes = append(s.bytes, ", "...)
				}
			}
			s.bytes = append(s.bytes, ']')
			node.entry, s.offsets = uint32(len(s.offsets)), append(s.offsets, uint32(len(s.bytes)))
		}
		s.entries[row] = (node.entry - 1) & -uint32(s.valid[row])
	}
	s.bytes, s.entries = slices.Grow(s.bytes, buffer.Slack), slices.Grow(s.entries, buffer.Slack)
	return nil
}

var elementEscapes = strings.NewReplacer(`\`, `\\`, `'`, `\'`)

// asElement puts a text in quotes where DuckDB does: if it is empty, has space at an end, reads as NULL, or has punctuation.
func asElement(text string) string {
	if text != "" && strings.Trim(text, " \t\n\v\f\r") == text && !strings.EqualFold(text, "null") && !strings.ContainsAny(text, `"'(),:=[]{}\`) {
		return text
	}
	return "'" + elementEscapes.Replace(text) + "'"
}
