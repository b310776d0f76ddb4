// Package buffer recycles the memory of scans, because page faults on fresh memory cost as much
// as decoding into it.
package buffer

import (
	"math/bits"
	"sync"
	"unsafe"
)

// Slack is the capacity that every slice from a Buffer has beyond its length. Vector loops read
// and write there rather than finish with a scalar tail.
const Slack = 128

// smallest is the least size class. Go aligns allocations of this size and above to 64 bytes.
const smallest = 12

// large is a size whose page faults take far longer than starting a goroutine.
const large = 1 << 20

// pools[c] holds pointers to the first of 1<<c bytes.
var pools [bits.UintSize]sync.Pool

// Buffer owns one piece of pooled memory. Its zero value is empty.
type Buffer struct{ memory []byte }

// Bytes returns n bytes of arbitrary content, and invalidates earlier results.
func (b *Buffer) Bytes(n int) []byte { return b.Grow(0, n) }

// Grow is Bytes, except that the first keep bytes stay as they were.
func (b *Buffer) Grow(keep, n int) []byte {
	if n+Slack > len(b.memory) {
		class := max(bits.Len(uint(n+Slack-1)), smallest)
		var memory []byte
		if first, ok := pools[class].Get().(*byte); ok {
			memory = unsafe.Slice(first, 1<<class)
		} else if memory = make([]byte, 1<<class); n >= large {
			mapAhead(memory[:n])
		}
		copy(memory, b.memory[:keep])
		b.Release()
		b.memory = memory
	}
	return b.memory[:n]
}

// Release gives the memory back. The Buffer remains usable.
func (b *Buffer) Release() {
	if b.memory != nil {
		pools[bits.TrailingZeros(uint(len(b.memory)))].Put(&b.memory[0])
		b.memory = nil
	}
}

// As views aligned bytes as integers.
func As[T uint16 | uint32 | int32 | int64](b []byte) []T {
	size := int(unsafe.Sizeof(T(0)))
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), cap(b)/size)[:len(b)/size]
}
