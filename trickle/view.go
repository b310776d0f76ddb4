package trickle

import (
	"context"
	"fmt"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// Rows is a query's result, which is held in memory until the caller's Release. One goroutine uses it
// at a time. It is an array.RecordReader of Arrow, and also has these methods:
//
//	NumRows()                  the number of rows
//	Types(ctx)                 the columns' SQL types
//	Text(ctx, first, count)    some rows, each value as DuckDB casts it to VARCHAR
//	Export(ctx, to, format)    writes all the rows as csv, json, parquet or arrow
type Rows = transfer.Reader

// Latest stands for the number of a lake's last snapshot.
const Latest int64 = lake.Latest

// View reads one snapshot of a lake. One goroutine uses it at a time. It needs no closing.
type View struct{ names names }

// At returns the view of a snapshot, or of the Latest.
func (l *Lake) At(ctx context.Context, snapshot int64) (*View, error) {
	txn, err := l.lake.Begin(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	return &View{newNames(l, txn)}, nil
}

// AtTime returns the view of the last snapshot that was made at or before a time.
func (l *Lake) AtTime(ctx context.Context, at time.Time) (*View, error) {
	s, err := l.lake.SnapshotAt(ctx, at)
	if err != nil {
		return nil, err
	}
	return l.At(ctx, s.ID)
}

// Snapshot describes the view's snapshot.
func (v *View) Snapshot() Snapshot { return describeSnapshot(v.names.txn.Snapshot) }

// Query runs a SELECT on the view's snapshot.
func (v *View) Query(ctx context.Context, sql string) (*Rows, error) { return v.names.query(ctx, sql) }

// Delta returns the change to a table from an earlier snapshot to the view's. It moves no step's
// position.
func (v *View) Delta(ctx context.Context, table string, since int64) (*Delta, error) {
	if to := v.names.txn.Snapshot.ID; since < 0 || since > to {
		return nil, fmt.Errorf("delta of %s: snapshot %d was %w; use one from 0 to %d", table, since, ErrNotFound, to)
	}
	t, err := v.names.stored(ctx, table)
	if err != nil {
		return nil, err
	}
	return v.names.delta(ctx, t, since)
}
