package bind

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// foldConstants replaces each expression of the query that depends on no row by its value. DuckDB computes them
// all, in one statement, so they may use any function. What the arms evaluate is then simplified.
// It reports whether the values would be the same another time.
func (s binder) foldConstants(ctx context.Context, q *plan.Query) (lasting bool, err error) {
	lasting = q.Find(readsClock) == nil
	if err := s.evaluateConstants(ctx, func(fold func(*plan.Expr) *plan.Expr) { *q = *q.Map(fold, fold) }); err != nil {
		return false, err
	}
	result := (*plan.Expr).Simplify
	if q.Groups() != nil { // whose results are over no row of the scan
		result = plan.Unchanged
	}
	*q = *q.Map((*plan.Expr).Simplify, result)
	return lasting, nil
}

// evaluateConstants has replace put what fold gives in the place of each expression.
func (s binder) evaluateConstants(ctx context.Context, replace func(fold func(*plan.Expr) *plan.Expr)) error {
	var pending []*plan.Expr // constants that still lack their values
	var sql []string
	fold := func(e *plan.Expr) *plan.Expr {
		return e.Rewrite(func(e *plan.Expr) *plan.Expr {
			if e.Op == plan.Constant || !e.Type.Portable() && e.Type.Kind != plan.Interval ||
				e.Find(func(sub *plan.Expr) bool {
					return sub.Op == plan.ColumnRef || sub.Op == plan.Opaque || sub.Op == plan.Over
				}) != nil {
				return nil
			}
			constant := &plan.Expr{Op: plan.Constant, Type: e.Type}
			var known bool
			if constant.Value, known = widened(e); !known {
				pending, sql = append(pending, constant), append(sql, plansql.Cast(plansql.Expr(e), e.Type))
			}
			return constant
		})
	}
	if replace(fold); len(pending) == 0 {
		return nil
	}
	if s.Transacting() { // which an error would abort
		failed, err := s.Text(ctx, fmt.Sprintf("SELECT CAST(%s IS NULL AS VARCHAR) FROM range(1) %s(c0)", plansql.Try("row("+sqltext.Commas(sql)+")"), sqltext.Input))
		if failed != "false" {
			return cmp.Or(err, errors.New("a constant in the query has no value"))
		}
	}
	rows, err := s.Query(ctx, "SELECT "+sqltext.Commas(sql))
	if err != nil {
		// It may stand in a branch that no row takes, so only running the query can tell.
		return fmt.Errorf("a constant in the query has no value (%s): correct or remove it", duck.Headline(err))
	}
	defer rows.Release()
	for i, constant := range pending {
		constant.Value = rows.Value(i, constant.Type)
	}
	return nil
}

// widened computes the casts that the binder puts around most literals, which keep the value, and those of plain dates.
func widened(e *plan.Expr) (plan.Value, bool) {
	if e.Op != plan.Cast || e.Args[0].Op != plan.Constant {
		return plan.Value{}, false
	}
	from := e.Args[0]
	if from.Value.Null {
		return from.Value, true
	}
	if day, err := time.Parse(time.DateOnly, from.Value.Text); err == nil && day.Year() > 0 && from.Type.Kind == plan.Varchar && e.Type.Kind == plan.Date {
		return plan.Value{Int: big.NewInt(day.Unix() / (24 * 60 * 60))}, true
	}
	if !from.Type.Exact() || !e.Type.Exact() || !from.Type.Numeric() || !e.Type.Numeric() || e.Type.Scale < from.Type.Scale {
		return plan.Value{}, false
	}
	scaled := from.Bounds(nil).Scaled(plan.Pow10(e.Type.Scale - from.Type.Scale))
	return plan.Value{Int: scaled.Min}, scaled.Fits(e.Type)
}

// readsClock reports whether a node's value may differ in a later statement. DuckDB does not mark
// all such functions.
func readsClock(e *plan.Expr) bool {
	return e.Type.Kind == "TIME WITH TIME ZONE" || e.Op == plan.Call && (slices.Contains(catalog.Momentary, e.Name) ||
		strings.HasPrefix(e.Name, "current_") || e.Name == "age" && len(e.Args) == 1)
}
