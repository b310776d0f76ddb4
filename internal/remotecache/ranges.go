package remotecache

import (
	"container/list"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// rangeCache holds pieces of objects in memory, and drops the least recently used beyond its budget.
type rangeCache struct {
	store *storage.Store
	// ctx is that of every fetch, since a piece may serve several statements. cancel ends it.
	ctx     context.Context
	cancel  context.CancelFunc
	fetches sync.WaitGroup
	// slots holds a token for each request under way.
	slots chan struct{}
	// round counts statements.
	round  atomic.Int64
	budget int64

	mu     sync.Mutex
	pieces map[*object]map[span]*piece
	order  list.List // of pieces, the latest first
	bytes  int64
	// columns are those that the round has read, by the number of columns in their files, which
	// is all that tells one table from another here.
	columns map[int][]int
}

// piece is a range of an object. Its data or its error is set once done is closed.
type piece struct {
	span
	done chan struct{}
	data []byte
	err  error

	object *object
	place  *list.Element
}

func newRangeCache(store *storage.Store) *rangeCache {
	// Each thread may be part of the way through a piece of each of a dozen columns, and the next.
	budget := max(256<<20, 24*pieceBytes*int64(each.Cores()))
	c := &rangeCache{store: store, slots: make(chan struct{}, 2*storage.Requests), budget: budget, pieces: map[*object]map[span]*piece{}, columns: map[int][]int{}}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

func (c *rangeCache) restart() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.round.Add(1)
	clear(c.columns)
}

// wanted notes that a column is being read, and returns all that are, of files as wide.
func (c *rangeCache) wanted(width, column int) []int {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !slices.Contains(c.columns[width], column) {
		c.columns[width] = append(c.columns[width], column)
	}
	return c.columns[width]
}

// get returns a piece, which it starts to fetch unless that has been done.
func (c *rangeCache) get(o *object, s span) *piece {
	c.mu.Lock()
	defer c.mu.Unlock()
	if p := c.pieces[o][s]; p != nil {
		c.order.MoveToFront(p.place)
		return p
	}
	p := &piece{span: s, done: make(chan struct{}), object: o}
	if c.pieces[o] == nil {
		c.pieces[o] = map[span]*piece{}
	}
	c.pieces[o][s], p.place = p, c.order.PushFront(p)
	for c.bytes += s.end - s.start; c.bytes > c.budget && c.order.Len() > 1; {
		c.evict(c.order.Back().Value.(*piece))
	}
	c.fetches.Go(func() {
		defer close(p.done)
		if p.data, p.err = c.fetch(c.ctx, o.Object, s); p.err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			c.evict(p)
		}
	})
	return p
}

// foresee is get for a piece that nobody waits for yet. It leaves slots free for those who do.
func (c *rangeCache) foresee(o *object, s span) {
	if len(c.slots) < storage.Requests {
		c.get(o, s)
	}
}

func (c *rangeCache) fetch(ctx context.Context, o storage.Object, s span) ([]byte, error) {
	select {
	case c.slots <- struct{}{}:
		defer func() { <-c.slots }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	data := make([]byte, s.end-s.start)
	return data, c.store.ReadAt(ctx, o, data, s.start)
}

// evict lets go of a piece, which its readers may still use. The caller holds mu.
func (c *rangeCache) evict(p *piece) {
	if held := c.pieces[p.object]; held[p.span] == p {
		if delete(held, p.span); len(held) == 0 {
			delete(c.pieces, p.object)
		}
		c.order.Remove(p.place)
		c.bytes -= p.end - p.start
	}
}

func (c *rangeCache) forget(o *object) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.pieces[o] {
		c.evict(p)
	}
}
