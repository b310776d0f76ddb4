package device

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// Axis says how the values of a column are ranked, as kernels/src/hilbert.h describes it.
type Axis struct {
	Kind kernels.AxisKind
	// Width is the bytes of a value.
	Width int
	// Bounds has the least value of each rank that is used, but the first. They rise, and each has as
	// many words as a value.
	Bounds []uint64
	// Ranks has the first of those ranks, and then one for each bound.
	Ranks []uint16
}

// KeyBatch is some rows whose keys are wanted.
type KeyBatch struct {
	// Columns has one for each axis.
	Columns []KeyColumn
	// Keys has an element for each row, which the device sets.
	Keys []uint32
}

// KeyColumn is the values of one axis. Bit Skip of Valid is the first row's; it is nil without NULLs.
type KeyColumn struct {
	Values []byte
	Valid  []uint64
	Skip   int
}

// Keys computes rank-Hilbert keys, with ranks of the given bits. Once the kernel is ready, each
// thread has next fill a batch of its own with at most so many rows, until that reports false. If
// Keys fails, no batch is known to be done, and the error wraps ErrUnavailable, ErrNoRoom or ErrFault.
func (d *Device) Keys(ctx context.Context, axes []Axis, rankBits int, next func(b *KeyBatch, most int) bool) error {
	if err := d.acquire(ctx); err != nil {
		return err
	}
	defer d.release()
	kernel, err := d.keyKernel(ctx, len(axes))
	if err != nil {
		return err
	}
	k := keying{device: d, kernel: kernel, rankBits: rankBits}
	rowBytes, fixedBytes := 4, backend.Alignment
	for _, axis := range axes {
		arg, tables := axis.guide()
		k.args, k.tables = append(k.args, arg), append(k.tables, tables)
		rowBytes, fixedBytes = rowBytes+axis.Width+1, fixedBytes+backend.UploadSize(tables)+3*backend.Alignment
	}
	// A batch is large beside the cost of a launch, and stays in the host's second-level cache.
	const batchRows, fewestRows = 1 << 16, 1 << 10
	free := int(d.memory.Available())
	threads := max(1, min(d.opts.Threads, free/(fixedBytes+fewestRows*rowBytes)))
	k.rows = max(1, min(batchRows, (free/threads-fixedBytes)/rowBytes))
	k.roomBytes = fixedBytes - backend.Alignment + k.rows*(rowBytes-4)
	team, ctx := errgroup.WithContext(ctx)
	for range threads {
		team.Go(func() error { return k.work(ctx, next) })
	}
	return team.Wait()
}

// PrepareKeys starts the device and loads the kernel for so many axes, ahead of Keys. It leaves any
// failure for that to meet and report.
func (d *Device) PrepareKeys(ctx context.Context, axes int) {
	if d.acquire(ctx) == nil {
		defer d.release()
		_, _ = d.keyKernel(ctx, axes)
	}
}

func (d *Device) keyKernel(ctx context.Context, axes int) (kernel backend.Kernel, err error) {
	if err := d.start(ctx); err != nil {
		return kernel, err
	}
	module, err := d.load(ctx, kernels.HilbertSource(d.backend.Target(), axes))
	if err != nil {
		return kernel, err
	}
	return module.Kernel(kernels.HilbertKeys)
}

// guide returns the kernel's form of an axis, and its bounds, ranks and guides.
func (a Axis) guide() (kernels.HilbertAxis, [][]byte) {
	words, count := (a.Width+7)/8, len(a.Ranks)-1
	arg := kernels.HilbertAxis{Kind: a.Kind, Width: uint64(a.Width), Count: uint64(count)}
	guides := make([]uint16, kernels.HilbertGuides)
	if count > 0 {
		arg.Least = a.Bounds[0]
		arg.Shift = uint64(bits.Len64((a.Bounds[(count-1)*words] - arg.Least) / kernels.HilbertGuides))
	}
	for i := range count {
		guides[(a.Bounds[i*words]-arg.Least)>>arg.Shift]++
	}
	arg.Steps = uint64(bits.Len16(slices.Max(guides)))
	var earlier uint16
	for i, own := range guides {
		guides[i], earlier = earlier, earlier+own
	}
	bounds := slices.Concat(a.Bounds, slices.Repeat([]uint64{math.MaxUint64}, words<<arg.Steps))
	return arg, [][]byte{view.As[byte](bounds), view.As[byte](a.Ranks), view.As[byte](guides)}
}

// keying is what the threads of one call of Keys share.
type keying struct {
	device   *Device
	kernel   backend.Kernel
	rankBits int
	// These are by axis. The tables are small enough to go with each batch.
	args   []kernels.HilbertAxis
	tables [][][]byte
	// A batch has at most so many rows, and its upload so many bytes.
	rows, roomBytes int
}

func (k *keying) work(ctx context.Context, next func(*KeyBatch, int) bool) (err error) {
	queue, err := k.device.backend.Queue()
	if err != nil {
		return err
	}
	var room, keys alloc.Buffer
	m := k.device.memory
	defer func() { err = cmp.Or(err, queue.Close(), m.Free(&room, &keys)) }()
	var arrays [][]byte
	var addresses []backend.Address
	var args []uint64
	for b := (KeyBatch{Columns: make([]KeyColumn, len(k.args))}); ctx.Err() == nil && next(&b, k.rows); {
		if err := cmp.Or(m.Ensure(&room, k.roomBytes), m.Ensure(&keys, 4*k.rows)); err != nil {
			return err
		}
		arrays, args = arrays[:0], args[:0]
		for i, c := range b.Columns {
			arrays = append(append(arrays, c.Values, view.As[byte](c.Valid)), k.tables[i]...)
		}
		if addresses, err = queue.Upload(room.At, arrays, addresses[:0]); err != nil {
			return err
		}
		for i, arg := range k.args {
			at := addresses[i*len(arrays)/len(k.args):]
			arg.Values, arg.Bounds, arg.Ranks, arg.Guides = uint64(at[0]), uint64(at[2]), uint64(at[3]), uint64(at[4])
			if c := b.Columns[i]; c.Valid != nil {
				arg.Valid, arg.Skip = uint64(at[1]), uint64(c.Skip)
			}
			args = append(args, view.Words(&arg)...)
		}
		args = append(args, uint64(k.rankBits))
		frame := kernels.HilbertFrame{Rows: uint64(len(b.Keys)), Keys: keys.Address()}
		if err := queue.Launch(k.kernel, len(b.Keys), args, view.Words(&frame)); err != nil {
			return err
		}
		if err := queue.Read(view.As[byte](b.Keys), keys.At); err != nil {
			return err
		}
	}
	return ctx.Err()
}
