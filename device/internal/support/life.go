package support

import (
	"context"
	"fmt"
	"sync"

	"github.com/ducksplit/ducksplit/device/backend"
)

var (
	errNotStarted = fmt.Errorf("%w: the back end has not been started", backend.ErrUnavailable)
	errClosed     = fmt.Errorf("%w: the back end is closed", backend.ErrUnavailable)
)

// Running is a started back end: what stands behind each method of backend.Backend.
type Running struct {
	Info    backend.Info
	Load    func(ctx context.Context, source string) (backend.Module, error)
	Prepare func(source string, urgency backend.Urgency) bool
	Alloc   func(bytes int) (backend.Address, error)
	Free    func(at backend.Address) error
	Queue   func() (backend.Queue, error)
	Close   func() error
}

// Life gives a back end that embeds it the methods that work only between Start and Close. Its
// zero value has not started. It is safe for concurrent use.
type Life struct {
	mu      sync.Mutex // held throughout a start, for which everything else has to wait anyway
	running *Running
	closed  bool
}

// Start calls start, unless an earlier call of it succeeded.
func (l *Life) Start(start func() (*Running, error)) (backend.Info, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return backend.Info{}, errClosed
	}
	if l.running == nil {
		running, err := start()
		if err != nil {
			return backend.Info{}, Classify(backend.ErrUnavailable, err)
		}
		l.running = running
	}
	return l.running.Info, nil
}

// current returns the started back end, or else one whose every call fails.
func (l *Life) current() *Running {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.running != nil {
		return l.running
	}
	err := errNotStarted
	if l.closed {
		err = errClosed
	}
	return &Running{
		Load:    func(context.Context, string) (backend.Module, error) { return nil, err },
		Prepare: func(string, backend.Urgency) bool { return true },
		Alloc:   func(int) (backend.Address, error) { return 0, err },
		Free:    func(backend.Address) error { return err },
		Queue:   func() (backend.Queue, error) { return nil, err },
	}
}

// Load compiles a translation unit, or finds it in the cache.
func (l *Life) Load(ctx context.Context, source string) (backend.Module, error) {
	return l.current().Load(ctx, source)
}

// Prepare reports whether Load would not have to compile, and otherwise may have that done in the background.
func (l *Life) Prepare(source string, urgency backend.Urgency) bool {
	return l.current().Prepare(source, urgency)
}

// Alloc returns memory outside the Go heap.
func (l *Life) Alloc(bytes int) (backend.Address, error) { return l.current().Alloc(bytes) }

// Free releases what Alloc returned. A GPU's driver may make it wait for the work of every queue.
func (l *Life) Free(at backend.Address) error { return l.current().Free(at) }

// Queue returns an idle queue.
func (l *Life) Queue() (backend.Queue, error) { return l.current().Queue() }

// Close waits for compilations, and releases all that the back end holds, with any memory that has
// not been freed. No call on a queue may be in progress.
func (l *Life) Close() error {
	l.mu.Lock()
	r := l.running
	l.running, l.closed = nil, true
	l.mu.Unlock()
	if r == nil {
		return nil
	}
	return Classify(backend.ErrFault, r.Close())
}
