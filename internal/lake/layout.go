package lake

import (
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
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

// Carry returns the layout for a table whose columns have been replaced. It follows them by name, and
// leaves out those that are gone.
func (l Layout) Carry(from, to []schema.Column) Layout {
	carried := l
	carried.Cluster = nil
	for _, id := range l.Cluster {
		if at := schema.FindID(from, id); at >= 0 && schema.Find(to, from[at].Name) >= 0 {
			carried.Cluster = append(carried.Cluster, to[schema.Find(to, from[at].Name)].ID)
		}
	}
	if len(carried.Cluster) < 2 {
		carried.Sort, carried.Bits = len(carried.Cluster) == 1, 0
	}
	return carried
}

// Layout returns the layout of a compacted table: the declared one, less any columns that have been
// dropped, and for a merge table that has none, key order.
func (t *Table) Layout() Layout {
	l := t.Policy.Layout
	l.Cluster = slices.DeleteFunc(slices.Clone(l.Cluster), func(id int64) bool { return schema.FindID(t.Columns, id) < 0 })
	if len(l.Cluster) == 0 && t.Policy.Base > 0 {
		return t.KeyOrder()
	}
	return l
}

// KeyOrder returns the layout that sorts by the key.
func (t *Table) KeyOrder() Layout {
	return Layout{Cluster: each.Of(t.Key(), func(c schema.Column) int64 { return c.ID }), Sort: true, RowGroupRows: t.Policy.Layout.RowGroupRows}
}
