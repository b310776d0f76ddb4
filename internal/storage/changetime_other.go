//go:build !linux

package storage

import "io/fs"

// ChangeTime is zero, for lack of a portable one.
func ChangeTime(fs.FileInfo) int64 { return 0 }
