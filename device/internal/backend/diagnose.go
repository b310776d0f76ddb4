package backend

import (
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/internal/cache"
)

//go:embed probe.cuh
var probeSource string

// DiagnoseCache reports on the kernel cache that dir selects.
func DiagnoseCache(dir string) device.Finding {
	finding := device.Finding{Name: "kernel cache"}
	dir, err := cache.Folder(dir)
	switch {
	case err != nil:
		finding.Detail = err.Error()
		finding.Fix = "run chmod go-w on the folder if it is yours, or choose another"
	case dir == "" || unix.Access(dir, unix.W_OK) != nil:
		finding.OK = true
		finding.Detail = "no writable folder, so each process compiles its kernels anew"
		finding.Fix = "set DUCKSPLIT_CACHE to a folder that only you can write"
	default:
		finding.OK, finding.Detail = true, dir
	}
	return finding
}

// Probe starts a back end, and checks the answer of one small kernel.
func Probe(ctx context.Context, b device.Backend) (info device.Info, err error) {
	if info, err = b.Start(); err != nil {
		return info, err
	}
	module, err := b.Load(ctx, probeSource)
	if err != nil {
		return info, err
	}
	kernel, err := module.Kernel("probe")
	if err != nil {
		return info, err
	}
	out, err := b.Alloc(8)
	if err != nil {
		return info, err
	}
	defer func() { err = errors.Join(err, b.Free(out)) }()
	queue, err := b.Queue()
	if err != nil {
		return info, err
	}
	defer func() { err = errors.Join(err, queue.Close()) }()

	const x, y, want = 3 << 40, 5 << 40, 15 << 16
	if err := queue.Launch(kernel, 1, []uint64{x, y}, []uint64{uint64(out)}); err != nil {
		return info, err
	}
	var answer [8]byte
	if err := queue.Read(answer[:], out); err != nil {
		return info, err
	}
	if got := binary.NativeEndian.Uint64(answer[:]); got != want {
		return info, fmt.Errorf("%w: a test kernel gave %d, not %d", device.ErrFault, got, want)
	}
	return info, nil
}
