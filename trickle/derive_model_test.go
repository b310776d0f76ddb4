package trickle

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
)

var (
	deriveSeed  = flag.Uint64("derive.seed", 1, "the first seed of the random definitions and histories")
	deriveSeeds = flag.Uint64("derive.seeds", 3, "how many seeds to try")
	deriveKills = flag.Int("derive.kills", 5, "how many refreshing processes to kill")
)

// dice makes definitions and histories. Every relation has the columns k, an integer; g, a text; v, an exact
// number; and x, a DOUBLE. Each x is a multiple of a quarter or is not finite, so DuckDB's own sums do not round.
type dice struct {
	*rand.Rand
	tables []string
}

func (d *dice) of(choices ...string) string { return choices[d.IntN(len(choices))] }

// fill replaces each @ in a template with a relation.
func (d *dice) fill(template string, depth int) string {
	for strings.Contains(template, "@") {
		relation := d.of(d.tables...)
		if depth > 0 && d.IntN(3) > 0 {
			relation = "(" + d.query(depth-1) + ")"
		}
		template = strings.Replace(template, "@", relation, 1)
	}
	return template
}

// query returns one that can be kept incrementally.
func (d *dice) query(depth int) string {
	filter := d.of("", "", " WHERE k % 2 = 0", " WHERE g <> 'b' OR v > 2", " WHERE x IS NOT NULL AND k < 5")
	kind, on := d.of("", "LEFT", "RIGHT", "FULL"), d.of("l.k = r.k", "l.k = r.k AND l.v < r.v", "r.g = l.g AND l.k = r.k", "l.k + 1 = r.k", "l.k IS NOT DISTINCT FROM r.k", "l.k > r.k + 4")
	additive := d.of("count(*)", "count(x)", "sum(v)", "sum(k) FILTER (g = 'a')", "count(*) FILTER (v > 1)", "count_if(k > 2)", "sum(v) - count(g)")
	// The odd factor keeps a value from lying just where rounding turns.
	moment := "round(1.2345678 * " + d.of("avg(v)", "avg(x)", "var_samp(x)", "stddev_pop(v)", "covar_pop(x, k)", "covar_samp(k, v)", "corr(k, x)", "variance(k) FILTER (v > 0)") + ") / 4"
	other := d.of("min(v)", "max(v) + count(*)", "count(DISTINCT k)", "quantile_disc(v, 0.5)", "length(string_agg(g, ',' ORDER BY g))")
	window := d.of("rank() OVER (PARTITION BY g ORDER BY k)", "sum(v) OVER (PARTITION BY k)", "count(*) OVER (PARTITION BY k % 2, g ORDER BY v)",
		"max(v) OVER (PARTITION BY g) + count(x) OVER (PARTITION BY k)")
	return d.fill(d.of(
		"SELECT k, g, v, x FROM @"+filter,
		"SELECT k + 1 AS k, upper(g) AS g, v * 2 AS v, -x AS x FROM @"+filter,
		"SELECT t.* REPLACE (coalesce(g, 'a') AS g) FROM (SELECT k, g, v, x FROM @) t",
		"SELECT DISTINCT k, g, "+d.of("v", "1")+" AS v, 0.5::DOUBLE AS x FROM @"+filter,
		"SELECT k, g, v, x FROM @ UNION "+d.of("ALL", "ALL", "")+" SELECT k, g, k, x FROM @"+filter,
		"SELECT k, g, v, x FROM @ UNION ALL VALUES (1, 'c', 2.5, 1)",
		"SELECT l.k, r.g, l.v + r.v AS v, coalesce(r.x, l.x) AS x FROM @ l "+kind+" JOIN @ r ON "+on,
		"SELECT k, l.g, r.v, l.x FROM @ l "+kind+" JOIN @ r USING (k)",
		"SELECT * FROM (SELECT k, g, v FROM @) l NATURAL "+kind+" JOIN (SELECT g, k, x FROM @) r",
		"SELECT m.k, l.g, r.v, m.x FROM @ l, @ r, @ m WHERE l.k = m.k AND r.k = m.k AND r.g = m.g AND l.v > 1",
		"SELECT k, g, v, x FROM @ l "+d.of("SEMI", "ANTI")+" JOIN @ r ON "+on,
		"SELECT k, g, v, x FROM @ l WHERE "+d.of("", "NOT ")+"EXISTS (FROM @ r WHERE "+on+" AND v > 0)",
		"SELECT k, g, v, x FROM @ WHERE k IN (SELECT "+d.of("k", "max(k)")+" FROM @"+filter+")",
		"SELECT k, g, "+additive+" AS v, "+d.of("sum(x)", moment)+" AS x FROM @"+filter+" GROUP BY "+d.of("ALL", "1, 2", "g, k")+d.of("", " HAVING count(*) > 1"),
		"SELECT k % 3 AS k, 'a' AS g, "+additive+" AS v, "+moment+" AS x FROM @ GROUP BY 1",
		"SELECT count(*)::INTEGER AS k, 'b' AS g, "+d.of(additive, other)+" AS v, sum(x) AS x FROM @"+filter,
		"SELECT max(k) AS k, g, "+other+" AS v, sum(x) AS x FROM @ GROUP BY g"+d.of("", " HAVING v > 1"),
		"SELECT k, g, "+window+" AS v, x FROM @"+filter,
		"SELECT k, g, v, x FROM @ QUALIFY row_number() OVER (PARTITION BY g ORDER BY k, v, x) <= 2",
		"WITH w AS (SELECT k, g, v, x FROM @"+filter+") SELECT w.k, w.g, u.v, u.x FROM w JOIN w u ON w.k = u.k AND w.g < u.g",
	), depth)
}

// rows returns some with an id as well, which is below a bound.
func (d *dice) rows(ids int) string {
	rows := each.Of(d.Perm(ids)[:1+d.IntN(min(ids, 13))], func(id int) string {
		return fmt.Sprintf("(%d, %s::INTEGER, %s::VARCHAR, %s::DECIMAL(6,1), %s::DOUBLE)", id, d.of("NULL", "0", "1", "2", "3", "4", "5", "6"),
			d.of("NULL", "'a'", "'a'", "'b'", "'it''s'"), d.of("NULL", "0", "1", "2.5", "-3", "4"),
			d.of("NULL", "0", "0.25", "-1.5", "3", "3", "7.75", "1024", "1", "2", "5", d.of("'inf'", "'-inf'", "'nan'", "6")))
	})
	return values(strings.Join(rows, ", "), "id, k, g, v, x")
}

// history has the merge tables a and b, the append table c and the plain table p.
type history struct {
	*rig
	*dice
}

func (h history) start() {
	h.write((*Run).Merge, "a", h.rows(16), "id")
	h.write((*Run).Merge, "b", h.rows(8), "id")
	h.write((*Run).Append, "c", h.rows(8))
	h.write((*Run).Replace, "p", h.rows(8))
}

// step makes one change, or does some maintenance.
func (h history) step() {
	table := h.of("a", "a", "b")
	switch h.IntN(16) {
	case 0, 1:
		h.write((*Run).Merge, table, h.widened(table, h.rows(16)))
	case 2, 3, 4, 5:
		h.write((*Run).Upsert, table, h.rows(16)+h.of("", " LIMIT 1", " LIMIT 2"))
	case 6, 7:
		h.write((*Run).Delete, table, h.rows(16)+h.of("", " LIMIT 2"))
	case 8, 9:
		_, err := h.try(RunOptions{}, (*Run).Append, "c", h.rows(12), WriteOptions{RetainRuns: 3 * h.IntN(2)})
		check(h.t, err)
	case 10:
		h.write((*Run).Replace, "p", h.rows(8))
	case 11:
		h.flush()
	case 12:
		h.compact()
	case 13:
		h.checkpoint()
	default:
		h.alter(table)
	}
}

// widened gives rows the columns that a table has gained.
func (h history) widened(table, rows string) string {
	return fmt.Sprintf("(FROM %s LIMIT 0) UNION ALL BY NAME %s", table, rows)
}

func (h history) alter(table string) {
	snapshots, err := h.Snapshots(ctx, table)
	check(h.t, err)
	_, err = h.Run(ctx, RunOptions{}, func(run *Run) (err error) {
		switch choice := h.IntN(4); {
		case choice == 0:
			_, err = run.AddColumn(ctx, table, fmt.Sprint("extra", h.Uint32()), "INTEGER")
		case choice == 1:
			_, err = run.SetType(ctx, table, "k", h.of("BIGINT", "INTEGER"))
		case len(snapshots) > 0:
			_, err = run.Restore(ctx, table, snapshots[h.IntN(len(snapshots))].ID, RestoreOptions{})
		}
		return err
	})
	check(h.t, err)
}

var signless = strings.NewReplacer("-nan", "nan", "-0.0", "0.0")

// equalsQuery holds a derived table to its definition.
func (r *rig) equalsQuery(table, definition string) {
	r.t.Helper()
	rows := func(sql string) string { return sorted(each.Of(query(r.t, r, sql), signless.Replace)) }
	equal(r.t, table+", which is "+definition, rows("FROM "+table), rows(definition))
}

// define derives some tables, of which the later may read the earlier, and returns their definitions.
func (h history) define(count int) map[string]string {
	definitions := map[string]string{}
	for i := range count {
		name, definition := fmt.Sprint("d", count-i), h.query(h.IntN(3)) // against the order of their names
		limited := h.IntN(10) == 0
		if limited {
			definition = "FROM (" + definition + ") ORDER BY ALL LIMIT 5"
		}
		done, err := h.Derive(ctx, name, definition)
		if err != nil || (done.Obstacle != "") != limited || !limited && done.Reason != "the table is new" {
			h.t.Fatalf("%s: %+v, %v", definition, done, err)
		}
		if definitions[name] = definition; done.Inserted < 40 {
			h.tables = append(h.tables, name)
		}
	}
	return definitions
}

func newHistory(t *testing.T, seed uint64) history {
	h := history{newRig(t), &dice{rand.New(rand.NewPCG(seed, 0)), []string{"a", "a", "b", "b", "c", "p"}}}
	h.alwaysHint = seed%2 == 0
	if seed%3 == 0 {
		h.forgetAtOnce()
	}
	h.start()
	return h
}

func TestDerivedModel(t *testing.T) {
	modes := map[RefreshMode]int{}
	for seed := *deriveSeed; seed < *deriveSeed+*deriveSeeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			h := newHistory(t, seed)
			definitions := h.define(6)
			for range 8 {
				for range 1 + h.IntN(3) {
					h.step()
				}
				all, err := h.RefreshDerived(ctx)
				check(t, err)
				equal(t, "the tables refreshed", len(all), len(definitions))
				for _, done := range all {
					// Computing in full would make up for a wrong change, and hide it.
					if modes[done.Mode]++; strings.Contains(done.Reason, "error") || strings.Contains(done.Reason, "fit") || strings.Contains(done.Reason, "state") {
						t.Fatalf("%s: %+v", definitions[done.Table], done)
					}
					h.equalsQuery(done.Table, definitions[done.Table])
				}
			}
			found, err := h.Check(ctx)
			check(t, err)
			equal(t, "the problems", fmt.Sprint(found.Problems), "[]")
		})
	}
	if t.Log(modes); modes[RefreshIncremental] < modes[RefreshFull] {
		t.Errorf("too few refreshes were incremental: %v", modes)
	}
}

const refresherVariable = "DUCKSPLIT_TEST_REFRESHER"

// TestAsARefresher writes and refreshes until it is killed.
func TestAsARefresher(t *testing.T) {
	var seed uint64
	var folder string
	if _, err := fmt.Sscanf(os.Getenv(refresherVariable), "%d %q", &seed, &folder); err != nil {
		t.Skip("TestDerivedAcrossKills starts this one")
	}
	h := history{openRig(t, folder, Options{}, nil), &dice{Rand: rand.New(rand.NewPCG(seed, 1))}}
	for {
		h.step()
		h.write((*Run).Upsert, "a", h.rows(16))
		fmt.Println("refreshing")
		_, err := h.RefreshDerived(ctx)
		check(t, err)
	}
}

func TestDerivedAcrossKills(t *testing.T) {
	h := newHistory(t, *deriveSeed)
	definitions := h.define(5)
	modes, span := map[RefreshMode]int{}, 500*time.Millisecond
	for range *deriveKills {
		victim := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestAsARefresher$")
		victim.Env = append(os.Environ(), fmt.Sprintf("%s=%d %q", refresherVariable, h.Uint64(), h.folder), "TMPDIR="+t.TempDir())
		output, err := victim.StdoutPipe()
		check(t, err)
		check(t, victim.Start())
		line, err := bufio.NewReader(output).ReadString('\n')
		check(t, err)
		equal(t, "the victim's first line", line, "refreshing\n")
		time.Sleep(time.Duration(h.Float64() * float64(span)))
		check(t, victim.Process.Kill())
		refused(t, victim.Wait(), nil, "killed")
		began := time.Now()
		all, err := h.RefreshDerived(ctx)
		check(t, err)
		span = (span + 3*time.Since(began)) / 2 // so the kills are spread over a few refreshes, however fast the machine is
		for _, done := range all {
			modes[done.Mode]++
			h.equalsQuery(done.Table, definitions[done.Table])
		}
	}
	t.Log(modes)
}
