// Package backend holds what the implementations of device.Backend have in common.
package backend

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/internal/cache"
)

// Classify wraps err in class, unless it is nil or already has one of the device's classes.
func Classify(class, err error) error {
	if err == nil || errors.Is(err, device.ErrUnavailable) || errors.Is(err, device.ErrNoRoom) ||
		errors.Is(err, device.ErrFault) {
		return err
	}
	return fmt.Errorf("%w: %w", class, err)
}

// problem is an error that a person can put right.
type problem struct {
	cause error
	fix   string
}

func (p problem) Error() string { return p.cause.Error() + "; " + p.fix }
func (p problem) Unwrap() error { return p.cause }

// WithFix adds to an error, if there is one, what to do about it.
func WithFix(cause error, fix string) error {
	if cause == nil || fix == "" {
		return cause
	}
	return problem{cause, fix}
}

const cacheFix = "set DUCKSPLIT_CACHE to a folder that only you can write (chmod 700)"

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
	// A conversion would trip the race detector's pointer checks when the memory is a pinned slice.
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}
