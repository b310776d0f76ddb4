package cuda

import (
	"cmp"
	"fmt"
	"slices"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/driver"
	"github.com/ducksplit/ducksplit/device/internal/support"
	"github.com/ducksplit/ducksplit/kernels"
)

// stagingBytes is the size of the pieces in which a transfer goes. On an H100 in a virtual machine,
// pinning took over 1 ms for each MiB and held up every other call, so a stream pins little.
const stagingBytes = 256 << 10

// longLaunch is the number of threads from which a kernel may well take milliseconds, and its waiter
// sleeps. Other waits spin: on that machine waking up took 0.2 ms, ten times as long as a chunk's kernels.
const longLaunch = 1 << 23

// stream is a CUDA stream and what it needs to copy and launch. Its methods need the context
// current, and one caller at a time.
//
// The pieces of transfers alternate between two pinned buffers, so that the host fills or empties one
// while the GPU copies the other. A buffer's event follows its last copy in the stream, and the host
// waits for that before it touches the buffer.
type stream struct {
	*driver.API
	handle  driver.Stream
	idle    marker         // follows all work, when wait needs it to
	busy    bool           // whether there has been work since the last wait
	long    marker         // follows the last long launch
	pinned  driver.HostPtr // both buffers, or 0 before the first transfer
	buffers [2]staging
	turn    int // the buffer that is next

	// block is for Pinned. wanted adds up the sizes that it has been too small for, and pinning, unless nil, will give a larger one.
	block   pinnedBlock
	wanted  int
	pinning <-chan pinnedBlock

	// The driver reads a launch's parameters from here before the launch returns. It takes their
	// sizes from the kernel.
	words      [2][]uint64
	parameters [2]unsafe.Pointer
}

// marker is an event.
type marker struct {
	event   driver.Event
	pending bool // recorded, and not yet waited for
}

// staging is a pinned buffer.
type staging struct {
	at     driver.HostPtr
	copied marker
}

func (b *staging) bytes() []byte { return support.Bytes(uintptr(b.at), stagingBytes) }

func (s *stream) markers() [4]*marker {
	return [...]*marker{&s.long, &s.idle, &s.buffers[0].copied, &s.buffers[1].copied}
}

// newStream leaves nothing behind if it fails.
func newStream(api *driver.API) (*stream, error) {
	s := &stream{API: api}
	if err := s.Check("cuStreamCreate", s.StreamCreate(&s.handle, driver.StreamNonBlocking)); err != nil {
		return nil, err
	}
	for _, m := range s.markers() {
		var event driver.Event
		var flags uint32 = driver.EventDisableTiming
		if m == &s.long {
			flags |= driver.EventBlockingSync
		}
		if err := s.Check("cuEventCreate", s.EventCreate(&event, flags)); err != nil {
			return nil, cmp.Or(err, s.destroy())
		}
		m.event = event
	}
	return s, nil
}

// destroy releases all that it can, each thing once.
func (s *stream) destroy() error {
	err := cmp.Or(s.drain(), s.unpin(s.block))
	select {
	case larger := <-s.pinning:
		err = cmp.Or(err, s.unpin(larger))
	default:
	}
	if s.pinned != 0 {
		err = cmp.Or(err, s.Check("cuMemFreeHost", s.MemFreeHost(s.pinned)))
	}
	for _, m := range s.markers() {
		if m.event != 0 {
			err = cmp.Or(err, s.Check("cuEventDestroy", s.EventDestroy(m.event)))
		}
	}
	return cmp.Or(err, s.Check("cuStreamDestroy", s.StreamDestroy(s.handle)))
}

func (s *stream) record(m *marker) error {
	m.pending = true
	return s.Check("cuEventRecord", s.EventRecord(m.event, s.handle))
}

func (s *stream) await(m *marker) error {
	if !m.pending {
		return nil
	}
	if m != &s.long {
		if err := s.await(&s.long); err != nil {
			return err
		}
	}
	m.pending = false
	return s.Check("cuEventSynchronize", s.EventSynchronize(m.event))
}

// wait returns once all work is done.
func (s *stream) wait() error {
	if !s.busy {
		return nil
	}
	if err := s.record(&s.idle); err != nil {
		return err
	}
	return s.afterWait(s.await(&s.idle))
}

// drain is wait for when a call has failed, and events cannot be relied on.
func (s *stream) drain() error {
	if !s.busy {
		return nil
	}
	return s.afterWait(s.Check("cuStreamSynchronize", s.StreamSynchronize(s.handle)))
}

// afterWait takes the outcome of a wait for all work.
func (s *stream) afterWait(err error) error {
	if err == nil {
		s.busy = false
		for _, m := range s.markers() {
			m.pending = false
		}
	}
	return err
}

// nextBuffer returns the buffer whose turn it is. The stream may still have a copy to do with it.
func (s *stream) nextBuffer() (*staging, error) {
	if s.pinned == 0 {
		var at driver.HostPtr
		if err := s.Check("cuMemHostAlloc", s.MemHostAlloc(&at, uint64(2*stagingBytes), 0)); err != nil {
			return nil, fmt.Errorf("pin %d bytes: %w", 2*stagingBytes, err)
		}
		s.pinned, s.buffers[0].at, s.buffers[1].at = at, at, at+driver.HostPtr(stagingBytes)
	}
	s.turn ^= 1
	return &s.buffers[s.turn], nil
}

// enqueued takes the result of a call that adds work.
func (s *stream) enqueued(call string, result driver.Result) error {
	s.busy = true
	return s.Check(call, result)
}

// upload lays arrays out from room on, each on a boundary.
func (s *stream) upload(room backend.Address, arrays [][]byte) error {
	for {
		i := slices.IndexFunc(arrays, func(array []byte) bool { return s.block.address(array) != 0 })
		if i < 0 {
			return s.stage(room, arrays)
		}
		to := room + backend.Address(backend.UploadSize(arrays[:i]))
		if err := s.stage(room, arrays[:i]); err != nil {
			return err
		}
		if err := s.enqueued("cuMemcpyHtoDAsync", s.MemcpyHtoDAsync(driver.DevicePtr(to), s.block.address(arrays[i]), uint64(len(arrays[i])), s.handle)); err != nil {
			return err
		}
		room, arrays = to+backend.Address(backend.Aligned(len(arrays[i]))), arrays[i+1:]
	}
}

// stage is upload for arrays that are not pinned.
func (s *stream) stage(room backend.Address, arrays [][]byte) error {
	total := backend.UploadSize(arrays)
	for start := 0; start < total; start += stagingBytes {
		size := min(total-start, stagingBytes)
		b, err := s.nextBuffer()
		if err == nil {
			err = s.await(&b.copied)
		}
		if err != nil {
			return err
		}
		pack(b.bytes()[:size], arrays, start)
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

// pack fills piece with the layout of arrays from byte start on. It skips the gaps between arrays.
func pack(piece []byte, arrays [][]byte, start int) {
	at := -start // where an array begins, relative to the piece
	for _, array := range arrays {
		if at < len(piece) && at+len(array) > 0 {
			copy(piece[max(at, 0):], array[max(-at, 0):])
		}
		at += backend.Aligned(len(array))
	}
}

// read empties each piece's buffer while the GPU copies the next piece.
func (s *stream) read(to []byte, from backend.Address) error {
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
	for start := 0; start < len(to); start += stagingBytes {
		size := min(len(to)-start, stagingBytes)
		b, err := s.nextBuffer()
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
	return s.afterWait(collect())
}

func (s *stream) zero(at backend.Address, bytes int) error {
	if bytes == 0 {
		return nil
	}
	return s.enqueued("cuMemsetD32Async", s.MemsetD32Async(driver.DevicePtr(at), 0, uint64(bytes/4), s.handle))
}

func (s *stream) copy(to, from backend.Address, bytes int) error {
	if bytes == 0 {
		return nil
	}
	return s.enqueued("cuMemcpyDtoDAsync", s.MemcpyDtoDAsync(driver.DevicePtr(to), driver.DevicePtr(from), uint64(bytes), s.handle))
}

func (s *stream) launch(kernel backend.Kernel, blocks uint32, threads int, args, frame []uint64) error {
	for i, words := range [...][]uint64{args, frame} {
		s.words[i] = append(append(s.words[i][:0], words...), 0) // an empty struct still has a byte
		s.parameters[i] = unsafe.Pointer(&s.words[i][0])
	}
	err := s.enqueued("cuLaunchKernel",
		s.LaunchKernel(driver.Function(kernel), blocks, 1, 1, kernels.BlockThreads, 1, 1, 0, s.handle, &s.parameters[0], nil))
	if err == nil && threads >= longLaunch {
		return s.record(&s.long)
	}
	return err
}
