package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/shard"
)

const (
	// fanIn is the most shards or child workflows that one workflow runs, and so the most inputs of a merge.
	// With a merge for each of at most shard.MaxPartitions, a history has under 8,000 events of Temporal's
	// 51,200, and under 1,100 pending activities of its 2,000, however many shards the plan has.
	fanIn = 16
	// reports is how many times a workflow tells its parent of its progress.
	reports  = 4
	attempts = 8
	// longestTask ends a task that hangs while its worker's heart still beats.
	longestTask = 6 * time.Hour
	// kept is how long the last partials wait for a caller, who may have died.
	kept = time.Hour
)

type queryInput struct {
	job
	Parts []shard.Part `json:"parts"`
}

type spanInput struct {
	job
	Part   shard.Part `json:"part"`
	Shards shard.Span `json:"shards"`
}

type shardInput struct {
	job
	Shard int `json:"shard"`
}

type mergeInput struct {
	job
	shard.Merging
	Inputs []output `json:"inputs"`
}

// advance tells a parent how many shards are done, of the child's that start at First.
type advance struct {
	First int `json:"first"`
	Done  int `json:"done"`
}

// runQuery computes a plan, gives the last partials to the caller, and removes the run's folder however
// it ends.
func runQuery(ctx workflow.Context, in queryInput) error {
	t := newTree(ctx, in.job, func(int) {})
	var outputs []output
	var err error
	ended := false
	if err := cmp.Or(
		workflow.SetQueryHandler(ctx, progressName, func() (int, error) { return t.total, nil }),
		workflow.SetUpdateHandler(ctx, resultUpdate, func(ctx workflow.Context) ([]output, error) {
			if stopped := workflow.Await(ctx, func() bool { return ended }); stopped != nil {
				return nil, stopped
			}
			return outputs, err
		}),
	); err != nil {
		return err
	}
	if len(in.Parts) == 1 {
		outputs, err = t.span(ctx, in.Parts[0], in.Parts[0].Span)
	} else {
		parts := each.Of(in.Parts, func(part shard.Part) spanInput { return spanInput{in.job, part, part.Span} })
		outputs, err = t.run(ctx, parts)
	}
	if ended = err == nil; ended {
		workflow.GetSignalChannel(ctx, releaseSignal).ReceiveWithTimeout(ctx, kept, nil)
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	swept := workflow.ExecuteActivity(t.activities(ctx, "sweep", urgent), sweepActivity, in.job).Get(ctx, nil)
	ended = true
	return cmp.Or(err, swept, workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) }))
}

// runSpan is a node of the tree below its root.
func runSpan(ctx workflow.Context, in spanInput) ([]output, error) {
	step, told := max((in.Shards.End-in.Shards.First)/reports, 1), 0
	parent := workflow.GetInfo(ctx).ParentWorkflowExecution
	return newTree(ctx, in.job, func(done int) {
		if parent != nil && done >= told+step {
			told = done
			workflow.SignalExternalWorkflow(ctx, parent.ID, parent.RunID, progressName, advance{in.Shards.First, done})
		}
	}).span(ctx, in.Part, in.Shards)
}

// tree is what one workflow runs of a plan.
type tree struct {
	job
	// done counts the shards that are done, by the first of each child's, and total adds those up.
	done     map[int]int
	total    int
	advanced func(total int)
}

func newTree(ctx workflow.Context, j job, advanced func(int)) *tree {
	t := &tree{job: j, done: map[int]int{}, advanced: advanced}
	workflow.Go(ctx, func(ctx workflow.Context) {
		for signals := workflow.GetSignalChannel(ctx, progressName); ; {
			var a advance
			signals.Receive(ctx, &a)
			t.advance(a)
		}
	})
	return t
}

func (t *tree) advance(a advance) {
	if more := a.Done - t.done[a.First]; more > 0 {
		t.done[a.First], t.total = a.Done, t.total+more
		t.advanced(t.total)
	}
}

// Merges go before the shards that are waiting, so that the tree is not left for the end.
const (
	urgent   = 2
	ordinary = 3
)

func (t *tree) activities(ctx workflow.Context, id string, priority int) workflow.Context {
	return workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		ActivityID: id, StartToCloseTimeout: longestTask, HeartbeatTimeout: t.LostAfter, Priority: temporal.Priority{PriorityKey: priority},
		RetryPolicy: &temporal.RetryPolicy{InitialInterval: time.Second, MaximumInterval: 10 * time.Second, MaximumAttempts: attempts},
		// No task may still be writing when the folder is swept.
		WaitForCancellation: true, DisableEagerExecution: true,
	})
}

// span computes some shards of a part. It returns one output, or the few that are left for the caller
// to merge if they are the whole part's, or none if the shards' own partials are all there is.
func (t *tree) span(ctx workflow.Context, part shard.Part, shards shard.Span) ([]output, error) {
	size, below := shards.End-shards.First, 1
	if size < 1 || size > shard.MaxShards {
		return nil, temporal.NewNonRetryableApplicationError(fmt.Sprintf("a plan cannot have %d shards", size), "damaged", nil)
	}
	for below*fanIn < size {
		below *= fanIn
	}
	children := make([]spanInput, (size+below-1)/below)
	for i := range children {
		children[i] = spanInput{t.job, part, shard.Span{First: shards.First + size*i/len(children), End: shards.First + size*(i+1)/len(children)}}
	}
	outputs, err := t.run(ctx, children)
	if err != nil || !part.Merges {
		return nil, err
	}
	return t.merge(ctx, part, shards, outputs)
}

// run computes each span at once: a single shard by an activity, and more by a child.
func (t *tree) run(ctx workflow.Context, spans []spanInput) ([]output, error) {
	return gather(ctx, len(spans), func(ctx workflow.Context, i int) (outputs []output, err error) {
		in := spans[i]
		if in.Shards.End == in.Shards.First+1 {
			outputs, err = t.execute(ctx, in.Shards.String(), ordinary, shardActivity, shardInput{t.job, in.Shards.First})
		} else {
			ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
				WorkflowID: fmt.Sprintf("%s/%d-%d", t.Run, in.Shards.First, in.Shards.End), WaitForCancellation: true,
			})
			err = workflow.ExecuteChildWorkflow(ctx, spanWorkflow, in).Get(ctx, &outputs)
		}
		if err == nil {
			t.advance(advance{in.Shards.First, in.Shards.End - in.Shards.First})
		}
		if !in.Part.Merges {
			outputs = nil
		}
		return outputs, err
	})
}

// merge has workers fold the outputs of consecutive shards, a partition each.
func (t *tree) merge(ctx workflow.Context, part shard.Part, shards shard.Span, inputs []output) ([]output, error) {
	var bytes int64
	for _, input := range inputs {
		bytes += input.Bytes
	}
	last, merges, merged := shards == part.Span, 1, output{Shards: shards, Partitions: 1}
	if len(inputs) == 1 || last && t.partitions(bytes*fanIn) == 1 {
		return inputs, nil
	}
	if part.Partitions {
		// The output is cut as finely as the next merge may need, which then reads no group twice.
		if merges, merged.Partitions = t.partitions(bytes), t.partitions(bytes*fanIn); last {
			merged.Partitions = merges
		}
	}
	pieces, err := gather(ctx, merges, func(ctx workflow.Context, i int) ([]output, error) {
		m := shard.Merging{Shards: shards, Partition: host.Partition{Index: i, Of: merges}, Partitions: merged.Partitions, Complete: last && part.Partitions}
		return t.execute(ctx, fmt.Sprintf("merge %d of %d of %v", i, merges, shards), urgent, mergeActivity, mergeInput{t.job, m, inputs})
	})
	for _, piece := range pieces {
		merged.Bytes += piece.Bytes
	}
	return []output{merged}, err
}

// execute runs an activity that gives an output.
func (t *tree) execute(ctx workflow.Context, name string, priority int, activity string, input any) ([]output, error) {
	var out output
	err := workflow.ExecuteActivity(t.activities(ctx, name, priority), activity, input).Get(ctx, &out)
	if timeout, ok := errors.AsType[*temporal.TimeoutError](err); ok {
		err = temporal.NewApplicationError(fmt.Sprintf("%s: its worker was lost, on the last of %d attempts (%s); "+
			"if workers run out of memory, use more shards or smaller merges", name, attempts, timeout.Message()), "lost")
	}
	return []output{out}, err
}

// gather runs tasks at once, and joins their outputs in order. The first failure cancels the others,
// and is returned once they have all stopped.
func gather(ctx workflow.Context, tasks int, run func(workflow.Context, int) ([]output, error)) (all []output, first error) {
	shared, cancel := workflow.WithCancel(ctx)
	defer cancel()
	results, running := make([][]output, tasks), workflow.NewWaitGroup(ctx)
	for i := range tasks {
		running.Go(shared, func(ctx workflow.Context) {
			var err error
			if results[i], err = run(ctx, i); err != nil && first == nil {
				first = err
				cancel()
			}
		})
	}
	running.Wait(ctx)
	if failed, ok := errors.AsType[*temporal.ApplicationError](first); ok {
		return nil, failed // without a wrapper for each level of the tree
	}
	return slices.Concat(results...), first
}
