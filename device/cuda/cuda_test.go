package cuda

import (
	"bytes"
	"errors"
	"math"
	"os"
	"runtime"
	"testing"
	"unsafe"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/conformance"
	"github.com/ducksplit/ducksplit/device/internal/cudatest"
	"github.com/ducksplit/ducksplit/device/internal/driver"
	"github.com/ducksplit/ducksplit/kernels"
)

// These tests use whichever libcuda.so.1 the loader finds, which is the simulator's in CI.

var check, wantError = conformance.Check, conformance.WantError

func options(t *testing.T) Options {
	t.Helper()
	return Options{CacheDir: t.TempDir() + "/cache", NVRTC: cudatest.Toolkits(t)[0].NVRTC(t)}
}

func open(t *testing.T, options Options) *Backend {
	t.Helper()
	b, err := New(options)
	check(t, err)
	return b
}

func TestConformance(t *testing.T) {
	cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
		conformance.Run(t, func(t *testing.T, dir string) backend.Backend {
			return open(t, Options{CacheDir: dir, NVRTC: toolkit.NVRTC(t)})
		})
	})
}

func TestLeavesThreadAsItWas(t *testing.T) {
	b := open(t, options(t))
	api := b.gpu.API
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	work := func(b *Backend, want driver.Context) {
		t.Helper()
		check(t, errors.Join(conformance.Workload(t.Context(), b), b.Close()))
		var got driver.Context
		if result := api.CtxGetCurrent(&got); result != driver.Success || got != want {
			t.Errorf("the current context is %#x (%d), want %#x", got, result, want)
		}
	}
	work(b, 0)

	// A caller who shares the primary context keeps it, and its memory.
	p, err := retain(b.gpu)
	check(t, err)
	check(t, p.within(func() error {
		var at driver.DevicePtr
		check(t, api.Check("cuMemAlloc", api.MemAlloc(&at, 8)))
		work(open(t, options(t)), p.context)
		return api.Check("cuMemFree", api.MemFree(at))
	}))
	check(t, p.release())
}

func TestRestoresAnotherContext(t *testing.T) {
	const callers, ours driver.Context = 0x1000, 0x2000
	current := callers
	p := &primary{context: ours}
	p.API = &driver.API{
		CtxGetCurrent: func(c *driver.Context) driver.Result { *c = current; return driver.Success },
		CtxSetCurrent: func(c driver.Context) driver.Result { current = c; return driver.Success },
	}
	var during driver.Context
	err := p.within(func() error { during = current; return os.ErrInvalid })
	if during != ours || current != callers || !errors.Is(err, os.ErrInvalid) {
		t.Errorf("context %#x at work and %#x after, with error %v", during, current, err)
	}
}

func TestLoadsCubinThenPTX(t *testing.T) {
	for _, c := range []struct {
		cubin driver.Result
		want  string
	}{{driver.NoBinaryForGPU, "cubin PTX "}, {invalidValue, "cubin "}, {driver.Success, "cubin "}} {
		b := open(t, options(t))
		var tried string
		b.gpu.ModuleUnload = func(driver.Module) driver.Result { return driver.Success }
		b.gpu.ModuleLoadData = func(_ *driver.Module, image []byte) driver.Result {
			if bytes.HasPrefix(image, []byte("\x7fELF")) {
				tried += "cubin "
				return c.cubin
			}
			if bytes.Contains(image, []byte(".entry k")) && bytes.IndexByte(image, 0) == len(image)-1 {
				tried += "PTX "
			}
			return driver.UnsupportedPTXVersion
		}
		_, err := b.Start()
		check(t, err)
		_, err = b.Load(t.Context(), `extern "C" __global__ void k() {}`)
		if tried != c.want || (err == nil) != (c.cubin == driver.Success) {
			t.Errorf("when the cubin gives %d: tried %q, with error %v", c.cubin, tried, err)
		}
		if c.cubin == driver.NoBinaryForGPU {
			wantError(t, err, backend.ErrUnavailable, "CUDA_ERROR_UNSUPPORTED_PTX_VERSION", "upgrade the driver")
		}
		check(t, b.Close())
	}
}

func TestGPUNewerThanNVRTC(t *testing.T) {
	b := open(t, options(t))
	b.gpu.capability = 990
	_, err := b.Start()
	check(t, err)
	var images []string
	b.gpu.ModuleLoadData = func(_ *driver.Module, image []byte) driver.Result {
		images = append(images, string(image))
		return invalidValue
	}
	_, err = b.Load(t.Context(), `extern "C" __global__ void k() {}`)
	wantError(t, errors.Join(err, b.Close()), backend.ErrUnavailable, "cuModuleLoadData")
	if len(images) != 1 || !bytes.Contains([]byte(images[0]), []byte(".target sm_1")) {
		t.Errorf("want only PTX for the newest architecture, got %.200q", images)
	}
}

func TestGrid(t *testing.T) {
	b := open(t, options(t))
	occupancy := int32(3)
	b.gpu.multiprocessors = 5
	b.gpu.OccupancyMaxActiveBlocksPerMultiprocessor = func(blocks *int32, _ driver.Function, _ int32, _ uint64) driver.Result {
		*blocks = occupancy
		return driver.Success
	}
	var shape [7]uint32
	b.gpu.LaunchKernel = func(_ driver.Function, gx, gy, gz, bx, by, bz, shared uint32, _ driver.Stream, _, _ *unsafe.Pointer) driver.Result {
		shape = [...]uint32{gx, gy, gz, bx, by, bz, shared}
		return driver.Success
	}
	r := conformance.NewRig(t, b)
	const block = kernels.BlockThreads
	for threads, blocks := range map[int]uint32{0: 1, block: 1, block + 1: 2, 15 * block: 15, 15*block + 1: 15, math.MaxInt: 15} {
		check(t, r.Queue.Launch(r.Kernel("ramp"), threads, nil, nil))
		if shape != [...]uint32{blocks, 1, 1, block, 1, 1, 0} {
			t.Errorf("%d threads: launched %d, want %d blocks", threads, shape, blocks)
		}
	}
	wantError(t, r.Queue.Launch(0, 1, nil, nil), backend.ErrFault, "no kernel")
	occupancy = 0
	_, err := r.Module.Kernel("weigh")
	wantError(t, err, backend.ErrUnavailable, "weigh", "registers or shared memory")
}

func TestStreamsAreNonBlockingAndLongWaitsSleep(t *testing.T) {
	b := open(t, options(t))
	createStream, createEvent := b.gpu.StreamCreate, b.gpu.EventCreate
	b.gpu.StreamCreate = func(s *driver.Stream, flags uint32) driver.Result {
		if flags&driver.StreamNonBlocking == 0 {
			return invalidValue
		}
		return createStream(s, flags)
	}
	sleeps, slept, await := map[driver.Event]bool{}, 0, b.gpu.EventSynchronize
	b.gpu.EventCreate = func(e *driver.Event, flags uint32) driver.Result {
		defer func() { sleeps[*e] = flags&driver.EventBlockingSync != 0 }()
		return createEvent(e, flags)
	}
	b.gpu.EventSynchronize = func(e driver.Event) driver.Result {
		if sleeps[e] {
			slept++
		}
		return await(e)
	}
	s := watch(t, b.gpu.API)
	check(t, conformance.Workload(t.Context(), b))
	b.gpu.LaunchKernel = func(driver.Function, uint32, uint32, uint32, uint32, uint32, uint32, uint32, driver.Stream, *unsafe.Pointer, *unsafe.Pointer) driver.Result {
		return driver.Success
	}
	r := conformance.NewRig(t, b)
	kernel, err := r.Module.Kernel("weigh")
	check(t, err)
	for want, threads := range []int{longLaunch - 1, longLaunch} {
		if check(t, errors.Join(r.Queue.Launch(kernel, threads, nil, nil), r.Queue.Wait())); slept != want {
			t.Errorf("%d waits have slept after a launch of %d threads", slept, threads)
		}
	}
	if n := s.count("cuStreamSynchronize"); n > 0 {
		t.Errorf("%d waits may have spun for long", n)
	}
}

func TestQueuesAndBuffersAreReused(t *testing.T) {
	b := open(t, options(t))
	s := watch(t, b.gpu.API)
	check(t, errors.Join(conformance.Workload(t.Context(), b), conformance.Workload(t.Context(), b)))
	s.calls = nil
	check(t, errors.Join(conformance.Workload(t.Context(), b), conformance.Workload(t.Context(), b)))
	for call, want := range map[string]int{
		"cuStreamCreate": 0, "cuEventCreate": 0, "cuMemHostAlloc": 0, "cuModuleLoadData": 0, "cuMemcpyHtoDAsync": 6,
	} {
		if got := s.count(call); got != want {
			t.Errorf("%d calls of %s, want %d", got, call, want)
		}
	}

	var queues []backend.Queue
	for range maxIdleStreams + 2 {
		q, err := b.Queue()
		check(t, err)
		queues = append(queues, q)
	}
	for _, q := range queues {
		check(t, errors.Join(q.Close(), q.Close()))
		wantError(t, q.Wait(), backend.ErrFault, "queue is closed")
	}
	if got := s.count("cuStreamDestroy"); got != 2 {
		t.Errorf("%d streams did not fit in the pool, want 2", got)
	}
	check(t, b.Close())
	s.wantNothingHeld()
}

func TestChunkAllocatesNothing(t *testing.T) {
	if driver.Binding != "purego" {
		t.Skip("skipped: gorgonia.org/cu allocates")
	}
	r := conformance.NewRig(t, open(t, options(t)))
	weigh, room, sum := r.Kernel("weigh"), r.Alloc(512), r.Alloc(16)
	arrays, addresses, answer := [][]byte{{1, 2}, {3}}, make([]backend.Address, 0, 2), make([]byte, 16)
	args, frame := make([]uint64, 3), []uint64{uint64(room), uint64(sum), 2}
	q := r.Queue
	r.WantNoGarbage(func() error {
		_, err := q.Upload(room, arrays, addresses)
		return errors.Join(err, q.Zero(sum, 8), q.Launch(weigh, 1, args, frame), q.Copy(sum+8, sum, 8), q.Wait(), q.Read(answer, sum))
	})
}

func TestCloseReleasesWhatCallersKept(t *testing.T) {
	b := open(t, options(t))
	s := watch(t, b.gpu.API)
	_, err := b.Start()
	check(t, err)
	at, err := b.Alloc(256)
	check(t, err)
	q, err := b.Queue()
	check(t, err)
	_, err = q.Upload(at, [][]byte{{1}}, nil)
	check(t, errors.Join(err, b.Close()))
	s.wantNothingHeld()
	s.calls = nil
	wantError(t, q.Zero(at, 8), backend.ErrFault, "closed")
	wantError(t, q.Close(), backend.ErrFault, "closed")
	wantError(t, b.Free(at), backend.ErrUnavailable, "closed")
	if len(s.calls) > 0 {
		t.Errorf("calls after Close: %q", s.calls)
	}
}

func TestSharedCacheFolderIsRefused(t *testing.T) {
	o := options(t)
	check(t, errors.Join(os.Mkdir(o.CacheDir, 0o700), os.Chmod(o.CacheDir, 0o777)))
	b := open(t, o)
	s := watch(t, b.gpu.API)
	_, err := b.Start()
	wantError(t, err, backend.ErrUnavailable, "other users can write")
	s.wantNothingHeld()
}
