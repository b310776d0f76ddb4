package join

import (
	"math/bits"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/kernels"
)

// layLanes packs the lanes of a join's keys into as few words as their spans allow, in order.
func layLanes(rows *Rows, keys []plan.JoinKey) (lanes []kernels.Lane, words int) {
	used := 0
	add := func(lane kernels.Lane) {
		size := bits.Len64(lane.Span)
		if used+max(size, 1) > 64 {
			words, used = words+1, 0
		}
		lane.Word, lane.Shift, used = words, used, used+size
		lanes = append(lanes, lane)
	}
	for i, key := range keys {
		e := rows.extents[key.Build.Index]
		for _, part := range kernels.ValueLanes(key.Build.Type) {
			add(kernels.Lane{Key: i, Part: part, Base: uint64(e.least[part]), Span: uint64(e.greatest[part] - e.least[part])})
		}
		if key.NullsMatch && e.nulls {
			add(kernels.Lane{Key: i, Part: kernels.NullLane, Span: 1})
		}
	}
	return lanes, words + 1
}

// piece is a few of a batch's rows, with their packed keys.
type piece struct {
	batch *source.Batch
	// first is the first row in the batch, and number is its number among all the rows.
	first, number int
	// keys holds each row's words together. A row is present unless a NULL keeps it from being anyone's partner.
	keys    []uint64
	present []bool
	scratch []int64
}

// pieces calls visit with each piece of a batch, whose first row has a number.
func (x *Index) pieces(batch *source.Batch, number int, visit func(*piece)) {
	size, words := min(batch.Rows, pieceRows), x.Shape.KeyWords
	p := piece{batch: batch, keys: make([]uint64, size*words), present: make([]bool, size), scratch: make([]int64, size)}
	for p.first = 0; p.first < batch.Rows; p.first += pieceRows {
		rows := min(pieceRows, batch.Rows-p.first)
		p.number, p.keys, p.present, p.scratch = number+p.first, p.keys[:rows*words], p.present[:rows], p.scratch[:rows]
		x.pack(&p)
		visit(&p)
	}
}

func (x *Index) pack(p *piece) {
	clear(p.keys)
	for i := range p.present {
		p.present[i] = true
	}
	for _, lane := range x.Shape.Lanes {
		key := x.keys[lane.Key]
		c := &p.batch.Columns[key.Build.Index]
		readLane(p.scratch, c, p.first, lane.Part)
		for i := 0; c.Valid != nil && lane.Part != kernels.NullLane && i < len(p.scratch); i++ {
			if c.Valid[p.first+i] == 0 {
				p.scratch[i], p.present[i] = int64(lane.Base), p.present[i] && key.NullsMatch
			}
		}
		keys, words, shift := p.keys[lane.Word:], x.Shape.KeyWords, uint(lane.Shift)&63
		for i, word := range p.scratch {
			keys[i*words] |= (uint64(word) - lane.Base) << shift
		}
	}
}
