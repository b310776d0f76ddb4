package source

import (
	"os"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/fileversion"
)

func TestRewrittenInPlace(t *testing.T) {
	path := craft(t, element(format.Int32), one(plainPage[int32](1)))
	table := mustOpen(t, path)
	// The clock of a file system is coarse, so write until it has moved.
	for was := table.fragments[0].store.(*parquetStore).info; ; {
		overwrite(t, path, load(t, path))
		if err := os.Chtimes(path, was.ModTime(), was.ModTime()); err != nil {
			t.Fatal(err)
		}
		if now, err := os.Stat(path); err != nil || fileversion.ChangeTime(was) != fileversion.ChangeTime(now) {
			break
		}
	}
	wantError(t, table.Changed(), ErrChanged, path)
}

func TestNoFileStaysOpen(t *testing.T) {
	path := craft(t, element(format.Int32), one(plainPage[int32](1)))
	table := mustOpen(t, path, path)
	if _, err := table.Gather(t.Context(), []string{"v"}, []int64{0, 1}, 2, nil); err != nil {
		t.Fatal(err)
	}
	mustScan(t, table, allShapes(t, table), 1, func(*Batch) {})
	descriptors, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Skip(err)
	}
	for _, d := range descriptors {
		if target, _ := os.Readlink("/proc/self/fd/" + d.Name()); target == path {
			t.Errorf("descriptor %s is still open", d.Name())
		}
	}
}
