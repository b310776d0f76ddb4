package source

import (
	"bytes"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/sparsefile"
)

// A remote object's local file holds only a mark, so every read must go to its contents.
func TestGatherFromASparseFile(t *testing.T) {
	data, path := load(t, craft(t, element(format.Int32), one(plainPage[int32](5, 6, 7)))), filepath.Join(t.TempDir(), "sparse.parquet")
	sparsefile.Intercepted()
	release, err := sparsefile.Create(path, int64(len(data)), bytes.NewReader(data))
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	table := mustOpen(t, path)
	batch, err := table.Gather(t.Context(), table.Files()[0].Columns, []int64{0, 2}, 1, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantValues(t, "gathered", valuesOf(t, &batch.Columns[0], batch.Rows), []string{"5", "7"})
}
