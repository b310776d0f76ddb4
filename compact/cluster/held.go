package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/internal/duck"
)

// Held is the rows of a file in memory, and their curve. It is for checking and timing the
// computation of keys alone.
type Held struct {
	keyer
	load *load
}

// Hold reads the rows of a file that is to be interleaved. They go with the scope.
func Hold(ctx context.Context, scope *duck.Scope, file File, spec Spec) (*Held, error) {
	w := newWriter(scope, file, spec, Options{memory: 1 << 62})
	if err := errors.Join(spec.Check(), w.describe(ctx)); err != nil {
		return nil, err
	}
	x, err := w.prepare(ctx)
	if err != nil {
		return nil, err
	}
	h := &Held{}
	err = x.read(ctx, func(_ context.Context, l *load, _ bool) error {
		h.keyer, h.load = x.keyer, l
		scope.Defer(l.release)
		return nil
	})
	return h, err
}

// Keys returns the key of each row, in memory that the next call uses again. The device takes a
// share of the rows, and DuckDB the rest.
func (h *Held) Keys(ctx context.Context, d *device.Device, share float64) ([]uint32, error) {
	k := h.keyer
	k.device, k.share = d, &share
	clear(h.load.keys)
	_, err := k.fill(ctx, h.load)
	return h.load.keys, err
}

// Check has a device compute every key, and compares them with DuckDB's.
func (h *Held) Check(ctx context.Context, d *device.Device) error {
	want, err := h.Keys(ctx, nil, 0)
	if err != nil {
		return err
	}
	want = slices.Clone(want)
	got, err := h.Keys(ctx, d, 1)
	for row := 0; row < len(got) && err == nil; row++ {
		if got[row] != want[row] {
			err = fmt.Errorf("the device's clustering key differs from DuckDB's: row %d has %#x, and should have %#x", row, got[row], want[row])
		}
	}
	return err
}
