package buffer

import "golang.org/x/sys/unix"

// mapAhead has another core, if one is idle, take the page faults of fresh memory that is about to be filled.
// That changes none of its bytes, and a kernel that is too old declines.
func mapAhead(memory []byte) {
	go func() { _ = unix.Madvise(memory, unix.MADV_POPULATE_WRITE) }()
}
