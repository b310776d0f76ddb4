package host

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestConfinedDatabaseReachesOnlyItsFiles(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	for _, name := range []string{"/own.csv", "/other.csv"} {
		check(t, os.WriteFile(folder+name, []byte("a\nb\n"), 0o600))
	}
	db := openDB(t, Options{})
	isolated, private, err := db.Isolated(ctx, nil, time.Time{})
	check(t, err)
	check(t, isolated.Confine(ctx, []string{folder + "/own.csv"}))
	_, err = isolated.textQuery(ctx, "FROM read_csv('"+folder+"/own.csv')")
	check(t, err)
	for _, sql := range []string{"FROM read_csv('DIR/other.csv')", "FROM glob('DIR/*')", "COPY (SELECT 1) TO 'DIR/new.csv'", "ATTACH 'DIR/new.db'", "SET enable_external_access = true"} {
		if _, err := isolated.textQuery(ctx, strings.ReplaceAll(sql, "DIR", folder)); err == nil {
			t.Errorf("%s is not refused", sql)
		}
	}
	isolated.Close()
	if _, err := os.Stat(private); err == nil {
		t.Error("its folder is left")
	}
}
