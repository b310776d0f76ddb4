package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"slices"
	"sync"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/internal/storage"
)

const (
	// beat is the longest time between heartbeats, which are also how a task learns that it is cancelled.
	beat = time.Second
	// maxPlans is how many plans a worker keeps at hand.
	maxPlans = 8
)

// WorkerOptions configure a worker. Store and Roots are needed.
type WorkerOptions struct {
	// Store is the folder or s3:// prefix for plans and partials. Queries and workers must reach the same
	// one, though by any path.
	Store string
	// Roots are the only folders, files and s3:// prefixes whose files a plan may have the worker read.
	Roots     []string
	TaskQueue string
	// Slots is how many tasks it runs at once. Zero means one, which has the whole machine.
	Slots int
	// Engine has the device, the threads and the logger, which also gets a line for each task.
	Engine        ducksplit.Options
	OnDeviceError ducksplit.OnDeviceError
}

// Work takes tasks until the context ends, and then gives back those in progress.
func Work(ctx context.Context, c client.Client, opts WorkerOptions) error {
	t, err := newTasks(ctx, opts)
	if err != nil {
		return err
	}
	defer t.close()
	stopped := make(chan error, 1)
	w := worker.New(c, cmp.Or(opts.TaskQueue, DefaultTaskQueue), worker.Options{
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
	t.log.InfoContext(ctx, "working", "task_queue", cmp.Or(opts.TaskQueue, DefaultTaskQueue), "store", opts.Store, "roots", opts.Roots)
	select {
	case err = <-stopped:
	case <-ctx.Done():
	}
	w.Stop()
	return err
}

// tasks holds a worker's activities.
type tasks struct {
	opts   WorkerOptions
	log    *slog.Logger
	engine *ducksplit.Engine
	env    shard.Env
	// running is held shared by each activity, which may outlast the worker's stop.
	running sync.RWMutex

	mu    sync.Mutex
	plans []*ducksplit.Plan // the latest last
}

func newTasks(ctx context.Context, opts WorkerOptions) (_ *tasks, err error) {
	if opts.Store == "" || len(opts.Roots) == 0 || slices.Contains(opts.Roots, "") {
		return nil, errors.New("a worker needs a store, and the roots that it may read")
	}
	for _, path := range append([]string{opts.Store}, opts.Roots...) {
		if err := storage.Check(path); err != nil {
			return nil, err
		}
	}
	t := &tasks{opts: opts, log: cmp.Or(opts.Engine.Logger, slog.New(slog.DiscardHandler))}
	// Auto does not start a GPU for little work, but uses one that is open. A worker's start is paid once.
	if eager := opts.Engine; cmp.Or(eager.Device, ducksplit.Auto) == ducksplit.Auto {
		eager.Device, t.opts.Engine.Device = ducksplit.CUDA, ducksplit.Auto
		t.engine, _ = ducksplit.Open(ctx, eager) // any other error comes again
	}
	if t.engine == nil {
		if t.engine, err = ducksplit.Open(ctx, opts.Engine); err != nil {
			return nil, err
		}
	}
	if t.env.DB, err = host.Open(host.Options{Threads: opts.Engine.Threads}); err != nil {
		return nil, errors.Join(err, t.engine.Close())
	}
	return t, nil
}

func (t *tasks) close() {
	t.running.Lock()
	defer t.running.Unlock()
	t.env.DB.Close()
	if err := t.engine.Close(); err != nil {
		t.log.Warn("closing", "cause", err)
	}
}

// registry is a worker, or the SDK's stand-in for one.
type registry interface {
	RegisterWorkflowWithOptions(any, workflow.RegisterOptions)
	RegisterActivityWithOptions(any, activity.RegisterOptions)
}

func (t *tasks) register(r registry) {
	r.RegisterWorkflowWithOptions(runQuery, workflow.RegisterOptions{Name: queryWorkflow})
	r.RegisterWorkflowWithOptions(runSpan, workflow.RegisterOptions{Name: spanWorkflow})
	r.RegisterActivityWithOptions(t.shard, activity.RegisterOptions{Name: shardActivity})
	r.RegisterActivityWithOptions(t.merge, activity.RegisterOptions{Name: mergeActivity})
	r.RegisterActivityWithOptions(t.sweep, activity.RegisterOptions{Name: sweepActivity})
}

// do runs a task in its run's folder, with a heartbeat, and gives its error the form that Temporal needs.
func (t *tasks) do(ctx context.Context, j job, task func(folder string) error) error {
	t.running.RLock()
	defer t.running.RUnlock()
	info, start := activity.GetInfo(ctx), time.Now()
	beating, stop := context.WithCancel(ctx)
	defer stop()
	go func() {
		for ticks := time.Tick(min(beat, max(info.HeartbeatTimeout/4, beat/20))); ; {
			select {
			case <-ticks:
				activity.RecordHeartbeat(ctx)
			case <-beating.Done():
				return
			}
		}
	}()
	log := t.log.With("run", j.Run, "task", info.ActivityID, "attempt", info.Attempt)
	log.InfoContext(ctx, "started")
	folder, err := j.folder(t.opts.Store)
	if err == nil {
		err = task(folder)
	}
	switch {
	case err == nil:
		log.InfoContext(ctx, "done", "seconds", time.Since(start).Seconds())
		return nil
	case ctx.Err() != nil:
		log.InfoContext(ctx, "stopped")
		return ctx.Err()
	}
	log.WarnContext(ctx, "failed", "cause", err)
	return failure(info.ActivityID, err)
}

func (t *tasks) shard(ctx context.Context, in shardInput) (out output, err error) {
	err = t.do(ctx, in.job, func(folder string) error {
		plan, err := t.plan(ctx, in.job, folder)
		if err != nil {
			return err
		}
		partial, report, err := t.engine.Partial(ctx, plan, in.Shard, ducksplit.PartialOptions{
			Device: t.opts.Engine.Device, OnDeviceError: t.opts.OnDeviceError, Roots: t.opts.Roots,
		})
		if err != nil {
			return err
		}
		t.log.InfoContext(ctx, "computed", "run", in.Run, "shard", in.Shard, "arms", report.Arms)
		m := shard.Merging{Shards: shard.Span{First: in.Shard, End: in.Shard + 1}, Partition: host.Partition{Of: 1}, Partitions: 1}
		if slices.ContainsFunc(shard.Parts(plan), func(p shard.Part) bool { return p.Partitions && p.First <= in.Shard && in.Shard < p.End }) {
			m.Partitions = in.partitions(int64(len(partial.Bytes())) * fanIn)
		}
		partials := []*ducksplit.Partial{partial}
		if m.Partitions > 1 {
			if partials, err = t.env.Merge(ctx, plan, partials, m); err != nil {
				return err
			}
		}
		out, err = write(ctx, t.env.Store(), folder, m, partials)
		return err
	})
	return out, err
}

func (t *tasks) merge(ctx context.Context, in mergeInput) (out output, err error) {
	err = t.do(ctx, in.job, func(folder string) error {
		plan, err := t.plan(ctx, in.job, folder)
		if err != nil {
			return err
		}
		partials, err := read(ctx, t.env.Store(), folder, in.Inputs, in.Partition)
		if err == nil {
			partials, err = t.env.Merge(ctx, plan, partials, in.Merging)
		}
		if err == nil {
			out, err = write(ctx, t.env.Store(), folder, in.Merging, partials)
		}
		return err
	})
	return out, err
}

func (t *tasks) sweep(ctx context.Context, j job) error {
	return t.do(ctx, j, func(folder string) error { return t.env.Store().RemoveAll(ctx, folder) })
}

// plan returns a job's plan. That its file is there is looked at each time, so that no task writes to a
// store that the caller does not read, or to a folder that has been swept.
func (t *tasks) plan(ctx context.Context, j job, folder string) (*ducksplit.Plan, error) {
	path := storage.Join(folder, planName)
	if _, err := t.env.Store().Stat(ctx, path); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no %s: the query and its workers must have the same store", path)
	} else if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.plans, func(p *ducksplit.Plan) bool { return p.ID() == j.Plan }); i >= 0 {
		return t.plans[i], nil
	}
	data, err := t.env.Store().ReadFile(ctx, path)
	if err != nil {
		return nil, err
	}
	plan, err := ducksplit.ReadPlan(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	} else if plan.ID() != j.Plan {
		return nil, fmt.Errorf("%s is %w: it is not the run's plan", path, ducksplit.ErrDamaged)
	}
	t.plans = append(t.plans[max(0, len(t.plans)+1-maxPlans):], plan)
	return plan, nil
}
