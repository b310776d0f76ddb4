package exec

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/split"
)

// ErrBehind is why DuckDB has taken over from a device that had no fault.
var ErrBehind = errors.New("DuckDB was faster than the kernels on a sample of the rows")

// Watch says when a device that works alone is compared with DuckDB, and what it takes for DuckDB to win. The comparison is
// made once, when the device has done a twentieth of its rows. DuckDB's sample is a row group for each thread, and is thrown away.
type Watch struct {
	// Slow is the time that a thread must have taken for each value. A device that is quicker cannot lose by much.
	Slow time.Duration
	// Left is the time that the remaining rows must be expected to take, beside which the sample costs little.
	Left time.Duration
	// Margin is how many times as long the device must need for those as DuckDB for all.
	Margin float64
}

// On two cores a cold TPC-H Q1 or Q6 takes a thread 4 to 6 ns for each value, and DuckDB no less. The sample costs 20 to 100 ms.
var defaultWatch = Watch{Slow: 12 * time.Nanosecond, Left: time.Second, Margin: 1.25}

// watcher follows a Watch for one run.
type watcher struct {
	Watch
	// rows are those that statistics do not rule out, values is what they hold, and threads read them.
	rows, values int64
	threads      int
	// sample has DuckDB do some rows, and returns the seconds that each has taken.
	sample func() (float64, error)
	stop   context.CancelCauseFunc

	// mu is held during the sample, so that the device's threads stop and leave DuckDB the cores.
	mu      sync.Mutex
	start   time.Time
	done    int64
	decided bool
}

// restart leaves out the time that the device has waited before its first rows.
func (w *watcher) restart() {
	if w == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.done == 0 {
		w.start = time.Now()
	}
}

// advance counts some of the device's rows as done.
func (w *watcher) advance(rows int64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.done += rows; !w.decided && w.done >= w.rows/20 {
		w.decided = true
		if w.behind(time.Since(w.start)) {
			w.stop(ErrBehind)
		}
	}
}

func (w *watcher) behind(elapsed time.Duration) bool {
	perRow := elapsed.Seconds() / float64(w.done)
	left := perRow * float64(w.rows-w.done)
	if perRow*float64(w.threads)*float64(w.rows)/float64(w.values) < w.Slow.Seconds() || left < w.Left.Seconds() {
		return false
	}
	hostPerRow, err := w.sample()
	return err == nil && left >= w.Margin*hostPerRow*float64(w.rows)
}

func (x *execution) scanned(rows int64) {
	if x.advance(rows); x.watcher != nil {
		x.watcher.advance(rows)
	}
}

// watched runs the arms, and starts again on DuckDB alone if the device is behind. The device's partial is then of few rows, and
// merging it would cost more than doing them again. A top-k is not watched, since it skips more rows the further it gets.
func (x *execution) watched(ctx context.Context) (*duck.Rows, error) {
	groups, candidates := x.Table.RowGroups(), x.Job.Candidates(x.rows)
	if _, ranks := x.Plan.Sink.(*plan.TopK); x.opts.Watch == nil || ranks || len(candidates) < 20*x.opts.Threads {
		return x.both(ctx)
	}
	armsCtx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w := &watcher{Watch: *x.opts.Watch, values: x.Job.Values(), threads: x.opts.Threads, stop: stop, start: time.Now()}
	var sampled int64
	for i, group := range candidates {
		if w.rows += groups[group].Rows; i < w.threads {
			sampled += groups[group].Rows
		}
	}
	w.sample = func() (float64, error) {
		first, last, start := groups[candidates[0]], groups[candidates[w.threads-1]], time.Now()
		partial, err := x.arm.Partial(armsCtx, x.Plan, x.Table.Files(), split.Range{First: first.First, Rows: last.First + last.Rows - first.First})
		partial.Release()
		return time.Since(start).Seconds() / float64(sampled), err
	}
	x.watcher = w
	rows, err := x.both(armsCtx)
	if err == nil || ctx.Err() != nil || !errors.Is(context.Cause(armsCtx), ErrBehind) {
		return rows, err
	}
	x.outcome.Handover = ErrBehind
	return x.hostAlone(ctx)
}
