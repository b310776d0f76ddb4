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
	"errors"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
)

// Rows runs two queries side by side, takes out pairs of rows whose values are the same bit for bit,
// and holds the rest of each, in no order. It may miss pairs where many rows have one hash, so the
// caller compares the rest in SQL.
//
// Both queries start with a UBIGINT hash of a row's key, which is not held, and go on with columns of
// the same types; old may have more after those. For each nested column the caller adds a flat one
// that stands for it.
func Rows(ctx context.Context, s *duck.Scope, fresh, old string) (Result, error) {
	return rowsWithin(ctx, s, fresh, old, budget{Window: 4 << 20, Partitions: 128 << 20, Partition: 16 << 20})
}

// Result is the rows that Rows has left.
type Result struct {
	Fresh, Old duck.Held
	// Apart says that no fresh row which is left has the key of one that was taken out. If it is
	// false, one may.
	Apart bool
}

// budget is the most bytes of memory for the window's rows, for all partitions, and for one that is paired.
type budget struct{ Window, Partitions, Partition int }

// mostThreads bounds the threads that deal rows, and that pair partitions, since each adds memory.
const mostThreads = 16

func rowsWithin(ctx context.Context, s *duck.Scope, freshSQL, oldSQL string, room budget) (left Result, err error) {
	fresh, err1 := newSide(s, freshSQL)
	old, err2 := newSide(s, oldSQL)
	if err := cmp.Or(err1, err2); err != nil {
		return Result{}, err
	}
	// The caller of a streaming query works on it, and spins while another thread does. So the second
	// caller takes the place of one of DuckDB's threads.
	if err := s.DB().ReserveThreads(1); err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, s.DB().ReserveThreads(-1)) }()
	if left.Apart, err = compare(ctx, fresh, old, room, s.DB().OwnThreads()); err != nil {
		return Result{}, err
	}
	if left.Fresh, err = fresh.left.Finish(ctx); err == nil {
		left.Old, err = old.left.Finish(ctx)
	}
	return left, err
}

// compare takes the equal rows out of two sides, and returns Result.Apart.
func compare(ctx context.Context, fresh, old *side, room budget, threads int) (apart bool, err error) {
	memory, err := newArena(room.Partitions)
	if err != nil {
		return false, err
	}
	defer memory.free()
	fresh.arena, old.arena = memory, memory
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

func (s *streams) streamOld(ctx context.Context) error {
	defer close(s.feed)
	return s.old.stream(ctx, s.windowing, func() { close(s.oldStarted) }, func(chunk duckdb.DataChunk) error {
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
	err := s.fresh.stream(ctx, s.windowing, func() {
		select {
		case <-s.oldStarted:
			unfit = w.start(s.fresh.types)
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
