// Package resident keeps the columns of tables in a device's memory from one query to the next.
//
// A Cache holds the columns, and evicts those that were used least recently. Each run opens a Feed on
// it, which says what is there already and takes in what the run reads from files.
package resident

import (
	"cmp"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/device/internal/dictionary"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/kernels"
)

// Cache holds one device's resident columns. One run at a time uses it.
type Cache struct {
	memory  *alloc.Allocator
	backend backend.Backend
	portion Portion
	// columns has the one that was used last at its end.
	columns []*Column
}

// Column is the leading rows of the cache's portion of a table's column, in one allocation and in narrow form: distances
// from the least value, or for text the codes of a dictionary. Units arrive in any order.
type Column struct {
	table  *Table
	Shape  source.Shape
	pinned bool
	// First is the row with which Data and Valid begin.
	First int64
	// Dictionary is nil unless the column is text. The kernels have its first uploadedCodes
	// entries in offsets and bytes.
	Dictionary     *dictionary.Dictionary
	offsets, bytes alloc.Buffer
	uploadedCodes  int
	emptyCode      uint32 // of those
	// loaded marks the units that are there, and arrived those that the current run has brought.
	loaded, arrived []bool

	// mu covers the rest while a run's workers are at work.
	mu          sync.Mutex
	Data, Valid alloc.Buffer
	rows        int64 // the end of those that there is room for, or 0
	width       int
	// outgrown says that the dictionary has codes too large for the width, so that the next run
	// should start the column again.
	outgrown bool
}

// rowBytes returns the most that a row takes.
func (c *Column) rowBytes() int64 {
	bytes := int64(c.Shape.Width)
	if c.Shape.Type.Textual() {
		bytes = 4
	}
	if c.Shape.Nullable {
		bytes++
	}
	return bytes
}

func (c *Column) size() int64 {
	size := int64(c.Data.Size + c.Valid.Size + c.offsets.Size + c.bytes.Size)
	if c.Dictionary != nil && c.rows > 0 {
		size += c.Dictionary.Size()
	}
	return size
}

// Has reports whether a unit's rows are there.
func (c *Column) Has(unit int) bool { return c.loaded[unit] }

// Width returns the bytes of a value or a code, or 0 before any has arrived.
func (c *Column) Width() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.width
}

// From returns the kernels' view of the rows from one on.
func (c *Column) From(row int64) kernels.Column {
	row -= c.First
	return kernels.Column{
		Empty: uint64(c.emptyCode),
		Data:  c.Data.Address() + uint64(row)*uint64(c.width), Valid: c.Valid.Address() + uint64(row),
		Offsets: c.offsets.Address(), Bytes: c.bytes.Address(),
	}
}

// UploadedEntries returns how many of the dictionary's entries the kernels have.
func (c *Column) UploadedEntries() int { return c.uploadedCodes }

// NewCache returns an empty cache in a back end's memory.
func NewCache(b backend.Backend, memory *alloc.Allocator, portion Portion) *Cache {
	return &Cache{backend: b, memory: memory, portion: portion}
}

// budget returns the memory that resident columns may take. The rest is for queries' work.
func (s *Cache) budget() int64 { return s.memory.Limit() / 4 * 3 }

// Bytes returns the memory that the columns take.
func (s *Cache) Bytes() (total int64) {
	for _, c := range s.columns {
		total += c.size()
	}
	return total
}

// DictionaryBytes returns the part of the host's memory that the columns take on any back end: their dictionaries. It may
// be called during a scan.
func (s *Cache) DictionaryBytes() (total int64) {
	for _, c := range s.columns {
		if c.Dictionary != nil {
			total += c.Dictionary.Size()
		}
	}
	return total
}

// Shrink drops unpinned columns until the rest take at most limit bytes.
func (s *Cache) Shrink(limit int64) error { return s.evict(limit, nil) }

// ShrinkDictionaries drops unpinned columns of text until DictionaryBytes is at most limit.
func (s *Cache) ShrinkDictionaries(limit int64) error {
	held := s.DictionaryBytes()
	return s.drop(func(c *Column) bool {
		if c.pinned || c.Dictionary == nil || held <= limit {
			return false
		}
		held -= c.Dictionary.Size()
		return true
	})
}

// Find returns a table's column, or nil.
func (s *Cache) Find(table *Table, name string) *Column {
	for _, c := range s.columns {
		if c.table == table && c.Shape.Name == name {
			return c
		}
	}
	return nil
}

// column returns a table's column, which may be empty, and counts that as a use.
func (s *Cache) column(table *Table, shape source.Shape) *Column {
	c := s.Find(table, shape.Name)
	if c != nil && c.Shape.Nullable == shape.Nullable && (c.Shape.Min == shape.Min || isComputed(shape)) {
		s.columns = append(slices.DeleteFunc(s.columns, func(other *Column) bool { return other == c }), c)
		return c
	}
	if c != nil { // another device has since found the statistics false
		c.table, c.pinned = nil, false
	}
	units := len(table.Units)
	c = &Column{table: table, Shape: shape, First: s.portion.Of(table).First, loaded: make([]bool, units), arrived: make([]bool, units)}
	if shape.Type.Textual() {
		c.Dictionary = new(dictionary.Dictionary)
	}
	s.columns = append(s.columns, c)
	return c
}

// isComputed reports whether a column is no table's own, so that its shape rests on no statistics.
func isComputed(s source.Shape) bool {
	return s.Computed != nil && s.Name != s.Computed.Columns[0].Name
}

// empty frees a column's rows, and keeps its dictionary.
func (s *Cache) empty(c *Column) error {
	clear(c.loaded)
	c.rows, c.width, c.uploadedCodes, c.outgrown = 0, 0, 0, false
	return s.memory.Free(&c.Data, &c.Valid, &c.offsets, &c.bytes)
}

// drop removes the columns that match, the least recently used first.
func (s *Cache) drop(match func(*Column) bool) (err error) {
	var kept []*Column
	for _, c := range s.columns {
		if match(c) {
			if err = cmp.Or(err, s.empty(c)); c.Dictionary != nil {
				c.Dictionary.Free()
			}
		} else {
			kept = append(kept, c)
		}
	}
	s.columns = kept
	return err
}

// DropAll frees every column.
func (s *Cache) DropAll() error { return s.drop(func(*Column) bool { return true }) }

// DropUnpinned frees every column that is not pinned.
func (s *Cache) DropUnpinned() error { return s.evict(0, nil) }

// DropTable frees a table's columns, pinned or not.
func (s *Cache) DropTable(table *Table) error {
	return cmp.Or(s.carryOver(table), s.drop(func(c *Column) bool { return c.table == table }))
}

// DropColumns frees some of a table's columns, unless they are pinned.
func (s *Cache) DropColumns(table *Table, names []string) error {
	return s.drop(func(c *Column) bool { return c.table == table && !c.pinned && slices.Contains(names, c.Shape.Name) })
}

// evict drops columns that are neither pinned nor spared, until the rest take at most limit bytes.
func (s *Cache) evict(limit int64, spared []*Column) error {
	return s.drop(func(c *Column) bool { return !c.pinned && !slices.Contains(spared, c) && s.Bytes() > limit })
}

// Tidy drops the columns of retired tables without successors, and those that a run has used without
// keeping them.
func (s *Cache) Tidy() error {
	return s.drop(func(c *Column) bool {
		if c.table == nil {
			return true
		}
		latest, _ := c.table.latest()
		return latest.retired.Load() || !c.outgrown && !slices.Contains(c.loaded, true)
	})
}

// Distrust stops the use of a table's statistics, on which its columns' forms rest.
func (s *Cache) Distrust(table *Table) error {
	table.Doubt()
	return s.drop(func(c *Column) bool { return c.table == table })
}

// Residency is how much of some columns a cache has.
type Residency int

// The degrees of residency.
const (
	// Absent also stands for columns that are too large to be wholly resident.
	Absent Residency = iota
	// Partly means that some is there, and that the rest would fit.
	Partly
	Wholly
)

// Residency looks for the named columns, in all of the portion but the row groups that are marked as skipped.
func (s *Cache) Residency(table *Table, names []string, skipped []bool) Residency {
	if len(names) == 0 || s.carryOver(table) != nil {
		return Absent
	}
	residency := Wholly
	first, end := s.portion.units(table)
	if s.portion.Count > 1 && !slices.ContainsFunc(table.Units[first:end], func(u Unit) bool { return !skipped[u.Group] }) {
		return residency // so that the other portions decide
	}
	for _, name := range names {
		c := s.Find(table, name)
		if c == nil || c.rows == 0 {
			return Absent
		}
		for i := first; i < end; i++ {
			switch u := table.Units[i]; {
			case c.loaded[i] || skipped[u.Group]:
			case u.End() > c.rows:
				return Absent
			default:
				residency = Partly
			}
		}
	}
	return residency
}
