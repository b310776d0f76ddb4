package cpu

import (
	"runtime"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/support"
)

// queue does its work at once, on the calling goroutine.
type queue struct {
	uploaded runtime.Pinner
	// words and call hold a launch's parameters. They are on the heap, which unlike a stack does
	// not move, and are reused so that a launch allocates nothing.
	words []uint64
	call  [2]uintptr
}

// Upload lends kernels the arrays where they lie, so an array is only as aligned as its slice.
func (q *queue) Upload(_ backend.Address, arrays [][]byte, addresses []backend.Address) ([]backend.Address, error) {
	q.uploaded.Unpin()
	for _, array := range arrays {
		start := unsafe.SliceData(array)
		if len(array) > 0 {
			q.uploaded.Pin(start)
		}
		addresses = append(addresses, backend.Address(uintptr(unsafe.Pointer(start))))
	}
	return addresses, nil
}

func (*queue) Zero(at backend.Address, bytes int) error {
	clear(view(at, bytes))
	return nil
}

func (*queue) Copy(to, from backend.Address, bytes int) error {
	copy(view(to, bytes), view(from, bytes))
	return nil
}

func (q *queue) Launch(kernel backend.Kernel, _ int, args, frame []uint64) error {
	q.words = append(append(q.words[:0], args...), frame...)
	start := uintptr(unsafe.Pointer(unsafe.SliceData(q.words)))
	q.call = [2]uintptr{start, start + 8*uintptr(len(args))}
	purego.SyscallN(uintptr(kernel), q.call[:]...)
	runtime.KeepAlive(q)
	return nil
}

func (*queue) Read(to []byte, from backend.Address) error {
	copy(to, view(from, len(to)))
	return nil
}

func (*queue) Wait() error { return nil }

func (q *queue) Close() error {
	q.uploaded.Unpin()
	return nil
}

func view(at backend.Address, bytes int) []byte { return support.Bytes(uintptr(at), bytes) }
