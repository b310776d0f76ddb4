// Package fileversion tells whether a local file has been written since it was last looked at.
package fileversion

import (
	"io/fs"
	"os"
)

// Same reports whether two looks at a path show one file, which has not been written in between.
// That holds only if AwaitClockTick followed the first look.
func Same(then, now fs.FileInfo) bool {
	return os.SameFile(then, now) && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime()) &&
		ChangeTime(then) == ChangeTime(now)
}
