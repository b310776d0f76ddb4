package ducksplit

import (
	"cmp"
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/split"
)

// Explanation says how a statement would be run.
type Explanation struct {
	// Splittable says that the query, or a part of it, has a merge rule and kernels for its rows.
	Splittable bool `json:"splittable"`
	// Rule names the merge rule, if the query has one.
	Rule string `json:"rule"`
	// Arms names the engines that would take rows, in row order, and Grounds says why those.
	Arms    []string `json:"arms"`
	Grounds string   `json:"grounds"`

	// These describe the table, if the statement reads just one. RowGroups.Read counts the row
	// groups that statistics do not rule out.
	Files     int       `json:"files"`
	Rows      int64     `json:"rows"`
	RowGroups RowGroups `json:"row_groups"`

	// These are set for a splittable query: the columns read, WHERE's conjuncts with constants
	// folded, the columns of a partial, and the C++ that kernels call for each row.
	Columns    []string `json:"columns,omitempty"`
	Filter     []string `json:"filter,omitempty"`
	Partial    []string `json:"partial,omitempty"`
	RowProgram string   `json:"row_program,omitempty"`

	// Joins are those of a step, in their order, each with the structure that its build side is expected to get.
	Joins []string `json:"joins,omitempty"`

	// Parts are the inner queries that have plans of their own, if the statement as a whole has none.
	// Rule is then that of the first, and Arms names DuckDB, which runs what surrounds them.
	// A query with joins has a part for each of its steps. If it is the whole statement, Arms and Grounds are
	// those of its largest step.
	Parts []PartExplanation `json:"parts,omitempty"`
}

// PartExplanation says how an inner query would be run.
type PartExplanation struct {
	// SQL is the query as DuckDB prints it, with views, CTEs and parameters expanded. That of a step is only for people to read.
	SQL string `json:"sql"`
	// Step is the name by which the later steps of its query refer to it, if it is one.
	Step string `json:"step,omitempty"`
	Explanation
}

// Explain binds a statement and chooses its arms as Query would, but runs nothing, other than to find the values of a PIVOT.
func (e *Engine) Explain(ctx context.Context, sql string, opts QueryOptions, args ...Arg) (Explanation, error) {
	sql, release, err := e.lake.Resolve(ctx, e.db, sql)
	if err != nil {
		return Explanation{}, err
	}
	defer release()
	opts.Transient = true // so that no text is stored for later queries
	if len(args) == 0 {
		sql = e.closePivots(ctx, sql, opts, e.executor.Prepare)
	}
	p, err := e.prepare(ctx, sql, opts, args, e.executor.Prepare)
	if err == nil && !p.Splittable() {
		err = p.Validate(ctx)
	}
	if err != nil {
		return Explanation{}, err
	}
	x, err := e.explain(p, opts, false)
	for _, inner := range p.Planned() {
		if inner == p || err != nil {
			break
		}
		part := PartExplanation{SQL: inner.Text()}
		part.Explanation, err = e.explain(inner, opts, inner.Step != nil && !slices.Contains(p.Leads(), inner))
		if inner.Step != nil {
			part.Step = inner.Step.Name
		}
		if p.Steps != nil && inner == p.Leads()[0] {
			x.Arms, x.Grounds = part.Arms, part.Grounds
		}
		x.Parts, x.Rule = append(x.Parts, part), cmp.Or(x.Rule, part.Rule)
	}
	if p.Steps != nil && x.Splittable {
		x.Rule = p.Plan.Rule()
	}
	return x, err
}

func (e *Engine) explain(p *exec.Prepared, opts QueryOptions, follows bool) (Explanation, error) {
	c, err := e.choose(p, opts, follows)
	if err != nil {
		return Explanation{}, err
	}
	x := Explanation{Splittable: p.Splittable() || slices.ContainsFunc(p.Leads(), (*exec.Prepared).Awaits), Grounds: c.Grounds}
	if p.Origin != nil {
		x.Files = len(p.Origin.Files)
	}
	if c.Device != nil {
		x.Arms = append(x.Arms, c.Device.Name())
	}
	if !c.Alone {
		x.Arms = append(x.Arms, exec.HostArm)
	}
	if p.Table != nil {
		x.Rows, x.RowGroups = p.Table.Rows(), RowGroups{len(p.Table.RowGroups()), len(p.Table.RowGroups())}
	}
	if x.Rule = ruleOf(p); x.Rule != "" {
		tabulated := p.Plan
		if p.Job != nil {
			tabulated = p.Job.Tabulated()
		}
		x.Columns, x.Filter, x.Partial = p.Plan.Describe(tabulated)
	}
	if x.Joins = p.DescribeJoins(); p.Job == nil {
		return x, nil
	}
	x.RowGroups.Read = len(p.Job.Candidates(split.Range{Rows: x.Rows}))
	program, err := p.Job.Program(kernels.CPU)
	if err == nil {
		x.RowProgram = program.RowProgram()
	}
	return x, err
}
