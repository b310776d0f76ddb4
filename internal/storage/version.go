package storage

import (
	"io/fs"
	"os"
)

// SameVersion reports whether two looks at a path show one file, which has not been written in between.
// That holds only if statStable took the first look.
func SameVersion(then, now fs.FileInfo) bool {
	return os.SameFile(then, now) && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime()) &&
		ChangeTime(then) == ChangeTime(now)
}
