package cluster

import (
	"errors"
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

// copyRange appends some bytes of a file to another. io.Copy would take them through a small buffer,
// since the two are on different file systems.
func copyRange(to, from *os.File, first, end int64) error {
	memory, err := unix.Mmap(int(from.Fd()), 0, int(end), unix.PROT_READ, unix.MAP_SHARED|unix.MAP_POPULATE)
	if err != nil {
		return fmt.Errorf("map %s: %w", from.Name(), err)
	}
	_, err = to.Write(memory[first:])
	return errors.Join(err, unix.Munmap(memory))
}

// startWriteback has the disk begin on some bytes, so that a later sync has little to wait for. That
// sync reports any failure.
func startWriteback(file *os.File, first, bytes int64) {
	_ = unix.SyncFileRange(int(file.Fd()), first, bytes, unix.SYNC_FILE_RANGE_WRITE)
}
