package source

import (
	"io/fs"
	"syscall"
)

// sameChangeTime catches a rewrite in place that restored the size and modification time.
func sameChangeTime(a, b fs.FileInfo) bool {
	return a.Sys().(*syscall.Stat_t).Ctim == b.Sys().(*syscall.Stat_t).Ctim
}
