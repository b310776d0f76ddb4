package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/columnar"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/split"
)

const hostArm = "duckdb"

// keyer computes keys on the two arms.
type keyer struct {
	*curve
	scratch *duck.Scratch
	// columns has the position in a block of each axis's cells.
	columns []int
	// device is nil if DuckDB takes every row.
	device *device.Device
	share  *float64
	// handover is the failure after which the device is not tried again.
	handover error
}

// fill sets the keys of a load.
func (k *keyer) fill(ctx context.Context, l *load) ([]split.ArmReport, error) {
	deviceDone := make(chan struct{})
	var lead split.Arm[struct{}]
	if k.device == nil || k.handover != nil {
		close(deviceDone)
	} else {
		lead = split.Arm[struct{}]{Name: k.device.Name(), Run: func(ctx context.Context, claims *split.Claims) (struct{}, error) {
			defer close(deviceDone)
			return struct{}{}, k.deviceArm(ctx, l, claims)
		}}
	}
	tail := split.Arm[struct{}]{Name: hostArm, Run: func(ctx context.Context, claims *split.Claims) (struct{}, error) {
		return struct{}{}, k.hostArm(ctx, l, claims, deviceDone)
	}}
	_, report, err := split.Run(ctx, int64(len(l.keys)), lead, tail, split.Options{Share: k.share})
	if err == nil && k.handover != nil && report.Arms[0].Name != hostArm {
		report.Arms[0].Name, err = hostArm, k.onHost(ctx, l, report.Arms[0].Range)
	}
	return report.Arms, err
}

func (k *keyer) deviceArm(ctx context.Context, l *load, claims *split.Claims) error {
	axes := each.Of(k.axes, func(a axis) device.Axis { return a.onDevice() })
	var claiming sync.Mutex
	err := k.device.Keys(ctx, axes, k.bits, func(b *device.KeyBatch, most int) bool {
		claiming.Lock()
		rows, claimed := claims.NextFunc(func(free split.Range) int64 { return int64(min(most, l.piece(free).Rows)) })
		if claiming.Unlock(); !claimed {
			return false
		}
		p := l.piece(rows)
		for i, at := range k.columns {
			setColumn(&b.Columns[i], p.Block.Cells(at), p, axes[i].Width)
		}
		b.Keys = l.keys[rows.First:rows.End()]
		return true
	})
	if k.share == nil && (errors.Is(err, backend.ErrUnavailable) || errors.Is(err, backend.ErrNoRoom)) {
		k.handover = &split.ArmError{Arm: k.device.Name(), Range: claims.Held(), Err: err}
		return nil
	}
	return err
}

// onDevice gives text as many words as its longest bound needs. That decides every comparison.
func (a *axis) onDevice() device.Axis {
	kinds := map[duck.CellKind]kernels.AxisKind{
		duck.SignedCells: kernels.SignedAxis, duck.UnsignedCells: kernels.UnsignedAxis, duck.FloatCells: kernels.FloatAxis, duck.TextCells: kernels.WordsAxis,
	}
	d := device.Axis{Kind: kinds[a.kind], Width: a.width, Ranks: a.ranks}
	if a.kind != duck.TextCells {
		d.Bounds = each.Of(a.bounds, func(bound value) uint64 { return bound.word })
		return d
	}
	words := 1
	for _, bound := range a.bounds {
		words = max(words, (len(bound.text)+wordBytes-1)/wordBytes)
	}
	for _, bound := range a.bounds {
		d.Bounds = appendText(d.Bounds, bound.text, words)
	}
	d.Width = 8 * words
	return d
}

func appendText(words []uint64, text string, count int) []uint64 {
	for i := range count {
		words = append(words, textWord(text, i*wordBytes))
	}
	return words
}

// setColumn points a column at a piece's cells. Text is turned into words of the given width, in
// the memory that the column had.
func setColumn(to *device.KeyColumn, cells columnar.Cells, p columnar.Piece, width int) {
	end := p.First + p.Rows
	if to.Valid, to.Skip = nil, p.First%64; cells.Valid != nil {
		to.Valid = cells.Valid[p.First/64 : (end+63)/64]
	}
	if cells.Kind != duck.TextCells {
		to.Values = cells.Data[p.First*width : end*width]
		return
	}
	if cap(to.Values) < p.Rows*width {
		to.Values = view.As[byte](make([]uint64, p.Rows*width/8))
	}
	to.Values = to.Values[:p.Rows*width]
	words := view.As[uint64](to.Values)[:0]
	for row := p.First; row < end; row++ {
		words = appendText(words, cells.Text(row), width/8)
	}
}

// hostArm has DuckDB take rows from the back. It leaves the host's cores to a device that runs on
// them, as soon as that has its kernel.
func (k *keyer) hostArm(ctx context.Context, l *load, claims *split.Claims, deviceDone <-chan struct{}) error {
	// The head start covers loading a compiled kernel. A claim pays for planning its statement.
	const headStart, claimRows = 30 * time.Millisecond, 1 << 18
	yields := k.device != nil && k.device.Name() == "cpu" && !claims.Pinned()
	if yields {
		select {
		case <-time.After(headStart):
		case <-deviceDone:
		case <-ctx.Done():
		}
	}
	for {
		if yields && claims.Other().Rows > 0 {
			<-deviceDone
		}
		size := int64(len(l.keys))
		select {
		case <-deviceDone:
		default:
			if !claims.Pinned() {
				size = claimRows
			}
		}
		rows, claimed := claims.Next(size)
		if !claimed {
			return nil
		}
		if err := k.onHost(ctx, l, rows); err != nil {
			return err
		}
	}
}

func (k *keyer) onHost(ctx context.Context, l *load, rows split.Range) error {
	// A statement's rows are copied.
	const statementRows = 1 << 22
	for rows.Rows > 0 {
		keys := l.keys[rows.First:]
		var pieces []columnar.Piece
		for end := rows.First + statementRows; rows.Rows > 0 && rows.First < end; {
			p := l.piece(rows)
			pieces, rows = append(pieces, p), split.Range{First: rows.First + int64(p.Rows), Rows: rows.Rows - int64(p.Rows)}
		}
		from, end := columnar.ExposeCells(pieces, k.columns)
		err := k.scratch.Pairs(ctx, k.sql(from), func(position, key int64) { keys[position] = uint32(key) })
		if end(); err != nil {
			return err
		}
	}
	return nil
}

// The least rows, times the cluster columns, for which auto uses a device.
const (
	// DuckDB keys this many in a tenth of the time that compiling the kernel takes.
	minCPUValues = 1 << 18
	// Two cores key this many in about half a second, which a GPU may take to start.
	minGPUValues = 1 << 28
)

// choose returns the device for so many values, or nil if DuckDB is to take them all. A GPU takes no
// self-test, since keys cannot change a file's contents.
func (o Options) choose(values int64) (*device.Device, error) {
	if o.Devices == nil {
		return nil, nil
	}
	name, pinned := cmp.Or(o.Device, pool.Auto), o.Share != nil && *o.Share > 0
	optional := !pinned && !name.Specific()
	if optional && (o.Share != nil || values < minCPUValues) {
		return nil, nil
	}
	if optional && name == pool.Auto && values < minGPUValues {
		name = o.Devices.Quickest()
	}
	switch d, err := o.Devices.Best(name); {
	case err == nil:
		return d.Device, nil
	case optional:
		return nil, nil
	default:
		return nil, fmt.Errorf("cluster on a device: %w", err)
	}
}
