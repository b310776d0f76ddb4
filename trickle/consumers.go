package trickle

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// Consumer is how far a step has read a table.
type Consumer struct {
	// Name is the step's, or "derived:" and a derived table's. Table is the table's present name.
	Name, Table string
	// Snapshot is the one that its last delta reached, or -1 after [Lake.Refresh]. Freshness is that run's.
	Snapshot  int64
	Freshness time.Time
	// Behind counts the retained commits that have changed the table since, and Since is the time of the first.
	Behind int
	Since  time.Time
	// IsFull says that its next delta will be full.
	IsFull bool
}

// Consumers lists the steps that have read deltas of a table, or of any if table is empty, by table and name.
func (l *Lake) Consumers(ctx context.Context, table string) ([]Consumer, error) {
	positions, err := l.lake.Positions(ctx)
	if err != nil {
		return nil, err
	}
	v, err := l.At(ctx, Latest)
	if err != nil {
		return nil, err
	}
	tables := v.names.txn.Tables
	if table != "" {
		t, err := lake.Require(tables, table)
		if err != nil {
			return nil, err
		}
		tables = []*lake.Table{t}
	}
	snapshots, err := l.lake.SnapshotsAfter(ctx, lake.Never)
	if err != nil {
		return nil, err
	}
	derived, err := l.derivedSteps(ctx, v.names.txn.Tables)
	if err != nil {
		return nil, err
	}
	var all []Consumer
	for _, t := range tables {
		changes := slices.DeleteFunc(slices.Clone(snapshots), func(s lake.Snapshot) bool { return s.ID > t.Snapshot || !s.Modifies(t) })
		for _, p := range positions {
			if p.Table != t.ID {
				continue
			}
			if err := l.lake.Describe(ctx, t); err != nil {
				return nil, err
			}
			d, err := v.names.delta(ctx, t, p.Read)
			if err != nil {
				return nil, err
			}
			c := Consumer{Name: cmp.Or(derived[p.Step], p.Step), Table: t.Name, Snapshot: p.Read, Freshness: p.Freshness, IsFull: d.IsFull}
			if first := slices.IndexFunc(changes, func(s lake.Snapshot) bool { return s.ID > p.Read }); first >= 0 {
				c.Behind, c.Since = len(changes)-first, changes[first].Time
			}
			all = append(all, c)
		}
	}
	return all, nil
}
