package cluster

import (
	"context"
	"fmt"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/split"
)

// load is rows in memory, in their input's order, and their keys.
type load struct {
	slabs []*host.Slab
	// firsts has the number of each slab's first row, and then that of all the rows.
	firsts []int64
	keys   []uint32
}

func newLoad(slabs []*host.Slab) *load {
	l := &load{slabs: slabs, firsts: []int64{0}}
	for i, slab := range slabs {
		l.firsts = append(l.firsts, l.firsts[i]+int64(slab.Rows()))
	}
	return l
}

func (l *load) release() {
	for _, slab := range l.slabs {
		slab.Release()
	}
}

// piece returns those leading rows of a range that lie in one slab.
func (l *load) piece(rows split.Range) host.Piece {
	at := sort.Search(len(l.slabs), func(i int) bool { return l.firsts[i+1] > rows.First })
	return host.Piece{Slab: l.slabs[at], First: int(rows.First - l.firsts[at]), Rows: int(min(rows.End(), l.firsts[at+1]) - rows.First)}
}

// A run has at most runRows, so that one of its columns fits the second-level cache, and runBytes.
const runRows, runBytes = 1 << 16, 32 << 20

// read streams the rows into slabs, and hands them to a new owner whenever memory is full, and at
// the end. The curve is known by then.
//
// After the file's own columns, a slab has one for each cluster column whose cells are opaque.
func (x *interleaving) read(ctx context.Context, take func(ctx context.Context, l *load, last bool) error) error {
	items, width := "*", len(x.fields)
	for _, at := range x.by {
		if ordinal := x.ordinal(at); ordinal != column(at) {
			items, at, width = items+", "+ordinal, width, width+1
		}
		x.columns = append(x.columns, at)
	}
	var packers errgroup.Group
	packers.SetLimit(x.threads)
	var packed []*host.Piece // each gets its slab from a packer
	var pieces []host.Piece
	var rows, pieceRows, pieceBytes, loadBytes int64
	defer func() {
		_ = packers.Wait() // another error has come first
		release(pieces)
		for _, p := range packed {
			p.Slab.Release()
		}
	}()
	pack := func() {
		from, to := pieces, new(host.Piece)
		packed, pieces, pieceRows, pieceBytes = append(packed, to), nil, 0, 0
		packers.Go(func() (err error) {
			defer release(from)
			to.Slab, err = host.Concatenate(from)
			return err
		})
	}
	handOver := func(last bool) (err error) {
		if pieces != nil {
			pack()
		}
		if err := packers.Wait(); err != nil || packed == nil {
			return err
		}
		slabs := make([]*host.Slab, len(packed))
		for i, p := range packed {
			slabs[i] = p.Slab
		}
		packed, loadBytes = nil, 0
		l := newLoad(slabs)
		if rows := int(l.firsts[len(slabs)]); last { // these keys are kept to the end, and the depot's memory is the cheaper
			l.keys, err = x.depot.Words(rows)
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
	add := func(slab *host.Slab) error {
		count, bytes := int64(slab.Rows()), slab.Bytes()
		if pieceRows+count > runRows {
			pack()
		}
		pieces = append(pieces, slab.Whole())
		rows, pieceRows, pieceBytes, loadBytes = rows+count, pieceRows+count, pieceBytes+bytes, loadBytes+bytes
		x.progress.add(readUnits * count)
		if loadBytes >= x.memory && rows < x.file.Rows {
			return handOver(false)
		}
		// A slab that a filter has thinned keeps the memory of a full one.
		const mostPieces = 256
		if pieceBytes >= min(runBytes, x.memory/int64(4*x.threads)) || len(pieces) == mostPieces {
			pack()
		}
		return nil
	}
	// The packers take the place of one of DuckDB's threads.
	err := x.borrowing(1, func() error { return x.depot.Stream(ctx, fmt.Sprintf("SELECT %s FROM %s", items, x.input()), add) })
	if err == nil && rows != x.file.Rows {
		err = fmt.Errorf("the query to cluster gave %d rows where %d were expected", rows, x.file.Rows)
	}
	if err != nil {
		return err
	}
	return handOver(true)
}
