package conformance

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/device/backend"
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Rig is a started back end with the suite's kernels and a queue. Its methods end the test on an
// error, and all that they make is released when the test ends.
type Rig struct {
	testing.TB
	Backend backend.Backend
	Module  backend.Module
	Queue   backend.Queue
}

// NewRig takes over a back end.
func NewRig(t testing.TB, b backend.Backend) Rig {
	t.Helper()
	t.Cleanup(func() { Check(t, b.Close()) })
	_, err := b.Start()
	Check(t, err)
	module, err := b.Load(t.Context(), source)
	Check(t, err)
	queue, err := b.Queue()
	Check(t, err)
	t.Cleanup(func() { Check(t, queue.Close()) })
	return Rig{TB: t, Backend: b, Module: module, Queue: queue}
}

// Kernel finds one of the suite's kernels.
func (r Rig) Kernel(name string) backend.Kernel {
	r.Helper()
	kernel, err := r.Module.Kernel(name)
	Check(r, err)
	return kernel
}

// Alloc allocates until the back end closes.
func (r Rig) Alloc(bytes int) backend.Address {
	r.Helper()
	at, err := r.Backend.Alloc(bytes)
	Check(r, err)
	return at
}

// Launch runs one of the suite's kernels over count items.
func (r Rig) Launch(kernel backend.Kernel, args []uint64, in, out backend.Address, count int) {
	r.Helper()
	Check(r, r.Queue.Launch(kernel, count, args, []uint64{uint64(in), uint64(out), uint64(count)}))
}

// WantWords checks what lies at an address.
func (r Rig) WantWords(at backend.Address, want ...uint64) {
	r.Helper()
	data, got := make([]byte, 8*len(want)), make([]uint64, len(want))
	Check(r, r.Queue.Read(data, at))
	if _, err := binary.Decode(data, binary.NativeEndian, got); err != nil || !slices.Equal(got, want) {
		r.Errorf("read %#x, want %#x (%v)", got[:min(len(got), 8)], want[:min(len(want), 8)], err)
	}
}

// WantNoGarbage checks that work, once it is warm, allocates nothing on Go's heap.
func (r Rig) WantNoGarbage(work func() error) {
	r.Helper()
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		r.Skip("skipped: the race detector empties sync.Pool at random")
	}
	err := work()
	if allocations := testing.AllocsPerRun(20, func() { err = errors.Join(err, work()) }); allocations > 0 || err != nil {
		r.Errorf("%v allocations a run, and error %v", allocations, err)
	}
}

// weight is what the kernel weigh computes.
func weight(data []byte, x uint64) (sum uint64) {
	for i, b := range data {
		sum += uint64(b) * (uint64(i) + x)
	}
	return sum
}

// errWrong is Workload's error for a wrong answer, which no failure excuses.
var errWrong = errors.New("wrong answer")

// Workload uses a back end as a query does, through each method but Close. It stops at the first
// error, and releases what it took.
func Workload(ctx context.Context, b backend.Backend) (err error) {
	if _, err := b.Start(); err != nil {
		return err
	}
	module, err := b.Load(ctx, source)
	if err != nil {
		return err
	}
	weigh, err := module.Kernel("weigh")
	if err != nil {
		return err
	}
	var blocks [3]backend.Address
	for i := range blocks {
		if blocks[i], err = b.Alloc(1 << 17); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, b.Free(blocks[i])) }()
	}
	q, err := b.Queue()
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, q.Close()) }()
	return total(q, weigh, blocks[0], blocks[1], blocks[2])
}

// total streams chunks through a kernel.
func total(q backend.Queue, weigh backend.Kernel, room, sum, result backend.Address) error {
	if err := q.Zero(sum, 8); err != nil {
		return err
	}
	var want uint64
	for i, size := range []int{300, 300, 70000} {
		chunk := random(size, byte(i))
		at, err := q.Upload(room, [][]byte{chunk}, nil)
		if err != nil {
			return err
		}
		if err := q.Launch(weigh, 1, []uint64{1, 0, 0}, []uint64{uint64(at[0]), uint64(sum), 300}); err != nil {
			return err
		}
		want += weight(chunk[:300], 1)
	}
	if err := q.Copy(result, sum, 8); err != nil {
		return err
	}
	var answer [8]byte
	if err := q.Read(answer[:], result); err != nil {
		return err
	}
	if got := binary.NativeEndian.Uint64(answer[:]); got != want {
		return fmt.Errorf("%w: %d, not %d", errWrong, got, want)
	}
	return nil
}

// WantFindings checks the names of findings, with "!" before those that are not OK, and that each
// of those has a fix.
func WantFindings(t testing.TB, findings []backend.Finding, want ...string) {
	t.Helper()
	var got []string
	for _, finding := range findings {
		if finding.Detail == "" || !finding.OK && finding.Fix == "" {
			t.Errorf("incomplete finding %+v", finding)
		}
		if !finding.OK {
			finding.Name = "!" + finding.Name
		}
		got = append(got, finding.Name)
	}
	if !slices.Equal(got, want) {
		t.Fatalf("got %+v, want %q", findings, want)
	}
}
