// Package support holds what the implementations of backend.Backend have in common.
package support

import (
	"context"
	"errors"
	"fmt"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/cache"
)

// Classify wraps err in class, unless it is nil or already has one of the device's classes.
func Classify(class, err error) error {
	if err == nil || errors.Is(err, backend.ErrUnavailable) || errors.Is(err, backend.ErrNoRoom) ||
		errors.Is(err, backend.ErrFault) {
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

// Unit is a back end's own form of a loaded translation unit.
type Unit interface {
	Kernel(name string) (backend.Kernel, error)
}

// module is one caller's use of a unit.
type module struct {
	Unit
	release func()
}

func (m module) Release() { m.release() }

// OpenCache is cache.Open, with an error that says what to do.
func OpenCache[M Unit](dir string, tools cache.Toolchain[M]) (*cache.Cache[M], error) {
	modules, err := cache.Open(dir, tools)
	return modules, WithFix(err, cacheFix)
}

// Load is backend.Backend's Load on a cache. The end of ctx is no failure of the device's.
func Load[M Unit](ctx context.Context, modules *cache.Cache[M], source string) (backend.Module, error) {
	unit, release, err := modules.Load(ctx, source)
	switch {
	case err == nil:
		return module{unit, release}, nil
	case errors.Is(err, ctx.Err()):
		return nil, err
	}
	return nil, Classify(backend.ErrUnavailable, err)
}

// Bytes returns a view of host memory that something other than the view keeps alive.
func Bytes(address uintptr, size int) []byte {
	// A conversion would trip the race detector's pointer checks when the memory is a pinned slice.
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&address)), size)
}
