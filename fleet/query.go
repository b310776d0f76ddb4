package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"google.golang.org/grpc/codes"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/internal/storage"
)

const (
	defaultMergeBytes = 256 << 20
	defaultLostAfter  = 30 * time.Second
	// pollEvery is how often progress is asked for, and parting how long a last word to Temporal may take.
	pollEvery = time.Second
	parting   = 5 * time.Second
)

// QueryOptions configure one run of a plan. Store is needed.
type QueryOptions struct {
	// Store and TaskQueue are the workers'.
	Store, TaskQueue string
	// MergeBytes is about the most of partials that one merge reads. More are partitioned by key. Zero means
	// 256 MiB, and a worker needs some five times that for each slot.
	MergeBytes int64
	// LostAfter is the silence after which a worker's task goes to another. Zero means 30 s.
	LostAfter time.Duration
	// Progress, if not nil, is called about once a second, one call at a time, and never after Query returns.
	Progress func(Progress)
}

// Progress says how far a run has got.
type Progress struct {
	// Run is the workflow's id.
	Run string
	// Done of the Shards are computed. In a large plan it rises in steps.
	Done, Shards int
	// Workers have asked for work in the last few minutes. With none, the run waits.
	Workers int
	// Unreachable says that Temporal does not answer, so that the figures are the last known. The run waits.
	Unreachable bool
}

// Query has the workers compute a plan, and finishes it on the engine, which needs no table. The end of
// the context cancels the run. Its folder in the store goes however it ends, even if the caller dies.
//
// A task is tried again if its worker is lost or fails by itself, and not for an error in the query or
// its input. While Temporal is away the run waits, for as long as the context lasts.
func Query(ctx context.Context, c client.Client, engine *ducksplit.Engine, plan *ducksplit.Plan, opts QueryOptions) (*ducksplit.Result, error) {
	if opts.Store == "" || opts.MergeBytes < 0 || opts.LostAfter < 0 {
		return nil, errors.New("a query needs the workers' store, and takes no negative size or time")
	}
	r := run{client: c, store: new(storage.Store), plan: plan, opts: opts, job: job{
		Run: runPrefix + uuid.NewString(), Plan: plan.ID(),
		MergeBytes: cmp.Or(opts.MergeBytes, defaultMergeBytes), LostAfter: cmp.Or(opts.LostAfter, defaultLostAfter),
	}}
	defer r.store.Close()
	r.opts.TaskQueue = cmp.Or(opts.TaskQueue, DefaultTaskQueue)
	partials, err := r.partials(ctx)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), err)
	}
	return engine.Combine(ctx, plan, partials...)
}

// run is the caller's side of a job.
type run struct {
	job
	client client.Client
	store  *storage.Store
	plan   *ducksplit.Plan
	opts   QueryOptions
	// live says that the workflow may have tasks that need the folder.
	live bool
}

func (r *run) partials(ctx context.Context) (partials []*ducksplit.Partial, err error) {
	folder, _ := r.folder(r.opts.Store) // the name is our own
	defer func() { r.leave(ctx, folder, err) }()
	if err := put(ctx, r.store, folder, planName, r.plan.Bytes()); err != nil {
		return nil, err
	}
	outputs, err := r.compute(ctx)
	if err != nil {
		return nil, err
	}
	for _, part := range shard.Parts(r.plan) {
		for i := part.First; i < part.End && !part.Merges; i++ {
			outputs = append(outputs, output{Shards: shard.Span{First: i, End: i + 1}, Partitions: 1})
		}
	}
	return read(ctx, r.store, folder, outputs, host.Partition{Of: 1})
}

// compute runs the workflow, and reports progress until it has the last outputs.
func (r *run) compute(ctx context.Context) ([]output, error) {
	waiting, stop := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	if r.opts.Progress != nil {
		watcher.Go(func() { r.watch(waiting) })
	}
	defer watcher.Wait()
	defer stop()
	// A request that gets no answer may yet have started the workflow. The next then finds that one.
	opts := client.StartWorkflowOptions{ID: r.Run, TaskQueue: r.opts.TaskQueue, WorkflowIDReusePolicy: enums.WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE}
	for {
		workflow, err := r.client.ExecuteWorkflow(ctx, opts, queryWorkflow, queryInput{r.job, shard.Parts(r.plan)})
		if r.live = r.live || err == nil || unanswered(err); err == nil {
			return r.await(ctx, workflow)
		}
		if !unanswered(err) || !pause(ctx, pollEvery) {
			return nil, fmt.Errorf("start the workflow: %w", err)
		}
	}
}

// await returns the last outputs. It waits for Temporal however long that is away, as it does for a worker.
func (r *run) await(ctx context.Context, workflow client.WorkflowRun) (outputs []output, err error) {
	for wait := time.Duration(0); pause(ctx, wait); {
		update, err := r.client.UpdateWorkflow(ctx, client.UpdateWorkflowOptions{
			WorkflowID: r.Run, UpdateID: resultUpdate, UpdateName: resultUpdate, WaitForStage: client.WorkflowUpdateStageCompleted,
		})
		if err == nil {
			err = update.Get(ctx, &outputs)
		}
		if _, failed := errors.AsType[*temporal.ApplicationError](err); err == nil || failed {
			r.live = false
			return outputs, fromTemporal(err)
		}
		switch serviceerror.ToStatus(err).Code() {
		case codes.PermissionDenied, codes.Unauthenticated, codes.Unimplemented, codes.InvalidArgument:
			return nil, fmt.Errorf("ask the workflow %s for its result, by an update: %w", r.Run, err)
		}
		// The workflow may have ended first.
		described, err := r.client.DescribeWorkflow(ctx, r.Run, "")
		switch {
		case unanswered(err):
			wait = pollEvery
		case err != nil:
			return nil, fmt.Errorf("follow the workflow %s: %w", r.Run, err)
		case described.Status == enums.WORKFLOW_EXECUTION_STATUS_RUNNING:
			wait = pollEvery / 10
		default:
			r.live = false
			return nil, fromTemporal(cmp.Or(workflow.Get(ctx, nil), fmt.Errorf("the workflow %s has ended without its caller", r.Run)))
		}
	}
	return nil, ctx.Err()
}

// unanswered reports whether an error says only that Temporal could not be reached, or could not serve
// a request just now.
func unanswered(err error) bool {
	switch serviceerror.ToStatus(err).Code() {
	case codes.Unavailable, codes.DeadlineExceeded, codes.Canceled, codes.ResourceExhausted, codes.Aborted, codes.Internal:
		return true
	}
	return false
}

// pause waits for a time, and reports whether the context is still alive.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// leave ends the run and removes its folder. If Temporal cannot be told, tasks may go on, so the folder
// is left to the workflow, which removes it too once they have stopped.
func (r *run) leave(ctx context.Context, folder string, failure error) {
	ctx = context.WithoutCancel(ctx)
	telling, cancel := context.WithTimeout(ctx, parting)
	defer cancel()
	if failure == nil {
		_ = r.client.SignalWorkflow(telling, r.Run, "", releaseSignal, nil) // else it ends after a while
	} else if err := r.client.CancelWorkflow(telling, r.Run, ""); r.live && err != nil && serviceerror.ToStatus(err).Code() != codes.NotFound {
		return
	}
	removing, cancel := context.WithTimeout(ctx, parting)
	defer cancel()
	_ = r.store.RemoveAll(removing, folder)
}

func (r *run) watch(ctx context.Context) {
	p := Progress{Run: r.Run, Shards: r.plan.Shards()}
	for pause(ctx, pollEvery) {
		// A failure to ask leaves the last figures standing.
		asking, cancel := context.WithTimeout(ctx, parting)
		queue, err := r.client.DescribeTaskQueue(asking, r.opts.TaskQueue, enums.TASK_QUEUE_TYPE_WORKFLOW)
		if p.Unreachable = unanswered(err); err == nil {
			p.Workers = len(queue.GetPollers())
		}
		if err == nil && p.Workers > 0 {
			if answer, err := r.client.QueryWorkflow(asking, r.Run, "", progressName); err == nil {
				_ = answer.Get(&p.Done)
			}
		}
		if cancel(); ctx.Err() == nil && (err == nil || p.Unreachable) {
			r.opts.Progress(p)
		}
	}
}
