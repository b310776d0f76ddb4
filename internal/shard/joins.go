package shard

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/ducksplit/ducksplit/device/join"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// maxCarriedResultBytes bounds what the steps of one part bring into a plan, once it is compressed.
const maxCarriedResultBytes = 256 << 20

// joins is what a part with joins has besides. One of its steps is cut into shards. The steps that need that one's result
// run where the partials are combined. All others have run where the plan was made, so every shard sees the same build sides.
type joins struct {
	Leaves []bind.Leaf `json:"leaves"`
	// Step is the index of the one that is cut.
	Step int `json:"step"`
	// Results has an entry for each step. It is an Arrow IPC file for those that have run, and that one of the rest reads.
	Results [][]byte `json:"results"`
}

func sourcesOf(step *planner.Step) []*planner.Step {
	if step.Input == nil {
		return step.Builds
	}
	return append(slices.Clip(step.Builds), step.Input)
}

// fromStep returns a step and all that depend on it, or nil if one of those reads a table.
func fromStep(steps []*planner.Step, first int) []*planner.Step {
	rest := []*planner.Step{steps[first]}
	for _, step := range steps[first+1:] {
		if !slices.ContainsFunc(sourcesOf(step), func(s *planner.Step) bool { return slices.Contains(rest, s) }) {
			continue
		}
		if step.Table != nil {
			return nil
		}
		rest = append(rest, step)
	}
	return rest
}

func stepsOf(p *exec.Prepared) []*planner.Step {
	return each.Of(p.Steps, func(step *exec.Prepared) *planner.Step { return step.Step.Step })
}

// toCut returns the query of a part that is cut into shards. It has no Job if none can be.
func toCut(p *exec.Prepared) (best *exec.Prepared) {
	steps := stepsOf(p)
	for i, step := range p.Steps {
		if step.Step.Table != nil && fromStep(steps, i) != nil && (best == nil || step.Step.Table.Rows > best.Step.Table.Rows) {
			best = step
		}
	}
	return cmp.Or(best, p)
}

func digestOf(steps []*planner.Step) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, each.Of(steps, func(step *planner.Step) string {
		return fmt.Sprint(host.Digest(step.Query), step.ScanColumns, each.Of(sourcesOf(step), func(s *planner.Step) string { return s.Name }))
	}))))
}

func outputTypes(q *plan.Query) []plan.Type {
	return each.Of(q.Outputs, func(output plan.Output) plan.Type { return output.Expr.Type })
}

// carryResults runs the steps of a part that come before its shards.
func (env Env) carryResults(ctx context.Context, j *joins, p, whole *exec.Prepared, options exec.Chooser) error {
	steps, size := stepsOf(p), 0
	j.Results = make([][]byte, len(steps))
	err := env.Executor.RunSources(ctx, p, whole, options, fromStep(steps, j.Step), func(step int, rows *duck.Rows) (err error) {
		types := outputTypes(steps[step].Query)
		if i := slices.IndexFunc(types, func(t plan.Type) bool { return !t.Portable() }); i >= 0 {
			return refuse("a join's build side travels in the plan, which cannot hold a column of type %s", types[i])
		}
		j.Results[step], err = encodeResult(rows, types)
		if size += len(j.Results[step]); size > maxCarriedResultBytes {
			return refuse("the joins' build sides travel in the plan, and these are over %d MiB: filter or aggregate the smaller tables", maxCarriedResultBytes>>20)
		}
		return err
	})
	if errors.Is(err, exec.ErrUnfit) || errors.Is(err, join.ErrTooLarge) {
		return Refusal{err}
	}
	return err
}

func encodeResult(rows *duck.Rows, types []plan.Type) ([]byte, error) {
	records, err := transfer.Records(rows, types)
	if err != nil {
		return nil, err
	}
	var file bytes.Buffer
	err = writeRecords(&file, records, ipc.WithSchema(arrow.NewSchema(transfer.RecordFields(types), nil)), ipc.WithZstd())
	return file.Bytes(), err
}

// stepping is a part's steps in one session.
type stepping struct {
	*session
	*joins
	all []*planner.Step
	// rest starts with the step that is cut.
	rest    []*planner.Step
	results map[*planner.Step]*duck.Rows
}

func (s *session) newStepping(ctx context.Context, p *part) (*stepping, error) {
	steps, err := bind.Steps(ctx, s.db, bind.Portable{SQL: p.SQL, Leaves: p.Joins.Leaves})
	if err != nil {
		return nil, err
	}
	first := p.Joins.Step
	if first < 0 || first >= len(steps) || steps[first].Table == nil || fromStep(steps, first) == nil {
		return nil, errors.New("it has no such step to cut")
	}
	return &stepping{s, p.Joins, steps, fromStep(steps, first), map[*planner.Step]*duck.Rows{}}, steps[first].Query.Check()
}

// result returns that of a step which has run, here or for the plan. It goes with the session.
func (s *stepping) result(ctx context.Context, step *planner.Step) (rows *duck.Rows, err error) {
	if rows = s.results[step]; rows != nil {
		return rows, nil
	}
	if len(s.Results) != len(s.all) {
		return nil, damagedPlan(errors.New("its build sides are not those of its steps"))
	}
	batches, err := source.ReadArrow(ctx, "a build side", s.Results[slices.Index(s.all, step)])
	if err == nil {
		defer batches.Release()
		rows, err = s.own(transfer.ImportRecords(s.db.DB, outputTypes(step.Query), batches))
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), damagedPlan(err))
	}
	s.results[step] = rows
	return rows, nil
}

func (s *stepping) buildSides(ctx context.Context, step *planner.Step) (builds []*duck.Rows, err error) {
	builds = make([]*duck.Rows, len(step.Builds))
	for i := 0; i < len(builds) && err == nil; i++ {
		builds[i], err = s.result(ctx, step.Builds[i])
	}
	return builds, err
}

// joining gives the step that is cut its build sides.
func (s *stepping) joining(ctx context.Context, p *exec.Prepared, opts *exec.Options) (*host.Arm, *exec.Prepared, error) {
	builds, err := s.buildSides(ctx, s.rest[0])
	if err != nil {
		return nil, nil, err
	}
	types := each.Of(s.rest[0].Builds, func(build *planner.Step) []plan.Type { return outputTypes(build.Query) })
	return s.Executor.Joining(ctx, s.arm, p, builds, types, opts)
}

// conclude takes over the result of the step that was cut, and returns that of the last.
func (s *stepping) conclude(ctx context.Context, rows *duck.Rows) (_ *duck.Rows, err error) {
	for i := 1; i < len(s.rest) && err == nil; i++ {
		s.results[s.rest[i-1]], _ = s.own(rows, nil)
		rows, err = s.run(ctx, s.rest[i])
	}
	return rows, err
}

func (s *stepping) run(ctx context.Context, step *planner.Step) (*duck.Rows, error) {
	input, err := s.result(ctx, step.Input)
	if err != nil {
		return nil, err
	}
	builds, err := s.buildSides(ctx, step)
	if err != nil {
		return nil, err
	}
	for i, j := range step.Query.Joins {
		if j.Single && slices.Contains(s.rest, step.Builds[i]) { // those that have come with the plan have been checked for it
			if err := s.checkSingle(ctx, j, builds[i]); err != nil {
				return nil, err
			}
		}
	}
	relation, end := s.arm.Expose(false, input)
	defer end()
	arm := s.arm.Joining(func(i int) (*duck.Rows, error) { return builds[i], nil })
	return arm.Over(step.Query, relation, each.Of(step.ScanColumns, sqltext.ColumnName), func(sql string) (*duck.Rows, error) {
		rows, err := s.db.Execute(ctx, sql, nil, nil, "")
		return rows, duck.Unquoted(err)
	})
}

// checkSingle fails if a scalar subquery has several rows for some key.
func (s *stepping) checkSingle(ctx context.Context, j plan.Join, build *duck.Rows) error {
	relation, end := s.arm.Expose(false, build)
	defer end()
	keys := each.Of(j.Keys, func(key plan.JoinKey) string { return sqltext.ColumnName(key.Build.Index) })
	repeated, err := s.own(s.db.Execute(ctx, fmt.Sprintf("SELECT 1 FROM %s GROUP BY (%s) HAVING count(*) > 1", relation, sqltext.Commas(keys)), nil, nil, ""))
	if err == nil && repeated.Count() > 0 {
		return errors.New("a scalar subquery over the shards' result has more than one row for some key")
	}
	return err
}
