package catalogdb

import "golang.org/x/sys/unix"

// setLock takes a lock that belongs to one open file, so that closing another does not release it.
const setLock = unix.F_OFD_SETLK
