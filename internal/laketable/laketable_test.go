package laketable

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/laketest"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// These lakes have evolved structs, deletion vectors, an imported file and a view.
func TestEveryFeatureIsRegistered(t *testing.T) {
	corpus := os.Getenv("DUCKSPLIT_CORPUS")
	if corpus == "" {
		t.Skip("DUCKSPLIT_CORPUS is not set")
	}
	for _, name := range []string{"struct_default", "struct_drop", "struct_rename", "struct_retype", "deletion_vectors", "added_files", "view"} {
		t.Run(name, func(t *testing.T) {
			ctx, folder := t.Context(), t.TempDir()
			if err := os.CopyFS(folder, os.DirFS(filepath.Join(corpus, "lakes-unread", name))); err != nil {
				t.Fatal(err)
			}
			db := laketest.Must(catalog.Open(catalog.Options{Lake: true}))
			defer db.Close()
			tables := laketest.Must(Open(ctx, db, Options{Folder: folder}))
			defer tables.Close()
			want := laketest.Must(db.Texts(ctx, "FROM read_csv("+sqltext.Text(folder+"/expected/final.csv")+", all_varchar = true) ORDER BY id::INTEGER"))
			latest := laketest.Must(tables.lake.Snapshot(ctx, lake.Latest)).ID
			for _, from := range []string{fmt.Sprintf("main.t AT (VERSION => %d)", latest), "t"} {
				sql, release, err := tables.Resolve(ctx, db, "SELECT COLUMNS(*)::VARCHAR FROM "+from+" ORDER BY t.id")
				if err != nil {
					t.Fatal(err)
				}
				got, err := db.Texts(ctx, sql)
				if release(); err != nil || fmt.Sprint(got) != fmt.Sprint(want) {
					t.Errorf("%s: got %v and %v, want %v", from, got, err, want)
				}
			}
		})
	}
}
