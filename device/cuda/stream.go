package cuda

import (
	"fmt"
	"math/bits"
	"unsafe"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/internal/backend"
	"github.com/ducksplit/ducksplit/device/internal/driver"
	"github.com/ducksplit/ducksplit/kernels"
)

// A staging buffer's size is a power of two within these bounds, in bytes. A transfer of more
// goes in pieces, so a stream pins at most twice the maximum.
const (
	minStaging = 64 << 10
	maxStaging = 16 << 20
)

// stream is a CUDA stream and what it needs to copy and launch. Its methods need the context
// current, and one caller at a time.
//
// The pieces of a transfer alternate between two pinned buffers, so that the host fills or empties
// one while the GPU copies the other. Pinning is slow, so every transfer starts with the first. A
// buffer's event follows its last copy in the stream, and the host waits for that before it touches
// the buffer.
type stream struct {
	*driver.API
	handle  driver.Stream
	idle    marker // follows all work, when wait needs it to
	busy    bool   // whether there has been work since the last wait
	buffers [2]staging

	// The driver reads a launch's parameters from here before the launch returns. It takes their
	// sizes from the kernel.
	words      [2][]uint64
	parameters [2]unsafe.Pointer
}

// marker is an event whose waiter sleeps.
type marker struct {
	event   driver.Event
	pending bool // recorded, and not yet waited for
}

// staging is a pinned buffer.
type staging struct {
	at     driver.HostPtr
	size   int
	copied marker
}

func (b *staging) bytes() []byte { return backend.Bytes(uintptr(b.at), b.size) }

func (s *stream) markers() [3]*marker {
	return [...]*marker{&s.idle, &s.buffers[0].copied, &s.buffers[1].copied}
}

// newStream leaves nothing behind if it fails.
func newStream(api *driver.API) (*stream, error) {
	s := &stream{API: api}
	if err := s.Check("cuStreamCreate", s.StreamCreate(&s.handle, driver.StreamNonBlocking)); err != nil {
		return nil, err
	}
	for _, m := range s.markers() {
		var event driver.Event
		if err := s.Check("cuEventCreate", s.EventCreate(&event, driver.EventBlockingSync|driver.EventDisableTiming)); err != nil {
			return nil, firstOf(err, s.destroy())
		}
		m.event = event
	}
	return s, nil
}

// destroy releases all that it can, each thing once.
func (s *stream) destroy() error {
	err := s.drain()
	for i := range s.buffers {
		err = firstOf(err, s.unpin(&s.buffers[i]))
	}
	for _, m := range s.markers() {
		if m.event != 0 {
			err = firstOf(err, s.Check("cuEventDestroy", s.EventDestroy(m.event)))
		}
	}
	return firstOf(err, s.Check("cuStreamDestroy", s.StreamDestroy(s.handle)))
}

func (s *stream) record(m *marker) error {
	m.pending = true
	return s.Check("cuEventRecord", s.EventRecord(m.event, s.handle))
}

func (s *stream) await(m *marker) error {
	if !m.pending {
		return nil
	}
	m.pending = false
	return s.Check("cuEventSynchronize", s.EventSynchronize(m.event))
}

// wait sleeps until all work is done.
func (s *stream) wait() error {
	if !s.busy {
		return nil
	}
	if err := s.record(&s.idle); err != nil {
		return err
	}
	return s.settle(s.await(&s.idle))
}

// drain is wait for when a call has failed, and events cannot be relied on. It may spin.
func (s *stream) drain() error {
	if !s.busy {
		return nil
	}
	return s.settle(s.Check("cuStreamSynchronize", s.StreamSynchronize(s.handle)))
}

// settle takes the outcome of a wait for all work.
func (s *stream) settle(err error) error {
	if err == nil {
		s.busy = false
		for _, m := range s.markers() {
			m.pending = false
		}
	}
	return err
}

// bufferFor returns the buffer for the size bytes of a transfer from start on. The stream may still
// have a copy to do with it.
func (s *stream) bufferFor(start, size int) (*staging, error) {
	b := &s.buffers[start/maxStaging%2]
	if b.size >= size {
		return b, nil
	}
	if err := s.await(&b.copied); err != nil {
		return nil, err
	}
	if err := s.unpin(b); err != nil {
		return nil, err
	}
	var at driver.HostPtr
	size = 1 << bits.Len(uint(max(size, minStaging)-1))
	if err := s.Check("cuMemHostAlloc", s.MemHostAlloc(&at, uint64(size), 0)); err != nil {
		return nil, fmt.Errorf("pin %d bytes: %w", size, err)
	}
	b.at, b.size = at, size
	return b, nil
}

func (s *stream) unpin(b *staging) error {
	if b.size == 0 {
		return nil
	}
	b.size = 0
	return s.Check("cuMemFreeHost", s.MemFreeHost(b.at))
}

// enqueued takes the result of a call that adds work.
func (s *stream) enqueued(call string, result driver.Result) error {
	s.busy = true
	return s.Check(call, result)
}

// upload lays parts out from room on, each on a boundary.
func (s *stream) upload(room device.Address, parts [][]byte) error {
	total := device.UploadSize(parts)
	for start := 0; start < total; start += maxStaging {
		size := min(total-start, maxStaging)
		b, err := s.bufferFor(start, size)
		if err == nil {
			err = s.await(&b.copied)
		}
		if err != nil {
			return err
		}
		pack(b.bytes()[:size], parts, start)
		to := driver.DevicePtr(room) + driver.DevicePtr(start)
		if err := s.enqueued("cuMemcpyHtoDAsync", s.MemcpyHtoDAsync(to, b.at, uint64(size), s.handle)); err != nil {
			return err
		}
		if err := s.record(&b.copied); err != nil {
			return err
		}
	}
	return nil
}

// pack fills piece with the layout of parts from byte start on. It skips the gaps between parts.
func pack(piece []byte, parts [][]byte, start int) {
	at := -start // where a part begins, relative to the piece
	for _, part := range parts {
		if at < len(piece) && at+len(part) > 0 {
			copy(piece[max(at, 0):], part[max(-at, 0):])
		}
		at += device.Aligned(len(part))
	}
}

// read empties each piece's buffer while the GPU copies the next piece.
func (s *stream) read(to []byte, from device.Address) error {
	var arriving *staging // holds or will hold piece
	var piece []byte
	collect := func() error {
		if arriving == nil {
			return s.wait()
		}
		err := s.await(&arriving.copied)
		if err == nil {
			copy(piece, arriving.bytes())
		}
		return err
	}
	for start := 0; start < len(to); start += maxStaging {
		size := min(len(to)-start, maxStaging)
		b, err := s.bufferFor(start, size)
		if err != nil {
			return err
		}
		source := driver.DevicePtr(from) + driver.DevicePtr(start)
		if err := s.enqueued("cuMemcpyDtoHAsync", s.MemcpyDtoHAsync(b.at, source, uint64(size), s.handle)); err != nil {
			return err
		}
		if err := s.record(&b.copied); err != nil {
			return err
		}
		if arriving != nil {
			if err := collect(); err != nil {
				return err
			}
		}
		arriving, piece = b, to[start:start+size]
	}
	return s.settle(collect())
}

func (s *stream) zero(at device.Address, bytes int) error {
	if bytes == 0 {
		return nil
	}
	return s.enqueued("cuMemsetD32Async", s.MemsetD32Async(driver.DevicePtr(at), 0, uint64(bytes/4), s.handle))
}

func (s *stream) copy(to, from device.Address, bytes int) error {
	if bytes == 0 {
		return nil
	}
	return s.enqueued("cuMemcpyDtoDAsync", s.MemcpyDtoDAsync(driver.DevicePtr(to), driver.DevicePtr(from), uint64(bytes), s.handle))
}

func (s *stream) launch(kernel device.Kernel, blocks uint32, args, frame []uint64) error {
	for i, words := range [...][]uint64{args, frame} {
		s.words[i] = append(append(s.words[i][:0], words...), 0) // an empty struct still has a byte
		s.parameters[i] = unsafe.Pointer(&s.words[i][0])
	}
	return s.enqueued("cuLaunchKernel",
		s.LaunchKernel(driver.Function(kernel), blocks, 1, 1, kernels.BlockThreads, 1, 1, 0, s.handle, &s.parameters[0], nil))
}
