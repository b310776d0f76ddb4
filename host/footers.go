package host

import (
	"io/fs"
	"os"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/internal/fileversion"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/split"
)

// maxFooters bounds the files whose footers DuckDB is asked to keep.
const maxFooters = 1 << 16

// footerCache decides when the host arm may use DuckDB's parquet_metadata_cache, which spares each claim
// from parsing the same footers again.
//
// That cache cannot be emptied, and takes a file to be unchanged if its inode, its size and the whole second
// of its modification are. So no other statement uses it, and a scan does only if each footer in it is known
// to be right, or bound to be found stale.
type footerCache struct {
	mu     sync.Mutex
	byPath map[string]*cachedFooter
}

type cachedFooter struct {
	// info is the file as it was when its footer may have been cached.
	info fs.FileInfo
	// scans counts those that may be caching it, and idle is when the last of them ended.
	scans int
	idle  time.Time
}

// use reports whether a scan of some rows may use the cache. The caller calls end after the scan.
func (c *footerCache) use(files []source.File, rows split.Range) (may bool, end func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var used []*cachedFooter
	for _, file := range files {
		if file.Batches != nil || file.Relation != nil || file.First >= rows.End() || file.First+file.Rows <= rows.First {
			continue
		}
		footer := c.current(file.Path)
		if footer == nil {
			return false, func() {}
		}
		used = append(used, footer)
	}
	for _, footer := range used {
		footer.scans++
	}
	return true, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		now := time.Now()
		for _, footer := range used {
			footer.scans, footer.idle = footer.scans-1, now
		}
	}
}

// current returns the entry for a file as it is now, or nil if DuckDB might mistake another footer for its own.
func (c *footerCache) current(path string) *cachedFooter {
	now, err := os.Stat(path)
	switch known := c.byPath[path]; {
	case err != nil, known == nil && len(c.byPath) >= maxFooters:
		return nil
	case known == nil:
	case fileversion.Same(known.info, now):
		return known
	case known.scans > 0 || now.ModTime().Unix() <= max(known.idle.Unix(), known.info.ModTime().Unix()):
		return nil
	}
	c.byPath[path] = &cachedFooter{info: now}
	return c.byPath[path]
}
