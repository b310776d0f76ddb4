package decode

import (
	"encoding/binary"
	"errors"
	"math"
)

var errDelta = errors.New("a delta-encoded block is malformed")

// deltas reads DELTA_BINARY_PACKED integers. A copy reads on independently.
type deltas struct {
	data []byte // after the current miniblock
	left int    // values not yet read
	last int64

	miniblocks, miniblockSize int
	least                     int64  // the current block's least delta
	widths                    []byte // of the block's later miniblocks

	packed      []byte // the current miniblock
	bit, bits   uint
	inMiniblock int // values not yet read
}

func (d *deltas) reset(data []byte) error {
	*d = deltas{data: data}
	if len(data) == 0 {
		return nil // a page of NULLs
	}
	var header [3]uint64 // values in a block, miniblocks in a block, values in all
	for i := range header {
		v, size := binary.Uvarint(d.data)
		if size <= 0 || v > math.MaxInt32 {
			return errDelta
		}
		header[i], d.data = v, d.data[size:]
	}
	first, size := binary.Varint(d.data)
	if size <= 0 || header[0] == 0 || header[1] == 0 || header[0]%(8*header[1]) != 0 {
		return errDelta
	}
	d.data, d.left = d.data[size:], int(header[2])
	d.miniblocks, d.miniblockSize = int(header[1]), int(header[0]/header[1])
	// The first value reads as a miniblock of one delta from zero.
	d.least, d.packed, d.inMiniblock = first, d.data, min(1, d.left)
	return nil
}

func (d *deltas) nextMiniblock() error {
	if len(d.widths) == 0 {
		least, size := binary.Varint(d.data)
		if size <= 0 || len(d.data)-size < d.miniblocks {
			return errShort
		}
		d.least, d.widths, d.data = least, d.data[size:][:d.miniblocks], d.data[size+d.miniblocks:]
	}
	bits := int(d.widths[0])
	d.inMiniblock = min(d.miniblockSize, d.left)
	if bits > 64 {
		return errDelta
	}
	if d.inMiniblock*bits > 8*len(d.data) {
		return errShort
	}
	d.packed, d.bit, d.bits, d.widths = d.data, 0, uint(bits), d.widths[1:]
	d.data = d.data[min(d.miniblockSize/8*bits, len(d.data)):]
	return nil
}

// readDeltas fills dst. Sums wrap, as the format requires.
func readDeltas[T int32 | int64](d *deltas, dst []T) error {
	if len(dst) > d.left {
		return errShort
	}
	for len(dst) > 0 {
		if d.inMiniblock == 0 {
			if err := d.nextMiniblock(); err != nil {
				return err
			}
		}
		n := min(len(dst), d.inMiniblock)
		packed, bit, bits, last, least := d.packed[:cap(d.packed)], d.bit, d.bits, d.last, d.least
		mask := uint64(1)<<bits - 1
		for i := range dst[:n] {
			v := binary.LittleEndian.Uint64(packed[bit/8:]) >> (bit % 8)
			if bits > 56 {
				v |= uint64(packed[bit/8+8]) << (64 - bit%8)
			}
			last += least + int64(v&mask)
			dst[i] = T(last)
			bit += bits
		}
		d.bit, d.last, d.inMiniblock, d.left, dst = bit, last, d.inMiniblock-n, d.left-n, dst[n:]
	}
	return nil
}

// after returns the bytes that follow the last value.
func (d deltas) after() ([]byte, error) {
	for d.left -= d.inMiniblock; d.left > 0; d.left -= d.inMiniblock {
		if err := d.nextMiniblock(); err != nil {
			return nil, err
		}
	}
	return d.data, nil
}
