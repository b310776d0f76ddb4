package catalog

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
)

func TestARememberedGlobFollowsItsFolders(t *testing.T) {
	db, err := Open(Options{})
	ducktest.Check(t, err)
	defer db.Close()
	root, elsewhere := t.TempDir(), t.TempDir()
	create := func(path string) error {
		ducktest.Check(t, os.MkdirAll(filepath.Dir(path), 0o700))
		return os.WriteFile(path, nil, 0o600)
	}
	for i := range minKeptMatches {
		ducktest.Check(t, create(fmt.Sprintf("%s/%d/a.parquet", root, i)))
	}
	steps := []struct {
		change func() error
		kept   bool
	}{
		{func() error { return os.Mkdir(root+"/empty", 0o700) }, true},
		{func() error { return create(root + "/empty/b.parquet") }, true},
		{func() error { return create(root + "/0/deep/er/c.parquet") }, true},
		{func() error { return create(root + "/0/deep/er/d.parquet") }, true},
		{func() error { return os.Rename(root+"/1/a.parquet", root+"/1/e.parquet") }, true},
		{func() error { return os.Symlink(elsewhere, root+"/link") }, false},
		{func() error { return create(elsewhere + "/f.parquet") }, false},
	}
	ducktest.Check(t, db.WithSession(t.Context(), func(s *Session) error {
		for i, step := range steps {
			ducktest.Check(t, step.change())
			for _, pattern := range []string{root + "/*/*.parquet", root + "/**/*.parquet"} {
				want, err := s.Texts(t.Context(), "FROM glob('"+pattern+"')")
				ducktest.Check(t, err)
				for range 2 {
					if got, err := s.glob(t.Context(), pattern); err != nil || !slices.Equal(got, slices.Concat(want...)) {
						t.Errorf("after step %d, %s matches %q (%v), want %q", i, pattern, got, err, want)
					}
				}
				if s.globs[pattern].current() != step.kept {
					t.Errorf("after step %d, kept is not %t for %s", i, step.kept, pattern)
				}
			}
		}
		return nil
	}))
}
