package exec

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/split"
)

// partial is what an arm's rows yield.
type partial struct {
	parts []*duck.Rows
	// unfolded says that some part has a group twice, or its ranked rows out of order.
	unfolded bool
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
			all.parts, all.unfolded = append(all.parts, p.parts...), all.unfolded || p.unfolded
		}
		return all, nil
	}
	return rule
}

func (x *execution) both(ctx context.Context) (*duck.Rows, error) {
	merged, err := x.arms(ctx)
	if errors.Is(err, errHostAlone) {
		x.release()
		return x.hostAlone(ctx)
	} else if err != nil {
		return nil, err
	}
	if x.collector != nil {
		return nil, x.collect(ctx, merged.parts...)
	}
	rows, err := x.finish(ctx, merged)
	if err != nil {
		return nil, err
	}
	return x.verified(ctx, rows, merged.parts)
}

// arms runs the device and the host, and puts their partials together.
func (x *execution) arms(ctx context.Context) (partial, error) {
	if len(x.opts.Device.Members()) > 1 {
		return x.armsOfGPUs(ctx)
	}
	x.patience = time.NewTimer(x.headStart())
	lead := split.Arm[partial]{Name: x.opts.Device.Name(), Run: x.deviceArm}
	tail := split.Arm[partial]{Name: HostArm, Run: x.hostArm}
	parts, report, err := split.Run(ctx, x.rows.Rows, lead, tail, split.Options{Share: x.opts.Share, First: x.rows.First})
	if x.outcome.Arms = report.Arms; err != nil {
		return partial{}, err
	}
	partials := each.Of(parts, func(part split.Part[partial]) partial { return part.Partial })
	rule := mergeRule(x.Plan)
	merged, err := rule.Merge(partials...)
	if errors.Is(err, mergerule.ErrFailedPartial) {
		if partials[0], err = x.takeOver(ctx, parts[0].Range); err == nil {
			merged, err = rule.Merge(partials...)
		}
	}
	if err != nil {
		return partial{}, err
	}
	if x.outcome.Arms[0].Name == string(pool.CUDA) {
		x.outcome.GPUs = []int{x.opts.Device.GPU}
	}
	groups := x.outcome.Work.RowGroups
	if rows, some := x.hostRows(); some {
		groups = slices.Compact(append(groups, x.Job.Candidates(rows)...))
	}
	x.outcome.GroupsRead = len(groups)
	return merged, nil
}

func (x *execution) finish(ctx context.Context, merged partial) (*duck.Rows, error) {
	if x.ranked {
		rows := x.complete
		if len(x.Plan.Partial().Distincts) == 0 {
			rows = merged.parts[0]
		}
		return x.arm.FinishRanked(ctx, x.Plan, rows)
	}
	if x.reduced && x.complete.Count() > 0 {
		return x.arm.FinishComplete(ctx, x.Plan, []*duck.Rows{x.complete})
	}
	if key, _ := x.Job.SortedKey(); len(merged.parts) > 1 && !merged.unfolded && x.Rule() == mergerule.OrderedGroupsRule {
		return x.arm.FinishOrdered(ctx, x.Plan, key, merged.parts)
	}
	return x.arm.Finish(ctx, x.Plan, merged.parts, len(merged.parts) == 1 && !merged.unfolded)
}

// takeOver does the device's rows on the host, which has then done all.
func (x *execution) takeOver(ctx context.Context, rows split.Range) (partial, error) {
	start := time.Now()
	if x.collector != nil {
		x.collector.Reset()
	}
	part, err := x.own(x.arm.Partial(ctx, x.Plan, x.Table.Files(), rows))
	if err != nil {
		return partial{}, &split.ArmError{Arm: HostArm, Range: rows, Err: err}
	}
	arm := onHost(x.rows, time.Since(start))
	for _, own := range x.outcome.Arms[1:] {
		arm.Claims, arm.Elapsed = arm.Claims+own.Claims, arm.Elapsed+own.Elapsed
	}
	x.outcome.Arms = []split.ArmReport{arm}
	return partial{parts: []*duck.Rows{part}}, nil
}
