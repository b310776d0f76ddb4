package device

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/kernels"
)

// Decode says where Parquet pages are decompressed and decoded for a GPU. The zero value means DecodeAuto.
type Decode string

// The places.
const (
	DecodeAuto     Decode = "auto"
	DecodeOnHost   Decode = "host"
	DecodeOnDevice Decode = "device"
)

// Check returns an error unless d is one of the places.
func (d Decode) Check() error {
	switch d {
	case "", DecodeAuto, DecodeOnHost, DecodeOnDevice:
		return nil
	}
	return fmt.Errorf("unknown place to decode %q: use auto, host or device", string(d))
}

// decoding chooses, for each unit that a run reads, between the host and the GPU. A worker waits for either, so the
// one that has too much to do is soon seen to be the slower, and the other gets the next units.
type decoding struct {
	// kernels is nil if the host decodes all.
	kernels map[string]backend.Kernel
	always  bool

	mu   sync.Mutex
	asks int
	// onHost and onDevice are the seconds that a row has lately taken, or zero.
	onHost, onDevice float64
}

// trialEvery is how many units there are for each that goes to the slower place, in case that has changed.
const trialEvery = 16

// startDecoding loads the kernels, if the run may use them. Auto does not wait for a compiler, nor try the GPU on so few
// units that the trial would show.
func (r *run) startDecoding(ctx context.Context) (err error) {
	place := r.device.opts.Decode
	if !r.device.isGPU() || !r.feed.Reads || len(r.feed.Columns) == 0 || place == DecodeOnHost || r.limits.pageBytes == 0 {
		return nil
	}
	if r.decoding.always = place == DecodeOnDevice; r.decoding.always ||
		len(r.table.Units) >= trialEvery+2*r.limits.workers && r.device.backend.Prepare(kernels.PageSource(), backend.WhenIdle) {
		r.decoding.kernels, err = r.load(ctx, kernels.PageSource(), kernels.Measure, kernels.Walk, kernels.Link, kernels.Resolve, kernels.Decode)
	}
	return err
}

// next reports whether the GPU is to decode the next unit.
func (d *decoding) next() bool {
	if d.kernels == nil || d.always {
		return d.always
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.asks++
	faster := d.onDevice > 0 && d.onDevice < d.onHost
	return faster != (d.asks%trialEvery == 0)
}

// record notes how long some rows have taken, from the file to the end of their scan.
func (d *decoding) record(onDevice bool, rows int64, elapsed time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	recent, latest := &d.onHost, elapsed.Seconds()/float64(rows)
	if onDevice {
		recent = &d.onDevice
	}
	// A good time counts at once. A bad one may be of a first allocation or a compiler, and fades in.
	if *recent == 0 || latest < *recent {
		*recent = latest
	} else {
		*recent += (min(latest, 2**recent) - *recent) / 2
	}
}
