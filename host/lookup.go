package host

import (
	"context"
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// Evaluate computes an expression of one column for each row of a batch, which is not narrow.
func (arm *Arm) Evaluate(ctx context.Context, e *plan.Expr, values *source.Batch) (source.Results, error) {
	importer, rows, err := transfer.NewImporter(arm.DB, []plan.Type{values.Columns[0].Type})
	if err != nil {
		return source.Results{}, err
	}
	defer rows.Release()
	importer.Add(values)
	from, end := arm.Expose(true, rows)
	defer end()
	var results source.Results
	sql := plansql.Cast(plansql.Expr(e), e.Type)
	computed, err := arm.Query(ctx, fmt.Sprintf("SELECT %s, false FROM %s %s", sql, from, sqltext.Input))
	if errors.Is(err, duck.ErrValue) { // which counts only if a row that the query needs has that value
		results.Failure = duck.Headline(err)
		computed, err = arm.Query(ctx, fmt.Sprintf("SELECT tried.result, tried IS NULL FROM (SELECT %s AS tried FROM %s %s)", plansql.Try(sql), from, sqltext.Input))
	}
	if err != nil {
		return source.Results{}, err
	}
	defer computed.Release()
	results.Column, results.Failed = transfer.CopyColumn(computed, 0, e.Type), transfer.CopyColumn(computed, 1, plan.Type{Kind: plan.Boolean}).Data
	return results, nil
}
