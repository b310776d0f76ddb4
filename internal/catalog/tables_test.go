package catalog

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
)

func TestATableFollowsItsFile(t *testing.T) {
	ctx, path := t.Context(), filepath.Join(t.TempDir(), "t.csv")
	db, err := Open(Options{})
	ducktest.Check(t, err)
	defer db.Close()
	locate := func(text string) *Origin {
		t.Helper()
		ducktest.Check(t, os.WriteFile(path, []byte(text), 0o600))
		if text == "n\n1\n" {
			ducktest.Check(t, db.Register(ctx, "t", path))
		}
		origin, err := db.Locate(ctx, "T")
		ducktest.Check(t, err)
		table, err := db.OpenTable(ctx, origin)
		ducktest.Check(t, err)
		if want := int64(strings.Count(text, "\n") - 1); table.Rows() != want || origin.Gone() {
			t.Errorf("%d rows, want %d, or the origin has gone", table.Rows(), want)
		}
		return origin
	}
	first, second := locate("n\n1\n"), locate("n\n1\n2\n")
	if !first.Gone() || first.Key() == second.Key() {
		t.Error("the file's earlier version is still taken for the table")
	}
	ducktest.Check(t, db.Unregister(ctx, "t"))
	if _, err := os.Stat(second.Files[0]); !second.Gone() || err == nil {
		t.Error("the copy of the text outlives the table")
	}
}
