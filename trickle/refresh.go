package trickle

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/trickle/internal/derive"
)

// way is how a refresh computes a table. If one fails the next is tried, in a new run: a change may hold rows that
// were never together, and a state may hold groups that the query leaves out, so either may raise an error
// that the query would not. The error that is reported is thus that of the query as it was written.
type way int

const (
	fromChanges way = iota
	withStates
	asWritten
)

// mostUnread is the number of snapshots that skipped refreshes let pass before they record having seen them.
const mostUnread = 100

// refresher is one try at a refresh.
type refresher struct {
	*Run
	derive.Refresh
	query *derive.Query
	way   way
	done  Refreshed
}

// refresh brings a table up to date, after giving it a definition unless that is empty.
func (l *Lake) refresh(ctx context.Context, table, definition string) (done Refreshed, err error) {
	message := "refresh"
	if definition != "" {
		message = "derive"
	}
	err = l.lake.Retry(ctx, func() error {
		for way, reason := fromChanges, ""; ; {
			run, err := l.Begin(ctx, RunOptions{Message: message})
			if err != nil {
				return err
			}
			r := &refresher{Run: run, way: way, done: Refreshed{Reason: reason}}
			if err = r.open(ctx, table, definition); err == nil {
				err = r.draftAll(ctx)
				if reason = retreat(err); reason != "" && r.way < asWritten && ctx.Err() == nil {
					run.Rollback()
					way, reason = r.way+1, cmp.Or(r.done.Reason, reason)
					continue
				}
			}
			if err == nil {
				err = r.commit(ctx)
			}
			run.Rollback()
			done = r.done
			return err
		}
	})
	return done, err
}

// retreat returns the reason to try another way after an error, or nothing.
func retreat(err error) string {
	if obstacle, is := errors.AsType[derive.Obstacle](err); is {
		return string(obstacle)
	}
	if failure, is := errors.AsType[*duck.Error](err); is {
		return "keeping it from the changes raised an error: " + duck.Headline(failure)
	}
	return ""
}

// open finds or makes the table, and plans its query.
func (r *refresher) open(ctx context.Context, name, definition string) (err error) {
	if err := r.openTarget(ctx, name, definition != ""); err != nil {
		return err
	}
	l, d := r.owner, &r.Target.Policy.Derivation
	if r.query, err = l.plans.parse(ctx, r.db, cmp.Or(definition, d.Query)); err != nil {
		return err
	}
	sources, other, err := r.sourcesOf(ctx, r.query.Reads)
	if d.Query = r.query.SQL; err == nil && definition != "" {
		err = r.checkSources(ctx, sources)
	}
	for _, table := range sources {
		if err == nil {
			err = r.lake.Describe(ctx, table)
		}
		r.Sources = append(r.Sources, derive.Source{Table: table, Since: lake.Never})
	}
	if err != nil {
		return err
	}
	if r.Plan, err = l.plans.plan(ctx, &r.names, r.query, sources, other); err != nil {
		return err
	}
	r.Lake, r.Txn, r.Compute, r.AlwaysHint = r.lake, r.txn, r.compute, l.alwaysHint
	r.done.Table, r.done.Obstacle = r.Target.Name, r.Plan.Obstacle
	if r.query.Unstable != "" || other != "" { // so it is never skipped
		r.done.Obstacle = cmp.Or(r.query.Unstable, "the query reads "+other+", whose changes are not tracked")
		r.full(asWritten, r.done.Obstacle)
	}
	return r.choose(ctx)
}

func (r *refresher) openTarget(ctx context.Context, name string, defining bool) (err error) {
	switch {
	case lake.IsReserved(name):
		return fmt.Errorf("the schema %s is for the state of each %w; choose another", lake.StateSchema, ErrDerived)
	case !defining || lake.Lookup(r.txn.Tables, name) != nil:
		if r.Target, err = r.txn.Draft(ctx, name); err == nil && r.Target.Policy.Derivation.ID == "" {
			err = fmt.Errorf("%w: the table exists, and is not derived; drop it, or choose another name", ErrKind)
		}
		return err
	}
	if err := checkSuffix(name); err != nil {
		return err
	}
	if r.Target, err = r.txn.Create(ctx, name); err == nil {
		r.Target.Policy.Derivation.ID = strings.ToLower(rand.Text()[:12])
	}
	return err
}

// checkSources refuses a definition by which the table would depend on itself, or on a state.
func (r *refresher) checkSources(ctx context.Context, sources []*lake.Table) error {
	if slices.ContainsFunc(sources, func(t *lake.Table) bool { return lake.IsReserved(t.Name) }) {
		return fmt.Errorf("a %w cannot read the state of one", ErrDerived)
	}
	g, err := r.owner.graph(ctx, &r.names)
	if err != nil {
		return err
	}
	own := cmp.Or(r.Target.Stored, r.Target.Table)
	g.derived, g.sources[own] = append(g.derived, own), sources
	_, err = g.visit(nil, nil, own)
	return err
}

// full has the table computed in full, in a way or a later one. The first reason is the one that is given.
func (r *refresher) full(w way, reason string) {
	r.way, r.done.Reason = max(r.way, w), cmp.Or(r.done.Reason, reason)
}

// choose finds how far each source was read, and so the mode.
func (r *refresher) choose(ctx context.Context) error {
	d := r.Target.Policy.Derivation
	step, err := r.txn.Follow(ctx, d.Step())
	if err != nil {
		return err
	}
	oldest := r.txn.Snapshot.ID
	for i, s := range r.Sources {
		if p, read := step.Positions[s.Table.ID]; read {
			r.Sources[i].Since, oldest = p.Read, min(oldest, p.Read)
		}
	}
	if step.Ran() {
		oldest = min(oldest, step.Read)
	}
	since, err := r.lake.SnapshotsAfter(ctx, oldest)
	if err != nil {
		return err
	}
	after := func(id int64) []lake.Snapshot {
		return slices.DeleteFunc(slices.Clone(since), func(s lake.Snapshot) bool { return s.ID <= id })
	}
	stale := r.staleness(slices.DeleteFunc(after(step.Read), func(s lake.Snapshot) bool { return slices.Contains(step.Attempts, s.ID) }))
	changed := false
	for i, s := range r.Sources {
		if s.Since != lake.Never && !modify(after(s.Since), s.Table, s.Since) {
			r.Sources[i].Since = s.Table.Snapshot
			continue
		}
		delta, err := r.delta(ctx, s.Table, s.Since)
		if changed = true; err != nil {
			return err
		} else if delta.IsFull {
			stale = cmp.Or(stale, "the delta of "+s.Table.Name+" is full")
		}
	}
	if changed && d.Signature != r.Plan.Signature {
		stale = cmp.Or(stale, "the last refresh could keep no state")
	}
	switch {
	case !changed && stale == "" && r.way == fromChanges:
		r.done.Mode, r.done.Reason = RefreshSkipped, "no source has changed"
		// Its positions move only now and then, which keeps the next look short and spares most skips a commit.
		if len(since) < mostUnread {
			r.txn.Step = nil
		}
	case r.Plan.Obstacle != "":
		r.full(asWritten, r.Plan.Obstacle)
	case stale != "":
		r.full(withStates, stale)
	}
	step.Progress, step.Attempts = lake.Progress{Freshness: r.Freshness(), Start: step.Read, Read: r.txn.Snapshot.ID}, nil
	clear(step.Positions)
	for _, s := range r.Sources {
		step.Positions[s.Table.ID] = lake.Progress{Freshness: r.Freshness(), Start: s.Table.Snapshot, Read: s.Table.Snapshot}
	}
	return nil
}

// staleness says why the table or its states are not what the plan would have left, given the snapshots that
// others have made since the last refresh. It returns nothing if they are.
func (r *refresher) staleness(since []lake.Snapshot) string {
	stored := r.Target.Stored
	switch {
	case stored == nil:
		return "the table is new"
	case stored.Policy.Derivation.Query != r.query.SQL:
		return "the definition has changed"
	case stored.Policy.Derivation.Signature == "":
	case stored.Policy.Derivation.Signature != r.Plan.Signature:
		return "the columns or keys of its sources have changed, or the time zone, or the release"
	}
	own := []*lake.Table{stored}
	for number := 0; number < r.Plan.States() && stored.Policy.Derivation.Signature != ""; number++ {
		if own = append(own, lake.Lookup(r.txn.Tables, stored.Policy.Derivation.State(number))); own[len(own)-1] == nil {
			return "its state is gone"
		}
	}
	for _, s := range since {
		if s.ID <= r.txn.Snapshot.ID && slices.ContainsFunc(own, s.Modifies) {
			return fmt.Sprintf("snapshot %d has changed the table or its state, and was no refresh", s.ID)
		}
	}
	return ""
}

// draftAll makes the drafts of the table and its states.
func (r *refresher) draftAll(ctx context.Context) (err error) {
	if r.done.Mode == RefreshSkipped {
		return nil
	}
	if err := r.openStates(ctx); err != nil {
		return err
	}
	var counts derive.Counts
	d := &r.Target.Policy.Derivation
	switch r.done.Mode, d.Signature = RefreshFull, r.Plan.Signature; r.way {
	case fromChanges:
		r.done.Mode = RefreshIncremental
		counts, err = r.Advance(ctx)
	case withStates:
		counts, err = r.Recompute(ctx)
	default:
		if r.Plan.Obstacle == "" {
			d.Signature = ""
		}
		var query string
		if query, err = r.Compute(ctx, r.txn.Scope, r.query.SQL); err == nil {
			counts, err = r.Fill(ctx, query)
		}
	}
	r.done.Result = Result{r.Target.Changed(), counts.Inserted, counts.Updated, counts.Deleted}
	return err
}

// openStates makes the lake have just the state tables that the way needs.
func (r *refresher) openStates(ctx context.Context) (err error) {
	d := r.Target.Policy.Derivation
	for number := 0; number < r.Plan.States() && r.way != asWritten; number++ {
		open := r.txn.Draft
		if lake.Lookup(r.txn.Tables, d.State(number)) == nil {
			open = r.txn.Create
		}
		state, err := open(ctx, d.State(number))
		if err != nil {
			return err
		}
		r.States = append(r.States, state)
	}
	if len(r.States) > 0 {
		r.Exact, err = r.owner.plans.exactFunction(ctx, r.db)
	}
	return cmp.Or(err, r.dropStates(ctx, d, len(r.States)))
}

func (r *refresher) commit(ctx context.Context) error {
	outcome, err := r.Commit(ctx)
	r.done.Upkeep = outcome.Upkeep
	return err
}
