// Package backend holds what the implementations of device.Backend have in common.
package backend

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/internal/cache"
)

// Life holds a back end's running state, of type S, from Start to Close. Its zero value is a back
// end that has not started. It is safe for concurrent use.
type Life[S any] struct {
	mu     sync.Mutex // held throughout a start, for which everything else has to wait anyway
	state  *S
	closed bool
}

var (
	errNotStarted = fmt.Errorf("%w: the back end has not been started", device.ErrUnavailable)
	errClosed     = fmt.Errorf("%w: the back end is closed", device.ErrUnavailable)
)

// Start returns the state, calling start unless an earlier call of it succeeded.
func (l *Life[S]) Start(start func() (*S, error)) (*S, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return nil, errClosed
	}
	if l.state == nil {
		state, err := start()
		if err != nil {
			return nil, Classify(device.ErrUnavailable, err)
		}
		l.state = state
	}
	return l.state, nil
}

// Running returns the state, or an error before Start and after Close.
func (l *Life[S]) Running() (*S, error) {
	return l.Start(func() (*S, error) { return nil, errNotStarted })
}

// Close calls stop if the back end was running.
func (l *Life[S]) Close(stop func(*S) error) error {
	l.mu.Lock()
	state := l.state
	l.state, l.closed = nil, true
	l.mu.Unlock()
	if state == nil {
		return nil
	}
	return Classify(device.ErrFault, stop(state))
}

// Classify wraps err in class, unless it is nil or already has one of the device's classes.
func Classify(class, err error) error {
	if err == nil || errors.Is(err, device.ErrUnavailable) || errors.Is(err, device.ErrNoRoom) ||
		errors.Is(err, device.ErrFault) {
		return err
	}
	return fmt.Errorf("%w: %w", class, err)
}

// OpenCache is cache.Open, with an error that says what to do.
func OpenCache[M device.Module](dir string, tools cache.Toolchain[M]) (*cache.Cache[M], error) {
	modules, err := cache.Open(dir, tools)
	return modules, WithFix(err, cacheFix)
}

// Load is device.Backend's Load on a cache. The end of ctx is no failure of the device's.
func Load[M device.Module](ctx context.Context, modules *cache.Cache[M], source string) (device.Module, error) {
	module, err := modules.Load(ctx, source)
	switch {
	case err == nil:
		return module, nil
	case errors.Is(err, ctx.Err()):
		return nil, err
	}
	return nil, Classify(device.ErrUnavailable, err)
}

// Bytes returns a view of host memory that something other than the view keeps alive.
func Bytes(address uintptr, size int) []byte {
	return unsafe.Slice((*byte)(unsafe.Add(nil, address)), size)
}
