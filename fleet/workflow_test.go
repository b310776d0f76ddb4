package fleet

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/internal/testserver"
)

func TestMain(m *testing.M) { testserver.RunExamples(m, testserver.StartTemporal) }

var quiet = log.NewStructuredLogger(slog.New(slog.DiscardHandler))

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func dial(t testing.TB) client.Client {
	c, err := client.DialContext(t.Context(), client.Options{HostPort: testserver.UseTemporal(t).Address, Logger: quiet})
	must(t, err)
	t.Cleanup(c.Close)
	return c
}

// ledger has activities that cost nothing. Their partials are only sizes, of groups that never repeat.
type ledger struct {
	shardBytes int64
	// failing is the shard whose query fails, or -1.
	failing int

	mu               sync.Mutex
	files            map[string]int64
	failures, sweeps int
	largestMerge     int64
}

func (l *ledger) register(r registry) {
	r.RegisterWorkflowWithOptions(runQuery, workflow.RegisterOptions{Name: queryWorkflow})
	r.RegisterWorkflowWithOptions(runSpan, workflow.RegisterOptions{Name: spanWorkflow})
	r.RegisterActivityWithOptions(l.shard, activity.RegisterOptions{Name: shardActivity})
	r.RegisterActivityWithOptions(l.merge, activity.RegisterOptions{Name: mergeActivity})
	r.RegisterActivityWithOptions(l.sweep, activity.RegisterOptions{Name: sweepActivity})
}

func (l *ledger) write(out output, of host.Partition) output {
	names := out.names(of)
	for _, name := range names {
		l.files[name] = out.Bytes / int64(len(names))
	}
	return out
}

// size adds up what some outputs hold of a partition, and the files that it takes to get it.
func (l *ledger) size(outputs []output, of host.Partition) (held, read int64, err error) {
	for _, o := range outputs {
		for _, name := range o.names(of) {
			bytes, written := l.files[name]
			if !written {
				return 0, 0, fmt.Errorf("%s is %w", name, ducksplit.ErrDamaged)
			}
			held, read = held+bytes/int64(max(1, of.Of/o.Partitions)), read+bytes
		}
	}
	return held, read, nil
}

func (l *ledger) shard(_ context.Context, in shardInput) (output, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if in.Shard == l.failing {
		l.failures++
		return output{}, failure("shard", ducksplit.ErrChanged)
	}
	return l.write(output{shard.Span{First: in.Shard, End: in.Shard + 1}, in.partitions(l.shardBytes * fanIn), l.shardBytes}, host.Partition{Of: 1}), nil
}

func (l *ledger) merge(_ context.Context, in mergeInput) (output, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	held, read, err := l.size(in.Inputs, in.Partition)
	if err != nil {
		return output{}, failure("merge", err)
	}
	l.largestMerge = max(l.largestMerge, read)
	return l.write(output{in.Shards, in.Partitions, held}, in.Partition), nil
}

func (l *ledger) sweep(context.Context, job) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.sweeps++
	return nil
}

func (l *ledger) check(t *testing.T, in queryInput, outputs []output) {
	t.Helper()
	shards := in.Parts[len(in.Parts)-1].End
	if held, _, err := l.size(outputs, host.Partition{Of: 1}); err != nil || held != int64(shards)*l.shardBytes {
		t.Errorf("the outputs %v hold %d bytes of %d shards: %v", outputs, held, shards, err)
	}
	if l.largestMerge > 2*in.MergeBytes || l.sweeps != 1 {
		t.Errorf("a merge has read %d bytes for a limit of %d, and there were %d sweeps", l.largestMerge, in.MergeBytes, l.sweeps)
	}
}

func newInput(mergeBytes int64, ends ...int) (in queryInput) {
	in.job = job{Run: runPrefix + uuid.NewString(), MergeBytes: mergeBytes, LostAfter: time.Minute}
	for i, end := range ends {
		in.Parts = append(in.Parts, shard.Part{Span: shard.Span{First: slices.Concat([]int{0}, ends)[i], End: end}, Merges: true, Partitions: true})
	}
	return in
}

func simulate(l *ledger) *testsuite.TestWorkflowEnvironment {
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(quiet)
	env := suite.NewTestWorkflowEnvironment().SetTestTimeout(time.Minute).SetWorkerOptions(worker.Options{DeadlockDetectionTimeout: time.Minute})
	l.files = map[string]int64{}
	l.register(env)
	return env
}

// No caller releases this run, which must end all the same.
func TestTreeBoundsItsMerges(t *testing.T) {
	l, in := &ledger{shardBytes: 1 << 20, failing: -1}, newInput(8<<20, 1, 18, 100)
	env := simulate(l)
	var outputs []output
	env.RegisterDelayedCallback(func() {
		env.UpdateWorkflow(resultUpdate, "", &testsuite.TestUpdateCallback{OnAccept: func() {}, OnComplete: func(result any, _ error) {
			outputs, _ = result.([]output)
		}})
	}, 0)
	env.ExecuteWorkflow(queryWorkflow, in)
	must(t, env.GetWorkflowError())
	l.check(t, in, outputs)
}

func TestFailureIsSweptAndNotRetried(t *testing.T) {
	l := &ledger{shardBytes: 1, failing: 20}
	env := simulate(l)
	env.ExecuteWorkflow(queryWorkflow, newInput(1<<20, 40))
	if err := fromTemporal(env.GetWorkflowError()); !errors.Is(err, ducksplit.ErrChanged) || l.failures != 1 || l.sweeps != 1 {
		t.Errorf("got %v, after %d attempts and %d sweeps", err, l.failures, l.sweeps)
	}
}

func TestRunNamesStayInTheStore(t *testing.T) {
	for _, run := range []string{"", "..", "data", runPrefix + strings.Repeat("../", 12), runPrefix + uuid.NewString() + "/.."} {
		if folder, err := (job{Run: run}).folder("/store"); err == nil {
			t.Errorf("the run %q has the folder %s", run, folder)
		}
	}
}

var fullSize = flag.Bool("full", false, "give Temporal 2,000 shards, and a merge of as many partitions as any can have")

// A merge's events are in proportion to its partitions, of which this has an eighth of the most unless -full.
func TestHistoriesStayShort(t *testing.T) {
	shards, partitions := fanIn*fanIn, int64(shard.MaxPartitions/8)
	if *fullSize {
		shards, partitions = 2000, shard.MaxPartitions
	}
	ctx, c := t.Context(), dial(t)
	l, in := &ledger{shardBytes: 1 << 20, failing: -1, files: map[string]int64{}}, newInput(1<<40, shards)
	w := worker.New(c, DefaultTaskQueue, worker.Options{DeadlockDetectionTimeout: time.Minute})
	l.register(w)
	must(t, w.Start())
	defer w.Stop()
	wide := newInput(fanIn<<20/partitions, fanIn)
	for _, in := range []queryInput{in, wide} {
		l.sweeps, l.largestMerge = 0, 0
		r := run{job: in.job, client: c}
		started, err := c.ExecuteWorkflow(ctx, client.StartWorkflowOptions{ID: in.Run, TaskQueue: DefaultTaskQueue}, queryWorkflow, in)
		must(t, err)
		outputs, err := r.await(ctx, started)
		must(t, err)
		var done int
		answer, err := c.QueryWorkflow(ctx, in.Run, "", progressName)
		must(t, err)
		if must(t, answer.Get(&done)); done != in.Parts[0].End {
			t.Errorf("%d shards are done of %d", done, in.Parts[0].End)
		}
		must(t, c.SignalWorkflow(ctx, in.Run, "", releaseSignal, nil))
		must(t, started.Get(ctx, nil))
		l.check(t, in, outputs)
	}
	listed, err := c.ListWorkflow(ctx, &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000})
	must(t, err)
	var events, bytes int64
	for _, e := range listed.GetExecutions() {
		described, err := c.DescribeWorkflow(ctx, e.GetExecution().GetWorkflowId(), "")
		must(t, err)
		info := described.RawResponse.GetWorkflowExecutionInfo()
		events, bytes = max(events, info.GetHistoryLength()), max(bytes, info.GetHistorySizeBytes())
	}
	t.Logf("%d workflows, of at most %d events and %d bytes", len(listed.GetExecutions()), events, bytes)
	// Temporal warns at these, and ends a workflow at five times as much.
	scale := shard.MaxPartitions / partitions
	if len(listed.GetExecutions()) < shards/fanIn || events < 3*partitions || events*scale > 10_240 || bytes*scale > 10<<20 {
		t.Error("a history is too long, or has not been seen")
	}
}
