package decode

/*
#cgo noescape ds_measure
#cgo nocallback ds_measure
#cgo noescape ds_shift
#cgo nocallback ds_shift
#include "loops.h"
*/
import "C"

import (
	"encoding/binary"
	"math/big"
	"unsafe"
)

// The functions of this file take little-endian integers of size bytes, and need no slack. Their
// valid is nil, or has 1 for each integer that counts and 0 for each that does not.

func exactly(b []byte, n int) *C.uint8_t {
	if b == nil {
		return nil
	}
	return (*C.uint8_t)(unsafe.SliceData(b[:n:len(b)]))
}

// Extent returns the least and the greatest of the integers, or nil for both if none counts.
func Extent(src []byte, size int, signed bool, valid []byte) (least, greatest *big.Int) {
	if size == 16 {
		return wideExtent(src, valid)
	}
	var flip uint64
	if signed {
		flip = 1 << (8*size - 1)
	}
	n := len(src) / size
	e := C.ds_measure(exactly(src, len(src)), C.size_t(size), C.uint64_t(flip), exactly(valid, n), C.size_t(n), vector)
	if e.least > e.greatest {
		return nil, nil
	}
	value := func(v C.uint64_t) *big.Int {
		n := new(big.Int).SetUint64(uint64(v))
		return n.Sub(n, new(big.Int).SetUint64(flip))
	}
	return value(e.least), value(e.greatest)
}

type wide struct {
	high int64
	low  uint64
}

func (a wide) less(b wide) bool { return a.high < b.high || a.high == b.high && a.low < b.low }

func (a wide) value() *big.Int {
	n := big.NewInt(a.high)
	return n.Add(n.Lsh(n, 64), new(big.Int).SetUint64(a.low))
}

func wideExtent(src, valid []byte) (least, greatest *big.Int) {
	var low, high wide
	seen := false
	for i := range len(src) / 16 {
		if valid != nil && valid[i] == 0 {
			continue
		}
		v := wide{int64(binary.LittleEndian.Uint64(src[16*i+8:])), binary.LittleEndian.Uint64(src[16*i:])}
		if !seen || v.less(low) {
			low = v
		}
		if !seen || high.less(v) {
			high = v
		}
		seen = true
	}
	if !seen {
		return nil, nil
	}
	return low.value(), high.value()
}

// Shift fills dst with the low bytes of each integer less the base, and with zero for one that does
// not count. The width is at most the size, and at 16 the base is zero.
func Shift(dst []byte, width int, src []byte, size int, base int64, valid []byte) {
	n := len(src) / size
	C.ds_shift(exactly(dst, n*width), C.size_t(width), exactly(src, len(src)), C.size_t(size), C.uint64_t(base),
		exactly(valid, n), C.size_t(n), vector)
}
