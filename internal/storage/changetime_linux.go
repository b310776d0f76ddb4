package storage

import (
	"io/fs"
	"syscall"
)

// ChangeTime tells of a write even if the writer has set the modification time back.
func ChangeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }
