// Package view reads the memory of a value as another type, without a copy.
package view

import "unsafe"

// As returns the memory of a slice as elements of another type, for which it is aligned.
func As[To, From any](from []From) []To {
	var a From
	var b To
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), uintptr(len(from))*unsafe.Sizeof(a)/unsafe.Sizeof(b))
}

// Words returns the memory of a struct of 64-bit words.
func Words[T any](v *T) []uint64 { return As[uint64](unsafe.Slice(v, 1)) }

// Bytes is Words in bytes.
func Bytes[T any](v *T) []byte { return As[byte](unsafe.Slice(v, 1)) }

// Resized returns a slice of the given length, reusing the memory of s but not its contents.
func Resized[T any](s []T, length int) []T {
	if cap(s) < length {
		return make([]T, length)
	}
	return s[:length]
}
