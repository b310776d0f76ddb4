// Package each does something for each item of a slice, or for each of some numbered tasks.
package each

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Of returns what convert gives for each item. That is nil only if items is.
func Of[From, To any](items []From, convert func(From) To) []To {
	if items == nil {
		return nil
	}
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}

// InParallel does tasks 0 to count-1 on at most so many goroutines. It starts them in order, and none
// after the first failure, which it returns once the others have ended.
func InParallel(ctx context.Context, count, threads int, task func(ctx context.Context, i int) error) error {
	return OnWorkers(ctx, count, make([]struct{}, max(threads, 1)), func(ctx context.Context, _ struct{}, i int) error { return task(ctx, i) })
}

// OnWorkers is InParallel with a goroutine for each worker, which that alone uses. If there
// is a task, there must be a worker.
func OnWorkers[Worker any](ctx context.Context, count int, workers []Worker, task func(ctx context.Context, w Worker, i int) error) error {
	team, own := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for _, w := range workers[:min(len(workers), count)] {
		team.Go(func() error {
			for i := int(taken.Add(1)) - 1; i < count; i = int(taken.Add(1)) - 1 {
				if err := own.Err(); err != nil {
					return err
				}
				if err := task(own, w, i); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := team.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}
