package catalog

import (
	"io/fs"
	"os"

	"github.com/ducksplit/ducksplit/internal/fileversion"
)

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
