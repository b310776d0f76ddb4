//go:build !linux

package host

import "io/fs"

func changeTime(fs.FileInfo) int64 { return 0 }
