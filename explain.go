package ducksplit

import (
	"cmp"
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/internal/device"
	"github.com/ducksplit/ducksplit/internal/device/cpu"
	"github.com/ducksplit/ducksplit/internal/device/cuda"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/kernels"
	"github.com/ducksplit/ducksplit/split"
)

// Explanation says how a statement would be run.
type Explanation struct {
	// Splittable says that the query, or a part of it, has a merge rule and kernels for its rows.
	Splittable bool   `json:"splittable"`
	Rule       string `json:"rule"`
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

	// Parts are the inner queries that have plans of their own, if the statement as a whole has none.
	// Rule is then that of the first, and Arms names DuckDB, which runs what surrounds them.
	Parts []PartExplanation `json:"parts,omitempty"`
}

// PartExplanation says how an inner query would be run.
type PartExplanation struct {
	// SQL is the query as DuckDB prints it, with views, CTEs and parameters expanded.
	SQL string `json:"sql"`
	Explanation
}

// Explain binds a statement and chooses its arms as Query would, but runs nothing.
func (e *Engine) Explain(ctx context.Context, sql string, opts QueryOptions, args ...Arg) (Explanation, error) {
	release, err := e.lake.hold(ctx, sql)
	if err != nil {
		return Explanation{}, err
	}
	defer release()
	opts.Transient = true
	p, err := e.prepare(ctx, sql, opts, args)
	if err == nil && !p.Splittable() {
		err = e.db.Validate(ctx, p.Statement)
	}
	if err != nil {
		return Explanation{}, err
	}
	x, err := e.explain(p, opts)
	for i := 0; i < len(p.Parts) && err == nil; i++ {
		part := PartExplanation{SQL: p.Parts[i].Text()}
		part.Explanation, err = e.explain(p.Parts[i], opts)
		x.Parts, x.Rule = append(x.Parts, part), cmp.Or(x.Rule, part.Rule)
	}
	return x, err
}

func (e *Engine) explain(p *exec.Prepared, opts QueryOptions) (Explanation, error) {
	c, err := e.choose(p, opts)
	if err != nil {
		return Explanation{}, err
	}
	x := Explanation{Splittable: p.Splittable() || slices.ContainsFunc(p.Planned(), (*exec.Prepared).Awaits), Grounds: c.grounds}
	if p.Origin != nil {
		x.Files = len(p.Origin.Files)
	}
	if c.device != nil {
		x.Arms = append(x.Arms, c.device.Name())
	}
	if !c.alone {
		x.Arms = append(x.Arms, exec.HostArm)
	}
	if p.Table != nil {
		x.Rows, x.RowGroups = p.Table.Rows(), RowGroups{len(p.Table.RowGroups()), len(p.Table.RowGroups())}
	}
	if x.Rule = ruleOf(p); x.Rule != "" {
		x.Columns, x.Filter, x.Partial = p.Plan.Describe()
	}
	if p.Job == nil {
		return x, nil
	}
	x.RowGroups.Read = len(p.Job.Candidates(split.Range{Rows: x.Rows}))
	program, err := p.Job.Program(kernels.CPU)
	if err == nil {
		x.RowProgram = program.RowProgram()
	}
	return x, err
}

// Finding is the state of one thing that a device needs, and how to put it right.
type Finding = device.Finding

// Diagnosis is what a machine has and lacks.
type Diagnosis struct {
	// DuckDB is the version that is built in.
	DuckDB string `json:"duckdb"`
	// Device is the best that works: CUDA, CPU or None.
	Device Device    `json:"device"`
	CUDA   []Finding `json:"cuda"`
	CPU    []Finding `json:"cpu"`
}

// Diagnose looks for all that the devices need. If there is a GPU, it has to pass its self-test.
func Diagnose(ctx context.Context, opts Options) Diagnosis {
	d := Diagnosis{DuckDB: host.Version(), Device: None, CUDA: cuda.Diagnose(ctx, opts.cuda()), CPU: cpu.Diagnose(ctx, opts.cpu())}
	ds := newDevices(opts.withDefaults())
	defer func() { _ = ds.close() }() // it has nothing more to tell
	if gpu, err := ds.find(CUDA); err == nil {
		finding := Finding{Name: "self-test", OK: true, Detail: "the kernels give DuckDB's answers"}
		if err := gpu.admit(ctx); err != nil {
			finding = Finding{Name: "self-test", Detail: err.Error(), Fix: "update the NVIDIA driver or NVRTC; `dsbench check --device cuda` shows what differs"}
		}
		d.CUDA = append(d.CUDA, finding)
	}
	works := func(findings []Finding) bool {
		return !slices.ContainsFunc(findings, func(f Finding) bool { return !f.OK })
	}
	switch {
	case works(d.CUDA):
		d.Device = CUDA
	case works(d.CPU):
		d.Device = CPU
	}
	return d
}
