package exec

import (
	"context"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/split"
)

// Shard computes the partial of a range of the rows, which is not empty, for a statement with a Plan
// and a Table. It is in one piece, unless the query sorts all its rows. The caller releases the pieces.
func Shard(ctx context.Context, db *host.DB, p *Prepared, rows split.Range, opts Options) ([]*host.Rows, Outcome, error) {
	x := &execution{Prepared: p, db: db, opts: opts, first: rows.First, outcome: Outcome{Rows: rows.Rows}, deviceDone: make(chan struct{})}
	defer x.release()
	trusted := !p.Table.Doubtful()
	pieces, err := x.shard(ctx)
	if trusted && host.BlamesStatistics(err) {
		p.Table.Doubt()
	}
	if trusted && p.Table.Doubtful() && (err != nil || x.outcome.Arms[len(x.outcome.Arms)-1].Name == HostArm) {
		return Shard(ctx, db, p, rows, opts) // DuckDB has relied on false statistics
	}
	if changed := p.Table.Changed(); changed != nil {
		err = changed
	}
	if err != nil {
		return nil, x.outcome, err
	}
	for _, group := range p.Table.RowGroups() {
		if group.First < rows.End() && rows.First < group.First+group.Rows {
			x.outcome.Groups++
		}
	}
	if p.Job == nil {
		x.outcome.GroupsRead = x.outcome.Groups
	}
	return x.disown(pieces), x.outcome, nil
}

func (x *execution) shard(ctx context.Context) ([]*host.Rows, error) {
	if x.Job == nil || x.opts.Device == nil {
		start := time.Now()
		rows, err := x.own(x.db.Partial(ctx, x.Plan, x.Table.Files(), x.allRows()))
		x.outcome.Arms = []split.ArmReport{{Name: HostArm, Range: x.allRows(), Claims: 1, Elapsed: time.Since(start)}}
		if x.Job != nil {
			x.outcome.GroupsRead = len(x.Job.Candidates(x.allRows()))
		}
		return []*host.Rows{rows}, err
	}
	merged, err := x.arms(ctx)
	if err != nil || x.Plan.Sorts() || len(merged.parts) == 1 && !merged.unsettled {
		return merged.parts, err
	}
	rows, err := x.own(x.db.Refold(ctx, x.Plan, merged.parts, host.Partition{}))
	return []*host.Rows{rows}, err
}

// disown lets rows outlive the execution.
func (x *execution) disown(kept []*host.Rows) []*host.Rows {
	x.owned = slices.DeleteFunc(x.owned, func(rows *host.Rows) bool { return slices.Contains(kept, rows) })
	return kept
}
