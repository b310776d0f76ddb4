package duck_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
)

func TestConfinedDatabaseReachesOnlyItsFiles(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	for _, name := range []string{"/own.csv", "/other.csv"} {
		ducktest.Check(t, os.WriteFile(folder+name, []byte("a\nb\n"), 0o600))
	}
	db := ducktest.Open(t, duck.Options{})
	isolated, err := db.Isolated(ctx, nil, time.Time{})
	ducktest.Check(t, err)
	ducktest.Check(t, isolated.Confine(ctx, []string{folder + "/own.csv"}))
	_, err = isolated.Texts(ctx, "FROM read_csv('"+folder+"/own.csv')")
	ducktest.Check(t, err)
	for _, sql := range []string{"FROM read_csv('DIR/other.csv')", "FROM glob('DIR/*')", "COPY (SELECT 1) TO 'DIR/new.csv'", "ATTACH 'DIR/new.db'", "SET enable_external_access = true"} {
		if _, err := isolated.Texts(ctx, strings.ReplaceAll(sql, "DIR", folder)); err == nil {
			t.Errorf("%s is not refused", sql)
		}
	}
	isolated.Close()
	if _, err := os.Stat(isolated.TempDir()); err == nil {
		t.Error("its folder is left")
	}
}
