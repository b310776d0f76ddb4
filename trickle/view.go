package trickle

import (
	"context"
	"encoding/json"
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

// Snapshot describes a commit.
type Snapshot struct {
	// ID is the number that [Lake.At] takes. It rises by one with each snapshot.
	ID int64
	// Time is when it was committed.
	Time time.Time
	// Changes is DuckLake's account of the commit, such as "inlined_insert:1".
	Changes string
	// Author and Message are those of [RunOptions].
	Author, Message string
	// Step and Freshness are those of the run. They are zero for another client's commit.
	Step      string
	Freshness time.Time
}

// extra is what a run puts in commit_extra_info.
type extra struct {
	Ducksplit struct {
		Step      string    `json:"step,omitempty"`
		Freshness time.Time `json:"freshness"`
	} `json:"ducksplit"`
}

func describeSnapshot(s lake.Snapshot) Snapshot {
	var e extra
	_ = json.Unmarshal([]byte(s.Extra), &e) // other clients put anything there
	return Snapshot{s.ID, s.Time, s.Changes, s.Author, s.Message, e.Ducksplit.Step, e.Ducksplit.Freshness}
}

// Snapshots lists the snapshots that touched a table, or all if table is empty, oldest first.
func (l *Lake) Snapshots(ctx context.Context, table string) ([]Snapshot, error) {
	t, err := l.table(ctx, table)
	if err != nil {
		return nil, err
	}
	all, err := l.lake.SnapshotsAfter(ctx, lake.Never)
	var snapshots []Snapshot
	for _, s := range all {
		if t == nil || s.Touches(t) {
			snapshots = append(snapshots, describeSnapshot(s))
		}
	}
	return snapshots, err
}
