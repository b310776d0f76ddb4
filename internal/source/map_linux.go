package source

import (
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// mapFixed maps a file that its permissions or its file system keep from being written, and
// returns nil for any other.
func mapFixed(file *os.File, info fs.FileInfo) (data []byte, unmap func()) {
	var system unix.Statfs_t
	if info.Mode()&0o222 != 0 && (unix.Fstatfs(int(file.Fd()), &system) != nil || system.Flags&unix.ST_RDONLY == 0) {
		return nil, nil
	}
	data, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_PRIVATE)
	if err != nil {
		return nil, nil
	}
	return data, func() { _ = unix.Munmap(data) }
}
