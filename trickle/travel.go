package trickle

import (
	"context"
	"fmt"
	"strconv"
	"time"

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
		return query, nil
	})
}

func (n *names) definePast(ctx context.Context, scope *duck.Scope, at sqlparse.AtClause) (string, error) {
	snapshot, err := n.snapshotAt(ctx, scope, at)
	if err != nil {
		return "", err
	}
	txn, err := n.lake.Begin(ctx, snapshot)
	if err != nil {
		return "", err
	}
	scope.Defer(txn.Close)
	then := names{lake: n.lake, db: n.db, txn: txn, draft: txn.Draft}
	table, suffix := then.find(at.Table)
	if table == nil {
		_, err := lake.Require(txn.Tables, at.Table)
		return "", fmt.Errorf("in snapshot %d, %w", snapshot, err)
	}
	return then.define(ctx, scope, table, suffix)
}

// snapshotAt returns the number of the snapshot that a clause names.
func (n *names) snapshotAt(ctx context.Context, scope *duck.Scope, at sqlparse.AtClause) (int64, error) {
	value := "CAST((\n" + at.Value + "\n) AS BIGINT)"
	if at.ByTime {
		value = "epoch_us(CAST((\n" + at.Value + "\n) AS TIMESTAMPTZ))"
	}
	rows, err := scope.Texts(ctx, "SELECT CAST("+value+" AS VARCHAR)")
	if err != nil {
		return 0, err
	}
	if len(rows) != 1 || !rows[0][0].Valid {
		return 0, fmt.Errorf("%s is neither one snapshot's number nor one time", at.Value)
	}
	number, err := strconv.ParseInt(rows[0][0].String, 10, 64)
	if err != nil || !at.ByTime {
		return number, err
	}
	s, err := n.lake.SnapshotAt(ctx, time.UnixMicro(number))
	return s.ID, err
}
