package ducksplit_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/trickle"
)

// computeAll returns a plan's partials. It and they have been through their files.
func computeAll(t *testing.T, engine *ducksplit.Engine, plan *ducksplit.Plan, opts ducksplit.PartialOptions) (partials []*ducksplit.Partial, err error) {
	plan, err = ducksplit.ReadPlan(plan.Bytes())
	must(t, err)
	for i := range plan.Shards() {
		partial, report, err := engine.Partial(t.Context(), plan, i, opts)
		if err != nil {
			return nil, err
		}
		if opts.Share != nil && report.Rows > 1 && !report.Split {
			t.Errorf("shard %d has not used the device: %+v", i, report)
		}
		partial, err = ducksplit.ReadPartial(t.Context(), fmt.Sprint("p", i), partial.Bytes())
		must(t, err)
		partials = append(partials, partial)
	}
	return partials, nil
}

// sharding plans on one engine, and leaves the rest to another that knows no table.
type sharding struct {
	*testing.T
	planner, worker *ducksplit.Engine
	opts            ducksplit.PartialOptions
}

func newSharding(t *testing.T, path string) sharding {
	opts := ducksplit.Options{Device: ducksplit.None, Threads: 1}
	return sharding{T: t, planner: open(t, opts, path), worker: open(t, opts, "")}
}

func (s sharding) plan(sql string, shards int, args ...ducksplit.Arg) (*ducksplit.Plan, []*ducksplit.Partial) {
	s.Helper()
	plan, err := s.planner.Plan(s.Context(), sql, ducksplit.PlanOptions{Shards: shards}, args...)
	must(s, err)
	partials, err := computeAll(s.T, s.worker, plan, s.opts)
	must(s, err)
	return plan, partials
}

func (s sharding) gives(want answer, plan *ducksplit.Plan, partials ...*ducksplit.Partial) {
	s.Helper()
	result, err := s.worker.Combine(s.Context(), plan, partials...)
	must(s, err)
	got := answerOf(s.T, result)
	if difference := (comparison{ordered: strings.Contains(plan.SQL(), "ORDER BY")}).difference(got, want); difference != "" {
		s.Errorf("%s: %s", plan.SQL(), difference)
	}
}

func (s sharding) check(want answer, sql string, shards int, args ...ducksplit.Arg) {
	s.Helper()
	plan, partials := s.plan(sql, shards, args...)
	slices.Reverse(partials)
	s.gives(want, plan, partials...)
}

func (s sharding) exec(sql string) {
	s.Helper()
	_, _, err := ask(s.planner, sql, ducksplit.QueryOptions{})
	must(s, err)
}

func wantError(t *testing.T, err, kind error, pattern string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) || !regexp.MustCompile(pattern).MatchString(err.Error()) {
		t.Errorf("got %v, want %v that says %q", err, kind, pattern)
	}
}

// ties has equal values in every file, and hive partitions. One file has no rows.
func ties(t *testing.T, o *oracle) string {
	folder := t.TempDir()
	for p, rows := range []string{"0, 5000", "0, 0", "5000, 5003", "5003, 9000"} {
		must(t, os.Mkdir(fmt.Sprintf("%s/p=%d", folder, p), 0o700))
		o.write(fmt.Sprintf("%s/p=%d/a[1].parquet", folder, p), `SELECT i, i % 7 AS k, i * 31 % 10 AS v, CASE WHEN i % 5 > 0 THEN 'a long word, ' || i END AS s,
			TIMESTAMPTZ '2024-01-01 00:00:00+00' + INTERVAL (i) MINUTE AS tz FROM range(`+rows+`) r(i)`, "ROW_GROUP_SIZE 2048")
	}
	o.view(folder + "/*/*.parquet")
	return folder
}

func TestShardsBreakTiesByPosition(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o := newOracle(t)
		s := newSharding(t, ties(t, o))
		s.opts = ducksplit.PartialOptions{Device: device, Share: ducksplit.Share(0.6)}
		s.check(o.answer("SELECT k, first(s), last(s), first(i ORDER BY v DESC, i) AS best, sum(p) FROM t GROUP BY k"),
			"SELECT k, first(s), last(s), arg_max(i, v) AS best, sum(p) FROM t GROUP BY k", 3)
		s.check(o.answer("SELECT i, s FROM t ORDER BY v, i LIMIT 700 OFFSET 3"), "SELECT i, s FROM t ORDER BY v LIMIT 700 OFFSET 3", 3)
	})
}

func TestPlansFixTheirContext(t *testing.T) {
	t.Parallel()
	o := newOracle(t)
	s := newSharding(t, ties(t, o))
	for _, sql := range []string{"SET TimeZone = 'Asia/Kathmandu'", "SET integer_division = true", "SET default_order = 'DESC'", "CREATE VIEW few AS FROM t WHERE k < 3"} {
		s.exec(sql)
		o.exec(sql)
	}
	const days = "SELECT day(tz) AS day, min(tz), sum(i / 7) FROM few WHERE v > %s AND tz > %s GROUP BY ALL ORDER BY 1"
	s.check(o.answer(fmt.Sprintf(days, "2", "'2024-01-02'")), fmt.Sprintf(days, "?", "?"), 2, ducksplit.Value(2), ducksplit.Value("2024-01-02"))
	const nested = `WITH g AS (SELECT k, sum(i) AS n FROM t GROUP BY k)
		SELECT k, rank() OVER (ORDER BY n), n - (SELECT max(i) FROM t WHERE p = 2) FROM g ORDER BY k`
	s.check(o.answer(nested), nested, 3)

	plan, partials := s.plan(`SELECT us = epoch_us(current_timestamp), n
		FROM (SELECT epoch_us(now()) + i % 1 AS us, count(*) AS n FROM t WHERE tz < current_date GROUP BY ALL), range(1)`, 2)
	result, err := s.worker.Combine(t.Context(), plan, partials...)
	must(t, err)
	if got := answerOf(t, result); fmt.Sprint(got.rows) != "[[true 9000]]" {
		t.Errorf("the shards disagree on the time: %v", got.rows)
	}

	s.exec("CREATE MACRO twice(x) AS 2 * x")
	s.exec("SET VARIABLE least = 3")
	for sql, why := range map[string]string{
		"SELECT median(i) FROM t":                                                   "median",
		"SELECT i FROM t":                                                           "neither aggregates",
		"SELECT count(*) FROM range(3)":                                             "does not read",
		"CREATE TABLE u AS SELECT count(*) FROM t":                                  "only a query",
		"SELECT sum(twice(i)) FROM t":                                               "macro",
		"SELECT count(*) FROM t WHERE i > getvariable('least')":                     "variable",
		"SELECT getvariable('least') + (SELECT count(*) FROM t)":                    "variable",
		"FROM (SELECT k, count(*) FROM t GROUP BY k) g JOIN t ON t.i = g.k":         "it also reads t",
		"FROM (SELECT count(*) FROM t) g, duckdb_settings() WHERE name = 'threads'": "it also reads duckdb_settings",
	} {
		_, err := s.planner.Plan(t.Context(), sql, ducksplit.PlanOptions{Shards: 2})
		wantError(t, err, ducksplit.ErrRefused, why)
	}
	if _, err := s.planner.Plan(t.Context(), "SELECT sum(nothing) FROM t", ducksplit.PlanOptions{}); err == nil || errors.Is(err, ducksplit.ErrRefused) {
		t.Errorf("a wrong query gives %v", err)
	}
}

func TestShardsOfEveryInput(t *testing.T) {
	t.Parallel()
	o, folder := newOracle(t), t.TempDir()
	s := newSharding(t, o.write(folder+"/t.parquet", "SELECT i::INTEGER AS i, 'w' || i AS s FROM range(2) r(i)"))
	o.view(folder + "/t.parquet")
	const totals = "SELECT count(*), max(s), var_pop(i), last(i), count(DISTINCT s) FROM t"
	s.check(o.answer(totals), totals, 4) // two of which are empty

	for _, format := range []ducksplit.Format{ducksplit.Arrow, ducksplit.CSV} {
		result, err := s.planner.Query(t.Context(), "FROM t", ducksplit.QueryOptions{})
		must(t, err)
		var file bytes.Buffer
		must(t, result.Export(t.Context(), &file, format))
		result.Release()
		path := folder + "/t." + string(format)
		must(t, os.WriteFile(path, file.Bytes(), 0o600))
		plan, partials := s.plan("SELECT sum(i), max(s) FROM '"+path+"'", 2)
		s.gives(o.answer("SELECT sum(i), max(s) FROM t"), plan, partials...)
		must(t, os.Remove(path))
		_, err = s.worker.Combine(t.Context(), plan, partials...)
		wantError(t, err, ducksplit.ErrChanged, "t."+string(format)+" is gone")
		if format == ducksplit.Arrow {
			must(t, s.planner.RegisterReader(t.Context(), "piped", &file, ducksplit.TextOptions{}))
			_, err = s.planner.Plan(t.Context(), "SELECT sum(i) FROM piped", ducksplit.PlanOptions{})
			wantError(t, err, ducksplit.ErrRefused, "in this process's memory")
		}
	}
	o.write(folder+"/t.parquet", "FROM t LIMIT 0")
	s.check(o.answer(totals), totals, 0)
}

func TestPlanKeepsALakesSnapshot(t *testing.T) {
	t.Parallel()
	ctx, folder, o := t.Context(), t.TempDir(), newOracle(t)
	lake, err := trickle.Open(ctx, folder, trickle.Options{})
	must(t, err)
	defer lake.Close()
	merge := func(state string) {
		_, err := lake.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
			_, err := run.Merge(ctx, "t", trickle.SQL(state), trickle.WriteOptions{Key: []string{"id"}, RowGroupRows: 2048})
			return err
		})
		must(t, err)
	}
	const first = "SELECT i AS id, i % 7 AS k FROM range(5000) r(i)"
	const planned = "SELECT *, CASE WHEN id = 4 THEN 'inlined' END AS note FROM (" + first + ") WHERE id % 13 <> 12"
	merge(first)
	merge(planned)
	s := newSharding(t, "")
	s.planner = open(t, ducksplit.Options{Lake: ducksplit.LakeOptions{Folder: folder}}, "")
	const sql = "SELECT k, count(*), sum(id), max(note) FROM t GROUP BY k"
	plan, err := s.planner.Plan(ctx, sql, ducksplit.PlanOptions{Shards: 3})
	must(t, err)
	merge(planned + " AND id > 2000")
	partials, err := computeAll(t, s.worker, plan, ducksplit.PartialOptions{Device: ducksplit.CPU, Share: ducksplit.Share(0.5), Roots: []string{folder}})
	must(t, err)
	o.exec("CREATE TABLE t AS " + planned)
	s.gives(o.answer(sql), plan, partials...)
}

func TestCombineChecksItsPartials(t *testing.T) {
	t.Parallel()
	ctx, o, path := t.Context(), newOracle(t), t.TempDir()+"/t.parquet"
	s := newSharding(t, o.write(path, "SELECT i, i % 3 AS k FROM range(100) r(i)"))
	o.view(path)
	const sql = "SELECT k, sum(i) FROM t GROUP BY k"
	plan, p := s.plan(sql, 3)
	_, other := s.plan(sql, 1)
	s.gives(o.answer(sql), plan, p[2], p[0], p[2], p[1], p[0])

	db, err := catalog.Open(catalog.Options{})
	must(t, err)
	defer db.Close()
	halves, err := shard.Env{DB: db}.Merge(ctx, plan, p[:2], shard.Merging{Shards: shard.Span{End: 2}, Partition: host.Partition{Of: 1}, Partitions: 2})
	must(t, err)
	s.gives(o.answer(sql), plan, p[2], halves[1], halves[0])
	failed, err := plan.Failed(1, errors.New("no <luck>"))
	must(t, err)
	failed, err = ducksplit.ReadPartial(ctx, "f", failed.Bytes())
	must(t, err)
	refuses := func(kind error, pattern string, partials ...*ducksplit.Partial) {
		t.Helper()
		_, err := s.worker.Combine(ctx, plan, partials...)
		wantError(t, err, kind, pattern)
	}
	refuses(ducksplit.ErrCoverage, "gap.* shards 0 to 2$")
	refuses(ducksplit.ErrCoverage, "gap.* shard 0, shard 2$", p[1], p[1], p[1])
	refuses(ducksplit.ErrCoverage, "gap.* shards 0 to 1 in partition 0 of 2", p[2], halves[1])
	refuses(ducksplit.ErrCoverage, "overlap in shard 1", p[1], p[2], halves[0], halves[1])
	refuses(ducksplit.ErrCoverage, "p0 is of another plan", p[1], p[2], other[0])
	refuses(mergerule.ErrFailedPartial, "shard 1 has failed, says f: no <luck>", p[0], failed)

	data := p[0].Bytes()
	reader, err := ipc.NewFileReader(bytes.NewReader(data))
	must(t, err)
	if header, _ := reader.Schema().Metadata().GetValue("ducksplit.partial"); !strings.Contains(header, plan.ID()+`","shards":{"first":0,"end":1},"first_row":0,"rows":33,`) {
		t.Errorf("Arrow reads the header %s", header)
	}
	for at := range data {
		flipped := slices.Clone(data)
		flipped[at] ^= 4
		_, errFlipped := ducksplit.ReadPartial(ctx, "x", flipped)
		if _, errCut := ducksplit.ReadPartial(ctx, "x", data[:at]); !errors.Is(errFlipped, ducksplit.ErrDamaged) || errCut == nil {
			t.Fatalf("with damage at byte %d: %v, %v", at, errFlipped, errCut)
		}
	}
	_, err = ducksplit.ReadPartial(ctx, "x", plan.Bytes())
	wantError(t, err, nil, "x is not a partial")

	// The same size and the same time do not hide a change.
	info, err := os.Stat(path)
	must(t, err)
	contents, err := os.ReadFile(path)
	must(t, err)
	contents[40] ^= 1
	must(t, errors.Join(os.WriteFile(path, contents, 0o600), os.Chtimes(path, time.Time{}, info.ModTime())))
	refuses(ducksplit.ErrChanged, "t.parquet has changed", p...)
	_, _, err = s.worker.Partial(ctx, plan, 0, ducksplit.PartialOptions{})
	wantError(t, err, ducksplit.ErrChanged, "t.parquet has changed")
}

// edited returns a plan with some of its text replaced, and the id that goes with that.
func edited(t *testing.T, plan *ducksplit.Plan, old, replacement string) (*ducksplit.Plan, error) {
	var compact bytes.Buffer
	must(t, json.Compact(&compact, plan.Bytes()))
	if !strings.Contains(compact.String(), old) {
		t.Fatalf("%s lacks %s", &compact, old)
	}
	text := strings.NewReplacer(old, replacement, plan.ID(), "").Replace(compact.String()) + "\n"
	return ducksplit.ReadPlan([]byte(strings.Replace(text, `"id":""`, fmt.Sprintf(`"id":"%x"`, sha256.Sum256([]byte(text))), 1)))
}

func TestPlansAreNotTrusted(t *testing.T) {
	t.Parallel()
	ctx, o, folder := t.Context(), newOracle(t), t.TempDir()
	root, private := folder+"/data", folder+"/data-private"
	must(t, errors.Join(os.Mkdir(root, 0o700), os.Mkdir(private, 0o700), os.Symlink(private, root+"/link"), os.Symlink(root, folder+"/alias")))
	s := newSharding(t, o.write(root+"/t.parquet", "SELECT 1 AS i, 2 AS spare"))
	secret := o.write(private+"/t.parquet", "SELECT 1 AS hidden")
	s.opts.Roots = []string{folder + "/alias"}
	plan, partials := s.plan("SELECT max(i) AS m FROM t", 1)
	const query = `SELECT max(i) AS m FROM  ducksplit_table AS \"t\" `
	for _, c := range []struct {
		old, replacement string
		kind             error
		says             string
	}{
		{root, private, ducksplit.ErrOutside, "outside"},
		{root, root + "/link", ducksplit.ErrOutside, "outside"},
		{root, root + "/link/none", ducksplit.ErrOutside, "outside"},
		{root, root + "/none/../../data-private", ducksplit.ErrOutside, "outside"},
		{root, "data", ducksplit.ErrDamaged, "not absolute"},
		{query, "COPY (" + query + ") TO '" + root + "/out.csv'", ducksplit.ErrDamaged, "read-only"},
		{query, query + "; SELECT 1", ducksplit.ErrDamaged, "read-only"},
		{query, query + ", read_parquet('" + secret + "')", ducksplit.ErrDamaged, "also reads read_parquet"},
		{query, query + "WHERE i IN (FROM '" + secret + "')", ducksplit.ErrDamaged, "also reads"},
		{query, strings.Replace(query, "max", "min", 1), ducksplit.ErrVersion, "another plan"},
		{`"spare","type":"INTEGER"`, `"spare","type":"INTEGER) AS a, CAST(NULL AS INTEGER"`, ducksplit.ErrDamaged, "types"},
		{`"Calendar":"gregorian"`, `"Calendar":"gregorian","Log_query_path":"` + root + `/log"`, nil, "not a setting"},
		{`"cuts":[0,1]`, `"cuts":[0,2]`, ducksplit.ErrDamaged, "shards"},
		{`"version":1`, `"version":2`, ducksplit.ErrVersion, "format is 2"},
	} {
		changed, err := edited(t, plan, c.old, c.replacement)
		if err == nil {
			_, _, err = s.worker.Partial(ctx, changed, 0, s.opts)
		}
		wantError(t, err, c.kind, c.says)
	}
	if left, _ := filepath.Glob(root + "/*"); len(left) != 2 {
		t.Errorf("a plan has written: %v", left)
	}
	for _, damaged := range [][]byte{plan.Bytes()[:300], bytes.Replace(plan.Bytes(), []byte("max"), []byte("min"), 2)} {
		_, err := ducksplit.ReadPlan(damaged)
		wantError(t, err, ducksplit.ErrDamaged, "plan the query again")
	}
	_, err := ducksplit.ReadPlan(partials[0].Bytes())
	wantError(t, err, nil, "not a plan")
	_, _, err = s.worker.Partial(ctx, plan, 1, s.opts)
	wantError(t, err, nil, "has shard 0, and no shard 1")
}
