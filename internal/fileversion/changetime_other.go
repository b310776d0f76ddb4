//go:build !linux

package fileversion

import (
	"io/fs"
	"time"
)

// ChangeTime is zero, for lack of a portable one.
func ChangeTime(fs.FileInfo) int64 { return 0 }

// fileClock returns a time no later than the one that a write would give a file now.
func fileClock() time.Time { return time.Now().Add(-10 * time.Millisecond) }
