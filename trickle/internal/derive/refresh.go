package derive

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/trickle/internal/exact"
)

// Source is a table that a query reads, at the transaction's snapshot.
type Source struct {
	Table *lake.Table
	// Since is the snapshot at which it was last read. That is the table's own if it has not changed.
	Since int64
}

// Refresh brings a table up to date, within a transaction. After a failure, its drafts must be reset.
type Refresh struct {
	Plan    *Plan
	Lake    *lake.Lake
	Txn     *lake.Txn
	Sources []Source
	// Target is the derived table, and States has a table for each of the plan's.
	Target *lake.Draft
	States []*lake.Draft
	// Compute returns a query, to be read once, for the rows of one that reads the lake's tables by their names.
	// It splits that between a device and DuckDB if it can.
	Compute func(ctx context.Context, scope *duck.Scope, query string) (string, error)
	Exact   exact.Function
	// AlwaysHint treats every table as one that is too large to read whole.
	AlwaysHint bool
}

// Counts are the rows of the derived table that a refresh has changed.
type Counts struct{ Inserted, Updated, Deleted int64 }

// muchOf reports whether so much of something has changed that starting again is faster. Duckstring draws the
// same line, at 30%.
func muchOf(changed, all int64) bool { return 10*changed > 3*all }

// fewChanges is the number of changed rows that is never much, since either way takes milliseconds.
const fewChanges = 1000

// Advance applies the sources' changes. The plan must have no Obstacle, and the tables must be as a plan of the
// same signature left them. It fails with an Obstacle if Recompute is the better way.
func (r *Refresh) Advance(ctx context.Context) (Counts, error) {
	e := r.evaluate(ctx)
	for _, given := range r.Sources {
		s := e.sources[given.Table.ID]
		if s.Since == s.Table.Snapshot {
			continue
		}
		var err error
		if s.came, s.went, err = r.Lake.Difference(ctx, s.Table, s.Since); err != nil {
			return Counts{}, err
		}
		if changed := max(s.came.Count(), s.went.Count()); changed >= fewChanges {
			if all := e.present(s.Table.ID).Count() + max(0, s.went.Count()-s.came.Count()); muchOf(changed, all) {
				return Counts{}, Obstacle(fmt.Sprintf("%d of the %d rows of %s have changed", changed, all, s.Table.Name))
			}
		}
	}
	r.Target.Order = r.Target.KeyOrder()
	for i, g := range r.Plan.states {
		r.States[i].Order = g.layout(r.States[i])
	}
	terms := r.Plan.root.change(e)
	if len(terms) == 0 || e.err != nil {
		return Counts{}, e.err
	}
	counts := e.merge(selectFrom(plus(r.converted(r.Plan.outputs), weight), unionAll(terms)))
	return counts, e.err
}

// layout orders a state table by the operator's keys, by which its rows are looked up.
func (g *grouped) layout(d *lake.Draft) lake.Layout {
	ids := each.Of(g.keys, func(key string) int64 { return d.Columns[slices.Index(g.state.ids, key)].ID })
	return lake.Layout{Cluster: ids, Sort: len(ids) > 0}
}

// Recompute computes the states and the table from all of the sources' rows. The plan must have no Obstacle.
func (r *Refresh) Recompute(ctx context.Context) (Counts, error) {
	e := r.evaluate(ctx)
	states := make([]heldRows, len(r.States))
	read := func(l leaf) string {
		if g, isState := l.(*grouped); isState {
			return selectFrom(g.state.loading(g.columns()), states[g.state.number].from)
		}
		s := l.(*scan)
		return selectFrom(s.renamed(func(c schema.Column) string { return sqltext.Name(c.Name) }), sqltext.Name(e.sources[s.table].Table.Name))
	}
	for i, g := range r.Plan.states {
		d := r.States[i]
		if states[i] = g.recompute(e, g.input.rows(read)); e.fail(reshape(d, g.state.columns)) {
			return Counts{}, e.err
		}
		d.Clear()
		d.Add("SELECT NULL, * FROM "+states[i].from, states[i].Count, nil)
		d.Order = g.layout(d)
		d.Policy.Layout = d.Order
	}
	query := e.split(selectFrom(r.Plan.outputs, r.Plan.root.rows(read)))
	if e.err != nil {
		return Counts{}, e.err
	}
	return r.Fill(ctx, query)
}

// split is Compute for a query in brackets.
func (e *evaluation) split(query string) string {
	if e.err != nil {
		return ""
	}
	result, err := e.Compute(e.ctx, e.scope, "FROM "+query)
	e.fail(err)
	return "(" + result + ")"
}
