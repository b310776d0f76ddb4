package lake_test

import (
	"errors"
	"os"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/expire"
	"github.com/ducksplit/ducksplit/internal/lake/laketest"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

func must[T any](value T, err error) T { return laketest.Must(value, err) }

func latest(t *testing.T, l *lake.Lake) *lake.Table {
	_, d := laketest.Begin(t, l)
	return d.Stored
}

// remove has a draft remove the rows that meet a condition on f1, which is the column n.
func remove(t *testing.T, x *lake.Txn, d *lake.Draft, condition string) {
	rows, _, err := d.Rows(t.Context(), x.Scope, nil)
	must(d.Remove(t.Context(), "SELECT source, pos FROM "+must(rows, err)+" WHERE "+condition))
}

func commitRemoval(t *testing.T, l *lake.Lake, condition string) *lake.Table {
	x, d := laketest.Begin(t, l)
	remove(t, x, d, condition)
	must(x.Commit(t.Context()))
	return latest(t, l)
}

// holds compares rows with a list of id:value.
func holds(t *testing.T, l *lake.Lake, c *lake.Contents, want string) {
	t.Helper()
	scope := l.NewScope()
	defer scope.Close()
	if got := must(scope.Texts(t.Context(), "SELECT string_agg(row_id || ':' || f1, ' ' ORDER BY row_id) FROM "+c.SQL(scope)))[0][0].String; got != want {
		t.Errorf("got the rows %q, want %q", got, want)
	}
}

func TestMaintenanceChangesNoSnapshot(t *testing.T) {
	l, ctx := laketest.Open(t), t.Context()
	laketest.Insert(t, l, 100, 114)
	first := commitRemoval(t, l, "f1 < 111") // a data file, and a delete file
	laketest.Insert(t, l, 7, 9)
	second := commitRemoval(t, l, "f1 IN (7, 112)") // all inlined
	verify := func() {
		t.Helper()
		now := latest(t, l)
		holds(t, l, must(l.Contents(ctx, first)), "11:111 12:112 13:113")
		holds(t, l, must(l.Contents(ctx, second)), "11:111 13:113 15:8")
		holds(t, l, must(l.Contents(ctx, now)), "11:111 13:113 15:8")
		came, went, err := l.Difference(ctx, now, first.Snapshot)
		holds(t, l, must(came, err), "15:8")
		holds(t, l, went, "12:112")
	}
	verify()
	if done := must(l.Flush(ctx, second)); done != (lake.Flushed{Rows: 2, Deletes: 1}) {
		t.Errorf("flushed %+v", done)
	}
	verify()
	before := must(l.Inventory(ctx, latest(t, l)))
	must(l.Rewrite(ctx, before.Table, lake.Rewrite{Groups: [][]lake.FileInfo{before.Files}, Progress: func(_, _ int64) {}}))
	if after := must(l.Inventory(ctx, latest(t, l))); len(before.Files) != 2 || len(after.Files) != 1 || after.Files[0].Rows != 3 || after.Inlined {
		t.Errorf("the files %+v have become %+v", before.Files, after.Files)
	}
	verify()
}

func TestRewriteCarriesALaterDelete(t *testing.T) {
	l := laketest.Open(t)
	laketest.Insert(t, l, 0, 12)
	stale := must(l.Inventory(t.Context(), commitRemoval(t, l, "f1 < 9")))
	commitRemoval(t, l, "f1 = 10")
	must(l.Rewrite(t.Context(), stale.Table, lake.Rewrite{Groups: [][]lake.FileInfo{stale.Files}, Progress: func(_, _ int64) {}}))
	holds(t, l, must(l.Contents(t.Context(), latest(t, l))), "9:9 11:11")
}

func TestOnlyADraftThatReliesOnRowsConflicts(t *testing.T) {
	l := laketest.Open(t)
	laketest.Insert(t, l, 0, 2)
	adder, added := laketest.Begin(t, l)
	added.Add("SELECT NULL::BIGINT, 9::BIGINT", 1, nil)
	remover, removed := laketest.Begin(t, l)
	remove(t, remover, removed, "f1 = 0")
	laketest.Insert(t, l, 5, 6)
	if _, err := remover.Commit(t.Context()); !errors.Is(err, catalogdb.ErrConflict) {
		t.Errorf("the removal gives %v", err)
	}
	must(adder.Commit(t.Context()))
	holds(t, l, must(l.Contents(t.Context(), latest(t, l))), "0:0 1:1 2:5 3:9")
}

func TestConsolidateLeavesOnlyTheNetChange(t *testing.T) {
	l := laketest.Open(t)
	laketest.Insert(t, l, 0, 3)
	x, d := laketest.Begin(t, l)
	remove(t, x, d, "true")
	d.Add("SELECT NULL::BIGINT, range FROM range(1, 4)", 3, nil)
	if updated := must(d.Consolidate(t.Context(), nil)); updated != 0 || d.Added() != 1 || d.Removed() != 1 {
		t.Errorf("%d updated, %d added and %d removed", updated, d.Added(), d.Removed())
	}
	must(x.Commit(t.Context()))
	holds(t, l, must(l.Contents(t.Context(), latest(t, l))), "1:1 2:2 3:3")
}

func TestSnapshotsTellChangesFromMaintenance(t *testing.T) {
	for changes, want := range map[string][2]bool{
		"inlined_insert:1":                    {true, true},
		"inlined_insert:11":                   {false, false},
		"rewrite_delete:1,inlined_delete:2":   {true, false},
		"inline_flush:1,altered_table:1":      {true, true},
		`created_view:"main"."a,dropped_x:1"`: {false, false},
	} {
		s, table := lake.Snapshot{Changes: changes}, &lake.Table{ID: 1}
		if got := [2]bool{s.Touches(table), s.Modifies(table)}; got != want {
			t.Errorf("%s: touches and modifies are %v", changes, got)
		}
	}
}

func TestLayoutFollowsItsColumnsByName(t *testing.T) {
	from, to := []schema.Column{{ID: 1, Name: "a"}, {ID: 2, Name: "b"}}, []schema.Column{{ID: 7, Name: "B"}}
	if got := (lake.Layout{Cluster: []int64{1, 2}, Bits: 8, RowGroupRows: 4096}).Carry(from, to).String(); got != "columns=7 sort=true bits=0 rows=4096" {
		t.Error(got)
	}
}

func TestOnlyAFileThatMaintenanceHasDeletedIsWorthAnotherTry(t *testing.T) {
	for _, reclaimed := range []bool{true, false} {
		l, ctx := laketest.Open(t), t.Context()
		table := laketest.Insert(t, l, 0, 12)
		if err := l.Set(ctx, nil, lake.DeleteOlderThan, "0s"); err != nil {
			t.Fatal(err)
		}
		scope := l.NewScope()
		defer scope.Close()
		tries := 0
		err := l.Retry(ctx, func() error {
			if tries++; tries > 1 {
				return nil
			}
			contents := must(l.Contents(ctx, table))
			if reclaimed {
				files := must(l.Inventory(ctx, table)).Files
				must(l.Rewrite(ctx, table, lake.Rewrite{Groups: [][]lake.FileInfo{files}, Progress: func(_, _ int64) {}}))
				_, released, err := expire.Snapshots(ctx, l, time.Now().Add(time.Hour))
				must(released, err)
			}
			if err := os.Remove(contents.Files[0].Path); err != nil {
				t.Fatal(err)
			}
			return scope.Exec(ctx, "FROM "+contents.SQL(scope))
		})
		if (err == nil) != reclaimed || (tries == 2) != reclaimed {
			t.Errorf("with the file reclaimed %t, there were %d tries, which ended in %v", reclaimed, tries, err)
		}
	}
}
