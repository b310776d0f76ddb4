package lake

import (
	"fmt"

	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Layout is how a table's writes have asked for its rows to be stored.
type Layout struct {
	// Cluster holds the ids of the columns that order the rows, the most important first.
	Cluster []int64
	// Sort sorts by them, in place of interleaving them.
	Sort bool
	// Bits and RowGroupRows are zero for their defaults.
	Bits, RowGroupRows int
}

// String gives equal layouts the same text, and others another.
func (l Layout) String() string {
	return fmt.Sprintf("columns=%s sort=%t bits=%d rows=%d", FormatIDs(l.Cluster), l.Sort, l.Bits, l.RowGroupRows)
}

// Carry returns the layout for a table whose columns have been replaced. It
// leaves out those that are gone.
func (l Layout) Carry(from, to []schema.Column) Layout {
	carried := l
	carried.Cluster = schema.Carry(l.Cluster, from, to)
	if len(carried.Cluster) < 2 {
		carried.Sort, carried.Bits = len(carried.Cluster) == 1, 0
	}
	return carried
}

// Clustered returns the columns that the table is declared to be clustered by, less any that have been dropped.
func (t *Table) Clustered() []schema.Column {
	return schema.WithIDs(t.Columns, t.Policy.Layout.Cluster)
}

// Layout returns the layout of a compacted table: the declared one, less any columns that have been
// dropped, and for a merge table that has none, key order.
func (t *Table) Layout() Layout {
	l := t.Policy.Layout
	if l.Cluster = schema.IDs(t.Clustered()); len(l.Cluster) == 0 && t.Policy.Base > 0 {
		return t.KeyOrder()
	}
	return l
}

// KeyOrder returns the layout that sorts by the key.
func (t *Table) KeyOrder() Layout {
	return Layout{Cluster: schema.IDs(t.Key()), Sort: true, RowGroupRows: t.Policy.Layout.RowGroupRows}
}
