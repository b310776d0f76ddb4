package device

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

// unit is the rows that are claimed, skipped or kept as one: a row group, or a piece of one.
type unit struct {
	split.Range
	group int
}

// Table is one version of a table's files, with what devices have learnt of it. It is safe for
// concurrent use.
type Table struct {
	*source.Table
	units []unit
	// doubtful is set if a file is doubtful, or once a value has been found outside the statistics.
	doubtful atomic.Bool
	retired  atomic.Bool
	heirship atomic.Pointer[heirship]

	mu      sync.Mutex
	columns map[columnKey]*columnFacts
}

type columnKey struct {
	name    string
	trusted bool
}

// columnFacts is what the footers say of a column.
type columnFacts struct {
	shape source.Shape
	// groups returns the bounds of each row group. Those of FLOAT and DOUBLE are kernels.Ordinal.
	groups func() []plan.Bounds
}

// NewTable prepares a table for devices.
func NewTable(table *source.Table) *Table {
	t := &Table{Table: table, columns: map[columnKey]*columnFacts{}}
	for i, group := range table.RowGroups() {
		for first, end := group.First, group.First+group.Rows; first < end; first += maxUnitRows {
			t.units = append(t.units, unit{split.Range{First: first, Rows: min(maxUnitRows, end-first)}, i})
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

// unitAt returns the index of the unit that holds a row.
func (t *Table) unitAt(row int64) int {
	return sort.Search(len(t.units), func(i int) bool { return t.units[i].End() > row })
}

// unitsOf returns the units that hold some rows, in order.
func (t *Table) unitsOf(rows []int64) []int {
	held := make([]bool, len(t.units))
	for _, row := range rows {
		// Units are mostly of one size, which makes a good guess.
		i := int(min(row/t.units[0].Rows, int64(len(held)-1)))
		if u := t.units[i]; row < u.First || row >= u.End() {
			i = t.unitAt(row)
		}
		held[i] = true
	}
	return marked(held)
}

// marked returns the indexes of the true elements.
func marked(flags []bool) (indexes []int) {
	for i, flag := range flags {
		if flag {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (t *Table) facts(names []string) ([]*columnFacts, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	believed := !t.Doubtful()
	facts := make([]*columnFacts, len(names))
	for i, name := range names {
		key := columnKey{name, believed}
		if t.columns[key] == nil {
			trusted := believed || t.Certain(name)
			shape, err := t.Shape(name, trusted)
			if err != nil {
				return nil, err
			}
			t.columns[key] = &columnFacts{shape, sync.OnceValue(func() []plan.Bounds {
				bounds := make([]plan.Bounds, len(t.RowGroups()))
				for group := range bounds {
					if bounds[group] = boundsOf(shape); trusted {
						bounds[group] = boundsOf(t.GroupShape(group, shape))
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

// rejectText marks the row groups in which the bounds of text show that a conjunct of a query's
// filter holds for no row. bounds are the table's for the query's columns.
func (t *Table) rejectText(q *plan.Query, condition *plan.Expr, bounds []plan.Bounds, trusted bool, rejected []bool) {
	test := plan.NewTextTest(condition, bounds[:len(q.Columns)])
	for group := 0; test != nil && group < len(rejected); group++ {
		rejected[group] = rejected[group] || test.Rejects(func(column int) plan.TextBounds {
			return t.GroupText(group, q.Columns[column].Name, trusted)
		})
	}
}

func boundsOf(shape source.Shape) plan.Bounds {
	return plan.Bounds{Min: shape.Min, Max: shape.Max, Nullable: shape.Nullable}
}
