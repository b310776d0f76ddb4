package trickle

import (
	"context"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// travel has each table with an AT clause in a piece of a caller's SQL read that snapshot.
func (n *names) travel(ctx context.Context, scope *duck.Scope, sql string) (string, error) {
	return sqlparse.ReplaceAtClauses(sql, func(at sqlparse.AtClause) (string, error) {
		query, err := n.definePast(ctx, scope, at)
		if err != nil {
			return "", fmt.Errorf("the AT clause of %s: %w", at.Table, err)
		}
		return "(\n" + query + "\n)", nil // the lines keep it out of what DuckDB's errors quote
	})
}

func (n *names) definePast(ctx context.Context, scope *duck.Scope, at sqlparse.AtClause) (string, error) {
	value, err := scope.Texts(ctx, at.Query())
	if err != nil {
		return "", err
	}
	if len(value) != 1 {
		return "", fmt.Errorf("%s is not one value", at.Value)
	}
	snapshot, err := n.lake.SnapshotOf(ctx, at, value[0][0].String)
	if err != nil {
		return "", err
	}
	txn, err := n.lake.Begin(ctx, snapshot.ID)
	if err != nil {
		return "", err
	}
	scope.Defer(txn.Close)
	then := names{lake: n.lake, db: n.db, txn: txn, draft: txn.Draft}
	if table, suffix := then.find(at.Table); table != nil {
		return then.define(ctx, scope, table, suffix, nil)
	}
	if err := then.listViews(ctx); err != nil {
		return "", err
	}
	if view := lake.LookupView(then.views, at.Table); view != nil {
		return then.defineView(ctx, scope, view)
	}
	_, err = lake.Require(txn.Tables, at.Table)
	return "", fmt.Errorf("in snapshot %d, %w", snapshot.ID, err)
}
