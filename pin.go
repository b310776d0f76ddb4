package ducksplit

import (
	"context"
	"fmt"

	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/device/resident"
)

// Pin reads columns of a table, given by its name or path, onto the engine's device. They stay until
// Unpin, or until the table's files change. With no columns it takes all that kernels can read. It
// returns the number of leading rows that fit.
func (e *Engine) Pin(ctx context.Context, table string, columns ...string) (rows int64, err error) {
	release, err := e.lake.Hold(ctx, e.db, table)
	if err != nil {
		return 0, err
	}
	defer release()
	d, err := e.devices.Best(pool.Name(e.opts.Device))
	var t *resident.Table
	if err == nil {
		t, err = e.executor.Hold(ctx, table, true)
	}
	if err == nil {
		err = d.Admit(ctx)
	}
	if err == nil {
		rows, err = d.Pin(ctx, t, columns)
	}
	if err != nil {
		return 0, fmt.Errorf("pin %s: %w", table, err)
	}
	return rows, nil
}

// Unpin frees all that the devices hold of a table, pinned or not.
func (e *Engine) Unpin(ctx context.Context, table string) error {
	release, err := e.lake.Hold(ctx, e.db, table)
	if err != nil {
		return err
	}
	defer release()
	t, err := e.executor.Hold(ctx, table, false)
	for _, d := range e.devices.Opened() {
		if err == nil {
			err = d.Unpin(ctx, t)
		}
	}
	if err != nil {
		return fmt.Errorf("unpin %s: %w", table, err)
	}
	return nil
}
