package fileversion

import (
	"io/fs"
	"syscall"
	"testing"
	"time"
)

// stamped is a file with a chosen time of change.
type stamped struct {
	fs.FileInfo
	at time.Time
}

func (s stamped) ModTime() time.Time { return s.at }
func (s stamped) Sys() any           { return &syscall.Stat_t{Ctim: syscall.NsecToTimespec(s.at.UnixNano())} }

func TestAWriteAfterTheTickGetsALaterTime(t *testing.T) {
	for _, tick := range []time.Duration{time.Nanosecond, 2 * time.Second} {
		written := fileClock().Truncate(tick)
		AwaitClockTick(stamped{at: written})
		if next := fileClock().Truncate(tick); !next.After(written) {
			t.Errorf("with times in steps of %v, a file of %v would get %v", tick, written, next)
		}
	}
	AwaitClockTick(stamped{at: time.Now().Add(24 * time.Hour)}) // which must return
}
