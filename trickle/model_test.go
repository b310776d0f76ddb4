package trickle

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/expire"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// world is the model's lake: for each table, the value of each key. Zero is NULL.
type world map[string]map[int]int

// The tables, one of each kind. The plain one is written by its own step, the others by "ingest".
var modelTables = []string{"merged", "appended", "plain"}

func (w world) clone() world {
	c := world{}
	for _, name := range modelTables {
		c[name] = map[int]int{}
		maps.Copy(c[name], w[name])
	}
	return c
}

func modelRows(table map[int]int) (rows []string) {
	for k, v := range table {
		rows = append(rows, strings.Replace(fmt.Sprint(k, " ", v), " 0", " NULL", 1))
	}
	return rows
}

func modelInput(table map[int]int) Input {
	rows := []string{"(0, 0)"}
	for _, k := range slices.Sorted(maps.Keys(table)) {
		rows = append(rows, fmt.Sprintf("(%d, %d)", k, table[k]))
	}
	return SQL("SELECT k, nullif(v, 0) AS v " + values(sqltext.Commas(rows), "k, v") + " WHERE k > 0")
}

// modelStep is what the model knows of a step: its last freshness, and the world before that run, which
// was a snapshot.
type modelStep struct {
	freshness time.Time
	before    world
	snapshot  int
}

// model runs a lake beside plain maps.
type model struct {
	*rig
	history []world // by snapshot
	steps   map[string]*modelStep
	// seen is the consumer's own copy of the tables, and seenBefore that of before its last run.
	seen, seenBefore map[string][]string
	read             time.Time
	// oldest is the first snapshot that has not expired.
	oldest int
	// between has the snapshots in the middle of a change that is undone, with the name that a table has there.
	between map[int][2]string
}

func (m *model) now() world { return m.history[len(m.history)-1] }

func drawRows(t *rapid.T, first, last int) map[int]int {
	return rapid.MapOfN(rapid.IntRange(first, last), rapid.IntRange(0, 2), 0, 8).Draw(t, "rows")
}

// change makes a random write to a table, and to the model's.
func change(t *rapid.T, run *Run, name string, table map[int]int) (Result, error) {
	keyed := WriteOptions{Key: []string{"k"}}
	if name == "appended" {
		rows := drawRows(t, 1, 60)
		maps.DeleteFunc(rows, func(k, _ int) bool { _, taken := table[k]; return taken })
		maps.Copy(table, rows)
		return run.Append(ctx, name, modelInput(rows), keyed)
	}
	rows := drawRows(t, 1, 12)
	switch rapid.SampledFrom([]string{"whole", "upsert", "upsert", "delete", "update"}).Draw(t, "write") {
	case "whole":
		if rapid.Bool().Draw(t, "afresh") {
			clear(table)
		}
		if maps.Copy(table, rows); name == "plain" {
			return run.Replace(ctx, name, modelInput(table), WriteOptions{})
		}
		keyed.ClusterBy = rapid.SampledFrom([][]string{nil, {"v"}, {"v", "k"}}).Draw(t, "clustering")
		keyed.RetainRuns = rapid.SampledFrom([]int{0, 0, 2}).Draw(t, "retention")
		return run.Merge(ctx, name, modelInput(table), keyed)
	case "upsert":
		maps.Copy(table, rows)
		return run.Upsert(ctx, name, modelInput(rows), keyed)
	case "delete":
		maps.DeleteFunc(table, func(k, _ int) bool { _, gone := rows[k]; return gone })
		return run.Delete(ctx, name, modelInput(rows), keyed)
	}
	every := rapid.IntRange(1, 4).Draw(t, "every")
	for k, v := range table {
		if k%every == 0 {
			table[k] = v%2 + 1
		}
	}
	return run.Update(ctx, name, map[string]string{"v": "coalesce(v, 0) % 2 + 1"}, fmt.Sprint("k % ", every, " = 0"), WriteOptions{})
}

func (m *model) run(t *rapid.T) {
	name := rapid.SampledFrom([]string{"ingest", "ingest", "publish"}).Draw(t, "step")
	tables := map[string][]string{"ingest": modelTables[:2], "publish": modelTables[2:]}[name]
	step, next := *m.steps[name], m.now().clone()
	retry := step.before != nil && step.snapshot >= m.oldest && rapid.Bool().Draw(t, "retry")
	if retry {
		for _, table := range tables {
			next[table] = maps.Clone(step.before[table])
		}
	} else {
		step = modelStep{step.freshness.Add(time.Hour), m.now(), len(m.history) - 1}
	}
	abandoned := errors.New("abandoned")
	outcome, err := m.Run(ctx, RunOptions{Step: name, Freshness: step.freshness}, func(run *Run) error {
		for i := range rapid.IntRange(0, 3).Draw(t, "writes") {
			table := rapid.SampledFrom(tables).Draw(t, "table")
			result, err := change(t, run, table, next[table])
			check(t, err)
			if i == 0 {
				equal(t, "changed", result.Changed, !maps.Equal(next[table], m.now()[table]))
				equal(t, "growth", int(result.Inserted-result.Deleted), len(next[table])-len(m.now()[table]))
			} else {
				equal(t, "the run's own writes", sorted(query(t, run, "FROM "+table)), sorted(modelRows(next[table])))
			}
		}
		if rapid.IntRange(0, 9).Draw(t, "abandon") == 9 {
			return abandoned
		}
		return nil
	})
	if errors.Is(err, abandoned) {
		return
	}
	check(t, err)
	*m.steps[name] = step
	// A plain table that was replaced and then changed back is still republished.
	if differs := !maps.EqualFunc(next, m.now(), maps.Equal); differs || name == "ingest" {
		equal(t, "a snapshot was made", outcome.Changed, differs)
	}
	if outcome.Changed {
		m.history = append(m.history, next)
	}
	equal(t, "snapshot", outcome.Snapshot, int64(len(m.history)-1))
}

// consume brings the consumer's copy up to date by deltas alone.
func (m *model) consume(t *rapid.T) {
	if m.seenBefore == nil || !rapid.Bool().Draw(t, "retry") {
		m.read, m.seenBefore = m.read.Add(time.Hour), m.seen
	}
	m.seen = maps.Clone(m.seenBefore)
	table := rapid.SampledFrom(modelTables).Draw(t, "table")
	_, err := m.Run(ctx, RunOptions{Step: "consumer", Freshness: m.read}, func(run *Run) error {
		changed, err := run.Changed(ctx, table)
		check(t, err)
		d, err := run.Delta(ctx, table)
		check(t, err)
		if d.IsFull {
			m.seen[table] = nil
		}
		want := modelRows(m.now()[table])
		rows, err := d.ZSet(ctx)
		zset := texts(t, rows, err)
		equal(t, "state plus delta", sorted(zset), sorted(difference(m.seen[table], want)))
		if !d.IsFull && len(zset) > 0 {
			equal(t, "changed", changed, true)
		}
		m.seen[table] = want
		return nil
	})
	check(t, err)
}

// maintain does some maintenance, whose snapshots hold what the last did, under the same row ids.
func (m *model) maintain(t *rapid.T) {
	last := len(m.history) - 1
	table := rapid.SampledFrom(modelTables).Draw(t, "table")
	before := m.identified(table, int64(last))
	var err error
	switch rapid.SampledFrom([]string{"flush", "compact", "checkpoint", "expire"}).Draw(t, "maintenance") {
	case "flush":
		_, err = m.Flush(ctx, table)
	case "compact":
		_, err = m.Compact(ctx, table, CompactOptions{})
	case "checkpoint":
		_, err = m.Checkpoint(ctx)
	default:
		// An age cannot single out a snapshot, so this goes beneath the checkpoint.
		m.oldest = rapid.IntRange(m.oldest, last).Draw(t, "oldest")
		_, _, err = expire.Snapshots(ctx, m.lake, m.at(int64(m.oldest)).Snapshot().Time.Add(-time.Microsecond))
		check(t, err)
		_, err = expire.DeleteReleased(ctx, m.lake, time.Now())
	}
	check(t, err)
	for head := m.head(); int64(len(m.history)) <= head; {
		m.history = append(m.history, m.now())
	}
	equal(t, "rows and their ids", sorted(m.identified(table, Latest)), sorted(before))
	from := rapid.IntRange(m.oldest, last).Draw(t, "from")
	m.checkSnapshot(t, from)
	if d, err := m.at(Latest).Delta(ctx, table, int64(from)); err != nil || !d.IsFull {
		check(t, err)
		rows, err := d.ZSet(ctx)
		equal(t, "delta", sorted(texts(t, rows, err)), sorted(difference(modelRows(m.history[from][table]), modelRows(m.now()[table]))))
	}
}

// alter restores a table, or changes its definition. A change that the model's writes could not follow is
// undone by the next commit.
func (m *model) alter(t *rapid.T) {
	name, last := rapid.SampledFrom(modelTables).Draw(t, "table"), len(m.history)-1
	commit := func(w world, edits ...edit) Result {
		result := m.edit(edits...)
		for head := m.head(); int64(len(m.history)) <= head; {
			m.history = append(m.history, w)
		}
		m.checkSnapshot(t, len(m.history)-1)
		return result
	}
	leave := func(as string, edits ...edit) {
		m.between[last+1] = [2]string{name, as}
		commit(m.now(), edits...)
	}
	switch rapid.SampledFrom([]string{"restore", "restore", "type", "column", "name", "key", "drop"}).Draw(t, "alteration") {
	case "restore":
		from := rapid.IntRange(m.oldest, last).Filter(func(s int) bool { return m.between[s][0] == "" }).Draw(t, "from")
		next, had := m.now().clone(), len(m.now()[name])
		next[name] = m.history[from][name]
		result := commit(next, restoreTable(name, int64(from)))
		equal(t, "growth", int(result.Inserted-result.Deleted), len(next[name])-had)
	case "type":
		commit(m.now(), setType(name, rapid.SampledFrom([]string{"k", "v"}).Draw(t, "column"), rapid.SampledFrom([]string{"BIGINT", "INTEGER"}).Draw(t, "type")))
	case "column":
		leave(name, renameColumn(name, "v", "w"))
		commit(m.now(), renameColumn(name, "w", "v"))
	case "name":
		leave("other", renameTable(name, "other"))
		commit(m.now(), renameTable("other", name))
	case "key":
		edits := []edit{func(r *Run) (Result, error) { return r.AddColumn(ctx, name, "x", "BIGINT") }, setKey(name)}
		if name != "appended" {
			edits = append(edits[:1], func(r *Run) (Result, error) {
				return r.Update(ctx, name, map[string]string{"x": "-k"}, "", WriteOptions{})
			}, setKey(name, "x"))
		}
		leave(name, edits...)
		commit(m.now(), setKey(name, "k"), dropColumn(name, "x"))
	default:
		leave("", dropTable(name))
		commit(m.now(), restoreTable(name, int64(last)))
	}
	for _, step := range m.steps { // the model retries only a run that nothing else has followed
		step.before = nil
	}
}

func (m *model) checkSnapshot(t *rapid.T, snapshot int) {
	var want, selects []string
	for name, table := range m.history[snapshot] {
		as := name
		if m.between[snapshot][0] == name {
			if as = m.between[snapshot][1]; as == "" {
				equal(t, "tables", len(m.at(int64(snapshot)).names.txn.Tables), len(modelTables)-1)
				continue
			}
		}
		selects = append(selects, fmt.Sprintf("SELECT '%s', k, v FROM %s t(k, v)", name, as))
		want = append(want, each.Of(modelRows(table), func(row string) string { return name + " " + row })...)
	}
	equal(t, fmt.Sprint("snapshot ", snapshot), sorted(query(t, m.at(int64(snapshot)), strings.Join(selects, " UNION ALL "))), sorted(want))
}

// For a longer search: go test ./trickle -run Model -rapid.checks 500 -rapid.seed 0
func TestAgainstAModel(t *testing.T) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.checks": "8", "rapid.seed": "1", "rapid.nofailfile": "true"} {
		if !given[name] {
			check(t, flag.Set(name, value))
		}
	}
	parent := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		folder, err := os.MkdirTemp(parent, "")
		check(t, err)
		m := &model{rig: openRig(t, folder, Options{}, nil), history: []world{nil, world{}.clone()}, seen: map[string][]string{}, read: day(1), oldest: 1,
			between: map[int][2]string{},
			steps:   map[string]*modelStep{"ingest": {freshness: day(1)}, "publish": {freshness: day(1)}}}
		_, err = m.Run(ctx, RunOptions{}, func(run *Run) error {
			keyed := WriteOptions{Key: []string{"k"}}
			_, err1 := run.Merge(ctx, "merged", modelInput(nil), keyed)
			_, err2 := run.Append(ctx, "appended", modelInput(nil), keyed)
			_, err3 := run.Replace(ctx, "plain", modelInput(nil), WriteOptions{})
			return errors.Join(err1, err2, err3)
		})
		check(t, err)
		limit := func(t *rapid.T) {
			check(t, m.Set(ctx, "", lake.InliningLimit, rapid.SampledFrom([]string{"3", "0", "10"}).Draw(t, "limit")))
		}
		limit(t)
		t.Repeat(map[string]func(*rapid.T){"run": m.run, "run too": m.run, "run again": m.run, "consume": m.consume, "limit": limit,
			"maintain": m.maintain, "maintain too": m.maintain, "alter": m.alter, "alter too": m.alter})
		for snapshot := m.oldest; snapshot < len(m.history); snapshot++ {
			m.checkSnapshot(t, snapshot)
		}
		m.checkFormat(0)
		m.isSound()
	})
}
