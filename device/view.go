package device

import "unsafe"

// view returns the memory of a slice as elements of another type, for which it is aligned.
func view[To, From any](from []From) []To {
	var a From
	var b To
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(from))), uintptr(len(from))*unsafe.Sizeof(a)/unsafe.Sizeof(b))
}

// wordsOf returns the memory of a struct of 64-bit words.
func wordsOf[T any](v *T) []uint64 { return view[uint64](unsafe.Slice(v, 1)) }

// bytesOf is wordsOf in bytes.
func bytesOf[T any](v *T) []byte { return view[byte](unsafe.Slice(v, 1)) }

// resized returns a slice of the given length, reusing the memory of s but not its contents.
func resized[T any](s []T, length int) []T {
	if cap(s) < length {
		return make([]T, length)
	}
	return s[:length]
}
