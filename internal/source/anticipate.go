package source

import (
	"io/fs"
	"os"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/internal/fileversion"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
	"github.com/ducksplit/ducksplit/internal/sparsefile"
)

// maxAnticipated bounds the footers that wait to be taken.
const maxAnticipated = 8

// anticipated holds the footers that have been read ahead, the latest last. Each serves one table.
var anticipated struct {
	sync.Mutex
	footers []*earlyFooter
}

type earlyFooter struct {
	path string
	// read returns nil after any failure.
	read func() (*layout.Footer, fs.FileInfo)
}

// Anticipate starts to read the footer of a Parquet file that is likely to be opened soon.
func Anticipate(path string) {
	early := &earlyFooter{path, sync.OnceValues(func() (*layout.Footer, fs.FileInfo) {
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			return nil, nil
		}
		id, file, err := identify(path)
		if err != nil {
			return nil, nil
		}
		defer file.Close()
		fileversion.AwaitClockTick(id.info)
		footer, _ := layout.ReadFooter(sparsefile.Contents(file), id.info.Size())
		return footer, id.info
	})}
	go early.read()
	anticipated.Lock()
	defer anticipated.Unlock()
	anticipated.footers = append(slices.Delete(anticipated.footers, 0, max(0, len(anticipated.footers)+1-maxAnticipated)), early)
}

// footerOf returns a file's footer, which may have been read ahead.
func footerOf(path string, file *os.File, info fs.FileInfo) (*layout.Footer, error) {
	var early *earlyFooter
	anticipated.Lock()
	if i := slices.IndexFunc(anticipated.footers, func(f *earlyFooter) bool { return f.path == path }); i >= 0 {
		early = anticipated.footers[i]
		anticipated.footers = slices.Delete(anticipated.footers, i, i+1)
	}
	anticipated.Unlock()
	if early != nil {
		if footer, then := early.read(); footer != nil && fileversion.Same(then, info) {
			return footer, nil
		}
	}
	return layout.ReadFooter(sparsefile.Contents(file), info.Size())
}
