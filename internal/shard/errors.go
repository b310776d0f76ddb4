package shard

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/source"
)

// The errors that callers tell apart.
var (
	ErrDamaged = errors.New("damaged")
	ErrVersion = errors.New("made by another version of ducksplit")
	ErrOutside = errors.New("outside the roots that may be read")
	// ErrCoverage marks partials that are not those of each of a plan's shards.
	ErrCoverage = errors.New("the partials do not make up the plan")
)

// Refusal is why a valid statement cannot be cut into shards.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

func refuse(format string, args ...any) error { return Refusal{fmt.Errorf(format, args...)} }

func damagedPlan(cause error) error {
	return fmt.Errorf("the plan is %w: %w; plan the query again", ErrDamaged, cause)
}

// Lasting reports whether trying again, on any machine, would meet the same error.
func Lasting(err error) bool {
	kinds := []error{ErrDamaged, ErrOutside, ErrCoverage, device.ErrValue, source.ErrChanged, source.ErrDamaged, source.ErrUnsupported, duck.ErrQuery}
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}
