package device

import (
	"context"

	"github.com/ducksplit/ducksplit/device/resident"
)

// Holdings waits for the device's turn, and lists its resident columns.
func (d *Device) Holdings(ctx context.Context) ([]resident.Holding, error) {
	if err := d.acquire(ctx); err != nil {
		return nil, err
	}
	defer d.release()
	return d.cache.Holdings(), nil
}
