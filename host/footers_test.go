package host

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/split"
)

func TestFootersAreCachedOnlyWhereDuckDBWouldNoticeAChange(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.parquet")
	files, cache := []source.File{{Path: path, Rows: 1}}, footerCache{byPath: map[string]*cachedFooter{}}
	size, start := 0, time.Now()
	write := func(modified time.Time) {
		size++ // a change that any file system shows
		ducktest.Check(t, os.WriteFile(path, make([]byte, size), 0o600))
		ducktest.Check(t, os.Chtimes(path, time.Time{}, modified))
	}
	scan := func(when string, want bool) (end func()) {
		may, end := cache.use(files, split.Range{Rows: 1})
		if may != want {
			t.Errorf("%s: the cache may be used: %v", when, may)
		}
		return end
	}
	write(start)
	scan("at first", true)()
	end := scan("unchanged", true)
	write(start.Add(time.Hour))
	scan("changed during a scan", false)()
	end()
	write(start)
	scan("changed within the second", false)()
	write(start.Add(time.Hour))
	scan("changed later", true)()
}
