package host

import (
	"io/fs"
	"syscall"
)

// changeTime tells of a write even if the writer has set the modification time back.
func changeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }
