package dictionary

import (
	"golang.org/x/sys/unix"

	"github.com/ducksplit/ducksplit/internal/view"
)

// inHugePages asks for huge pages under an array that is large and not yet touched. They are several times
// cheaper to fault in, and spare each probe a walk of the page tables. The system may decline.
func inHugePages[T any](array []T) []T {
	const hugePage = 2 << 20
	if memory := view.As[byte](array[:cap(array)]); len(memory) >= 2*hugePage {
		_ = unix.Madvise(memory, unix.MADV_HUGEPAGE)
	}
	return array
}
