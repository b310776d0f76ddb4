//go:build !linux

package source

import "io/fs"

// sameChangeTime has no portable change time to compare.
func sameChangeTime(_, _ fs.FileInfo) bool { return true }
