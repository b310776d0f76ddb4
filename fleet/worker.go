package fleet

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"

	"github.com/ducksplit/ducksplit"
)

// WorkerOptions configure a worker. Store and Roots are needed.
type WorkerOptions struct {
	// Store is the folder or s3:// prefix for plans and partials. Queries and workers must reach the same
	// one, though by any path.
	Store string
	// Roots are the only folders, files and s3:// prefixes whose files a plan may have the worker read.
	Roots []string
	// TaskQueue is where it takes tasks from. Empty means DefaultTaskQueue.
	TaskQueue string
	// Slots is how many tasks it runs at once. Zero means one, which has the whole machine.
	Slots int
	// Engine has the device, the threads and the logger, which also gets a line for each task.
	Engine ducksplit.Options
	// OnDeviceError says what follows when the device fails in a shard.
	OnDeviceError ducksplit.OnDeviceError
}

// Work takes tasks until the context ends, and then gives back those in progress.
func Work(ctx context.Context, c client.Client, opts WorkerOptions) error {
	t, err := newTasks(ctx, opts)
	if err != nil {
		return err
	}
	defer t.close()
	queue, stopped := cmp.Or(opts.TaskQueue, DefaultTaskQueue), make(chan error, 1)
	w := worker.New(c, queue, worker.Options{
		// It asks for a task only when it has a free slot, so a faster worker takes more of them.
		MaxConcurrentActivityExecutionSize: max(opts.Slots, 1), DisableEagerActivities: true,
		MaxHeartbeatThrottleInterval: beat, BackgroundActivityContext: ctx, WorkerStopTimeout: 5 * time.Second,
		// A lost worker's workflows wait so long for it.
		StickyScheduleToStartTimeout: 2 * time.Second,
		OnFatalError:                 func(err error) { stopped <- err },
	})
	t.register(w)
	if err := w.Start(); err != nil {
		return fmt.Errorf("start the worker: %w", err)
	}
	t.log.InfoContext(ctx, "working", "task_queue", queue, "store", opts.Store, "roots", opts.Roots)
	select {
	case err = <-stopped:
	case <-ctx.Done():
	}
	w.Stop()
	return err
}
