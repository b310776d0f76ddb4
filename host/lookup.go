package host

import (
	"context"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// Evaluate computes an expression of one column for each row of a batch, which is not narrow.
func (db *DB) Evaluate(ctx context.Context, e *plan.Expr, values *source.Batch) (source.Results, error) {
	importer, rows, err := db.NewImporter([]plan.Type{values.Columns[0].Type})
	if err != nil {
		return source.Results{}, err
	}
	defer rows.Release()
	importer.Add(values)
	from, end := db.loans.lend(true, rows)
	defer end()
	var results source.Results
	sql := cast(exprSQL(e), e.Type)
	computed, err := db.onWorker(ctx, fmt.Sprintf("SELECT %s, false FROM %s %s", sql, from, input))
	if BlamesValue(err) { // which counts only if a row that the query needs has that value
		results.Failure = headline(err)
		computed, err = db.onWorker(ctx, fmt.Sprintf("SELECT tried.result, tried IS NULL FROM (SELECT %s AS tried FROM %s %s)", tried(sql), from, input))
	}
	if err != nil {
		return source.Results{}, err
	}
	defer computed.Release()
	results.Column, results.Failed = computed.column(0, e.Type), computed.column(1, plan.Type{Kind: plan.Boolean}).Data
	return results, nil
}

// tried returns a struct with an expression's result, which is NULL where the expression fails. It
// needs an input. The CASE keeps DuckDB from lifting a repeated subexpression out of the TRY.
func tried(sql string) string {
	return fmt.Sprintf("CASE WHEN %[1]s IS DISTINCT FROM %[1]s THEN NULL ELSE TRY({result: %s}) END", inputName(0), sql)
}
