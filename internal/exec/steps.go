package exec

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/device/join"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/split"
)

// ErrUnfit is why DuckDB has run a query with joins as it was written, after all: a build side has proved not to suit its plan.
var ErrUnfit = errors.New("a join does not suit its plan")

// lead returns the step that decides whether a device takes part in a statement with steps. It is the one
// over the largest table that has most for a device to do.
func (p *Prepared) lead() *Prepared {
	weight := func(step *Prepared) int64 {
		switch {
		case !step.Step.Largest:
			return -2
		case step.Job == nil:
			return -1
		}
		return step.Job.Values()
	}
	return slices.MaxFunc(p.Steps, func(a, b *Prepared) int { return cmp.Compare(weight(a), weight(b)) })
}

// stepping is one run of a statement's steps. Each runs when its result is first needed, so none runs for the sake of a build side that has been kept.
type stepping struct {
	*Executor
	statement *Prepared
	// whole is the statement that it is a part of, or itself.
	whole    *Prepared
	options  Chooser
	opts     Options // of the lead
	results  map[*planner.Step]*stepResult
	outcomes map[*Prepared]Outcome
	// room is what is left of the memory for build sides.
	room int64
	// borrowed holds the steps that have kept their columns only for later ones, with their devices.
	borrowed map[*Prepared]*pool.Device
}

func (e *Executor) newStepping(p, whole *Prepared, options Chooser, opts Options) *stepping {
	return &stepping{e, p, whole, options, opts, map[*planner.Step]*stepResult{}, map[*Prepared]Outcome{}, e.builds.room(), map[*Prepared]*pool.Device{}}
}

// runSteps returns no rows, and no error, if DuckDB is to run the query as it is written.
func (e *Executor) runSteps(ctx context.Context, p, whole *Prepared, options Chooser) (*duck.Rows, []Outcome, error) {
	lead := p.lead()
	opts, err := options(lead, false)
	if err != nil {
		return nil, nil, err
	}
	if opts.Way != nil && p.race.lost() {
		opts.Choice = Choice{Grounds: "DuckDB has been faster at this statement than its steps"}
	}
	if lead.Job == nil || opts.Device == nil && opts.Share == nil {
		return nil, p.unsplit(opts.Choice, nil), p.VerifyPages(ctx)
	}
	s := e.newStepping(p, whole, options, opts)
	defer s.release(ctx)
	last, err := s.result(ctx, p.Steps[len(p.Steps)-1])
	if mayNotCount(err) || errors.Is(err, ErrUnfit) || errors.Is(err, join.ErrTooLarge) || err != nil && slices.ContainsFunc(p.Steps, (*Prepared).overtaken) {
		return nil, p.unsplit(opts.Choice, err), nil
	} else if err != nil {
		return nil, nil, err
	}
	if opts.Verify && p == whole {
		if err := e.verifySteps(ctx, p, last.rows); err != nil {
			return nil, nil, err
		}
	}
	rows := last.rows
	last.rows = nil
	return rows, each.Of(p.Steps, func(step *Prepared) Outcome {
		if outcome, ran := s.outcomes[step]; ran {
			return outcome
		}
		return Outcome{Choice: Choice{Grounds: "its build side has been kept from an earlier statement"}, Arms: []split.ArmReport{{Name: HostArm}}}
	}), nil
}

func (s *stepping) release(ctx context.Context) {
	for _, result := range s.results {
		result.release()
	}
	for p, device := range s.borrowed {
		_ = device.Forget(ctx, p.Table, p.Step.Names) // what stays is evicted in its turn
	}
}

// isReadAgain reports whether a step that has yet to run scans some of the same columns.
func (s *stepping) isReadAgain(p *Prepared) bool {
	return slices.ContainsFunc(s.statement.Steps, func(other *Prepared) bool {
		_, ran := s.outcomes[other]
		return other != p && !ran && other.Job != nil && other.Table == p.Table &&
			slices.ContainsFunc(other.Step.Names, func(name string) bool { return slices.Contains(p.Step.Names, name) })
	})
}

func (s *stepping) prepared(step *planner.Step) *Prepared {
	return s.statement.Steps[slices.IndexFunc(s.statement.Steps, func(p *Prepared) bool { return p.Step.Step == step })]
}

func (s *stepping) result(ctx context.Context, p *Prepared) (*stepResult, error) {
	if result := s.results[p.Step.Step]; result != nil {
		return result, nil
	}
	result := &stepResult{stepping: s, types: each.Of(p.Plan.Outputs, func(output plan.Output) plan.Type { return output.Expr.Type })}
	s.results[p.Step.Step] = result
	key, keeps := s.keyOf(p)
	if keeps = keeps && s.opts.KeepBuilds; keeps {
		if result.build = s.builds.find(key); result.build != nil {
			return result, nil
		}
	}
	if err := s.run(ctx, p, result); err != nil || !keeps {
		return result, err
	}
	build, err := result.built(ctx)
	if err == nil {
		s.builds.keep(key, build)
	}
	return result, err
}

func (s *stepping) run(ctx context.Context, p *Prepared, to *stepResult) (err error) {
	builds, err := s.buildSides(ctx, p)
	if err != nil {
		return err
	}
	opts := s.opts
	if p != s.statement.lead() {
		if opts, err = s.options(p, true); err != nil {
			return err
		}
	}
	arm := s.arm.Joining(func(join int) (*duck.Rows, error) { return builds[join].hostRows() })
	if p.Job == nil {
		s.outcomes[p] = unsplit(p, opts.Choice, nil)
		to.rows, err = s.runOnHost(ctx, p, arm)
		return err
	}
	if opts.Device != nil && !opts.Keep && s.isReadAgain(p) && opts.Device.Residency(p.Job) == resident.Absent {
		opts.Keep, s.borrowed[p] = true, opts.Device
	}
	var structures []string
	joined := *p
	if opts.Device != nil && len(builds) > 0 {
		indexes := make([]*join.Index, len(builds))
		for i, build := range builds {
			if indexes[i], err = build.index(ctx, p.Plan.Joins[i], p.Table.Rows()); err != nil {
				return err
			}
		}
		// A sample on DuckDB would first have to make hash tables of its own.
		joined.Job, opts.Watch, structures = p.Job.Joining(indexes), nil, each.Of(indexes, (*join.Index).String)
	}
	var outcome Outcome
	if p != s.statement.Steps[len(s.statement.Steps)-1] && opts.Device != nil && !opts.Verify && needsNoFinish(p) {
		outcome, err = to.collect(ctx, func(ctx context.Context, rows *join.Rows) (outcome Outcome, err error) {
			_, outcome, err = runInto(ctx, arm, &joined, opts, rows)
			return outcome, err
		})
	} else {
		to.rows, outcome, err = runInto(ctx, arm, &joined, opts, nil)
	}
	outcome.Structures = structures
	s.outcomes[p] = outcome
	return err
}

// needsNoFinish reports whether a step's partials, as they are, will do for its result.
func needsNoFinish(p *Prepared) bool {
	groups := p.Plan.Groups()
	for i, output := range p.Plan.Outputs {
		if output.Expr.Ref != (plan.Ref{From: plan.FromKeys, Column: i}) {
			return false
		}
	}
	return len(p.Plan.Outputs) == len(groups.Keys) && len(groups.Aggregates)+len(groups.Sets)+len(groups.Having)+len(groups.Qualify) == 0 && p.Plan.Limit == plan.NoLimit && p.Plan.Offset == 0 &&
		(groups.Unmerged || p.Step.AnyCount)
}

// buildSides returns that of each of a step's joins, if they are as its plan has assumed.
func (s *stepping) buildSides(ctx context.Context, p *Prepared) (builds []*stepResult, err error) {
	for i, j := range p.Plan.Joins {
		build, err := s.result(ctx, s.prepared(p.Step.Builds[i]))
		if err != nil {
			return nil, err
		}
		if err := build.suits(ctx, j); err != nil {
			return nil, err
		}
		builds = append(builds, build)
	}
	return builds, nil
}

// runOnHost runs a step whose rows no device can read.
func (s *stepping) runOnHost(ctx context.Context, p *Prepared, arm *host.Arm) (*duck.Rows, error) {
	var inputs []*duck.Rows
	if p.Step.Input != nil {
		for _, step := range append([]*planner.Step{p.Step.Input}, p.Step.Further...) {
			input, err := s.result(ctx, s.prepared(step))
			if err != nil {
				return nil, err
			}
			rows, err := input.hostRows()
			if err != nil {
				return nil, err
			}
			inputs = append(inputs, rows)
		}
	}
	defer func(start time.Time) { s.outcomes[p].Arms[0].Elapsed = time.Since(start) }(time.Now())
	if inputs != nil {
		return arm.OverRows(ctx, p.Plan, inputs, each.Of(p.Step.ScanColumns, sqltext.ColumnName))
	}
	return arm.Over(p.Plan, p.Step.Relation, p.Step.Names, func(sql string) (*duck.Rows, error) { return s.whole.RunSQL(ctx, sql) })
}

// DescribeJoins spells the joins of a step, each with what its build side is expected to be.
func (p *Prepared) DescribeJoins() (joins []string) {
	for i := 0; p.Step != nil && i < len(p.Plan.Joins); i++ {
		j, rows, structure := p.Plan.Joins[i], p.Step.Builds[i].Rows, "in DuckDB"
		if p.Job != nil {
			structure = "in " + join.Structure(join.Direct(p.Step.KeySpans[i], rows, float64(p.Table.Rows())), len(j.Columns) > 0)
		}
		joins = append(joins, fmt.Sprintf("%s: about %.0f rows %s", p.Plan.DescribeJoin(j), max(rows, 1), structure))
	}
	return joins
}
