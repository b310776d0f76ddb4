package support

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/binary"
	"errors"
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/cache"
)

//go:embed probe.cuh
var probeSource string

// Found is the finding of something in order.
func Found(name, detail string) backend.Finding {
	return backend.Finding{Name: name, OK: true, Detail: detail}
}

// Failed is the finding of an error, with the fix that WithFix gave it.
func Failed(name string, err error) backend.Finding {
	if p, ok := errors.AsType[problem](err); ok {
		return backend.Finding{Name: name, Detail: p.cause.Error(), Fix: p.fix}
	}
	return backend.Finding{Name: name, Detail: err.Error()}
}

// DiagnoseCache reports on the kernel cache that dir selects.
func DiagnoseCache(dir string) backend.Finding {
	const name = "kernel cache"
	dir, err := cache.Folder(dir)
	if err != nil {
		return Failed(name, WithFix(err, cacheFix))
	}
	if dir == "" || unix.Access(dir, unix.W_OK) != nil {
		finding := Found(name, "no writable folder, so each process compiles its kernels anew")
		finding.Fix = cacheFix
		return finding
	}
	return Found(name, dir)
}

// DiagnoseKernel reports on whether a new back end runs a small kernel, and closes it. fix is for
// an error that comes with none.
func DiagnoseKernel(ctx context.Context, b backend.Backend, fix string) backend.Finding {
	name := b.Name() + " kernel"
	info, err := probe(ctx, b)
	if err = errors.Join(err, b.Close()); err != nil {
		finding := Failed(name, err)
		finding.Fix = cmp.Or(finding.Fix, fix)
		return finding
	}
	return Found(name, "ran on "+info.Description)
}

// probe starts a back end, and checks the answer of one small kernel.
func probe(ctx context.Context, b backend.Backend) (info backend.Info, err error) {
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
		return info, fmt.Errorf("%w: a test kernel gave %d, not %d", backend.ErrFault, got, want)
	}
	return info, nil
}
