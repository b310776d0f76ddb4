package cluster

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// memoryFile returns a file in memory that can be opened again by its name, or nil.
func memoryFile() *os.File {
	fd, err := unix.MemfdCreate("ducksplit-cluster", unix.MFD_CLOEXEC)
	if err != nil {
		return nil
	}
	file := os.NewFile(uintptr(fd), fmt.Sprint("/proc/self/fd/", fd))
	if _, err := os.Stat(file.Name()); err != nil {
		_ = file.Close() // it is empty
		return nil
	}
	return file
}

// startWriteback has the disk begin on some bytes, so that a later sync has little to wait for. That
// sync reports any failure.
func startWriteback(file *os.File, first, bytes int64) {
	_ = unix.SyncFileRange(int(file.Fd()), first, bytes, unix.SYNC_FILE_RANGE_WRITE)
}
