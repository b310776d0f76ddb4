package expire

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/laketest"
)

var longAgo, later = time.Unix(0, 0), time.Now().Add(time.Hour)

func exists(path string) bool {
	_, err := os.Stat(path)
	return !errors.Is(err, fs.ErrNotExist)
}

func TestOnlyWhatNoSnapshotSeesIsDeleted(t *testing.T) {
	l, ctx := laketest.Open(t), t.Context()
	old := laketest.Insert(t, l, 0, 20)
	dead := laketest.Must(l.Contents(ctx, old)).Files[0].Path
	x, d := laketest.Begin(t, l)
	d.Clear()
	laketest.Must(x.Commit(ctx))
	now := laketest.Insert(t, l, 20, 40)

	if snapshots, files, err := Snapshots(ctx, l, longAgo); snapshots != 0 || files != 0 || err != nil {
		t.Fatalf("%d young snapshots and %d files have gone: %v", snapshots, files, err)
	}
	if snapshots, files, err := Snapshots(ctx, l, later); int64(snapshots) != now.Snapshot || files != 1 || err != nil {
		t.Fatalf("%d snapshots and %d files have gone: %v", snapshots, files, err)
	}
	if _, err := l.Contents(ctx, old); !errors.Is(err, catalogdb.ErrNotFound) {
		t.Errorf("an expired snapshot gives %v", err)
	}
	if laketest.Must(DeleteReleased(ctx, l, longAgo)) != 0 || !exists(dead) {
		t.Error("a file has been deleted before its time")
	}
	if laketest.Must(DeleteReleased(ctx, l, later)) != 1 || exists(dead) || !exists(laketest.Must(l.Contents(ctx, now)).Files[0].Path) {
		t.Error("the released file is not the one that has been deleted")
	}
}

func TestOnlyOurOwnOrphansAreDeleted(t *testing.T) {
	l, ctx := laketest.Open(t), t.Context()
	live := laketest.Must(l.Contents(ctx, laketest.Insert(t, l, 0, 20))).Files[0].Path
	ours := strings.Replace(live, ".parquet", "-delete.parquet", 1)
	theirs := l.DataPath + "ducklake-00000000-0000-7000-8000-000000000000.parquet"
	if err := errors.Join(os.WriteFile(ours, nil, 0o600), os.WriteFile(theirs, nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	if laketest.Must(DeleteOrphans(ctx, l, longAgo)) != 0 || !exists(ours) {
		t.Error("a young orphan has been deleted")
	}
	if laketest.Must(DeleteOrphans(ctx, l, later)) != 1 || exists(ours) || !exists(theirs) || !exists(live) {
		t.Errorf("ours is there: %t, theirs: %t, the table's: %t", exists(ours), exists(theirs), exists(live))
	}
}
