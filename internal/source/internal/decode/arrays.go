package decode

import (
	"encoding/binary"
	"errors"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
)

var errLength = errors.New("a value has an impossible length")

// Arrays reads a page's byte arrays, in any encoding that uses no dictionary.
type Arrays struct {
	encoding format.Encoding
	length   int    // of every array, or zero if they vary
	data     []byte // from the next array's stored bytes

	// The delta encodings store suffixes after their lengths. DELTA_BYTE_ARRAY also has the length
	// of the prefix that each array shares with the last.
	prefixes, suffixes lengths
	last               []byte
	lastMemory         buffer.Buffer
}

// lengths hands out delta-encoded lengths one by one. A copy reads on independently.
type lengths struct {
	deltas  deltas
	ready   [64]int32
	at, end int
}

// reset returns the bytes that follow the lengths.
func (l *lengths) reset(data []byte) ([]byte, error) {
	l.at, l.end = 0, 0
	if err := l.deltas.reset(data); err != nil {
		return nil, err
	}
	return l.deltas.after()
}

// next returns a negative number if no length can be read.
func (l *lengths) next() int {
	if l.at == l.end {
		n := min(len(l.ready), l.deltas.left)
		if n == 0 || readDeltas(&l.deltas, l.ready[:n]) != nil {
			return -1
		}
		l.at, l.end = 0, n
	}
	l.at++
	return int(l.ready[l.at-1])
}

// Reset starts on a page. The length is that of a FIXED_LEN_BYTE_ARRAY, and otherwise zero.
func (a *Arrays) Reset(data []byte, encoding format.Encoding, length int) (err error) {
	a.encoding, a.length, a.data, a.last = encoding, length, data, nil
	switch encoding {
	case format.Plain:
	case format.DeltaLengthByteArray:
		a.data, err = a.suffixes.reset(data)
	case format.DeltaByteArray:
		if data, err = a.prefixes.reset(data); err == nil {
			a.data, err = a.suffixes.reset(data)
		}
	default:
		err = mismatch(encoding, format.ByteArray)
	}
	return err
}

// step passes over one array, and returns the length of its prefix and its stored bytes.
func (a *Arrays) step() (prefix int, stored []byte, err error) {
	size := a.length
	switch {
	case a.encoding == format.DeltaByteArray:
		prefix, size = a.prefixes.next(), a.suffixes.next()
	case a.encoding == format.DeltaLengthByteArray:
		size = a.suffixes.next()
	case a.length == 0:
		if len(a.data) < 4 {
			return 0, nil, errShort
		}
		size, a.data = int(binary.LittleEndian.Uint32(a.data)), a.data[4:]
	}
	if prefix < 0 || size < 0 || size > len(a.data) || a.length != 0 && prefix+size != a.length {
		return 0, nil, errLength
	}
	stored, a.data = a.data[:size], a.data[size:]
	return prefix, stored, nil
}

// Next returns the next array, until the next call.
func (a *Arrays) Next() ([]byte, error) {
	prefix, stored, err := a.step()
	if err != nil || a.encoding != format.DeltaByteArray {
		return stored, err
	}
	if prefix > len(a.last) {
		return nil, errLength
	}
	a.last = a.lastMemory.Grow(prefix, prefix+len(stored))
	copy(a.last[prefix:], stored)
	return a.last, nil
}

// Append adds len(ends) arrays to the first used bytes of dst, and notes where each of them ends.
func (a *Arrays) Append(dst *buffer.Buffer, used int, ends []uint32) error {
	if a.encoding == format.DeltaLengthByteArray && a.length == 0 {
		return a.appendAdjacent(dst, used, ends)
	}
	for len(ends) > 0 {
		if a.encoding == format.Plain && a.length == 0 {
			// This stops short where dst must grow or the page is damaged.
			if n := copyArrays(dst.Grow(used, used), ends, a.data); n > 0 {
				end := int(ends[n-1])
				a.data, used, ends = a.data[4*n+end-used:], end, ends[n:]
				continue
			}
		}
		array, err := a.Next()
		if err != nil {
			return err
		}
		used += copy(dst.Grow(used, used+len(array))[used:], array)
		ends[0], ends = uint32(used), ends[1:]
	}
	return nil
}

func (a *Arrays) appendAdjacent(dst *buffer.Buffer, used int, ends []uint32) error {
	size := 0
	for i := range ends {
		length := a.suffixes.next()
		if size += length; length < 0 || size > len(a.data) {
			return errLength
		}
		ends[i] = uint32(used + size)
	}
	a.data = a.data[copy(dst.Grow(used, used+size)[used:], a.data):]
	return nil
}

// Skip passes over n arrays.
func (a *Arrays) Skip(n int) error {
	for range n {
		if _, err := a.Next(); err != nil {
			return err
		}
	}
	return nil
}

// Left returns the bytes that remain of the page.
func (a *Arrays) Left() int { return len(a.data) }

// Fit returns how many arrays, up to n, can be read without passing a number of bytes.
func (a *Arrays) Fit(n, bytes int) int {
	if a.encoding != format.DeltaByteArray && len(a.data) <= bytes {
		return n
	}
	ahead := *a
	for i := range n {
		prefix, stored, err := ahead.step()
		if err != nil {
			break // the page's end, or damage that reading will report
		}
		if bytes -= prefix + len(stored); bytes < 0 {
			return i
		}
	}
	return n
}

// Release gives the buffers back.
func (a *Arrays) Release() { a.lastMemory.Release() }
