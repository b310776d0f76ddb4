package lake

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// A Probe says that only some rows are wanted, so that others need not be read. They may be.
type Probe struct {
	// Column must have one of Values, which are canonical text. It must be Probeable.
	Column schema.Column
	Values []string
	// Or, if there are no Values, the rows must be from writes that are older than Before.
	Before time.Time
	// Or they must not be in the files that have these ids.
	without []int64
}

// span returns the least and the greatest of a probe's values, as the catalog compares them.
func (p *Probe) span() (low, high any) {
	if p.Column.Type.FitsInt64() {
		numbers := each.Of(p.Values, func(v string) int64 { return schema.ParseInt(orNull(v)) })
		return slices.Min(numbers), slices.Max(numbers)
	}
	// PostgreSQL's text has no NUL, so the span is widened.
	least, _, _ := strings.Cut(slices.Min(p.Values), "\x00")
	return least, strings.ReplaceAll(slices.Max(p.Values), "\x00", "\x01")
}

// excluded returns the condition that the bounds in s rule out every value of a probe.
func (t Tx) excluded(table *Table, p *Probe) (string, []any) {
	low, high := p.span()
	condition := fmt.Sprintf("s.max_value%[1]s < ? OR s.min_value%[1]s > ?", t.Bytewise())
	if p.Column.Type.FitsInt64() {
		condition = "CAST(s.max_value AS BIGINT) < ? OR CAST(s.min_value AS BIGINT) > ?"
	}
	// CASE keeps the casts from other columns' bounds.
	return "CASE WHEN s.table_id = ? AND s.column_id = ? THEN " + condition + " ELSE false END", []any{table.ID, p.Column.ID, low, high}
}

// outOfBounds reports whether a table has never held a value of a probe, as with rising ids. Other
// clients start a column's bounds afresh when they widen its type.
func (t Tx) outOfBounds(table *Table, p *Probe) bool {
	excluded, args := t.excluded(table, p)
	return p.Column.Original && t.Finds("SELECT 1 FROM ducklake_table_column_stats s WHERE "+excluded+" AND s.table_id = ?", append(args, table.ID)...)
}
