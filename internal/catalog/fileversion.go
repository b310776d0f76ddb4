package catalog

import (
	"io/fs"
	"os"

	"github.com/ducksplit/ducksplit/internal/fileversion"
)

// unchanged reports whether files are still as statStable found them.
func unchanged(files []string, infos []fs.FileInfo) bool {
	for i, path := range files {
		if now, err := os.Stat(path); err != nil || !fileversion.Same(infos[i], now) {
			return false
		}
	}
	return true
}

// statStable looks at files that are about to be read and remembered. Any later write changes what it returns.
func statStable(files []string) (infos []fs.FileInfo, err error) {
	infos = make([]fs.FileInfo, len(files))
	for i, path := range files {
		if infos[i], err = os.Stat(path); err != nil {
			return nil, err
		}
		fileversion.AwaitClockTick(infos[i])
	}
	return infos, nil
}
