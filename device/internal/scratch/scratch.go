// Package scratch lends a run host memory that the next one uses again.
package scratch

import (
	"sync/atomic"

	"github.com/ducksplit/ducksplit/internal/view"
)

// keptWords bounds the host memory that a device keeps from one run to the next.
const keptWords = 4 << 20

// Memory is host memory that lasts for one run. Faulting in fresh pages for each would be half the
// time of a query that takes milliseconds. It is safe for concurrent use.
type Memory struct {
	words []uint64
	// wanted is how much has been asked for since the reset.
	wanted atomic.Int64
}

// Reset takes all memory back, and makes room for a run like the last.
func (s *Memory) Reset() {
	if wanted := min(int(s.wanted.Swap(0)), keptWords); wanted > len(s.words) {
		s.words = make([]uint64, min(wanted+wanted/2, keptWords))
	}
}

// Take returns words with any contents.
func (s *Memory) Take(count int) []uint64 {
	if end := int(s.wanted.Add(int64(count))); end <= len(s.words) {
		return s.words[end-count : end : end]
	}
	return make([]uint64, count)
}

// Resized returns words of the given length, in the same memory if that is large enough.
func (s *Memory) Resized(words []uint64, count int) []uint64 {
	if cap(words) < count {
		return s.Take(count)
	}
	return words[:count]
}

// Values returns aligned memory for a column, with a word to spare beyond its length.
func (s *Memory) Values(rows, width int) []byte {
	return view.As[byte](s.Take(rows*width/8 + 2))[:rows*width]
}
