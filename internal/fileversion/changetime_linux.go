package fileversion

import (
	"io/fs"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// ChangeTime tells of a write even if the writer has set the modification time back.
func ChangeTime(info fs.FileInfo) int64 { return info.Sys().(*syscall.Stat_t).Ctim.Nano() }

// fileClock returns the time that a write would give a file now. It moves in ticks of up to 10 ms.
func fileClock() time.Time {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &now) // every kernel that Go runs on has it
	return time.Unix(now.Unix())
}
