package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/conformance"
	"github.com/ducksplit/ducksplit/device/internal/cudatest"
	"github.com/ducksplit/ducksplit/device/internal/driver"
)

// spied returns a back end under a spy. The faults that the spy makes up end with the test.
func spied(t *testing.T, options Options) (*Backend, *spy) {
	b := open(t, options)
	t.Cleanup(func() { b.gpu.health.fault.Store(nil) })
	return b, watch(t, b.gpu.API)
}

// eachCall runs a subtest for each driver call of a workload, from Start to Close.
func eachCall(t *testing.T, test func(t *testing.T, b *Backend, s *spy, index int, call string)) {
	o := options(t)
	b, sound := spied(t, o)
	check(t, errors.Join(conformance.Workload(t.Context(), b), b.Close()))
	sound.wantNothingHeld()
	for index, call := range sound.calls {
		t.Run(fmt.Sprint(index, call), func(t *testing.T) {
			b, s := spied(t, o)
			test(t, b, s, index, call)
			s.wantNothingHeld()
		})
	}
}

func switchesContext(call string) bool { return strings.HasPrefix(call, "cuCtx") }

// classOf returns the class of a call's failure, memory aside.
func classOf(call string) error {
	if slices.Contains([]string{
		"cuDevicePrimaryCtxRetain", "cuMemGetInfo", "cuModuleLoadData", "cuModuleGetFunction",
		"cuOccupancyMaxActiveBlocksPerMultiprocessor",
	}, call) {
		return backend.ErrUnavailable
	}
	return backend.ErrFault
}

func TestEachCallFailsOnce(t *testing.T) {
	for name, result := range map[string]driver.Result{
		"CUDA_ERROR_INVALID_VALUE": invalidValue, "CUDA_ERROR_OUT_OF_MEMORY": driver.OutOfMemory,
	} {
		t.Run(name, func(t *testing.T) {
			eachCall(t, func(t *testing.T, b *Backend, s *spy, index int, call string) {
				s.fail = func(i int, _ string) driver.Result { return map[int]driver.Result{index: result}[i] }
				err := conformance.Workload(t.Context(), b)
				if err != nil { // the back end is as good as it was
					check(t, conformance.Workload(t.Context(), b))
				}
				switch err = errors.Join(err, b.Close()); {
				case switchesContext(call): // gets a second try
					check(t, err)
				case result == driver.OutOfMemory:
					wantError(t, err, backend.ErrNoRoom, call, name)
				default:
					wantError(t, err, classOf(call), call, name)
				}
			})
		})
	}
}

// failFrom fails every call from an index on, but for switches of context.
func failFrom(index int, result driver.Result) func(int, string) driver.Result {
	return func(i int, call string) driver.Result {
		if i < index || switchesContext(call) {
			return driver.Success
		}
		return result
	}
}

func TestEachCallFaultsForGood(t *testing.T) {
	eachCall(t, func(t *testing.T, b *Backend, s *spy, index int, call string) {
		if switchesContext(call) {
			return
		}
		s.fail = failFrom(index, illegalAddress)
		err := errors.Join(conformance.Workload(t.Context(), b), b.Close())
		wantError(t, err, classOf(call), call, "CUDA_ERROR_ILLEGAL_ADDRESS")
		_, err = New(Options{})
		wantError(t, err, backend.ErrUnavailable, "GPU 0 is off", call)
	})
}

func TestContextCannotBeMadeCurrent(t *testing.T) {
	for _, call := range []string{"cuCtxGetCurrent", "cuCtxSetCurrent"} {
		b, s := spied(t, options(t))
		s.fail = func(_ int, c string) driver.Result { return map[string]driver.Result{call: invalidValue}[c] }
		_, err := b.Start()
		wantError(t, err, backend.ErrUnavailable, call)
		s.wantNothingHeld()
	}
}

// afterWork returns a queue with work in it, and an address that the work writes 7 to.
func afterWork(t *testing.T) (conformance.Rig, *spy, backend.Queue, backend.Address) {
	b, s := spied(t, options(t))
	t.Cleanup(s.wantNothingHeld)
	r := conformance.NewRig(t, b)
	q, err := b.Queue()
	check(t, err)
	out := r.Alloc(1 << 20)
	check(t, q.Launch(r.Kernel("ramp"), 1, []uint64{0, 7, 0}, []uint64{0, uint64(out), 1}))
	return r, s, q, out
}

func TestQueueGoesOnAfterNoRoom(t *testing.T) {
	r, s, q, out := afterWork(t)
	s.fail = func(_ int, call string) driver.Result {
		return map[string]driver.Result{"cuMemHostAlloc": driver.OutOfMemory}[call]
	}
	_, err := q.Upload(out+256, [][]byte{make([]byte, 1<<19)}, nil)
	wantError(t, err, backend.ErrNoRoom, "pin 524288 bytes")
	s.fail = nil
	r.WantWords(out, 7)
	at, err := q.Upload(out+256, [][]byte{{9, 0, 0, 0, 0, 0, 0, 0}}, nil)
	check(t, errors.Join(err, q.Close()))
	r.WantWords(at[0], 9)
}

func TestQueueThatCannotWaitStaysBroken(t *testing.T) {
	r, s, q, out := afterWork(t)
	s.fail = func(_ int, call string) driver.Result {
		return map[string]driver.Result{"cuMemHostAlloc": driver.OutOfMemory, "cuStreamSynchronize": invalidValue}[call]
	}
	wantError(t, q.Read(make([]byte, 8), out), backend.ErrFault, "cuStreamSynchronize")
	s.fail = nil
	wantError(t, q.Read(make([]byte, 8), out), backend.ErrFault, "cuStreamSynchronize")
	wantError(t, q.Close(), backend.ErrFault, "cuStreamSynchronize")
	if s.count("cuStreamDestroy") != 1 {
		t.Error("the stream went back to the pool")
	}
	check(t, conformance.Workload(t.Context(), r.Backend))
}

func TestUnknownErrorThatPersistsIsSticky(t *testing.T) {
	b, s := spied(t, options(t))
	check(t, conformance.Workload(t.Context(), b))
	s.fail = func(i int, call string) driver.Result {
		if call == "cuLaunchKernel" {
			s.fail = failFrom(i, driver.Unknown)
		}
		return driver.Success
	}
	wantError(t, conformance.Workload(t.Context(), b), backend.ErrFault, "CUDA_ERROR_UNKNOWN")
	_, err := b.Start()
	wantError(t, err, backend.ErrUnavailable, "is off")
	check(t, b.Close())
	s.wantNothingHeld()
}

// Here the fault is the driver's own, and lasts as long as the process.
func TestKernelFaultTurnsGPUOff(t *testing.T) {
	o := options(t)
	if !cudatest.Isolated(t) {
		return
	}
	b, bystander := open(t, o), open(t, o)
	s := watch(t, b.gpu.API)
	check(t, errors.Join(conformance.Workload(t.Context(), b), conformance.Workload(t.Context(), bystander)))
	module, err := b.Load(t.Context(), `extern "C" __global__ void wild(long* at, long value) { *at = value; }`)
	check(t, err)
	wild, err := module.Kernel("wild")
	check(t, err)
	at, err := b.Alloc(8)
	check(t, err)
	q, err := b.Queue()
	check(t, err)

	const cause = "CUDA_ERROR_ILLEGAL_ADDRESS"
	wantError(t, cmp.Or(q.Launch(wild, 1, []uint64{8}, []uint64{1}), q.Read(make([]byte, 8), at)), backend.ErrFault, cause)
	_, alloc := bystander.Alloc(8)
	_, queue := b.Queue()
	for _, err := range []error{alloc, queue, q.Wait(), q.Close()} {
		wantError(t, err, backend.ErrFault, "GPU 0 is off", cause)
	}
	_, start := bystander.Start()
	_, load := b.Load(t.Context(), "")
	_, another := New(o)
	for _, err := range []error{start, load, another} {
		wantError(t, err, backend.ErrUnavailable, "GPU 0 is off", cause, "restart the process")
	}
	conformance.WantFindings(t, named(Diagnose(t.Context(), o), "GPU 0"), "!GPU 0")
	check(t, errors.Join(b.Free(at), b.Close(), bystander.Close()))
	s.wantNothingHeld()
}
