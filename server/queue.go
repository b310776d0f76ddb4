package server

import (
	"context"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// queue lets some pieces of work run at once, and has further ones wait in the order of their arrival.
type queue struct {
	places           *semaphore.Weighted
	size, maxWaiting int64
	running, waiting atomic.Int64
}

func newQueue(size, maxWaiting int) *queue {
	return &queue{places: semaphore.NewWeighted(int64(size)), size: int64(size), maxWaiting: int64(maxWaiting)}
}

// enter waits for a place, unless too many are waiting. The caller calls leave, once or more.
func (q *queue) enter(ctx context.Context) (leave func(), err error) {
	if q.places.TryAcquire(1) {
		return q.entered(1), nil
	}
	defer q.waiting.Add(-1)
	if q.waiting.Add(1) > q.maxWaiting {
		return nil, status.Errorf(codes.ResourceExhausted, "the server's queue is full, with %d running and %d waiting: try again later", q.running.Load(), q.maxWaiting)
	}
	if err := q.places.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	return q.entered(1), nil
}

// enterAlone waits for all the places. It is for work that has had one, so it is not refused.
func (q *queue) enterAlone(ctx context.Context) (leave func(), err error) {
	q.waiting.Add(1)
	defer q.waiting.Add(-1)
	if err := q.places.Acquire(ctx, q.size); err != nil {
		return nil, err
	}
	return q.entered(q.size), nil
}

func (q *queue) entered(places int64) (leave func()) {
	q.running.Add(1)
	return sync.OnceFunc(func() {
		q.running.Add(-1)
		q.places.Release(places)
	})
}

// inTurn does some work in its turn. If that runs out of memory, which others may have had, it does it again alone.
func inTurn[T any](ctx context.Context, q *queue, work func() (T, error)) (T, error) {
	attempt := func(enter func(context.Context) (func(), error)) (none T, _ error) {
		leave, err := enter(ctx)
		if err != nil {
			return none, err
		}
		defer leave()
		return work()
	}
	result, err := attempt(q.enter)
	if outOfMemory(err) && q.size > 1 {
		return attempt(q.enterAlone)
	}
	return result, err
}
