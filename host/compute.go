package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/transfer"
	"github.com/ducksplit/ducksplit/split"
)

// Compute is a source.Supplier for a table's files.
func (arm *Arm) Compute(ctx context.Context, files []source.File, columns []plan.Computed, rows split.Range) ([]source.Column, error) {
	var q plan.Query
	var outputs []string
	for _, c := range columns {
		outputs = append(outputs, keySQL(c.Expr.Substitute(plan.FromScan, func(i int, t plan.Type) *plan.Expr {
			if !slices.Contains(q.Scan.Columns, c.Columns[i]) {
				q.Scan.Columns = append(q.Scan.Columns, c.Columns[i])
			}
			return plan.FromScan.Ref(slices.Index(q.Scan.Columns, c.Columns[i]), t)
		})))
	}
	cacheFooters, endUse := arm.footers.use(files, rows)
	defer endUse()
	from, end, err := arm.scan(ctx, &q, files, rows)
	if err != nil {
		return nil, err
	}
	defer end()
	var computed *duck.Rows
	if err := arm.WithScanWorker(ctx, cacheFooters, func(c *duck.Conn) error {
		computed, err = c.Query(ctx, "SELECT "+sqltext.Commas(append(outputs, positionOf(&q)))+" FROM "+from)
		return err
	}); err != nil {
		return nil, err
	}
	defer computed.Release()
	if computed.Count() != rows.Rows {
		return nil, fmt.Errorf("%w: DuckDB finds %d rows where there were %d", source.ErrChanged, computed.Count(), rows.Rows)
	}
	computed.SortChunks(len(columns)) // which several threads may have made
	supplied := make([]source.Column, len(columns))
	for i, c := range columns {
		supplied[i] = transfer.CopyColumn(computed, i, c.Expr.Type)
	}
	return supplied, nil
}

// Zone returns a time zone's transitions between two instants, or nil if a plan.Zone cannot hold them. The
// session's zone has no name. It looks at the offset every six hours, and then at each quarter of an hour where that has changed.
func (arm *Arm) Zone(ctx context.Context, name string, within plan.Bounds) *plan.Zone {
	const quarter, look, day = 900_000_000, 24 * 900_000_000, 96 * 900_000_000
	if !within.Within(plan.ZoneRange.Min, plan.ZoneRange.Max) {
		return nil
	}
	zone := cmp.Or(map[bool]string{true: "current_setting('TimeZone')"}[name == ""], sqltext.Text(name))
	offset := func(at string) string {
		return fmt.Sprintf("(epoch_us(timezone(%s, make_timestamptz(%s))) - (%[2]s))", zone, at)
	}
	first := within.Min.Int64()/day*day - day
	rows, err := arm.Query(ctx, fmt.Sprintf(`SELECT t, %s, %s, CAST(current_setting('Calendar') = 'gregorian' AS BIGINT) FROM (
		SELECT unnest(range(r + %d, r + %d, %[3]d)) FROM range(%[5]d, %d, %d) looks(r) WHERE r = %[5]d OR %[8]s <> %s) quarters(t) ORDER BY t`,
		offset("t"), offset("t - 1"), quarter, look+1, first, within.Max.Int64()+day, look, offset("r"), offset(fmt.Sprint("r + ", look))))
	if err != nil {
		return nil // the query meets the error again, if it counts
	}
	defer rows.Release()
	z, bigint := new(plan.Zone), plan.Type{Kind: plan.Int64}
	for row := range rows.Values(bigint, bigint, bigint, bigint) {
		at, now, before := row[0].Int.Int64(), row[1].Int.Int64(), row[2].Int.Int64()
		if z.Offsets == nil {
			z.Offsets = []int64{before}
		}
		if before != z.Offsets[len(z.Offsets)-1] || row[3].Int.Sign() == 0 || len(z.Transitions) == plan.MaxTransitions {
			return nil
		} else if now != before {
			z.Offsets, z.Transitions = append(z.Offsets, now), append(z.Transitions, at)
		}
	}
	return z
}

// relationSQL reads a range of the rows of a table that DuckDB stores. Workers cannot see a session's own rows, so it fetches those
// first. Nothing may fail or be interrupted there, since that would end the session's transaction.
func (arm *Arm) relationSQL(ctx context.Context, q *plan.Query, file source.File, rows split.Range) (sql string, end func(), err error) {
	r := file.Relation
	first, last, position := r.FirstID+rows.First, r.FirstID+rows.End(), fmt.Sprintf("rowid - %d", r.FirstID)
	if !r.Dense() {
		first, last, position = r.FirstID, r.EndID, "row_number() OVER () - 1"
	}
	position += fmt.Sprint(" + ", file.First)
	var columns []string
	for _, c := range q.Scan.Columns {
		columns = append(columns, cmp.Or(map[string]string{plan.PositionColumn: position}[c.Name], sqltext.Name(c.Name)))
	}
	sql = fmt.Sprintf("SELECT * FROM (SELECT %s FROM %s WHERE rowid >= %d AND rowid < %d) %s", sqltext.SelectList(append(columns, position)), r.SQL, first, last, sqltext.Input)
	if !r.Dense() {
		sql += fmt.Sprintf(" WHERE %s BETWEEN %d AND %d", positionOf(q), file.First+rows.First, file.First+rows.End()-1)
	}
	if !r.InSession {
		return sql, func() {}, nil
	}
	var fetched *duck.Rows
	if err := arm.WithSession(ctx, func(c *duck.Conn) error {
		fetched, err = c.QueryLarge(context.WithoutCancel(ctx), sql, nil)
		return err
	}); err != nil {
		return "", nil, err
	}
	from, withdraw := arm.Expose(false, fetched)
	return "SELECT * FROM " + from, duck.EndAll([]func(){withdraw, fetched.Release}), nil
}
