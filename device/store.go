package device

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/internal/source"
)

// store holds the resident columns. Whoever has the device's turn may use it.
type store struct {
	memory *memory
	// columns has the one that was used last at its end.
	columns []*column
}

// column is the leading rows of a table's column, in one allocation and in narrow form: distances
// from the least value, or for text the codes of a dictionary. Units arrive in any order.
type column struct {
	table  *Table
	shape  source.Shape
	pinned bool
	// dictionary is nil unless the column is text. The kernels have its first uploadedCodes
	// entries in offsets and bytes.
	dictionary     *dictionary
	offsets, bytes buffer
	uploadedCodes  int
	// loaded marks the units that are there, and arrived those that the current run has brought.
	loaded, arrived []bool

	// mu covers the rest while a run's workers are at work.
	mu          sync.Mutex
	data, valid buffer
	rows        int64 // that there is room for
	width       int
	// outgrown says that the dictionary has codes too large for the width, so that the next run
	// should start the column again.
	outgrown bool
	// unkeepable says that the files do not hold the text in dictionaries. It is then too varied
	// to be worth coding, unless a query groups by it.
	unkeepable bool
}

// rowBytes returns the most that a row takes.
func (c *column) rowBytes() int64 {
	bytes := int64(c.shape.Width)
	if c.shape.Type.Textual() {
		bytes = 4
	}
	if c.shape.Nullable {
		bytes++
	}
	return bytes
}

func (c *column) size() int64 {
	size := int64(c.data.size + c.valid.size + c.offsets.size + c.bytes.size)
	if c.dictionary != nil && c.rows > 0 {
		size += c.dictionary.size()
	}
	return size
}

// budget returns the memory that resident columns may take. The rest is for queries' work.
func (s *store) budget() int64 { return s.memory.limit / 4 * 3 }

func (s *store) bytes() (total int64) {
	for _, c := range s.columns {
		total += c.size()
	}
	return total
}

func (s *store) find(table *Table, name string) *column {
	for _, c := range s.columns {
		if c.table == table && c.shape.Name == name {
			return c
		}
	}
	return nil
}

// column returns a table's column, which may be empty, and counts that as a use.
func (s *store) column(table *Table, shape source.Shape) *column {
	c := s.find(table, shape.Name)
	if c != nil && c.shape.Nullable == shape.Nullable && c.shape.Min == shape.Min {
		s.columns = append(slices.DeleteFunc(s.columns, func(other *column) bool { return other == c }), c)
		return c
	}
	if c != nil { // another device has since found the statistics false
		c.table, c.pinned = nil, false
	}
	units := len(table.units)
	c = &column{table: table, shape: shape, loaded: make([]bool, units), arrived: make([]bool, units)}
	if shape.Type.Textual() {
		c.dictionary = newDictionary()
	}
	s.columns = append(s.columns, c)
	return c
}

// empty frees a column's rows, and keeps its dictionary.
func (s *store) empty(c *column) error {
	clear(c.loaded)
	c.rows, c.width, c.uploadedCodes, c.outgrown = 0, 0, 0, false
	return s.memory.free(&c.data, &c.valid, &c.offsets, &c.bytes)
}

// drop removes the columns that match, the least recently used first.
func (s *store) drop(match func(*column) bool) (err error) {
	var kept []*column
	for _, c := range s.columns {
		if match(c) {
			err = cmp.Or(err, s.empty(c))
		} else {
			kept = append(kept, c)
		}
	}
	s.columns = kept
	return err
}

func (s *store) dropAll() error { return s.drop(func(*column) bool { return true }) }

// evict drops columns that are neither pinned nor spared, until the rest take at most limit bytes.
func (s *store) evict(limit int64, spared []*column) error {
	return s.drop(func(c *column) bool { return !c.pinned && !slices.Contains(spared, c) && s.bytes() > limit })
}

// tidy drops the columns of retired tables without heirs, and those that a run has used without
// keeping them. Of one that cannot be kept, only that fact stays.
func (s *store) tidy() error {
	return s.drop(func(c *column) bool {
		if c.unkeepable && c.rows == 0 && c.dictionary.len() > 0 {
			c.dictionary = newDictionary()
		}
		if c.table == nil {
			return true
		}
		heir, _ := c.table.latest()
		return heir.retired.Load() || !c.unkeepable && !c.outgrown && !slices.Contains(c.loaded, true)
	})
}

// distrust stops the use of a table's statistics, on which its columns' forms rest.
func (s *store) distrust(table *Table) error {
	table.Doubt()
	return s.drop(func(c *column) bool { return c.table == table })
}
