// Package conformance tests an implementation of backend.Backend against the contract. Only tests
// import it.
package conformance

import (
	"bytes"
	"context"
	_ "embed"
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/device/backend"
)

//go:embed kernels.cuh
var source string

// Run runs the suite. open returns a back end that has not started, with its cache in a folder.
func Run(t *testing.T, open func(t *testing.T, cacheDir string) backend.Backend) {
	dir := t.TempDir() + "/cache"
	t.Run("life", func(t *testing.T) { testLife(t, open(t, dir), open(t, dir)) })
	for name, test := range map[string]func(Rig){
		"load": testLoad, "memory": testMemory, "launch": testLaunch, "arithmetic": testArithmetic,
		"upload": testUpload, "large transfers": testLargeTransfers, "order": testOrder,
		"two queues": testTwoQueues, "concurrency": testConcurrency,
	} {
		t.Run(name, func(t *testing.T) { test(NewRig(t, open(t, dir))) })
	}
}

// WantError checks an error's class, and that its text has each of the phrases.
func WantError(t testing.TB, err, class error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, class) {
		t.Fatalf("got error %v, want %q", err, class)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("got error %q, want one with %q", err, phrase)
		}
	}
}

func testLife(t *testing.T, b, unused backend.Backend) {
	refuses := func(why string) {
		t.Helper()
		_, load := b.Load(t.Context(), source)
		_, alloc := b.Alloc(8)
		_, queue := b.Queue()
		for _, err := range []error{load, alloc, queue} {
			WantError(t, err, backend.ErrUnavailable, why)
		}
	}
	if b.Name() != string(b.Target()) {
		t.Errorf("the %s back end has target %s", b.Name(), b.Target())
	}
	refuses("not been started")
	info, err := b.Start()
	Check(t, err)
	if again, err := b.Start(); err != nil || again != info || info.Description == "" || info.Identity == "" || info.Memory <= 0 {
		t.Errorf("Start gave %+v, then %+v and %v", info, again, err)
	}
	Check(t, errors.Join(b.Close(), b.Close(), unused.Close()))
	refuses("closed")
	_, err = b.Start()
	WantError(t, err, backend.ErrUnavailable, "closed")
}

func testLoad(r Rig) {
	_, err := r.Module.Kernel("absent")
	WantError(r, err, backend.ErrUnavailable, "absent")
	_, err = r.Backend.Load(r.Context(), "int broken = undeclared_name;")
	WantError(r, err, backend.ErrUnavailable, "undeclared_name")
	again, err := r.Backend.Load(r.Context(), source)
	Check(r, err)
	if kernel, err := again.Kernel("ramp"); err != nil || kernel != r.Kernel("ramp") {
		r.Errorf("the same source gave another kernel, or %v", err)
	}
	again.Release() // the rig's own use keeps it loaded

	ctx, cancel := context.WithCancel(r.Context())
	cancel()
	other := strings.Replace(source, "args.x * i + args.y", "args.x * i - args.y", 1)
	if _, err := r.Backend.Load(ctx, other); !errors.Is(err, context.Canceled) || errors.Is(err, backend.ErrUnavailable) {
		r.Errorf("a cancelled Load gave %v", err)
	}
	module, err := r.Backend.Load(r.Context(), other)
	Check(r, err)
	minus, err := module.Kernel("ramp")
	Check(r, err)
	out := r.Alloc(32)
	r.Launch(minus, []uint64{10, 1, 0}, 0, out, 2)
	r.Launch(r.Kernel("ramp"), []uint64{10, 1, 0}, 0, out+16, 2)
	r.WantWords(out, math.MaxUint64, 9, 1, 11)
}

func testMemory(r Rig) {
	sizes := []int{0, 1, 255, 256, 4097, 3 << 20}
	var blocks []backend.Address
	for i, size := range sizes {
		at, err := r.Backend.Alloc(size)
		Check(r, err)
		if at == 0 || at%backend.Alignment != 0 {
			r.Errorf("%d bytes at %#x", size, at)
		}
		for j, other := range blocks {
			if at < other+backend.Address(max(sizes[j], 1)) && other < at+backend.Address(max(sizes[i], 1)) {
				r.Errorf("blocks %d and %d overlap", i, j)
			}
		}
		blocks = append(blocks, at)
	}
	for _, size := range []int{-1, 1 << 55, math.MaxInt} {
		_, err := r.Backend.Alloc(size)
		WantError(r, err, backend.ErrNoRoom)
	}
	for _, at := range blocks {
		Check(r, r.Backend.Free(at))
	}
	WantError(r, r.Backend.Free(blocks[1]), backend.ErrFault, "not allocated")
	Check(r, Workload(r.Context(), r.Backend))
}

func testLaunch(r Rig) {
	const count = 1000
	ramp, out := r.Kernel("ramp"), r.Alloc(8*count)
	args, frame, want := make([]uint64, 3), make([]uint64, 3), make([]uint64, count)
	for round, threads := range []int{0, 1, 255, 256, 257, count, math.MaxInt} {
		args[0], args[1], frame[1], frame[2] = 3, uint64(round)<<40, uint64(out), count
		for i := range want {
			want[i] = 3*uint64(i) + args[1]
		}
		Check(r, r.Queue.Launch(ramp, threads, args, frame))
		clear(args)
		clear(frame)
		r.WantWords(out, want...)
	}
}

func testArithmetic(r Rig) {
	out := r.Alloc(24)
	args := []uint64{math.Float64bits(1 + 0x1p-30), math.Float64bits(1 - 0x1p-30), math.Float64bits(-1)}
	r.Launch(r.Kernel("arithmetic"), args, 0, out, 1)
	r.WantWords(out, 0, 0, math.Float64bits(0x1p-1070))
}

func random(size int, seed byte) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data) // never fails
	return data
}

// Nothing waits between the uploads, which share their room and, once they may, their Go memory.
func testUpload(r Rig) {
	weigh, room, total := r.Kernel("weigh"), r.Alloc(1<<17), r.Alloc(8)
	Check(r, r.Queue.Zero(total, 8))
	var want uint64
	var previous [][]byte
	for round, sizes := range [][]int{{}, {0}, {1, 0, 255, 256, 257}, {700}, {700}, {700}, {70000, 3}, {0, 9}} {
		var arrays [][]byte
		for i, size := range sizes {
			arrays = append(arrays, random(size+1, byte(16*round+i))[1:])
		}
		addresses, err := r.Queue.Upload(room, arrays, []backend.Address{7})
		Check(r, err)
		if len(addresses) != 1+len(arrays) || addresses[0] != 7 {
			r.Fatalf("addresses %x for %d arrays", addresses, len(arrays))
		}
		for _, array := range previous {
			clear(array)
		}
		for i, array := range arrays {
			r.Launch(weigh, []uint64{uint64(round + i + 1), 0, 0}, addresses[1+i], total, len(array))
			want += weight(array, uint64(round+i+1))
		}
		previous = arrays
	}
	r.WantWords(total, want)
}

// These are larger than the buffers that a back end may stage them in.
func testLargeTransfers(r Rig) {
	data := random(35<<20+13, 1)
	arrays := [][]byte{data[:5], data[5 : 16<<20-251], data[16<<20-251 : 16<<20], data[:33<<20+1], data[35<<20:]}
	addresses, err := r.Queue.Upload(r.Alloc(backend.UploadSize(arrays)), arrays, nil)
	Check(r, err)
	kept := r.Alloc(34 << 20)
	for i, array := range arrays {
		got := make([]byte, len(array))
		Check(r, r.Queue.Copy(kept, addresses[i], len(array)))
		Check(r, r.Queue.Read(got, kept))
		if !bytes.Equal(got, array) {
			r.Errorf("array %d came back changed", i)
		}
	}
}

func testOrder(r Rig) {
	ramp, a, b := r.Kernel("ramp"), r.Alloc(40), r.Alloc(40)
	r.Launch(ramp, []uint64{1, 1 << 32, 0}, 0, a, 5)
	Check(r, errors.Join(r.Queue.Zero(a+8, 16), r.Queue.Zero(a, 0), r.Queue.Copy(b, a, 40), r.Queue.Copy(a, b, 0)))
	r.Launch(ramp, []uint64{0, 9, 0}, 0, a, 5)
	Check(r, errors.Join(r.Queue.Copy(b+32, a, 8), r.Queue.Read(nil, b)))
	r.WantWords(b, 1<<32, 0, 0, 1<<32+3, 9)
}

// Each way of waiting lets another queue see the work.
func testTwoQueues(r Rig) {
	ramp, out := r.Kernel("ramp"), r.Alloc(8)
	for i, wait := range []func(backend.Queue) error{
		backend.Queue.Wait, backend.Queue.Close,
		func(q backend.Queue) error { return q.Read(nil, out) },
	} {
		q, err := r.Backend.Queue()
		Check(r, err)
		Check(r, q.Launch(ramp, 1, []uint64{0, uint64(i), 0}, []uint64{0, uint64(out), 1}))
		Check(r, wait(q))
		r.WantWords(out, uint64(i))
		Check(r, q.Close())
	}
}

func testConcurrency(r Rig) {
	var group errgroup.Group
	for range 24 {
		group.Go(func() error { return Workload(r.Context(), r.Backend) })
	}
	Check(r, group.Wait())
}
