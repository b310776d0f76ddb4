package device

import (
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/split"
)

// VerifyPages returns source.ErrDamaged if a page that the query depends on fails its checksum, in a
// row group that holds some of the rows. DuckDB ignores checksums, and a device sees only those of the
// pages that it happens to read. These pages follow from the query and the footers alone, so the
// outcome is the same however the arms have shared the rows.
func (j *Job) VerifyPages(ctx context.Context, rows split.Range) error {
	s, err := j.analysed()
	if err != nil || s.verified.Load() {
		return nil // with no analysis, only DuckDB can have read the table
	}
	groups := j.table.RowGroups()
	err = j.table.VerifyPages(ctx, func(i int) []string {
		if groups[i].First < rows.End() && rows.First < groups[i].First+groups[i].Rows {
			return s.decisive[i]
		}
		return nil
	})
	if err == nil && rows.Rows == j.table.Rows() {
		s.verified.Store(true)
	}
	return err
}

// readToReject returns the columns that DuckDB may read to find that no row of a row group meets a
// condition, where our statistics show as much. It is sure to skip the group too only if the condition
// compares an exact column with a constant.
func readToReject(q *plan.Query, condition *plan.Expr) []string {
	if slices.Contains([]plan.Op{plan.Equal, plan.Less, plan.LessEqual, plan.Greater, plan.GreaterEqual}, condition.Op) {
		a, b := condition.Args[0], condition.Args[1]
		if a.Type.Exact() && (a.Op == plan.ColumnRef && b.Op == plan.Constant || a.Op == plan.Constant && b.Op == plan.ColumnRef) {
			return nil
		}
	}
	return each.Of(plan.Refs(condition), func(ref plan.Ref) string { return q.Scan.Columns[ref.Column].Name })
}
