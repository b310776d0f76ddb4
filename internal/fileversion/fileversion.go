// Package fileversion tells whether a local file has been written since it was last looked at.
package fileversion

import (
	"cmp"
	"io/fs"
	"os"
	"time"
)

// Same reports whether two looks at a path show one file, which has not been written in between.
// That holds only if AwaitClockTick followed the first look.
func Same(then, now fs.FileInfo) bool {
	return os.SameFile(then, now) && then.Size() == now.Size() && then.ModTime().Equal(now.ModTime()) &&
		ChangeTime(then) == ChangeTime(now)
}

// AwaitClockTick waits until any further write to a file must change its times, which a second write within one
// tick of the file system's clock does not. What is read after that stays good for as long as the
// times are those of info. It waits only for a file that has just been written.
func AwaitClockTick(info fs.FileInfo) {
	written, tick := time.Unix(0, cmp.Or(ChangeTime(info), info.ModTime().UnixNano())), time.Nanosecond
	if written.Nanosecond() == 0 { // the file system keeps whole seconds, and FAT only the even ones
		tick = 2 * time.Second
	}
	// A time well in the future is of another machine's clock, which no wait here makes up for.
	if time.Until(written) > 10*time.Millisecond {
		return
	}
	for fileClock().Before(written.Add(tick)) {
		time.Sleep(max(time.Until(written.Add(tick)), time.Millisecond/4))
	}
}
