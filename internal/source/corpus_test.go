package source

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
)

func TestCorpus(t *testing.T) {
	corpus := os.Getenv("DUCKSPLIT_CORPUS")
	if corpus == "" {
		t.Skip("DUCKSPLIT_CORPUS is not set")
	}
	db := openDuckDB(t)
	// Arrow 4 counted no NULLs in columns that it wrote from dictionary arrays.
	misleading := map[string][]string{"h2oai_group_small.parquet": {"id1", "id2"}}
	files := 0
	err := fs.WalkDir(os.DirFS(corpus), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".parquet" {
			return err
		}
		files++
		t.Run(path, func(t *testing.T) {
			table := mustOpen(t, filepath.Join(corpus, path))
			if _, _, err := duckTypes(db, table); err != nil {
				t.Skipf("DuckDB cannot read the file: %v", err)
			}
			for _, refusal := range compare(t, db, table, misleading[entry.Name()]...) {
				t.Log(refusal)
			}
		})
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("found %d Parquet files in %s: %v", files, corpus, err)
	}
}
