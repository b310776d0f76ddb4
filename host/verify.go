package host

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/split"
)

// StateDifference describes a group whose merged states are not those that DuckDB alone computes,
// within their tolerances, or is empty.
func (arm *Arm) StateDifference(ctx context.Context, q *plan.Query, partials []*duck.Rows, files []source.File, rows split.Range) (string, error) {
	// The distinct values are compared as the keys that they are carried as.
	partial := q.Partial()
	partial.Grouping, partial.Distincts, partial.Sets = len(partial.Keys), nil, nil
	reference := partial
	carry := func(state plan.State) string {
		reference.States = append(slices.Clip(reference.States), state)
		return "b." + sqltext.ColumnName(len(reference.Keys)+len(reference.States)-1)
	}
	matches, agrees := []string{"true"}, []string{"a.present", "b.present"}
	for i := range len(partial.Keys) + len(partial.States) {
		a, b := "a."+sqltext.ColumnName(i), "b."+sqltext.ColumnName(i)
		same := a + " IS NOT DISTINCT FROM " + b
		if i < len(partial.Keys) {
			matches = append(matches, same)
			continue
		}
		state := partial.States[i-len(partial.Keys)]
		if slack := state.Tolerance(carry); slack != "" {
			same = fmt.Sprintf("(%s OR isfinite(%s - %s) AND abs(%[2]s - %[3]s) <= %s)", same, a, b, slack)
		}
		if len(state.Uses) > 0 && !state.Positional() { // whether a moment is infinite or NaN depends on the rows' order
			same = fmt.Sprintf("(%s OR NOT isfinite(%s) AND NOT isfinite(%s))", same, a, b)
		}
		agrees = append(agrees, same)
	}
	theirs, err := arm.filtered(ctx, q, files, rows, func(from string) (*duck.Rows, error) {
		return arm.Query(ctx, groupsSQL(reference, from, positionOf(q)))
	})
	if err != nil {
		return "", err
	}
	defer theirs.Release()
	a, endOurs := arm.Expose(false, partials...)
	defer endOurs()
	b, endTheirs := arm.Expose(false, theirs)
	defer endTheirs()
	return arm.Difference(ctx, fmt.Sprintf(`SELECT 'a group has the states ' || CAST(a AS VARCHAR) || ', and DuckDB ' || CAST(b AS VARCHAR)
		FROM (SELECT *, true AS present FROM (%s)) a FULL JOIN (SELECT *, true AS present FROM %s) b ON %s
		WHERE (%s) IS NOT TRUE LIMIT 1`,
		foldSQL(partial, a+" "+sqltext.Input, false), b, strings.Join(matches, " AND "), strings.Join(agrees, " AND ")))
}
