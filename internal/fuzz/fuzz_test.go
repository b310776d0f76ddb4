package main

import (
	"cmp"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/each"
)

func TestSeeds(t *testing.T) {
	for device, seeds := range map[ducksplit.Device][]uint64{ducksplit.CPU: {1, 2, 4, 6, 11, 12}, ducksplit.CUDA: {7, 8, 9}} {
		t.Run(string(device), func(t *testing.T) {
			if device == ducksplit.CUDA && os.Getenv("DUCKSPLIT_TEST_CUDA") == "" {
				t.Skip("skipped: DUCKSPLIT_TEST_CUDA names no CUDA toolkit")
			}
			t.Parallel()
			total := newSummary()
			for i, seed := range append(seeds, 3, 5, 1, 2, 3, 4, 5, 6) {
				p := plan{device: device, queries: 25, joins: i >= len(seeds), shrink: true}
				if i >= len(seeds)+2 {
					p.queries, p.joins, p.analyst = 5, false, true
				}
				one, err := p.run(t.Context(), seed)
				if err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
				for _, account := range total.add(one) {
					t.Error(account)
				}
			}
			if total.Counts[split] < 10*len(seeds) {
				t.Errorf("too few queries were split: %s", total)
			}
		})
	}
}

// BenchmarkSeeds shows, with -cpuprofile, where a query's time goes once its kernel is cached.
func BenchmarkSeeds(b *testing.B) {
	total := newSummary()
	for seed := range uint64(b.N) {
		one, err := plan{device: ducksplit.CPU, queries: tableQueries}.run(b.Context(), 1+seed)
		if err != nil {
			b.Fatal(err)
		}
		total.add(one)
	}
	b.ReportMetric(float64(total.Counts[queries])/b.Elapsed().Seconds(), "queries/s")
}

func TestDifference(t *testing.T) {
	key, sum := term{output: output{sql: "k", signless: true}, role: groupKey}, term{output: aggregator("").total("sum", "x"), role: aggregate}
	first := term{output: output{sql: "first(x)"}, role: aggregate}
	ordering := key
	ordering.rank = 1
	rows := func(text string) answer {
		return answer{types: make([]string, 2), rows: each.Of(strings.Split(text, ";"), strings.Fields)}
	}
	for _, c := range []struct {
		terms     []term
		got, want string
		same      bool
	}{
		{[]term{key, first}, "1 5; 2 6", "2 6; 1 5", true},
		{[]term{ordering, first}, "1 5; 2 6", "2 6; 1 5", false},
		{[]term{key, first}, "1 5; 1 5; 2 6", "1 5; 2 6; 2 6", false},
		{[]term{key, first}, "1 5", "1 5; 2 6", false},
		{[]term{key, first}, "-0 5", "0 5", true},
		{[]term{key, first}, "1 -0", "1 0", false},
		{[]term{key, first}, "1 1.0000000000000002", "1 1", false},
		{[]term{key, sum}, "1 1.0000000000000002", "1 1", true},
		{[]term{key, sum}, "1 1.000001", "1 1", false},
		{[]term{key, sum}, "1 1.000001", "1 1 1e-5", true},
		{[]term{key, sum}, "1 1.0001", "1 1 1e-5", false},
		{[]term{key, sum}, "1 NULL", "1 0 1e-5", false},
		{[]term{key, sum}, "1 NaN", "1 1 1e-5", false},
		{[]term{key, sum}, "1 1", "1 +Inf 1e-5", false},
		{[]term{key, sum}, "1 1e+308", "1 +Inf +Inf", true},
	} {
		if f := difference(query{terms: c.terms}, rows(c.got), rows(c.want)); (f == nil) != c.same {
			t.Errorf("%s against %s: fault %v", c.got, c.want, f)
		}
	}
}

// newRound returns a round on a table whose column v has some values of a type.
func newRound(t *testing.T, device ducksplit.Device, typeName, values string) *round {
	engine, err := ducksplit.Open(t.Context(), ducksplit.Options{Device: device})
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	v := column{name: "v", sqlType: sqlType{name: typeName}, values: literals(values), count: len(literals(values))}
	r := &round{
		plan: plan{device: device, shrink: true}, seed: 42, engine: engine, oracle: newOracle(t), types: map[string][]string{}, summary: newSummary(),
		table: table{name: "t", schema: schema{rows: v.count, columns: []column{v}}, files: []file{{0, v.count, "COMPRESSION zstd"}}},
	}
	path, err := r.table.write(t.Context(), r.oracle, t.TempDir())
	must(t, err)
	must(t, engine.Register(t.Context(), "t", path))
	return r
}

func TestErrorsThatAreAllowed(t *testing.T) {
	total := func(sql string) term { return term{output: output{sql: sql}, role: aggregate} }
	where := func(sql string) term { return term{output: output{sql: sql}, role: conjunct} }
	rough := aggregator("").total("sum", "v::DOUBLE")
	for _, c := range []struct {
		typeName, values, remark string
		terms                    []term
	}{
		{"INTEGER", "1 2147483647", bothFail, []term{total("max(v * v)")}},
		{"BIGINT", "1 9223372036854775807", kernelError, []term{total("sum(v + 1)")}},
		{"INTEGER", "1 2147483647 2", unneeded, []term{total("count(*)"), where("(v * v > 0)"), where("(id * id * id * id <> 1)")}},
		{"DECIMAL(38,0)", "9e37 9e37 -9e37", partWay, []term{{output: output{sql: "sum(v)", rough: &rough}, role: aggregate}}},
	} {
		r := newRound(t, ducksplit.CPU, c.typeName, c.values)
		if o, f := r.judge(t.Context(), query{terms: c.terms}, mode{boundary: r.table.rows}); f != nil || o.remark != c.remark {
			t.Errorf("fault %v and remark %q, want %q", f, o.remark, c.remark)
		}
	}
}

// The engine and the oracle are given different rows, which stands in for a fault of the engine's.
func TestAFaultIsFoundAndShrunk(t *testing.T) {
	r, ctx := newRound(t, ducksplit.None, "INTEGER", "5 6 7"), t.Context()
	must(t, r.oracle.exec(ctx, "UPDATE t SET id = 3 WHERE id = 2"))

	q := query{terms: each.Of([]string{"count(*)", "min(id)", "max(id)", "count(v)"}, func(sql string) term {
		return term{output: output{sql: sql}, role: aggregate}
	})}
	r.try(ctx, q, q, mode{racing: true})
	account := r.summary.Examples["a value of max"]
	for _, want := range []string{"-seed 42 ", "\ntable SELECT i::INTEGER AS id FROM range(0, ", "\nquery SELECT max(id) FROM t\n"} {
		if !strings.Contains(account, want) {
			t.Errorf("no %q in the account of %v:\n%s", want, r.summary.Faults, account)
		}
	}
}

// The oracle must agree with itself when the rows come in another order. Otherwise a slack or a
// tie-break is wrong, and would raise false alarms.
func TestTheOrderOfRowsIsAllowedFor(t *testing.T) {
	o, ctx := newOracle(t), t.Context()
	compared := 0
	for seed := range uint64(4) {
		random := rand.New(rand.NewPCG(seed, 3))
		g := &generator{Rand: random, schema: newSchema(random)}
		_, err := newTable(random, "t", g.schema).write(ctx, o, t.TempDir())
		must(t, err)
		must(t, o.exec(ctx, "CREATE OR REPLACE TABLE shuffled AS FROM t ORDER BY hash(id)"))
		for range 100 {
			p := term{output: g.aggregate(), role: aggregate}
			if p.slack == "" && p.tieBroken == "" {
				continue
			}
			q := query{terms: []term{{output: output{sql: "id % 5"}, role: groupKey}, p}}
			written, err := o.ask(ctx, q.sql(asWritten))
			if err != nil {
				continue
			}
			want, err := o.ask(ctx, q.sql(measured))
			must(t, err)
			shuffled, err := o.ask(ctx, strings.Replace(q.sql(measured), " FROM t ", " FROM shuffled ", 1))
			must(t, err)
			if f := cmp.Or(difference(q, written, want), difference(q, shuffled, want)); f != nil {
				t.Errorf("seed %d: %s: %s", seed, q.sql(asWritten), f.detail)
			}
			compared++
		}
	}
	if compared < 100 {
		t.Errorf("only %d aggregates were compared", compared)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newOracle(t *testing.T) oracle {
	o, err := openOracle()
	must(t, err)
	t.Cleanup(func() { must(t, o.db.Close()) })
	return o
}

// A form that never binds would be left out of every query, and so test nothing.
func TestEveryFormBinds(t *testing.T) {
	o := newOracle(t)
	random := rand.New(rand.NewPCG(1, 2))
	g := &generator{Rand: random, schema: schema{rows: 50}}
	for i, sqlType := range sqlTypes {
		name := string(sqlType.class) + strings.Repeat("_", i+1)
		g.columns = append(g.columns, column{name: name, sqlType: sqlType, count: sqlType.room},
			column{name: name + "listed", sqlType: sqlType, values: slices.Concat(sqlType.tame, sqlType.wild), count: len(sqlType.tame) + len(sqlType.wild)})
	}
	if _, err := newTable(random, "t", g.schema).write(t.Context(), o, t.TempDir()); err != nil {
		t.Fatal(err)
	}
	for c, forms := range grammar {
		for _, form := range slices.Concat(forms, anyClass) {
			for range 4 {
				sql := "SELECT " + fill(g.expand(form, c, 0), 0) + " FROM t LIMIT 0"
				if _, err := o.ask(t.Context(), sql); err != nil && !isValueError(err) {
					t.Errorf("%s: %v", sql, err)
				}
			}
		}
	}
}
