// Package laketest makes small lakes for tests.
package laketest

import (
	"fmt"
	"testing"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Must returns a value, and panics on an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Open returns a new lake with an empty table t, whose one column is the BIGINT n.
func Open(t *testing.T) *lake.Lake {
	db := Must(catalog.Open(catalog.Options{}))
	t.Cleanup(func() { db.Close() })
	l := Must(lake.Open(t.Context(), db, t.TempDir(), lake.Options{Create: true}))
	t.Cleanup(func() { l.Close() })
	x := Must(l.Begin(t.Context(), lake.Latest))
	defer x.Close()
	if err := Must(x.Create(t.Context(), "t")).AddColumn(schema.Column{Name: "n", Type: schema.Type{Name: "int64"}}); err != nil {
		t.Fatal(err)
	}
	Must(x.Commit(t.Context()))
	return l
}

// Begin starts a transaction that changes the table.
func Begin(t *testing.T, l *lake.Lake) (*lake.Txn, *lake.Draft) {
	x := Must(l.Begin(t.Context(), lake.Latest))
	t.Cleanup(x.Close)
	return x, Must(x.Draft(t.Context(), "t"))
}

// Insert commits the numbers from first to before end, and returns the table as it then is.
func Insert(t *testing.T, l *lake.Lake, first, end int64) *lake.Table {
	x, d := Begin(t, l)
	d.Add(fmt.Sprintf("SELECT NULL::BIGINT, range FROM range(%d, %d)", first, end), end-first, nil)
	Must(x.Commit(t.Context()))
	_, d = Begin(t, l)
	return d.Stored
}
