package join

import (
	"context"
	"fmt"
	"math/big"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
)

// Index is a build side as the kernels of one join read it.
type Index struct {
	Shape           kernels.IndexShape
	Directory, Keys []uint64
	Starts          []uint32
	// Texts has a column for each key, which is empty unless that is text. Its Data is the kernels.TextSlots of its entries.
	Texts []source.Column
	// Columns are the join's, in the order of the entries.
	Columns []source.Column

	keys    []plan.JoinKey
	entries int
	repeats bool
	// bounds holds those of each key that is exact.
	bounds []plan.Bounds
}

// NewIndex lays rows out for a join, by which about so many rows will probe them.
func NewIndex(ctx context.Context, rows *Rows, join plan.Join, probes int64, threads int) (*Index, error) {
	x := &Index{keys: join.Keys, Shape: kernels.IndexShape{LongestRun: 1}}
	x.Shape.Lanes, x.Shape.KeyWords = layLanes(rows, join.Keys)
	x.Shape.Hashed = x.Shape.KeyWords > 1 || !Direct(float64(x.greatestKey()), float64(rows.count), float64(probes))
	x.describeKeys(rows)
	fill := x.fillDirect
	if x.Shape.Hashed {
		fill = x.fillHashed
	}
	present := fill(rows)
	var places []uint32
	if x.repeats = present > x.entries; x.repeats && (join.Kind.Pairs() || len(join.Columns) > 0) {
		places = x.fillStarts(rows)
	}
	if len(join.Columns) == 0 {
		return x, ctx.Err()
	}
	x.makeColumns(rows, join, 1+present)
	numbers := make([]int, len(rows.batches)+1)
	for i, batch := range rows.batches {
		numbers[i+1] = numbers[i] + batch.Rows
	}
	return x, each.InParallel(ctx, len(rows.batches), min(threads, 1+present/(1<<14)), func(_ context.Context, i int) error {
		var own [pieceRows]uint32
		x.pieces(rows.batches[i], numbers[i], func(p *piece) {
			to := own[:len(p.present)]
			if places != nil {
				to = places[p.number:][:len(to)]
			} else {
				x.findEntries(to, p)
			}
			for c, column := range join.Columns {
				place(&x.Columns[c], to, &p.batch.Columns[column.Index], p)
			}
		})
		return nil
	})
}

func (x *Index) eachPiece(rows *Rows, visit func(*piece)) {
	number := 0
	for _, batch := range rows.batches {
		x.pieces(batch, number, visit)
		number += batch.Rows
	}
}

func (x *Index) describeKeys(rows *Rows) {
	x.Texts, x.Shape.TextBits, x.bounds = make([]source.Column, len(x.keys)), make([]int, len(x.keys)), make([]plan.Bounds, len(x.keys))
	for i, key := range x.keys {
		if t := rows.texts[key.Build.Index]; t != nil {
			var slots []uint32
			slots, x.Shape.TextBits[i] = kernels.TextSlots(t.offsets, t.bytes)
			x.Texts[i] = source.Column{Data: view.As[byte](slots), Offsets: t.offsets, Bytes: t.bytes}
		} else if key.Build.Type.Exact() {
			x.bounds[i], _ = rows.extents[key.Build.Index].bounds(key.Build.Type)
		}
	}
}

// fillStarts gives each entry its run, and returns each row's place in that, or 0.
func (x *Index) fillStarts(rows *Rows) (places []uint32) {
	places, x.Starts = make([]uint32, rows.count), make([]uint32, x.entries+2)
	x.eachPiece(rows, func(p *piece) { x.findEntries(places[p.number:], p) })
	for _, entry := range places {
		x.Starts[entry]++
	}
	x.Starts[0] = 1
	for entry := 1; entry < len(x.Starts); entry++ { // each run is filled from its end
		x.Shape.LongestRun = max(x.Shape.LongestRun, int64(x.Starts[entry]))
		x.Starts[entry] += x.Starts[entry-1]
	}
	for row := len(places) - 1; row >= 0; row-- {
		if entry := places[row]; entry != 0 {
			x.Starts[entry]--
			places[row] = x.Starts[entry]
		}
	}
	return places
}

// makeColumns gives each column the narrowest form that holds its values, with room for some rows.
func (x *Index) makeColumns(rows *Rows, join plan.Join, count int) {
	for _, column := range join.Columns {
		e, t := rows.extents[column.Index], column.Type
		shape, c := source.Shape{Type: t, Width: t.Size(), Nullable: e.nulls}, source.Column{Type: t}
		if texts := rows.texts[column.Index]; texts != nil {
			last := uint64(len(texts.offsets) - 2)
			shape.Min, shape.Max, shape.Width, c.Offsets, c.Bytes = new(big.Int), new(big.Int).SetUint64(last), source.WidthOf(last), texts.offsets, texts.bytes
		} else if t.Exact() {
			bounds, short := e.bounds(t)
			if shape.Min, shape.Max = bounds.Min, bounds.Max; short {
				shape.Narrow, shape.Base, shape.Width = true, bounds.Min.Int64(), source.WidthOf(bounds.Width().Uint64())
			}
		}
		if c.Data, c.Width, c.Narrow, c.Base = aligned(count*shape.Width), shape.Width, shape.Narrow, shape.Base; e.nulls {
			c.Valid = make([]byte, count)
		}
		x.Shape.Columns, x.Columns = append(x.Shape.Columns, shape), append(x.Columns, c)
	}
}

// place copies the values of a piece to their places. It leaves out NULLs, and rows whose place is 0.
func place(to *source.Column, places []uint32, from *source.Column, p *piece) {
	if to.Valid != nil {
		valued := make([]uint32, len(places))
		for i, at := range places {
			if at != 0 && (from.Valid == nil || from.Valid[p.first+i] != 0) {
				valued[i], to.Valid[at] = at, 1
			}
		}
		places = valued
	}
	if !to.Narrow && !to.Type.Textual() {
		for i, at := range places {
			if at != 0 {
				copy(to.Data[int(at)*to.Width:][:to.Width], from.Data[(p.first+i)*to.Width:])
			}
		}
		return
	}
	readLane(p.scratch, from, p.first, kernels.LowLane)
	map[int]func(*source.Column, []uint32, []int64){1: scatter[uint8], 2: scatter[uint16], 4: scatter[uint32], 8: scatter[uint64]}[to.Width](to, places, p.scratch)
}

func scatter[T uint8 | uint16 | uint32 | uint64](to *source.Column, places []uint32, values []int64) {
	data, base := view.As[T](to.Data), to.Base
	for i, at := range places {
		if at != 0 {
			data[at] = T(values[i] - base)
		}
	}
}

// Repeats reports whether some key stands in the build side twice.
func (x *Index) Repeats() bool { return x.repeats }

// Excludes reports whether no value within some bounds finds a partner by one of the keys, which is exact.
func (x *Index) Excludes(key int, values plan.Bounds) bool {
	own := x.bounds[key]
	switch {
	case x.entries == 0:
		return true
	case values.Nullable && own.Nullable && x.keys[key].NullsMatch:
		return false
	case values.Max.Cmp(own.Min) < 0 || values.Min.Cmp(own.Max) > 0:
		return true
	case x.Shape.Hashed || len(x.Shape.Lanes) > 1 || !values.Within(own.Min, own.Max) || values.Min.Cmp(own.Min) == 0 || own.Bits() > 64:
		return false
	}
	base := own.Min.Int64()
	return x.entriesUpTo(uint64(values.Min.Int64()-base-1)) == x.entriesUpTo(uint64(values.Max.Int64()-base))
}

// Size returns the bytes that the index takes, besides the texts that it shares with its rows.
func (x *Index) Size() int64 {
	size := 8*(len(x.Directory)+len(x.Keys)) + 4*len(x.Starts)
	for _, columns := range [][]source.Column{x.Texts, x.Columns} {
		for _, c := range columns {
			size += len(c.Data) + len(c.Valid)
		}
	}
	return int64(size)
}

// String names the structure for people.
func (x *Index) String() string {
	text := fmt.Sprintf("%s of %d keys", Structure(!x.Shape.Hashed, len(x.Columns) > 0), x.entries)
	if x.Shape.LongestRun > 1 {
		text += fmt.Sprintf(", with runs of up to %d rows", x.Shape.LongestRun)
	}
	return text
}

// Structure names a kind of index for people.
func Structure(direct, hasColumns bool) string {
	switch {
	case !direct:
		return "a hash table"
	case hasColumns:
		return "a bitmap with ranks"
	}
	return "a bitmap"
}
