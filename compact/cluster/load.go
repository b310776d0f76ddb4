package cluster

import (
	"context"
	"fmt"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/columnar"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/split"
)

// load is rows in memory, in their input's order, and their keys.
type load struct {
	blocks []*columnar.Block
	// firsts has the number of each block's first row, and then that of all the rows.
	firsts []int64
	keys   []uint32
}

func (l *load) release() {
	for _, block := range l.blocks {
		block.Release()
	}
}

// piece returns those leading rows of a range that lie in one block.
func (l *load) piece(rows split.Range) columnar.Piece {
	at := sort.Search(len(l.blocks), func(i int) bool { return l.firsts[i+1] > rows.First })
	return columnar.Piece{Block: l.blocks[at], First: int(rows.First - l.firsts[at]), Rows: int(min(rows.End(), l.firsts[at+1]) - rows.First)}
}

// A run has at most runRows, so that one of its columns fits the second-level cache, and runBytes.
const runRows, runBytes = 1 << 16, 32 << 20

// loadTaker becomes the owner of a load.
type loadTaker func(ctx context.Context, l *load, last bool) error

// read streams the rows into blocks, and hands them to take whenever memory is full, and at the end.
// The curve is known by then.
//
// After the file's own columns, a block has one for each cluster column whose cells are opaque.
func (x *interleaving) read(ctx context.Context, take loadTaker) error {
	items, width := "*", len(x.fields)
	for _, at := range x.by {
		if ordinal := x.ordinal(at); ordinal != sqltext.ColumnName(at) {
			items, at, width = items+", "+ordinal, width, width+1
		}
		x.columns = append(x.columns, at)
	}
	p := &packer{mostBytes: min(runBytes, x.memory/int64(4*x.threads))}
	p.copying.SetLimit(x.threads)
	defer p.discard()
	var rows int64
	add := func(block *columnar.Block) error {
		count := int64(block.Rows())
		rows += count
		p.add(block)
		x.progress.add(readUnits * count)
		if p.held >= x.memory && rows < x.file.Rows {
			return x.handOver(ctx, p, take, false)
		}
		return nil
	}
	// The packer takes the place of one of DuckDB's threads.
	err := x.withThreadsReserved(1, func() error { return x.blockPool.Stream(ctx, fmt.Sprintf("SELECT %s FROM %s", items, x.input()), add) })
	if err == nil && rows != x.file.Rows {
		err = fmt.Errorf("the query to cluster gave %d rows where %d were expected", rows, x.file.Rows)
	}
	if err != nil {
		return err
	}
	return x.handOver(ctx, p, take, true)
}

// handOver makes a load of a packer's rows, if it has any. The first one decides the curve.
func (x *interleaving) handOver(ctx context.Context, p *packer, take loadTaker, last bool) error {
	blocks, err := p.drain()
	if err != nil || blocks == nil {
		return err
	}
	l := &load{blocks: blocks, firsts: []int64{0}}
	for i, block := range blocks {
		l.firsts = append(l.firsts, l.firsts[i]+int64(block.Rows()))
	}
	if rows := int(l.firsts[len(blocks)]); last { // these keys are kept to the end, and the blockPool's memory is the cheaper
		l.keys, err = x.blockPool.Words(rows)
	} else {
		l.keys = make([]uint32, rows)
	}
	if err == nil && x.curve == nil {
		x.curve, err = x.plan(ctx, l)
	}
	if err != nil {
		l.release()
		return err
	}
	return take(ctx, l, last)
}

// packer joins a stream's small blocks into ones of the size of a run, which other goroutines copy.
type packer struct {
	mostBytes int64
	// pieces are for the next block, and have so many rows and bytes.
	pieces      []columnar.Piece
	rows, bytes int64
	// Each of packed gets its block from one of the goroutines of copying.
	packed  []*columnar.Piece
	copying errgroup.Group
	// held counts the bytes of pieces and packed.
	held int64
}

// add takes over a block.
func (p *packer) add(block *columnar.Block) {
	rows, bytes := int64(block.Rows()), block.Bytes()
	if p.rows+rows > runRows {
		p.pack()
	}
	p.pieces = append(p.pieces, block.Whole())
	p.rows, p.bytes, p.held = p.rows+rows, p.bytes+bytes, p.held+bytes
	// A block that a filter has thinned keeps the memory of a full one.
	const mostPieces = 256
	if p.bytes >= p.mostBytes || len(p.pieces) == mostPieces {
		p.pack()
	}
}

func (p *packer) pack() {
	from, to := p.pieces, new(columnar.Piece)
	p.packed, p.pieces, p.rows, p.bytes = append(p.packed, to), nil, 0, 0
	p.copying.Go(func() (err error) {
		defer release(from)
		to.Block, err = columnar.Concatenate(from)
		return err
	})
}

// drain gives up all the rows that have been added, in their order.
func (p *packer) drain() ([]*columnar.Block, error) {
	if p.pieces != nil {
		p.pack()
	}
	if err := p.copying.Wait(); err != nil {
		return nil, err
	}
	blocks := each.Of(p.packed, func(piece *columnar.Piece) *columnar.Block { return piece.Block })
	p.packed, p.held = nil, 0
	return blocks, nil
}

// discard releases the rows that have not been drained.
func (p *packer) discard() {
	_ = p.copying.Wait() // another error has come first
	release(p.pieces)
	for _, piece := range p.packed {
		piece.Block.Release()
	}
}
