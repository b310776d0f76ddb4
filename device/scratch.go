package device

import (
	"sync/atomic"

	"github.com/ducksplit/ducksplit/internal/view"
)

// scratchWords bounds the host memory that a device keeps from one run to the next.
const scratchWords = 4 << 20

// scratch is host memory that lasts for one run. Faulting in fresh pages for each would be half the
// time of a query that takes milliseconds. It is safe for concurrent use.
type scratch struct {
	words []uint64
	// wanted is how much has been asked for since the reset.
	wanted atomic.Int64
}

// reset takes all memory back, and makes room for a run like the last.
func (s *scratch) reset() {
	if wanted := min(int(s.wanted.Swap(0)), scratchWords); wanted > len(s.words) {
		s.words = make([]uint64, min(wanted+wanted/2, scratchWords))
	}
}

// take returns words with any contents.
func (s *scratch) take(count int) []uint64 {
	if end := int(s.wanted.Add(int64(count))); end <= len(s.words) {
		return s.words[end-count : end : end]
	}
	return make([]uint64, count)
}

// resized returns words of the given length, in the same memory if that is large enough.
func (s *scratch) resized(words []uint64, count int) []uint64 {
	if cap(words) < count {
		return s.take(count)
	}
	return words[:count]
}

// values returns aligned memory for a column, with a word to spare beyond its length.
func (s *scratch) values(rows, width int) []byte {
	return view.As[byte](s.take(rows*width/8 + 2))[:rows*width]
}
