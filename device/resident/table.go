package resident

import (
	"math"
	"slices"
	"sort"
	"sync"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/split"
)

// maxUnitRows lets several threads share a very large row group.
const maxUnitRows = 1 << 20

// Unit is the rows that are claimed, skipped or kept as one: a row group, or a piece of one.
type Unit struct {
	split.Range
	// Group is the index of its row group.
	Group int
}

// Table is one version of a table's files, with what devices have learnt of it. It is safe for
// concurrent use.
type Table struct {
	*source.Table
	// Units are in row order, and never change.
	Units   []Unit
	History History
	// doubtful is set if a file is doubtful, or once a value has been found outside the statistics.
	doubtful  atomic.Bool
	retired   atomic.Bool
	successor atomic.Pointer[successor]

	mu      sync.Mutex
	columns map[columnKey]*Facts
}

type columnKey struct {
	name    string
	trusted bool
}

// Facts is what the footers say of a column.
type Facts struct {
	Shape source.Shape
	// Groups returns the bounds of each row group. Those of FLOAT and DOUBLE are kernels.Ordinal.
	Groups func() []plan.Bounds
}

// NewTable prepares a table for devices.
func NewTable(table *source.Table) *Table {
	t := &Table{Table: table, columns: map[columnKey]*Facts{}}
	for i, group := range table.RowGroups() {
		for first, end := group.First, group.First+group.Rows; first < end; first += maxUnitRows {
			t.Units = append(t.Units, Unit{split.Range{First: first, Rows: min(maxUnitRows, end-first)}, i})
		}
	}
	t.doubtful.Store(slices.ContainsFunc(table.Files(), func(f source.File) bool { return f.Doubtful }))
	return t
}

// Doubtful reports whether the table's statistics may be false.
func (t *Table) Doubtful() bool { return t.doubtful.Load() }

// Doubt stops the use of the table's statistics.
func (t *Table) Doubt() { t.doubtful.Store(true) }

// Files returns the table's files, all of them doubtful if the table is.
func (t *Table) Files() []source.File {
	if !t.Doubtful() {
		return t.Table.Files()
	}
	return each.Of(t.Table.Files(), func(f source.File) source.File {
		f.Doubtful = true
		return f
	})
}

// Retire says that the table will not be used again, so that devices may drop its columns.
func (t *Table) Retire() { t.retired.Store(true) }

// UnitAt returns the index of the unit that holds a row.
func (t *Table) UnitAt(row int64) int {
	return sort.Search(len(t.Units), func(i int) bool { return t.Units[i].End() > row })
}

// Computed describes a column that DuckDB computes.
func (t *Table) Computed(c plan.Computed) *Facts {
	shape := source.ComputedShape(c)
	bounds := shape.Bounds()
	if shape.Type.Floating() {
		bounds.Min, bounds.Max = kernels.Ordinal(math.Inf(-1)), kernels.Ordinal(math.NaN())
	}
	return &Facts{shape, sync.OnceValue(func() []plan.Bounds { return slices.Repeat([]plan.Bounds{bounds}, len(t.RowGroups())) })}
}

// Facts describes some columns, as far as the statistics are trusted now.
func (t *Table) Facts(names []string) ([]*Facts, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	believed := !t.Doubtful()
	facts := make([]*Facts, len(names))
	for i, name := range names {
		key := columnKey{name, believed}
		if t.columns[key] == nil {
			trusted := believed || t.Certain(name)
			shape, err := t.Shape(name, trusted)
			if err != nil {
				return nil, err
			}
			t.columns[key] = &Facts{shape, sync.OnceValue(func() []plan.Bounds {
				bounds := make([]plan.Bounds, len(t.RowGroups()))
				for group := range bounds {
					if bounds[group] = shape.Bounds(); trusted {
						bounds[group] = t.GroupShape(group, shape).Bounds()
					}
					if least, greatest := math.Inf(-1), math.NaN(); shape.Type.Floating() {
						if trusted {
							least, greatest = t.GroupRange(group, name)
						}
						bounds[group].Min, bounds[group].Max = kernels.Ordinal(least), kernels.Ordinal(greatest)
					}
				}
				return bounds
			})}
		}
		facts[i] = t.columns[key]
	}
	return facts, nil
}
