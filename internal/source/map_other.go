//go:build !linux

package source

import (
	"io/fs"
	"os"
)

// mapFixed maps nothing, so files are read.
func mapFixed(*os.File, fs.FileInfo) (data []byte, unmap func()) { return nil, nil }
