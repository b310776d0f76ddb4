package exec

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ducksplit/ducksplit/internal/device"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/split"
)

// HostArm is the host's name in reports.
const HostArm = "duckdb"

// Options say how to run a statement.
type Options struct {
	// Device takes the leading rows. If it is nil, the host takes all.
	Device *device.Device
	// Admit, if not nil, is called by the device arm first. Its error is the device's.
	Admit func(context.Context) error
	// Share pins the device's part of the rows.
	Share *float64
	// Alone leaves the rows to the device, unless it is slow to get ready or cannot do them.
	Alone bool
	// Threads is the budget that the arms share.
	Threads int
	Keep    bool
	// Rerun gives the host the rows of a device that has failed, even by a fault or when pinned.
	Rerun  bool
	Verify bool
	// Progress, if not nil, is told how many rows the arms have done.
	Progress func(done, total int64)
}

// Outcome accounts for a statement.
type Outcome struct {
	Rows int64
	// Arms are in row order.
	Arms []split.ArmReport
	// GroupsRead counts the device's row groups that it did not skip, and the host's that their
	// statistics do not rule out.
	Groups, GroupsRead int
	Work               device.Work
	// Handover is why the device gave its rows to the host, if it did.
	Handover error
}

// partial is what an arm's rows yield.
type partial struct {
	parts []*host.Rows
	// unsettled says that some part has a group twice, or its ranked rows out of order.
	unsettled bool
	// failure says that the arm did not do its rows.
	failure error
}

// mergeRule returns the query's rule. Partials are columns of state, so combining them only puts
// them side by side; the host folds equal keys as it finishes the query.
func mergeRule(q *plan.Query) mergerule.Rule[partial] {
	rule := plan.NewRule[partial](q)
	rule.Failed = func(p partial) bool { return p.failure != nil }
	rule.Combine = func(partials []partial) (partial, error) {
		var all partial
		for _, p := range partials {
			all.parts, all.unsettled = append(all.parts, p.parts...), all.unsettled || p.unsettled
		}
		return all, nil
	}
	return rule
}

// Rule returns the name of the rule by which the partials of a statement with a Job merge.
func (p *Prepared) Rule() string {
	if _, sorted := p.Job.SortedKey(); sorted && len(p.Plan.Partial().Tallies) == 0 {
		return mergerule.OrderedGroupsRule
	}
	return p.Plan.Rule()
}

// execution is one run of a prepared statement.
type execution struct {
	*Prepared
	db      *host.DB
	opts    Options
	outcome Outcome
	// first is the first of the outcome's Rows, which are all the table's unless they are a shard.
	first int64
	// deviceDone is closed when the device arm has returned.
	deviceDone chan struct{}
	flight     flight
	done       atomic.Int64 // rows

	mu    sync.Mutex
	owned []*host.Rows
}

// Run runs a statement. The caller releases the rows.
func (e *Executor) Run(ctx context.Context, p *Prepared, opts Options) (*host.Rows, Outcome, error) {
	trusted := p.Table != nil && !p.Table.Doubtful()
	rows, outcome, err := e.run(ctx, p, opts)
	if trusted && host.BlamesStatistics(err) {
		p.Table.Doubt()
	}
	if trusted && p.Table.Doubtful() && (err != nil || outcome.Arms[len(outcome.Arms)-1].Name == HostArm) {
		// The statistics have proved false, and DuckDB has relied on them.
		rows.Release()
		return e.run(ctx, p, opts)
	}
	return rows, outcome, err
}

func (e *Executor) run(ctx context.Context, p *Prepared, opts Options) (*host.Rows, Outcome, error) {
	x := &execution{Prepared: p, db: e.db, opts: opts, deviceDone: make(chan struct{})}
	defer x.release()
	if p.Table != nil {
		x.outcome.Rows, x.outcome.Groups = p.Table.Rows(), len(p.Table.RowGroups())
	}
	run := x.both
	if p.Job == nil || opts.Device == nil || x.outcome.Rows == 0 {
		run = x.hostAlone
	}
	rows, err := run(ctx)
	if p.Job != nil && ctx.Err() == nil {
		// The arms read the files apart, so neither rows nor an error from two versions may stand.
		if changed := p.Table.Changed(); changed != nil {
			rows.Release()
			return nil, x.outcome, changed
		}
	}
	return rows, x.outcome, err
}

// own has rows released when the execution ends.
func (x *execution) own(rows *host.Rows, err error) (*host.Rows, error) {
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
	if x.opts.Progress != nil {
		x.opts.Progress(min(x.done.Add(rows), x.outcome.Rows), x.outcome.Rows)
	}
}

// asWritten runs the statement wholly on DuckDB, without its plan.
func (x *execution) asWritten(ctx context.Context) (*host.Rows, error) {
	if x.Table != nil && x.Table.Doubtful() {
		return x.db.Run(ctx, x.Wary())
	}
	return x.db.Run(ctx, x.Statement)
}

func (x *execution) allRows() split.Range { return split.Range{First: x.first, Rows: x.outcome.Rows} }

func (x *execution) hostAlone(ctx context.Context) (rows *host.Rows, err error) {
	start := time.Now()
	x.outcome.GroupsRead = x.outcome.Groups
	if x.Job == nil || x.outcome.Rows == 0 {
		rows, err = x.asWritten(ctx)
	} else {
		x.outcome.GroupsRead = len(x.Job.Candidates(x.allRows()))
		rows, err = x.db.Whole(ctx, x.Plan, x.Table.Files(), x.allRows())
	}
	x.outcome.Arms = []split.ArmReport{{Name: HostArm, Range: x.allRows(), Claims: 1, Elapsed: time.Since(start)}}
	if err == nil && x.Job != nil && x.outcome.Rows > 0 {
		return x.verified(ctx, rows, nil)
	}
	return rows, err
}

func (x *execution) both(ctx context.Context) (*host.Rows, error) {
	merged, err := x.arms(ctx)
	if err != nil {
		return nil, err
	}
	rows, err := x.finish(ctx, merged)
	if err != nil {
		return nil, err
	}
	return x.verified(ctx, rows, merged.parts)
}

// arms runs the device and the host, and puts their partials together.
func (x *execution) arms(ctx context.Context) (partial, error) {
	lead := split.Arm[partial]{Name: x.opts.Device.Name(), Run: x.deviceArm}
	tail := split.Arm[partial]{Name: HostArm, Run: x.hostArm}
	parts, report, err := split.Run(ctx, x.outcome.Rows, lead, tail, split.Options{Share: x.opts.Share, First: x.first})
	if x.outcome.Arms = report.Arms; err != nil {
		return partial{}, err
	}
	partials := make([]partial, len(parts))
	for i, part := range parts {
		partials[i] = part.Partial
	}
	rule := mergeRule(x.Plan)
	merged, err := rule.Merge(partials...)
	if errors.Is(err, mergerule.ErrFailedPartial) {
		if partials[0], err = x.standIn(ctx, parts[0].Range); err == nil {
			merged, err = rule.Merge(partials...)
		}
	}
	if err != nil {
		return partial{}, err
	}
	groups := x.outcome.Work.RowGroups
	if last := x.outcome.Arms[len(x.outcome.Arms)-1]; last.Name == HostArm {
		groups = slices.Compact(append(groups, x.Job.Candidates(last.Range)...))
	}
	x.outcome.GroupsRead = len(groups)
	return merged, nil
}

func (x *execution) finish(ctx context.Context, merged partial) (*host.Rows, error) {
	if key, _ := x.Job.SortedKey(); len(merged.parts) > 1 && !merged.unsettled && x.Rule() == mergerule.OrderedGroupsRule {
		return x.db.FinishOrdered(ctx, x.Plan, key, merged.parts)
	}
	return x.db.Finish(ctx, x.Plan, merged.parts, len(merged.parts) == 1 && !merged.unsettled)
}

func (x *execution) deviceArm(ctx context.Context, claims *split.Claims) (partial, error) {
	defer close(x.deviceDone)
	if claims.Pinned() {
		claims.Next(x.outcome.Rows) // so that any failure is of these rows
	}
	var result device.Partial
	output, rows, err := x.db.NewImporter(x.Plan.PartialTypes())
	if _, err := x.own(rows, err); err != nil {
		return partial{}, err
	}
	if x.opts.Admit != nil {
		err = x.opts.Admit(ctx)
	}
	if err == nil {
		result, err = x.opts.Device.Run(ctx, x.Job, claims, output, device.RunOptions{
			Keep: x.opts.Keep, Greedy: x.opts.Alone, Threads: x.deviceThreads(), Evaluate: x.db.Evaluate, Scanned: x.advance,
			TakeOver: func(secondsPerRow float64) split.Range { return x.flight.takeOver(claims, secondsPerRow) },
		})
	}
	switch {
	case err == nil:
		x.outcome.Work = result.Work
		return partial{parts: []*host.Rows{rows}, unsettled: !result.Final}, nil
	case ctx.Err() != nil && errors.Is(err, ctx.Err()):
		return partial{}, ctx.Err()
	case !x.handsOver(err):
		return partial{}, err
	}
	x.outcome.Handover = &split.ArmError{Arm: x.opts.Device.Name(), Range: claims.Held(), Err: err}
	return partial{failure: err}, nil
}

// handsOver reports whether the host is to do the rows of a device that has failed in this way.
//
// It does so even for an overflow. DuckDB's optimiser rewrites some expressions into ones that
// cannot fail, so only DuckDB can say whether the query has an answer.
func (x *execution) handsOver(err error) bool {
	pinned := x.opts.Share != nil
	switch {
	case errors.Is(err, device.ErrValue):
		return !pinned
	case errors.Is(err, device.ErrFault):
		return x.opts.Rerun
	case errors.Is(err, device.ErrUnavailable), errors.Is(err, device.ErrNoRoom), errors.Is(err, source.ErrUnsupported):
		return !pinned || x.opts.Rerun
	}
	return false
}

// standIn does the device's rows on the host, which has then done all.
func (x *execution) standIn(ctx context.Context, rows split.Range) (partial, error) {
	start := time.Now()
	part, err := x.own(x.db.Partial(ctx, x.Plan, x.Table.Files(), rows))
	if err != nil {
		return partial{}, &split.ArmError{Arm: HostArm, Range: rows, Err: err}
	}
	arm := split.ArmReport{Name: HostArm, Range: x.allRows(), Claims: 1, Elapsed: time.Since(start)}
	for _, own := range x.outcome.Arms[1:] {
		arm.Claims, arm.Elapsed = arm.Claims+own.Claims, arm.Elapsed+own.Elapsed
	}
	x.outcome.Arms = []split.ArmReport{arm}
	return partial{parts: []*host.Rows{part}}, nil
}
