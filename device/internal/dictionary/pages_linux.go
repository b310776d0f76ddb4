package dictionary

import "golang.org/x/sys/unix"

// adviseHugePages is only advice, which a system without transparent huge pages declines.
func adviseHugePages(memory []byte) { _ = unix.Madvise(memory, unix.MADV_HUGEPAGE) }
