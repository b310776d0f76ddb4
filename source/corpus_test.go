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
	files := 0
	err := fs.WalkDir(os.DirFS(corpus), ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".parquet" {
			return err
		}
		files++
		t.Run(path, func(t *testing.T) {
			for _, refusal := range compare(t, db, mustOpen(t, filepath.Join(corpus, path))) {
				t.Log(refusal)
			}
		})
		return nil
	})
	if err != nil || files == 0 {
		t.Fatalf("found %d Parquet files in %s: %v", files, corpus, err)
	}
}
