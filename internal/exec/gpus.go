package exec

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
)

// portions cuts the execution into one for each GPU that has some of its rows. DuckDB races only the last, and takes
// another's rows if that stalls or fails. A pinned boundary stays where it is in the table.
func (x *execution) portions() (portions []*execution) {
	for _, gpu := range x.opts.Device.Members() {
		rows := gpu.Portion(x.Table)
		first, end := max(rows.First, x.rows.First), min(rows.End(), x.rows.End())
		if rows.First, rows.Rows = first, end-first; rows.Rows <= 0 {
			continue
		}
		opts := x.opts
		if opts.Device, opts.Alone = gpu, opts.Alone || end < x.rows.End(); opts.Share != nil {
			boundary := x.rows.First + int64(math.Round(*opts.Share*float64(x.rows.Rows)))
			opts.Share = new(float64(min(max(boundary-first, 0), rows.Rows)) / float64(rows.Rows))
		}
		portions = append(portions, newExecution(x.arm, x.Prepared, rows, opts))
	}
	for _, p := range portions {
		p.sharded, p.whole, p.gpus = true, x, len(portions)
	}
	return portions
}

// armsOfGPUs is arms for several GPUs.
func (x *execution) armsOfGPUs(ctx context.Context) (partial, error) {
	portions := x.portions()
	partials := make([]partial, len(portions))
	err := each.InParallel(ctx, len(portions), len(portions), func(ctx context.Context, i int) (err error) {
		partials[i], err = portions[i].arms(ctx)
		return portions[i].named(err)
	})
	o := &x.outcome
	for _, p := range portions {
		for _, rows := range p.owned {
			_, _ = x.own(rows, nil)
		}
		o.Handover, o.GPUs = cmp.Or(o.Handover, p.named(p.outcome.Handover)), append(o.GPUs, p.outcome.GPUs...)
		o.Work, o.GroupsRead = o.Work.Plus(p.outcome.Work), min(o.GroupsRead+p.outcome.GroupsRead, o.Groups)
		for _, arm := range p.outcome.Arms {
			if last := len(o.Arms) - 1; arm.Name == HostArm && last >= 0 && o.Arms[last].Name == HostArm {
				both := &o.Arms[last]
				both.Range.Rows, both.Claims, both.Elapsed = both.Range.Rows+arm.Range.Rows, both.Claims+arm.Claims, max(both.Elapsed, arm.Elapsed)
			} else {
				o.Arms = append(o.Arms, arm)
			}
		}
	}
	if err != nil {
		return partial{}, err
	}
	o.Work.InPlace = !slices.ContainsFunc(portions, func(p *execution) bool { return !p.outcome.Work.InPlace })
	return mergeRule(x.Plan).Merge(partials...)
}

// named says which GPU's rows an error is of.
func (x *execution) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("in the rows of GPU %d: %w", x.opts.Device.GPU, err)
}
