package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"github.com/ducksplit/ducksplit"
)

// plan says what to do with each seed.
type plan struct {
	device ducksplit.Device
	// queries is the most that a seed runs.
	queries int
	// terms, unless it is zero, is the most aggregates, keys, conditions or joins in a shape.
	terms                  int
	joins, analyst, shrink bool
}

const (
	// tableQueries is the number of queries between one table and the next.
	tableQueries = 80
	viewQueries  = 6
	// maxFruitless queries that do not split, with none that does, end a round; so do maxFaults.
	maxFruitless = 10
	maxFaults    = 5
	// maxShapes is how many shapes a seed makes in search of one that has terms left after vetting.
	maxShapes = 3
	// loadSeconds is less than any kernel takes to load, so a quicker query has run a known one.
	loadSeconds = 100e-6
)

// round is the work of one seed: a schema, a shape of query, and many queries of that shape on
// several tables. Compiling the shape's kernel costs as much as fifty of them.
type round struct {
	plan
	seed    uint64
	options ducksplit.Options
	engine  *ducksplit.Engine
	oracle  oracle
	table   table
	sides   []table
	// folders holds that of each table's files.
	folders map[string]string
	// types holds the SQL types of each Arrow schema that the engine has returned.
	types   map[string][]string
	summary *summary
}

// run tries one seed. Its error is the fuzzer's own; the engine's faults are in the summary.
func (p plan) run(ctx context.Context, seed uint64) (_ *summary, err error) {
	random := rand.New(rand.NewPCG(seed, 0))
	g := &generator{Rand: random, schema: newSchema(random)}
	if p.joins {
		g.own, g.sides = g.columns, newSides(random, g.rows)
	}
	r := &round{plan: p, seed: seed, types: map[string][]string{}, summary: newSummary()}
	r.options = ducksplit.Options{Device: p.device, Threads: pick(random, 1, 1, 1, 1, 2, 3)}
	if chance(random, 12) || g.rows > 2000 && chance(random, 40) {
		r.options.DeviceMemory = pick[int64](random, 512<<10, 768<<10, 2<<20)
	}
	if r.options.Device == ducksplit.CUDA {
		r.options.Decode = pick(random, ducksplit.DecodeOnHost, ducksplit.DecodeOnDevice)
	}
	folder, err := os.MkdirTemp("", "ducksplit-fuzz-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	if r.oracle, err = openOracle(); err != nil {
		return nil, err
	}
	defer r.oracle.db.Close()
	if r.engine, err = ducksplit.Open(ctx, r.options); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, r.engine.Close()) }()
	return r.summary, r.play(ctx, g, folder)
}

func (r *round) play(ctx context.Context, g *generator, folder string) error {
	var shape query
	schema, newShape := g.schema, g.shape
	if r.joins {
		newShape = g.joinShape
	} else if r.analyst {
		newShape = g.analystShape
	}
	// A large table's queries cost more, so it gets fewer.
	count := min(r.queries, max(tableQueries, r.queries*4000/(4000+g.rows)))
	for n := range count {
		if n%tableQueries == 0 {
			if err := r.fill(ctx, g.Rand, schema, filepath.Join(folder, fmt.Sprint(n))); err != nil {
				return err
			}
		}
		if n == 0 {
			var valid bool
			for tries := 0; !valid && tries < maxShapes; tries++ {
				shape, valid = r.vet(ctx, newShape(r.terms), chance(g.Rand, 40) && !r.joins && !r.analyst)
			}
			if !valid {
				break
			}
			schema = schema.usedBy(shape.sql(asWritten)) // each column adds to the time for binding
		}
		// Views come last, since the engine binds more slowly once its session has one.
		r.try(ctx, shape, shape.vary(g.Rand, g.rows, n >= count-viewQueries), newMode(g.Rand, g.rows))
		if n >= maxFruitless && r.summary.Counts[split] == 0 || r.summary.faults() >= maxFaults {
			break
		}
	}
	return ctx.Err()
}

// fill gives both sides new tables.
func (r *round) fill(ctx context.Context, random *rand.Rand, s schema, folder string) error {
	r.table, r.sides, r.folders = newTable(random, "t", s), nil, map[string]string{}
	for _, side := range s.sides {
		r.sides = append(r.sides, newTable(random, side.name, schema{rows: side.rows, columns: s.columns}))
	}
	for _, t := range append(r.sides, r.table) {
		r.folders[t.name] = filepath.Join(folder, t.name)
		path, err := t.write(ctx, r.oracle, r.folders[t.name])
		if err != nil {
			return fmt.Errorf("write the table: %w", err)
		}
		if err := r.engine.Register(ctx, t.name, path); err != nil {
			return err
		}
		r.summary.Counts[tables]++
	}
	clear(r.summary.seen)
	return nil
}

func newMode(r *rand.Rand, rows int) mode {
	some := 1 + r.IntN(max(rows, 1))
	m := mode{boundary: min(rows, pick(r, some, some, some, some, some, rows, rows, pick(r, 0, 1, max(rows-1, 0), 2048, 32, 33)))}
	m.racing, m.cold, m.pin, m.transient = chance(r, 5), chance(r, 30), chance(r, 2), chance(r, 25)
	return m
}

// lazy matches the operators that may or may not evaluate an operand.
var lazy = regexp.MustCompile(` (AND|OR|IN) `)

// vet leaves out the terms that would waste the rest: those that do not bind, those that the engine
// refuses, which are tried alone, and those that fail, of which a risky shape keeps one.
func (r *round) vet(ctx context.Context, shape query, risky bool) (query, bool) {
	var kept []term
	for _, p := range shape.terms {
		alone := query{terms: []term{p}, joins: shape.joins, from: shape.from, aliased: true}
		switch p.role {
		case conjunct:
			alone.terms = append(alone.terms, term{output: output{sql: "count(*)"}, role: aggregate})
		case sortKey, shown:
			alone.terms, alone.limit = append(alone.terms, term{output: output{sql: position}, role: sortKey}), " LIMIT 100000"
		}
		_, err := r.oracle.ask(ctx, alone.sql(asWritten))
		if err == nil && !risky {
			err, _ = r.oracle.unoptimised(ctx, alone.sql(asWritten))
		}
		if err != nil {
			if !isValueError(err) {
				r.summary.Unbound[gist(err.Error())]++
				continue
			}
			if !risky || p.role == shown || lazy.MatchString(p.sql) {
				continue
			}
			risky = false
		}
		if x, err := r.engine.Explain(ctx, alone.sql(asWritten), ducksplit.QueryOptions{}); err != nil || !x.Splittable {
			if r.joins && alone.has(sortKey) { // its rows may tie
				r.summary.Reasons[gist(x.Grounds)]++
			} else {
				r.try(ctx, alone, alone, mode{boundary: r.table.rows})
			}
			continue
		}
		kept = append(kept, p)
	}
	return shape.with(kept...)
}

// try judges and counts a query, unless it has been run on this table already.
func (r *round) try(ctx context.Context, shape, q query, m mode) {
	t, sql := r.summary, q.sql(asWritten)
	if t.seen[sql] {
		return
	}
	t.seen[sql] = true
	t.Counts[queries]++
	o, f := r.judge(ctx, q, m)
	switch {
	case f != nil:
		r.record(ctx, q, m, f)
	case o.remark != "":
		t.Remarks[o.remark]++
	case o.report.Split:
		if r.joins && !joined(o.report) {
			t.Remarks[noJoin]++
			break
		}
		t.Counts[split]++
		t.Rules[o.report.Rule]++
		t.Shapes[digest(shape.sql(asWritten))]++
		if o.report.Device.ResidentRows > 0 {
			t.Counts[resident]++
		}
		if o.report.Device.CompileSeconds < loadSeconds && len(t.Kernels) > 0 {
			break
		}
		if x, err := r.engine.Explain(ctx, sql, ducksplit.QueryOptions{}); err == nil {
			for _, part := range append(x.Parts, ducksplit.PartExplanation{Explanation: x}) {
				if part.RowProgram != "" {
					t.Kernels[digest(part.RowProgram)]++
				}
			}
		}
	default:
		t.Reasons[gist(o.report.Reason)]++
	}
}

// joined reports whether a device has run a join.
func joined(r ducksplit.Report) bool {
	return r.Split && len(r.Joins) > 0 || slices.ContainsFunc(r.Parts, func(p ducksplit.PartReport) bool { return joined(p.Report) })
}

func (r *round) record(ctx context.Context, q query, m mode, f *fault) {
	if r.summary.Faults[f.kind]++; r.summary.Faults[f.kind] > 1 {
		return
	}
	if r.shrink {
		q, f = shrink(q, f, func(smaller query) *fault {
			_, f := r.judge(ctx, smaller, m)
			return f
		})
	}
	sql := q.sql(asWritten)
	text := fmt.Sprintf("# %.600q\n# %d threads, %+v\n%s", f.detail, r.options.Threads, m, r.table.scenario(sql))
	for _, side := range r.sides {
		text += side.scenario(sql)
	}
	if r.options.DeviceMemory > 0 {
		text += fmt.Sprintf("memory %d\n", r.options.DeviceMemory)
	}
	if text += "query " + sql + "\n"; q.sql(tieBroken) != sql {
		text += "oracle " + q.sql(tieBroken) + "\n"
	}
	r.summary.Examples[f.kind] = r.heading(r.seed, f.kind) + text
}

// heading starts the account of a fault with the command that repeats it.
func (p plan) heading(seed uint64, kind string) string {
	return fmt.Sprintf("# FAULT: %s\n# go run ./internal/fuzz -device %s -queries %d -parts %d -joins=%t -analyst=%t -seed %d -seeds 1\n", kind, p.device, p.queries, p.terms, p.joins, p.analyst, seed)
}
