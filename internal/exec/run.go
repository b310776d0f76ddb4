package exec

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/join"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/transfer"
	"github.com/ducksplit/ducksplit/split"
)

// HostArm is the host's name in reports.
const HostArm = "duckdb"

// Options say how to run a statement.
type Options struct {
	Choice
	// Share pins the device's part of the rows.
	Share *float64
	// Threads is the budget that the arms share.
	Threads int
	// Keep lets columns stay on the device. KeepBuilds lets build sides stay, and uses those that have.
	Keep, KeepBuilds bool
	// Rerun gives the host the rows of a device that has failed, even by a fault or when pinned.
	Rerun  bool
	Verify bool
	// Progress, if not nil, is told how many rows the arms have done.
	Progress func(done, total int64)
}

// Outcome accounts for a statement.
type Outcome struct {
	Choice Choice
	Rows   int64
	// Arms are in row order.
	Arms []split.ArmReport
	// GPUs has the ordinal of each of those that is a GPU, in their order.
	GPUs []int
	// GroupsRead counts the device's row groups that it did not skip, and the host's that their
	// statistics do not rule out.
	Groups, GroupsRead int
	Work               device.Work
	// Handover is why the device gave its rows to the host, if it did.
	Handover error
	// Structures describes the index of each join, if a device has had them.
	Structures []string
}

// execution is one run of a prepared statement.
type execution struct {
	*Prepared
	arm     *host.Arm
	opts    Options
	outcome Outcome
	// rows are all the table's, unless they are a shard.
	rows split.Range
	// trusting says that the table's statistics were not in doubt at the start.
	trusting bool
	// sharded says that the partial is to be merged with others, and reduced and ranked are those of the device's Partial.
	sharded, reduced, ranked bool
	// whole, if not nil, is the execution of which this is one GPU's portion, and gpus counts the portions.
	whole *execution
	gpus  int
	// collector, if not nil, takes the partials as they are, in place of a result.
	collector *join.Rows
	// complete holds the groups whose DISTINCT aggregates the device has computed.
	complete *duck.Rows
	// deviceDone is closed when the device arm has returned.
	deviceDone chan struct{}
	// patience runs while the device is stalled.
	patience *time.Timer
	flight   flight
	watcher  *watcher
	done     atomic.Int64 // rows

	mu    sync.Mutex
	owned []*duck.Rows
}

// Run runs a statement that has no parts. The caller releases the rows.
func (e *Executor) Run(ctx context.Context, p *Prepared, opts Options) (*duck.Rows, Outcome, error) {
	return runInto(ctx, e.arm, p, opts, nil)
}

// runInto returns no rows if it is given a collector.
func runInto(ctx context.Context, arm *host.Arm, p *Prepared, opts Options, collector *join.Rows) (*duck.Rows, Outcome, error) {
	for {
		x := newExecution(arm, p, p.allRows(), opts)
		x.collector = collector
		rows, err := x.run(ctx)
		x.release()
		if !x.misled(err) {
			return rows, x.outcome, err
		}
		rows.Release()
	}
}

func newExecution(arm *host.Arm, p *Prepared, rows split.Range, opts Options) *execution {
	x := &execution{Prepared: p, arm: arm, opts: opts, rows: rows, gpus: 1, trusting: p.Table != nil && !p.doubtful(), deviceDone: make(chan struct{})}
	x.outcome = Outcome{Choice: opts.Choice, Rows: rows.Rows, Groups: p.groupsIn(rows)}
	return x
}

// misled reports whether the table's statistics have proved false after DuckDB, or another GPU, has relied on them.
// The rows must then be done again. No later execution relies on them.
func (x *execution) misled(err error) bool {
	if !x.trusting {
		return false
	}
	if errors.Is(err, duck.ErrStatistics) {
		x.Table.Doubt()
	}
	return x.doubtful() && (err != nil || !x.oneDevice())
}

// oneDevice reports whether one device has done all the rows.
func (x *execution) oneDevice() bool {
	return len(x.outcome.Arms) == 1 && x.outcome.Arms[0].Name != HostArm
}

// hostRows returns the rows that the host has done, or false if it has taken no part.
func (x *execution) hostRows() (split.Range, bool) {
	if arms := x.outcome.Arms; len(arms) > 0 && arms[len(arms)-1].Name == HostArm {
		return arms[len(arms)-1].Range, true
	}
	return split.Range{}, false
}

func (x *execution) run(ctx context.Context) (*duck.Rows, error) {
	run := x.watched
	if x.Job == nil || x.opts.Device == nil || x.rows.Rows == 0 {
		run = x.hostAlone
	}
	start := time.Now()
	rows, err := run(ctx)
	if err == nil {
		x.remember(time.Since(start))
	}
	if x.Job != nil && ctx.Err() == nil {
		// The arms read the files apart, so neither rows nor an error may stand that come of two
		// versions, or of damage that only one arm would notice.
		damage := x.Job.VerifyPages(ctx, x.rows)
		onHost := slices.ContainsFunc(x.outcome.Arms, func(arm split.ArmReport) bool { return arm.Name == HostArm })
		if onHost || x.Step != nil && x.overtaken() || !x.outcome.Work.InPlace || damage != nil {
			damage = cmp.Or(x.Table.Changed(), damage)
		}
		if damage != nil {
			rows.Release()
			return nil, damage
		}
	}
	return rows, err
}

// own has rows released when the execution ends.
func (x *execution) own(rows *duck.Rows, err error) (*duck.Rows, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.owned = append(x.owned, rows)
	return rows, err
}

func (x *execution) release() {
	for _, rows := range x.owned {
		rows.Release()
	}
}

// advance counts rows as done. Those of an attempt that is repeated count again.
func (x *execution) advance(rows int64) {
	if x.whole != nil {
		x.whole.advance(rows)
	} else if x.opts.Progress != nil {
		x.opts.Progress(min(x.done.Add(rows), x.rows.Rows), x.rows.Rows)
	}
}

func (x *execution) hostAlone(ctx context.Context) (*duck.Rows, error) {
	start := time.Now()
	// DuckDB is slower to parse a plan's SQL, which only matters beside the time that the device has already cost.
	asWritten := errors.Is(x.outcome.Handover, device.ErrCompiling) && x.Plan.Groups() != nil && !varies(x.Plan) ||
		x.Job != nil && x.opts.Share == nil && len(x.Job.Supplied()) > 0
	if x.Step == nil && (x.Job == nil || x.rows.Rows == 0 || asWritten) {
		defer x.creditHost(start)
		return x.asTrusted().Run(ctx)
	}
	rows, err := x.arm.Whole(ctx, x.Plan, x.Table.Files(), x.rows)
	if x.creditHost(start); err != nil {
		return nil, err
	}
	if x.collector != nil {
		defer rows.Release()
		x.collector.Reset()
		return nil, x.collect(ctx, rows)
	}
	return x.verified(ctx, rows, nil)
}

// collect gives the collector some of the host's rows.
func (x *execution) collect(ctx context.Context, partials ...*duck.Rows) (err error) {
	for _, rows := range partials {
		err = cmp.Or(err, transfer.EachBatch(ctx, rows, x.Plan.PartialTypes(), x.opts.Threads, x.collector.Add))
	}
	return err
}

// creditHost accounts for all the rows as one statement of the host's.
func (x *execution) creditHost(start time.Time) {
	x.outcome.Arms, x.outcome.GroupsRead = []split.ArmReport{onHost(x.rows, time.Since(start))}, x.outcome.Groups
	if x.Job != nil && x.rows.Rows > 0 {
		x.outcome.GroupsRead = len(x.Job.Candidates(x.rows))
	}
}

func onHost(rows split.Range, elapsed time.Duration) split.ArmReport {
	return split.ArmReport{Name: HostArm, Range: rows, Claims: 1, Elapsed: elapsed}
}
