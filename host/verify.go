package host

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/plan"
	"github.com/ducksplit/ducksplit/source"
	"github.com/ducksplit/ducksplit/split"
)

// HeadingDifference describes how two results differ in names, types or size, or is empty.
func HeadingDifference(ctx context.Context, got, want *Rows) (string, error) {
	gotTypes, err := got.TypeNames(ctx)
	if err != nil {
		return "", err
	}
	wantTypes, err := want.TypeNames(ctx)
	switch {
	case err != nil:
		return "", err
	case !slices.Equal(got.names, want.names) || !slices.Equal(gotTypes, wantTypes):
		return fmt.Sprintf("the columns are %q %v, and DuckDB's %q %v", got.names, gotTypes, want.names, wantTypes), nil
	case got.count != want.count:
		return fmt.Sprintf("there are %d rows, and DuckDB has %d", got.count, want.count), nil
	}
	return "", nil
}

// RowDifference describes a row that got has more often than want, or is empty. The two have the
// same heading.
func RowDifference(ctx context.Context, got, want *Rows) (string, error) {
	ours, endOurs := got.db.loans.lend(false, got)
	defer endOurs()
	theirs, endTheirs := got.db.loans.lend(false, want)
	defer endTheirs()
	return got.db.difference(ctx, fmt.Sprintf(
		"SELECT 'DuckDB has no row ' || CAST(row(*COLUMNS(*)) AS VARCHAR) FROM (FROM %s EXCEPT ALL FROM %s) LIMIT 1", ours, theirs))
}

// StateDifference describes a group whose merged states are not those that DuckDB alone computes,
// or is empty. A floating-point sum may be off by rows × 2^-52 of the sum of its magnitudes.
func (db *DB) StateDifference(ctx context.Context, q *plan.Query, partials []*Rows, files []source.File, rows split.Range) (string, error) {
	partial, reference := q.Partial(), q.Partial()
	carry := func(state plan.State) string {
		reference.States = append(reference.States, state)
		return "b." + columnName(len(reference.Keys)+len(reference.States)-1)
	}
	count := carry(plan.State{Kind: mergerule.Count, Type: plan.Type{Kind: plan.Int64}})
	matches, agrees := []string{"true"}, []string{"a.present", "b.present"}
	for i := range len(partial.Keys) + len(partial.States) {
		a, b := "a."+columnName(i), "b."+columnName(i)
		same := a + " IS NOT DISTINCT FROM " + b
		if i < len(partial.Keys) {
			matches = append(matches, same)
			continue
		}
		if state := partial.States[i-len(partial.Keys)]; state.Kind == mergerule.Sum && state.Type.Floating() {
			state.Arg = &plan.Expr{Op: plan.Call, Name: "abs", Type: state.Type, Args: []*plan.Expr{state.Arg}}
			same = fmt.Sprintf("(%s OR isfinite(%s - %s) AND abs(%[2]s - %[3]s) <= %s * %s * pow(2, -52))", same, a, b, count, carry(state))
		}
		agrees = append(agrees, same)
	}
	from, end := db.scan(q, files, rows)
	defer end()
	theirs, err := guarded(q, func(filter string) (*Rows, error) {
		return db.onWorker(ctx, groupsSQL(reference, from+filter, inputName(len(q.Columns))))
	})
	if err != nil {
		return "", err
	}
	defer theirs.Release()
	a, endOurs := db.loans.lend(false, partials...)
	defer endOurs()
	b, endTheirs := db.loans.lend(false, theirs)
	defer endTheirs()
	return db.difference(ctx, fmt.Sprintf(`SELECT 'a group has the states ' || CAST(a AS VARCHAR) || ', and DuckDB ' || CAST(b AS VARCHAR)
		FROM (SELECT *, true AS present FROM (%s)) a FULL JOIN (SELECT *, true AS present FROM %s) b ON %s
		WHERE (%s) IS NOT TRUE LIMIT 1`,
		foldSQL(partial, a+" "+input), b, strings.Join(matches, " AND "), strings.Join(agrees, " AND ")))
}

func (db *DB) difference(ctx context.Context, sql string) (string, error) {
	rows, err := db.onWorker(ctx, sql)
	if err != nil || rows.count == 0 {
		rows.Release()
		return "", err
	}
	defer rows.Release()
	return "rows differ: " + rows.texts()[0][0], nil
}
