// Package exec runs a statement: on the device arm and the host arm where it has a plan, and wholly
// on the host where it has none.
package exec

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/split"
)

// The caches are searched linearly, and hold the most recently used entry last.
const (
	maxPlans  = 128
	maxTables = 64
)

// Executor runs statements in one session. It is safe for concurrent use.
type Executor struct {
	db  *catalog.DB
	arm *host.Arm
	*caches
}

// caches are shared by the sessions of a database. A plan serves only the one that has bound it, whose
// settings and temporary objects it depends on.
type caches struct {
	mu    sync.Mutex
	plans []*Prepared
	// refusals are the queries that have got no plan.
	refusals []*Prepared
	tables   []*openTable
	builds   *keptBuilds
}

// New returns an executor for a database, which stays the caller's.
func New(db *catalog.DB) *Executor {
	return &Executor{db: db, arm: host.New(db.DB), caches: &caches{builds: newKeptBuilds(db.Budget())}}
}

// In returns the executor for another session of the same database.
func (e *Executor) In(session *catalog.DB) *Executor {
	return &Executor{session, e.arm.In(session.DB), e.caches}
}

// Prepare binds a statement and opens its tables, or finds that both are done and still hold. It
// keeps plans and footers, and never a result.
func (e *Executor) Prepare(ctx context.Context, sql string, args ...duck.Arg) (*Prepared, error) {
	return e.prepareWith(ctx, bind.Options{}, sql, args)
}

// PrepareBriefly is Prepare for a caller that does not insist on a split. It spends little on a query that
// has no plan, and may then give another of its reasons, and no Table.
func (e *Executor) PrepareBriefly(ctx context.Context, sql string, args ...duck.Arg) (*Prepared, error) {
	return e.prepareWith(ctx, bind.Options{Brief: true}, sql, args)
}

// PrepareForShards is Prepare for a statement that is to be cut into shards.
func (e *Executor) PrepareForShards(ctx context.Context, sql string, args ...duck.Arg) (*Prepared, error) {
	return e.prepareWith(ctx, bind.Options{Purpose: planner.ForShards}, sql, args)
}

func (e *Executor) prepareWith(ctx context.Context, opts bind.Options, sql string, args []duck.Arg) (*Prepared, error) {
	key := planKey{e.db, sql, duck.Fingerprint(args), opts.Purpose}
	same := func(p *Prepared) bool { return p.key == key }
	e.mu.Lock()
	planned, refused := recall(e.plans, same), recall(e.refusals, same)
	e.mu.Unlock()
	if planned != nil {
		if holds, err := e.holds(ctx, planned); err != nil {
			return nil, err
		} else if holds {
			return planned, nil
		}
	}
	if opts.Brief && refused != nil && refused.unchanged() {
		opts.Refused = refused.Statement
	}
	tables := e.newOpener(ctx)
	defer tables.close()
	opts.Open, opts.Opened = tables.start, e.opened
	statement, err := opts.Bind(ctx, e.db, sql, args...)
	if err != nil {
		return nil, err
	}
	p := prepare(statement, tables, e.Clock(ctx, statement.Settings()))
	if p.key = key; !p.Query || ctx.Err() != nil {
		return p, ctx.Err()
	}
	e.forget(p)
	e.mu.Lock()
	defer e.mu.Unlock()
	switch first := p.Leads()[0]; {
	case p.Provisional:
	case p.Splittable() || first.Plan != nil && first.Table != nil:
		e.plans = remember(e.plans, p)
	case first.Plan == nil:
		e.refusals = remember(e.refusals, p)
	}
	return p, nil
}

// holds reports whether preparing a statement again would give the same plans, over the same tables.
func (e *Executor) holds(ctx context.Context, p *Prepared) (bool, error) {
	holds, err := p.Holds(ctx)
	return holds && !slices.ContainsFunc(p.Planned(), func(p *Prepared) bool {
		if p.Origin == nil {
			return false
		}
		table, err := e.open(ctx, p.Origin)
		return err != nil || table != p.Table
	}), err
}

// SameTables reports whether the names and paths in a statement still stand for the tables that it has opened.
func (p *Prepared) SameTables(ctx context.Context) bool {
	return p.Current(ctx) && !slices.ContainsFunc(p.Planned(), func(p *Prepared) bool { return !p.unchanged() })
}

// unchanged reports whether the table of a statement, if it has one, is still as it was.
func (p *Prepared) unchanged() bool {
	return p.Origin == nil || p.Table != nil && p.Table.Changed() == nil
}

// forget drops what is remembered of a statement.
func (e *Executor) forget(p *Prepared) {
	same := func(other *Prepared) bool { return other.key == p.key }
	e.mu.Lock()
	defer e.mu.Unlock()
	e.plans, e.refusals = slices.DeleteFunc(e.plans, same), slices.DeleteFunc(e.refusals, same)
}

func remember(cache []*Prepared, p *Prepared) []*Prepared {
	return append(slices.Delete(cache, 0, max(0, len(cache)+1-maxPlans)), p)
}

// Clock returns the session's for its jobs, given the rest of its settings. A job may ask about zones long after this statement.
func (e *Executor) Clock(ctx context.Context, settings string) device.Clock {
	ctx = context.WithoutCancel(ctx)
	return device.Clock{Settings: e.db.Clock() + settings, Zone: func(name string, within plan.Bounds) *plan.Zone { return e.arm.Zone(ctx, name, within) }}
}

func prepare(statement *bind.Statement, tables *opener, clock device.Clock) *Prepared {
	p := &Prepared{Statement: statement, Refusal: statement.Reason}
	if statement.Origin != nil {
		// A file that cannot be opened is left to DuckDB, to read or to describe.
		var err error
		if p.Table, err = tables.open(statement.Origin)(); p.Refusal == nil {
			p.Refusal = err
		}
	}
	for _, step := range statement.Steps {
		p.Steps = append(p.Steps, prepare(step, tables, clock))
	}
	if p.Steps != nil {
		p.Refusal, p.race = p.lead().Refusal, new(stepRace)
		return p
	} else if p.Refusal == nil {
		p.Job, p.Refusal = device.NewJob(statement.Plan, p.Table, clock)
	}
	for _, part := range statement.Parts {
		p.Parts = append(p.Parts, prepare(part, tables, clock))
	}
	if !p.Splittable() {
		p.Refusal = p.Leads()[0].Refusal
	}
	return p
}

// recall finds an entry of a cache, and moves it to the end.
func recall[T any](cache []*T, match func(*T) bool) *T {
	i := slices.IndexFunc(cache, match)
	if i < 0 {
		return nil
	}
	found := cache[i]
	copy(cache[i:], cache[i+1:])
	cache[len(cache)-1] = found
	return found
}

// Prepared is a statement that is ready to run, any number of times.
type Prepared struct {
	*bind.Statement
	// Table is nil unless the statement reads one table that the arms can open.
	Table *resident.Table
	// Job is nil if no device can take part, and Refusal then says why.
	Job     *device.Job
	Refusal error
	// Parts and Steps are the statement's, prepared.
	Parts, Steps []*Prepared

	key planKey
	// race is shared by the copies of a statement with steps.
	race *stepRace
}

// planKey is a statement's session, its text, and the values of its parameters.
type planKey struct {
	session   *catalog.DB
	sql, args string
	purpose   planner.Purpose
}

// Planned returns the statement's parts, or the statement itself if it has none, with the steps of each in its place.
func (p *Prepared) Planned() []*Prepared {
	return p.eachPart(func(part *Prepared) []*Prepared { return part.Steps })
}

// Leads is Planned with only that step of each by which a device is chosen.
func (p *Prepared) Leads() []*Prepared {
	return p.eachPart(func(part *Prepared) []*Prepared { return []*Prepared{part.lead()} })
}

func (p *Prepared) eachPart(steps func(*Prepared) []*Prepared) (all []*Prepared) {
	for _, part := range p.Parts {
		all = append(all, part.eachPart(steps)...)
	}
	switch {
	case all != nil:
		return all
	case p.Steps != nil:
		return steps(p)
	}
	return []*Prepared{p}
}

// Splittable reports whether a device can take part in the statement, or in a part of it.
func (p *Prepared) Splittable() bool {
	return slices.ContainsFunc(p.Leads(), func(part *Prepared) bool { return part.Job != nil })
}

// Awaits reports whether the statement would have a Job, if its text were stored.
func (p *Prepared) Awaits() bool { return p.Plan != nil && errors.Is(p.Refusal, catalog.ErrUnstored) }

func (p *Prepared) doubtful() bool { return p.Table != nil && p.Table.Doubtful() }

// asTrusted returns the statement in a form that relies on no false statistics.
func (p *Prepared) asTrusted() *bind.Statement {
	if p.doubtful() {
		return p.WithoutStatistics()
	}
	return p.Statement
}

// Rule returns the name of the rule by which the partials of a statement with a Job merge.
func (p *Prepared) Rule() string {
	if _, sorted := p.Job.SortedKey(); sorted && len(p.Plan.Partial().Distincts) == 0 {
		return mergerule.OrderedGroupsRule
	}
	return p.Plan.Rule()
}

// allRows returns the rows of the statement's table, or none if it has no Table.
func (p *Prepared) allRows() split.Range {
	if p.Table == nil {
		return split.Range{}
	}
	return split.Range{Rows: p.Table.Rows()}
}

// groupsIn counts the row groups that hold some of the rows. A whole table's empty ones count too.
func (p *Prepared) groupsIn(rows split.Range) (groups int) {
	if p.Table == nil {
		return 0
	}
	whole := rows == p.allRows()
	for _, group := range p.Table.RowGroups() {
		if whole || group.First < rows.End() && rows.First < group.First+group.Rows {
			groups++
		}
	}
	return groups
}
