package host

import (
	"io/fs"
	"os"

	"github.com/ducksplit/ducksplit/internal/storage"
)

// sameVersion reports whether two looks at a path show one file, which has not been written in between.
// That holds only if the first look has been settled, as by statSettled.
func sameVersion(then, now fs.FileInfo) bool {
	return os.SameFile(then, now) && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime()) &&
		storage.ChangeTime(then) == storage.ChangeTime(now)
}

// unchanged reports whether files are still as statSettled found them.
func unchanged(files []string, infos []fs.FileInfo) bool {
	for i, path := range files {
		if now, err := os.Stat(path); err != nil || !sameVersion(infos[i], now) {
			return false
		}
	}
	return true
}

// statSettled looks at files that are about to be read and remembered. Any later write changes what it returns.
func statSettled(files []string) (infos []fs.FileInfo, err error) {
	infos = make([]fs.FileInfo, len(files))
	for i, path := range files {
		if infos[i], err = os.Stat(path); err != nil {
			return nil, err
		}
		storage.Settle(infos[i])
	}
	return infos, nil
}
