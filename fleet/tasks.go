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
	"go.temporal.io/sdk/workflow"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/internal/storage"
)

const (
	// beat is the longest time between heartbeats, which are also how a task learns that it is cancelled.
	beat = time.Second
	// maxPlans is how many plans a worker keeps at hand.
	maxPlans = 8
)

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
	if t.env.DB, err = catalog.Open(catalog.Options{Threads: opts.Engine.Threads}); err != nil {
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

// registry is a worker, or the SDK's environment for tests.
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
		for pause(beating, min(beat, max(info.HeartbeatTimeout/4, beat/20))) {
			activity.RecordHeartbeat(ctx)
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

// produce is do for a task that needs the job's plan, and leaves an output in the folder.
func (t *tasks) produce(ctx context.Context, j job, compute func(plan *ducksplit.Plan, folder string) (output, error)) (out output, err error) {
	err = t.do(ctx, j, func(folder string) error {
		plan, err := t.plan(ctx, j, folder)
		if err == nil {
			out, err = compute(plan, folder)
		}
		return err
	})
	return out, err
}

func (t *tasks) shard(ctx context.Context, in shardInput) (output, error) {
	return t.produce(ctx, in.job, func(plan *ducksplit.Plan, folder string) (output, error) {
		partial, report, err := t.engine.Partial(ctx, plan, in.Shard, ducksplit.PartialOptions{
			Device: t.opts.Engine.Device, OnDeviceError: t.opts.OnDeviceError, Roots: t.opts.Roots,
		})
		if err != nil {
			return output{}, err
		}
		t.log.InfoContext(ctx, "computed", "run", in.Run, "shard", in.Shard, "arms", report.Arms)
		m := shard.Merging{Shards: shard.Span{First: in.Shard, End: in.Shard + 1}, Partition: host.Partition{Of: 1}, Partitions: 1}
		if slices.ContainsFunc(shard.Parts(plan), func(p shard.Part) bool { return p.Partitions && p.First <= in.Shard && in.Shard < p.End }) {
			m.Partitions = in.partitions(int64(len(partial.Bytes())) * fanIn)
		}
		partials := []*ducksplit.Partial{partial}
		if m.Partitions > 1 {
			if partials, err = t.env.Merge(ctx, plan, partials, m); err != nil {
				return output{}, err
			}
		}
		return write(ctx, t.env.Store(), folder, m, partials)
	})
}

func (t *tasks) merge(ctx context.Context, in mergeInput) (output, error) {
	return t.produce(ctx, in.job, func(plan *ducksplit.Plan, folder string) (output, error) {
		partials, err := read(ctx, t.env.Store(), folder, in.Inputs, in.Partition)
		if err == nil {
			partials, err = t.env.Merge(ctx, plan, partials, in.Merging)
		}
		if err != nil {
			return output{}, err
		}
		return write(ctx, t.env.Store(), folder, in.Merging, partials)
	})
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
