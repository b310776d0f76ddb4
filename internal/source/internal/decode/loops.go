// Package decode turns the encoded bytes of Parquet pages into arrays. It knows nothing of files
// or of SQL types. Its decoders work a piece at a time, so their memory does not grow with the
// counts that a page claims, and every error describes damage.
//
// All slices, in and out, must have buffer.Slack. A width is the bytes of one element.
package decode

/*
#cgo CFLAGS: -O3 -Wall
#cgo noescape ds_read_runs
#cgo nocallback ds_read_runs
#cgo noescape ds_look_up
#cgo nocallback ds_look_up
#cgo noescape ds_spread
#cgo nocallback ds_spread
#cgo noescape ds_narrow
#cgo nocallback ds_narrow
#cgo noescape ds_copy_arrays
#cgo nocallback ds_copy_arrays
#cgo noescape ds_snappy
#cgo nocallback ds_snappy
#cgo noescape ds_valid_utf8
#cgo nocallback ds_valid_utf8
#include "loops.h"
*/
import "C"

import (
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"slices"
	"unsafe"

	"golang.org/x/sys/cpu"

	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
)

var (
	errShort = errors.New("a page ends before its values do")
	errRange = errors.New("a dictionary code or definition level is out of range")
)

// vector selects the AVX2 loops.
var vector = C.bool(cpu.X86.HasAVX2 && cpu.X86.HasBMI2)

// pointer hands n bytes to C, once sure that they and their slack exist.
func pointer(b []byte, n int) *C.uint8_t {
	return (*C.uint8_t)(unsafe.SliceData(b[:n+buffer.Slack]))
}

// Runs reads Parquet's mixture of repeated and bit-packed runs.
type Runs struct {
	data  []byte
	state C.ds_runs
}

// Reset starts on runs of values with the given number of bits.
func (r *Runs) Reset(data []byte, bits uint8) error {
	if bits > 32 {
		return errors.New("dictionary codes have more than 32 bits")
	}
	*r = Runs{data: data, state: C.ds_runs{bits: C.uint32_t(bits)}}
	return nil
}

// resetBits starts on single bits with no header, as if they were one packed run.
func (r *Runs) resetBits(data []byte) {
	size := C.uint64_t(len(data))
	*r = Runs{data: data, state: C.ds_runs{bits: 1, packed: true, left: 8 * size, next: size}}
}

// Read fills dst with values, which must be below limit. The width is 1, 2 or 4.
func (r *Runs) Read(dst []byte, width, limit int) error {
	return r.read(pointer(dst, len(dst)), width, len(dst)/width, limit)
}

// Skip passes over n values.
func (r *Runs) Skip(n int) error { return r.read(nil, 1, n, 0) }

func (r *Runs) read(dst *C.uint8_t, width, n, limit int) error {
	switch C.ds_read_runs(&r.state, pointer(r.data, len(r.data)), C.size_t(len(r.data)),
		dst, C.size_t(width), C.size_t(n), C.uint64_t(limit), vector) {
	case C.DS_SHORT:
		return errShort
	case C.DS_RANGE:
		return errRange
	}
	return nil
}

// Piece is part of a run. It starts at Row, and either repeats the value At, if Bits is 0, or has
// values of that many bits, packed from bit At on.
type Piece struct{ Row, Bits, At uint32 }

// List passes over n values without decoding them. It appends their pieces, from the given row on,
// and the bytes that those are packed in. If the runs are damaged, or more than room, it does
// nothing and returns false.
func (r *Runs) List(pieces []Piece, packed []byte, row, n, room int) ([]Piece, []byte, bool) {
	from := int(r.state.next)
	if r.state.packed && r.state.left > 0 {
		from = int(r.state.bit / 8)
	}
	pieces = slices.Grow(pieces, room)
	count := int(C.ds_list_runs(&r.state, pointer(r.data, len(r.data)), C.size_t(len(r.data)), C.size_t(n), C.uint32_t(row),
		C.int64_t(from-len(packed)), (*C.ds_piece)(unsafe.Pointer(&pieces[:len(pieces)+1][len(pieces)])), C.size_t(room)))
	if count == 0 {
		return pieces, packed, false
	}
	to := int(r.state.next)
	if r.state.packed {
		to = int(r.state.bit+7) / 8
	}
	return pieces[:len(pieces)+count], append(packed, r.data[from:min(to, len(r.data))]...), true
}

// AllOnes reports whether runs of one bit begin with one repeated run of at least n ones, as the
// definition levels of a page without NULLs usually do.
func AllOnes(data []byte, n int) bool {
	header, size := binary.Uvarint(data)
	return size > 0 && size < len(data) && header&1 == 0 && header>>1 >= uint64(n) && data[size] == 1
}

// LookUp fills dst with the elements of table that the codes name. Codes must be in range.
func LookUp(dst, table []byte, width int, codes []byte, codeWidth int) {
	n := len(dst) / width
	C.ds_look_up(pointer(dst, len(dst)), C.size_t(width), pointer(table, len(table)), C.size_t(len(table)/width),
		pointer(codes, n*codeWidth), C.size_t(codeWidth), C.size_t(n), vector)
}

// Spread moves the leading elements of data to the rows where valid has a 1, of which there are
// the given number, and zeroes the other rows.
func Spread(data []byte, width, values int, valid []byte) {
	C.ds_spread(pointer(data, len(valid)*width), C.size_t(width), C.size_t(values),
		pointer(valid, len(valid)), C.size_t(len(valid)))
}

// copyArrays appends plain arrays to dst while they fit its capacity, and returns how many.
func copyArrays(dst []byte, ends []uint32, src []byte) int {
	room := cap(dst) - buffer.Slack
	return int(C.ds_copy_arrays(pointer(dst, room), C.size_t(len(dst)), C.size_t(room),
		(*C.uint32_t)(unsafe.SliceData(ends)), C.size_t(len(ends)), pointer(src, len(src)), C.size_t(len(src))))
}

// Snappy decompresses a block, which must fill dst exactly.
func Snappy(dst, src []byte) error {
	n, size := binary.Uvarint(src)
	if size <= 0 || n != uint64(len(dst)) {
		return errors.New("the block's size is not the page's")
	}
	src = src[size:]
	if !C.ds_snappy(pointer(dst, len(dst)), C.size_t(len(dst)), pointer(src, len(src)), C.size_t(len(src)), vector) {
		return errors.New("the block is malformed")
	}
	return nil
}

// ValidUTF8 is utf8.Valid, at the same speed whatever the script. The text needs no slack.
func ValidUTF8(text []byte) bool {
	return len(text) == 0 || bool(C.ds_valid_utf8(exactly(text, len(text)), C.size_t(len(text)), vector))
}

// Form is how an integer is stored.
type Form int

// Signed integers have 4 or 8 bytes, Unsigned ones 1, 4 or 8, and BigEndian ones 1 to 16.
const (
	Signed    Form = C.DS_SIGNED
	Unsigned  Form = C.DS_UNSIGNED
	BigEndian Form = C.DS_BIG_ENDIAN // two's complement
)

// Bounds are the integers that Narrow accepts, and the base that it subtracts.
type Bounds struct{ c C.ds_bounds }

// NewBounds takes limits that fit 128 bits.
func NewBounds(least, greatest *big.Int, base int64) Bounds {
	halves := func(v *big.Int) [2]C.uint64_t {
		low := new(big.Int).And(v, new(big.Int).SetUint64(math.MaxUint64))
		return [2]C.uint64_t{C.uint64_t(low.Uint64()), C.uint64_t(new(big.Int).Rsh(v, 64).Int64())}
	}
	return Bounds{C.ds_bounds{min: halves(least), max: halves(greatest), base: C.int64_t(base)}}
}

// Narrow fills dst with the integers of src, which have size bytes each, less the base. It reports
// whether all were within the bounds. At width 16 the base must be zero.
func (b *Bounds) Narrow(dst []byte, width int, src []byte, size int, form Form) bool {
	n := len(dst) / width
	return bool(C.ds_narrow(pointer(dst, len(dst)), C.size_t(width), pointer(src, n*size), C.size_t(size),
		C.int(form), C.size_t(n), &b.c, vector))
}
