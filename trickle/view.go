package trickle

import (
	"context"
	"fmt"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/lake"
)

// Rows is a query's result: an array.RecordReader, which its caller releases.
type Rows = host.Reader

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

// Query runs a SELECT.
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

// Kind says how a table is written. A table keeps the kind of our first write to it. One that only
// other clients have written has the empty kind.
type Kind string

// The kinds of table.
const (
	// Plain tables are written by Replace, and changed by Upsert, Delete and Update.
	Plain Kind = "plain"
	// Append tables are written by Append alone.
	Append Kind = "append"
	// Merge tables are written by Merge, Upsert, Delete and Update.
	Merge Kind = "merge"
)

// Table describes a table at a snapshot.
type Table struct {
	Name    string
	Kind    Kind
	Key     []string
	Columns []Column
	// Rows counts all the rows. InlinedRows of them are in the catalog, and the rest in Files files.
	Rows, InlinedRows int64
	Files             int
}

// Column is a column's name, and its type as DuckDB spells it.
type Column struct{ Name, Type string }

// Tables describes the tables, in the order of their names.
func (v *View) Tables(ctx context.Context) ([]Table, error) {
	var tables []Table
	for _, t := range v.names.txn.Tables {
		var contents *lake.Contents
		err := v.names.lake.Describe(ctx, t)
		if err == nil {
			contents, err = v.names.lake.Contents(ctx, t)
		}
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Name, err)
		}
		tables = append(tables, Table{
			Name: t.Name, Kind: Kind(t.Policy.Kind), Key: columnNames(t.Key()),
			Columns: each.Of(t.Columns, func(c lake.Column) Column { return Column{c.Name, c.Type.SQL()} }),
			Rows:    contents.Count(), InlinedRows: (&lake.Contents{Inlined: contents.Inlined}).Count(), Files: len(contents.Files),
		})
	}
	return tables, nil
}
