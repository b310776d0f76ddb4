package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"sync"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/driver"
)

// maxIdleStreams bounds the pool, and so the memory that stays pinned between queries.
const maxIdleStreams = 32

var errQueueClosed = fmt.Errorf("%w: the queue is closed", backend.ErrFault)

// streamPool owns the streams, and lends each to one queue at a time.
type streamPool struct {
	*primary
	loader *loader

	mu   sync.Mutex
	all  map[*stream]struct{}
	idle []*stream // the most recently used last
}

func (p *streamPool) take() (backend.Queue, error) {
	q := &queue{pool: p}
	err := p.do(backend.ErrFault, func() (err error) {
		p.mu.Lock()
		defer p.mu.Unlock()
		if last := len(p.idle) - 1; last >= 0 {
			q.stream, p.idle = p.idle[last], p.idle[:last]
		} else if q.stream, err = newStream(p.API); err == nil {
			p.all[q.stream] = struct{}{}
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return q, nil
}

// put takes back a stream, which it keeps if it is sound and there is room.
func (p *streamPool) put(s *stream, sound bool) error {
	p.mu.Lock()
	keep := sound && len(p.idle) < maxIdleStreams
	if keep {
		p.idle = append(p.idle, s)
	}
	p.mu.Unlock()
	if keep {
		return nil
	}
	return p.cleanUp(func() error {
		p.mu.Lock()
		delete(p.all, s)
		p.mu.Unlock()
		return s.destroy()
	})
}

// close destroys every stream, lent or not. It comes after primary.shut.
func (p *streamPool) close() error {
	return p.dismantle(func() (err error) {
		for s := range p.all {
			err = cmp.Or(err, s.destroy())
		}
		return err
	})
}

// queue is a stream while one caller has it.
type queue struct {
	pool   *streamPool
	stream *stream // nil once closed
	// broken is why the stream may still have work that nothing can wait for.
	broken error
}

// do runs a step on the stream. If it fails, do waits for whatever did get under way, so that the
// caller may free memory, or go on with less after backend.ErrNoRoom.
func (q *queue) do(step func(*stream) error) error {
	if q.stream == nil {
		return errQueueClosed
	}
	return q.pool.do(backend.ErrFault, func() error {
		if q.broken != nil {
			return q.broken
		}
		err := step(q.stream)
		if err == nil {
			return nil
		}
		if q.broken = q.stream.drain(); q.broken == nil {
			return err
		}
		// CUDA_ERROR_UNKNOWN is not always sticky, but it is taken to be if it comes again.
		if errors.Is(err, driver.Unknown) && errors.Is(q.broken, driver.Unknown) {
			q.pool.health.turnOff(err)
		}
		q.pool.health.observe(err)
		q.pool.health.observe(q.broken)
		if errors.Is(err, driver.OutOfMemory) {
			return q.broken // earlier work is lost, which matters more
		}
		return err
	})
}

func (q *queue) Upload(room backend.Address, arrays [][]byte, addresses []backend.Address) ([]backend.Address, error) {
	if err := q.do(func(s *stream) error { return s.upload(room, arrays) }); err != nil {
		return addresses, err
	}
	for _, array := range arrays {
		addresses = append(addresses, room)
		room += backend.Address(backend.Aligned(len(array)))
	}
	return addresses, nil
}

func (q *queue) Zero(at backend.Address, bytes int) error {
	return q.do(func(s *stream) error { return s.zero(at, bytes) })
}

func (q *queue) Copy(to, from backend.Address, bytes int) error {
	return q.do(func(s *stream) error { return s.copy(to, from, bytes) })
}

func (q *queue) Launch(kernel backend.Kernel, threads int, args, frame []uint64) error {
	return q.do(func(s *stream) error {
		blocks, err := q.pool.loader.grid(kernel, threads)
		if err != nil {
			return err
		}
		return s.launch(kernel, blocks, threads, args, frame)
	})
}

func (q *queue) Read(to []byte, from backend.Address) error {
	return q.do(func(s *stream) error { return s.read(to, from) })
}

func (q *queue) Wait() error { return q.do((*stream).wait) }

func (q *queue) Close() error {
	q.settle()
	if q.stream == nil {
		return nil
	}
	err := q.Wait()
	s := q.stream
	q.stream = nil
	return cmp.Or(err, q.pool.put(s, err == nil))
}
