// Package diff takes out of two streams of rows the pairs that are the same bit for bit. Nothing is
// taken out on the strength of a hash. It may miss pairs where many rows have one hash.
//
// While the queries give their rows in much the same order, a window pairs them as they stream by.
// The rows that it leaves are packed and dealt into partitions by their hashes. Once the order is lost,
// DuckDB's threads deal all rows themselves, and stream none. Last, the partitions are paired on all threads.
package diff

import (
	"cmp"
	"context"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/each"
)

// query gives one side's rows, and takes back those that are left. A row starts with a UBIGINT hash of
// its key. Both sides go on with columns of the same types, and the old one may have more after those.
type query interface {
	// Stream runs the query, once. It calls start with the types after the hash, which must last until
	// compare returns, and then take, which owns each chunk. But DuckDB's threads first show all rows to
	// divert, from a chunk's second column on, and take gets only those that it marks as streamed.
	Stream(ctx context.Context, divert func(rows duckdb.DataChunk, streamed []bool) error,
		start func([]duckdb.LogicalType), take func(duckdb.DataChunk) error) error
	// Keep takes over a chunk of rows without their hashes, even if it fails. Its calls take turns, but
	// not with those of the other side.
	Keep(ctx context.Context, chunk duckdb.DataChunk) error
}

// budget is the most bytes of memory for the window's rows, for all partitions, and for one that is paired.
type budget struct{ Window, Partitions, Partition int }

// mostThreads bounds the threads that deal rows, and that pair partitions, since each adds memory.
const mostThreads = 16

// compare takes the equal rows out of two queries. It reports true only if no fresh row which is left has the key of one that
// was taken out.
func compare(ctx context.Context, freshQuery, oldQuery query, room budget, threads int) (apart bool, err error) {
	memory, err := newArena(room.Partitions)
	if err != nil {
		return false, err
	}
	defer memory.free()
	fresh, old := newSide(freshQuery, memory), newSide(oldQuery, memory)
	defer fresh.close()
	defer old.close()
	w := &window{old: old, room: room.Window, cursor: -1}
	if err := streamBoth(ctx, fresh, w); err != nil {
		return false, err
	}
	pairers := make([]*pairer, min(threads, mostThreads))
	for i := range pairers {
		pairers[i] = &pairer{fresh: leftovers{side: fresh}, old: leftovers{side: old}, room: room.Partition}
	}
	err = each.OnWorkers(ctx, partitionCount, pairers, func(ctx context.Context, p *pairer, number int) error {
		return p.pair(ctx, fresh.partition(number), old.partition(number), false)
	})
	clash := false
	for _, p := range pairers {
		err = cmp.Or(err, p.fresh.flush(ctx), p.old.flush(ctx))
		clash, w.keys.left = clash || p.clash, append(w.keys.left, p.keys.left...)
	}
	return !clash && w.keys.apart(), err
}

// streams is both queries as they run. The old one feeds the window, which the fresh one's goroutine owns.
type streams struct {
	fresh, old *side
	window     *window
	feed       chan duckdb.DataChunk
	oldStarted chan struct{}
	// windowing ends with the window, which is only once both sides have started.
	windowing context.Context
	endWindow func()
}

// streamBoth runs the queries, and has each row either paired by the window or dealt.
func streamBoth(ctx context.Context, fresh *side, w *window) error {
	const chunksAhead = 32
	s := &streams{fresh: fresh, old: w.old, window: w, feed: make(chan duckdb.DataChunk, chunksAhead), oldStarted: make(chan struct{})}
	s.windowing, s.endWindow = context.WithCancel(context.Background())
	defer s.endWindow()
	w.feed = s.feed
	defer w.discard()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return s.streamOld(ctx) })
	group.Go(func() error { return s.streamFresh(ctx) })
	return group.Wait()
}

// divertTo has DuckDB's threads deal a side's rows once the window has ended.
func (s *streams) divertTo(to *side) func(duckdb.DataChunk, []bool) error {
	return func(rows duckdb.DataChunk, streamed []bool) error {
		if s.windowing.Err() != nil {
			clear(streamed)
			return to.deal(rows, 1, nil)
		}
		for i := range streamed {
			streamed[i] = true
		}
		return nil
	}
}

func (s *streams) streamOld(ctx context.Context) error {
	defer close(s.feed)
	return s.old.Stream(ctx, s.divertTo(s.old), func(types []duckdb.LogicalType) {
		s.old.types = types
		close(s.oldStarted)
	}, func(chunk duckdb.DataChunk) error {
		select {
		case s.feed <- chunk:
			return nil
		case <-s.windowing.Done():
			return s.old.dealAll(chunk)
		case <-ctx.Done():
			duckdb.DestroyDataChunk(&chunk)
			return ctx.Err()
		}
	})
}

// streamFresh ends by dealing all that is left in the window, or on its way there.
func (s *streams) streamFresh(ctx context.Context) error {
	w := s.window
	var unfit error
	err := s.fresh.Stream(ctx, s.divertTo(s.fresh), func(types []duckdb.LogicalType) {
		s.fresh.types = types
		select {
		case <-s.oldStarted:
			unfit = w.start(types)
		case <-ctx.Done():
			unfit = ctx.Err()
		}
	}, func(chunk duckdb.DataChunk) error {
		if unfit == nil && s.windowing.Err() != nil {
			return s.fresh.dealAll(chunk)
		}
		defer duckdb.DestroyDataChunk(&chunk)
		if unfit != nil {
			return unfit
		}
		unpaired, err := w.pair(chunk)
		if err != nil {
			return err
		}
		if w.lost() {
			s.endWindow()
		}
		return s.fresh.dealSome(chunk, unpaired)
	})
	if err = cmp.Or(err, unfit); err != nil {
		return err
	}
	for s.endWindow(); err == nil && (len(w.blocks) > 0 || w.load()); {
		err = w.evict()
	}
	return err
}
