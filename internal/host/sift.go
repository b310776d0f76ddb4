package host

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/each"
)

// Sift runs two queries side by side, takes out pairs of rows whose values are the same bit for bit,
// and holds the rest of each, in no order. Nothing is taken out on the strength of a hash. It may miss
// pairs where many rows have one hash, so the caller compares the rest in SQL.
//
// Both queries start with a UBIGINT hash of a row's key, which is not held, and go on with columns of
// the same types; old may have more after those. For each nested column the caller adds a flat one
// that stands for it.
//
// While the queries give their rows in much the same order, a window pairs them as they stream by.
// The rows that it leaves are packed and dealt into piles by their hashes. Once the order is lost,
// DuckDB's threads deal all rows themselves, and stream none. Last, the piles are paired on all threads.
func (s *Scope) Sift(ctx context.Context, fresh, old string) (Sifted, error) {
	return s.sift(ctx, fresh, old, siftRoom{window: 4 << 20, piles: 128 << 20, pile: 16 << 20})
}

// Sifted is the rows that Sift has left.
type Sifted struct {
	Fresh, Old Held
	// Apart says that no fresh row which is left has the key of one that was taken out. If it is
	// false, one may.
	Apart bool
}

// siftRoom is the most bytes of memory for the window's rows, for all piles, and for one that is paired.
type siftRoom struct{ window, piles, pile int }

// mostSifters bounds the threads that deal a side's rows, and that pair piles, since each adds memory.
const mostSifters = 16

// siftSide is the rows of one query that the window has not paired.
type siftSide struct {
	arena *arena
	// turns has an entry for each dealer that is in use.
	turns chan struct{}

	mu            sync.Mutex
	dealers, idle []*dealer
	left          *holder
}

func (s *siftSide) start(result *duckdb.Result) { s.left.startAt(result, 1) }

func (s *siftSide) newColumns() []packedColumn { return each.Of(s.left.rows.types, newPackedColumn) }

// deal is dealer.dealChunk for any thread.
func (s *siftSide) deal(chunk duckdb.DataChunk, first int, rows []uint32) error {
	s.turns <- struct{}{}
	s.mu.Lock()
	if len(s.idle) == 0 {
		d := newDealer(s.arena, s.newColumns())
		s.dealers, s.idle = append(s.dealers, d), append(s.idle, d)
	}
	d := s.idle[len(s.idle)-1]
	s.idle = s.idle[:len(s.idle)-1]
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		s.idle = append(s.idle, d)
		s.mu.Unlock()
		<-s.turns
	}()
	return d.dealChunk(chunk, first, rows)
}

// dealSome deals some rows of a streamed chunk.
func (s *siftSide) dealSome(chunk duckdb.DataChunk, rows []uint32) error {
	if len(rows) == 0 {
		return nil
	}
	return s.deal(chunk, 0, rows)
}

// dealAll deals a streamed chunk, and destroys it.
func (s *siftSide) dealAll(chunk duckdb.DataChunk) error {
	defer duckdb.DestroyDataChunk(&chunk)
	return s.deal(chunk, 0, nil)
}

func (s *siftSide) pile(number int) (all pile) {
	for _, d := range s.dealers {
		all = append(all, d.pile(number)...)
	}
	return all
}

func (s *siftSide) close() {
	for _, d := range s.dealers {
		d.close()
	}
}

func (s *Scope) sift(ctx context.Context, freshSQL, oldSQL string, room siftRoom) (left Sifted, err error) {
	memory, err := newArena(room.piles)
	if err != nil {
		return Sifted{}, err
	}
	defer memory.free()
	var fresh, old siftSide
	for _, side := range []*siftSide{&fresh, &old} {
		side.arena, side.turns = memory, make(chan struct{}, mostSifters/2)
		if side.left, err = s.newHolder(); err != nil {
			return Sifted{}, err
		}
		defer side.close()
	}
	// The caller of a streaming query works on it, and spins while another thread does. So the second
	// caller takes the place of one of DuckDB's threads.
	if err := s.db.LendThreads(1); err != nil {
		return Sifted{}, err
	}
	defer func() { err = errors.Join(err, s.db.LendThreads(-1)) }()
	w := &window{old: &old, room: room.window, cursor: -1}
	if err := s.streamBoth(ctx, freshSQL, oldSQL, &fresh, w); err != nil {
		return Sifted{}, err
	}
	pairers := make([]pairer, min(s.db.ownThreads(), mostSifters))
	if err := pairPiles(ctx, pairers, &fresh, &old, room.pile); err != nil {
		return Sifted{}, err
	}
	left.Apart = true
	for i := range pairers {
		left.Apart, w.keys.left = left.Apart && !pairers[i].clash, append(w.keys.left, pairers[i].keys.left...)
	}
	left.Apart = left.Apart && w.keys.apart()
	if left.Fresh, err = fresh.left.finish(ctx); err == nil {
		left.Old, err = old.left.finish(ctx)
	}
	return left, err
}

// streamBoth runs the queries, and has each row either paired by the window or dealt.
func (s *Scope) streamBoth(ctx context.Context, freshSQL, oldSQL string, fresh *siftSide, w *window) error {
	// The window ends only once both sides have started.
	windowing, endWindow := context.WithCancel(context.Background())
	defer endWindow()
	conditions := s.NewScope()
	defer conditions.Close()
	diverted := func(sql string, side *siftSide) string {
		condition := conditions.ask(func(rows duckdb.DataChunk, streamed []bool) error {
			if windowing.Err() != nil {
				clear(streamed)
				return side.deal(rows, 1, nil)
			}
			for i := range streamed {
				streamed[i] = true
			}
			return nil
		}, "*COLUMNS(*)")
		// As a plain filter it would be pushed down, with a second copy of each column's expression.
		return fmt.Sprintf("SELECT * EXCLUDE streamed FROM (SELECT *, %s AS streamed FROM (%s)) WHERE streamed", condition, sql)
	}
	freshSQL, oldSQL = diverted(freshSQL, fresh), diverted(oldSQL, w.old)

	const chunksAhead = 32
	feed, oldStarted := make(chan duckdb.DataChunk, chunksAhead), make(chan struct{})
	w.feed = feed
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(feed)
		return s.stream(ctx, oldSQL, func(result *duckdb.Result) {
			w.old.start(result)
			close(oldStarted)
		}, func(chunk duckdb.DataChunk) error {
			select {
			case feed <- chunk:
				return nil
			case <-windowing.Done():
				return w.old.dealAll(chunk)
			case <-ctx.Done():
				duckdb.DestroyDataChunk(&chunk)
				return ctx.Err()
			}
		})
	})
	group.Go(func() error {
		var unfit error
		err := s.stream(ctx, freshSQL, func(result *duckdb.Result) {
			fresh.start(result)
			select {
			case <-oldStarted:
				unfit = w.start(fresh.left.rows.types)
			case <-ctx.Done():
				unfit = ctx.Err()
			}
		}, func(chunk duckdb.DataChunk) error {
			if unfit == nil && windowing.Err() != nil {
				return fresh.dealAll(chunk)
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
				endWindow()
			}
			return fresh.dealSome(chunk, unpaired)
		})
		if err = cmp.Or(err, unfit); err != nil {
			return err
		}
		for endWindow(); err == nil && (len(w.blocks) > 0 || w.load()); {
			err = w.evict()
		}
		return err
	})
	defer w.discard()
	return group.Wait()
}

// pairPiles has each of the pairers take piles until none is left.
func pairPiles(ctx context.Context, pairers []pairer, fresh, old *siftSide, room int) error {
	var next atomic.Int32
	group, ctx := errgroup.WithContext(ctx)
	for i := range pairers {
		p := &pairers[i]
		p.fresh.side, p.old.side, p.room = fresh, old, room
		group.Go(func() (err error) {
			for number := int(next.Add(1) - 1); number < pileCount && err == nil; number = int(next.Add(1) - 1) {
				err = p.pair(ctx, fresh.pile(number), old.pile(number), false)
			}
			return cmp.Or(err, p.fresh.flush(ctx), p.old.flush(ctx))
		})
	}
	return group.Wait()
}
