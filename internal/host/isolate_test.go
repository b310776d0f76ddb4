package host

import (
	"os"
	"strings"
	"testing"
	"time"
)

func TestConfinedDatabaseReachesOnlyItsFiles(t *testing.T) {
	ctx, folder := t.Context(), t.TempDir()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range []string{"/own.csv", "/other.csv"} {
		check(os.WriteFile(folder+name, []byte("a\nb\n"), 0o600))
	}
	db, err := Open(Options{})
	check(err)
	defer db.Close()
	isolated, private, err := db.Isolated(ctx, nil, time.Time{})
	check(err)
	check(isolated.Confine(ctx, []string{folder + "/own.csv"}))
	_, err = isolated.textQuery(ctx, "FROM read_csv('"+folder+"/own.csv')")
	check(err)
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
