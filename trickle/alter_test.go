package trickle

import (
	"errors"
	"fmt"
	"testing"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// edit is a change that a run makes.
type edit func(*Run) (Result, error)

func renameColumn(table, column, name string) edit {
	return func(r *Run) (Result, error) { return r.RenameColumn(ctx, table, column, name) }
}

func dropColumn(table, column string) edit {
	return func(r *Run) (Result, error) { return r.DropColumn(ctx, table, column) }
}

func setType(table, column, sqlType string) edit {
	return func(r *Run) (Result, error) { return r.SetType(ctx, table, column, sqlType) }
}

func setKey(table string, key ...string) edit {
	return func(r *Run) (Result, error) { return r.SetKey(ctx, table, key...) }
}

func renameTable(table, name string) edit {
	return func(r *Run) (Result, error) { return r.RenameTable(ctx, table, name) }
}

func dropTable(table string) edit { return func(r *Run) (Result, error) { return r.Drop(ctx, table) } }

func restoreTable(table string, snapshot int64) edit {
	return func(r *Run) (Result, error) { return r.Restore(ctx, table, snapshot, RestoreOptions{}) }
}

func writing(v verb, table, sql string, opts WriteOptions) edit {
	return func(r *Run) (Result, error) { return v(r, ctx, table, SQL(sql), opts) }
}

// tryEdits makes some changes in one run, and returns the result of the last.
func (r *rig) tryEdits(edits ...edit) (result Result, err error) {
	_, err = r.Run(ctx, RunOptions{}, func(run *Run) (err error) {
		for _, e := range edits {
			result, err = e(run)
		}
		return err
	})
	return result, err
}

func (r *rig) edit(edits ...edit) Result {
	r.t.Helper()
	result, err := r.tryEdits(edits...)
	check(r.t, err)
	return result
}

func (r *rig) refusesEdit(e edit, kind error, words ...string) {
	r.t.Helper()
	head := r.head()
	_, err := r.tryEdits(e)
	refused(r.t, err, kind, words...)
	equal(r.t, "snapshot", r.head(), head)
}

func (r *rig) columnsOf(table string) string {
	return sqltext.Commas(each.Of(r.describe(table).Columns, func(c Column) string { return c.Name + " " + c.Type }))
}

// deltaOf advances the consumer c, and returns its delta.
func (r *rig) deltaOf(table string) (d *Delta, zset string) {
	_, err := r.Run(ctx, RunOptions{Step: "c"}, func(run *Run) (err error) {
		if d, err = run.Delta(ctx, table); err == nil {
			rows, err := d.ZSet(ctx)
			zset = sorted(texts(r.t, rows, err))
		}
		return err
	})
	check(r.t, err)
	return d, zset
}

// stocked returns a lake whose merge table t has a file, an inlined row and an inlined delete.
func stocked(t *testing.T) *rig {
	r := newRig(t)
	r.edit(writing((*Run).Merge, "t", "SELECT i::INTEGER AS id, i::VARCHAR AS code, {'a': i} AS s FROM range(12) r(i)", WriteOptions{Key: byID.Key, ClusterBy: []string{"code"}}))
	r.write((*Run).Upsert, "t", "SELECT 11 AS id, '110' AS code")
	return r
}

func TestAlterationsKeepRowsAndThePast(t *testing.T) {
	for name, c := range map[string]struct {
		edit           edit
		columns, query string
		rewrites       bool
	}{
		"rename":         {renameColumn("t", "code", "Label"), `id INTEGER, Label VARCHAR, s STRUCT("a" BIGINT)`, "max(label::INTEGER)", false},
		"rename the key": {renameColumn("t", "id", "ID"), `ID INTEGER, code VARCHAR, s STRUCT("a" BIGINT)`, "max(id) * 10", false},
		"rename nested":  {renameColumn("t", "s", "r"), `id INTEGER, code VARCHAR, r STRUCT("a" BIGINT)`, "max(r.a) * 10", false},
		"drop":           {dropColumn("t", "code"), `id INTEGER, s STRUCT("a" BIGINT)`, "max(s.a) * 10", false},
		"widen":          {setType("t", "id", "BIGINT"), `id BIGINT, code VARCHAR, s STRUCT("a" BIGINT)`, "max(id) * 10", false},
		"convert":        {setType("t", "code", "SMALLINT"), `id INTEGER, code SMALLINT, s STRUCT("a" BIGINT)`, "max(code)", true},
		"convert a key":  {setType("t", "id", "VARCHAR"), `id VARCHAR, code VARCHAR, s STRUCT("a" BIGINT)`, "max(id::INTEGER) * 10", true},
		"rekey":          {setKey("t", "code", "id"), `id INTEGER, code VARCHAR, s STRUCT("a" BIGINT)`, "max(id) * 10", false},
	} {
		t.Run(name, func(t *testing.T) {
			r := stocked(t)
			r.deltaOf("t")
			before, files := sorted(query(t, r, "FROM t")), len(r.parquetFiles())
			equal(t, "result", r.edit(c.edit), Result{Changed: true})
			equal(t, "columns", r.columnsOf("t"), c.columns)
			equal(t, "it wrote files", len(r.parquetFiles()) > files, c.rewrites)
			d, _ := r.deltaOf("t")
			equal(t, "the delta is full, and not the first", d.IsFull && !d.IsFirst, true)
			r.holds("SELECT count(*) FROM t__base WHERE COLUMNS(*) IS NOT NULL", "12")
			equal(t, "the same state", r.write((*Run).Merge, "t", "FROM t"), Result{})
			r.write((*Run).Delete, "t", "FROM t WHERE id::INTEGER = 3")
			d, _ = r.deltaOf("t")
			equal(t, "the next delta is full", d.IsFull, false)
			r.compact()
			r.holds("SELECT count(*), "+c.query+" FROM t", "11 110")
			r.holds("FROM t AT (VERSION => 2)", before)
			r.edit(restoreTable("t", 2))
			r.holds("FROM t", before)
			equal(t, "restored columns", r.columnsOf("t"), `id INTEGER, code VARCHAR, s STRUCT("a" BIGINT)`)
			equal(t, "a second restore", r.edit(restoreTable("t", 2)), Result{})
			r.checkFormat(0)
			r.isSound()
		})
	}
}

func TestAlterationsRefuseLoss(t *testing.T) {
	r := newRig(t)
	r.edit(writing((*Run).Merge, "t", values("('1', 1.5, '2025-01-01 10:00', 300, '1.5'), ('01', 1.5, NULL, 1, '2')", "id, d, ts, n, x"), WriteOptions{Key: byID.Key, SoftDelete: "gone"}))
	r.write((*Run).Replace, "u", "SELECT 1 AS one")
	r.refusesEdit(setType("t", "d", "INTEGER"), ErrType, "1.5")
	r.refusesEdit(setType("t", "x", "INTEGER"), ErrType, "1.5")
	r.refusesEdit(setType("t", "ts", "DATE"), ErrType, "10:00")
	r.refusesEdit(setType("t", "n", "TINYINT"), ErrType, "300")
	r.refusesEdit(setType("t", "id", "INTEGER"), ErrKey, "more than once")
	r.refusesEdit(setType("t", "n", "INTEGER), (2"), nil, "not a type")
	r.refusesEdit(setType("t", "gone", "INTEGER"), ErrSoftDelete)
	r.refusesEdit(dropColumn("t", "gone"), ErrSoftDelete)
	r.refusesEdit(dropColumn("t", "id"), ErrKey)
	r.refusesEdit(dropColumn("u", "one"), nil, "only column")
	r.refusesEdit(dropColumn("t", "none"), ErrNotFound)
	r.refusesEdit(renameColumn("t", "d", "N"), nil, "already")
	r.refusesEdit(setKey("t", "d"), ErrKey, "1.5")
	r.refusesEdit(setKey("t", "ts"), ErrKey, "NULL")
	r.refusesEdit(setKey("t"), ErrKey)
	r.refusesEdit(renameTable("t", "U"), nil, "already")
	r.refusesEdit(renameTable("t", "u__zset"), nil, "may not end")
	r.refusesEdit(renameTable("t", "other.t"), nil, "schema")
	r.refusesEdit(restoreTable("u", 1), ErrNotFound, "in snapshot 1")
	_, err := r.Run(ctx, RunOptions{Step: "s"}, func(run *Run) error { _, err := run.Drop(ctx, "t"); return err })
	refused(t, err, errStep)
}

func TestRestoreStoresTheDifference(t *testing.T) {
	r := stocked(t)
	r.write((*Run).Merge, "t", "SELECT id + 2 * (id = 11)::INTEGER AS id, if(id = 5, 'bad', code) AS code, s FROM t WHERE id > 0")
	r.compact()
	r.deltaOf("t")
	equal(t, "result", r.edit(restoreTable("t", 2)), Result{true, 2, 1, 1})
	d, zset := r.deltaOf("t")
	equal(t, "full", d.IsFull, false)
	equal(t, "delta", zset, "0 0 {'a': 0} 1; 11 110 {'a': 11} 1; 13 110 {'a': 11} -1; 5 5 {'a': 5} 1; 5 bad {'a': 5} -1")
	r.isSound()
}

func TestConsumersFollowRenamedAndDroppedTables(t *testing.T) {
	r := stocked(t)
	r.deltaOf("t")
	r.edit(renameTable("t", "old"), writing((*Run).Delete, "old", "SELECT 1 AS id", WriteOptions{}), writing((*Run).Append, "t", "SELECT 7 AS id", WriteOptions{}))
	consumers, err := r.Consumers(ctx, "")
	check(t, err)
	equal(t, "consumers", fmt.Sprint(each.Of(consumers, func(c Consumer) string { return fmt.Sprint(c.Name, c.Table, c.Snapshot, c.Behind, c.IsFull) })), "[cold2 1 false]")
	_, zset := r.deltaOf("old")
	equal(t, "the renamed table's delta", zset, "1 1 {'a': 1} -1")
	d, _ := r.deltaOf("t")
	equal(t, "its namesake's is full, and not the first", d.IsFull && !d.IsFirst, true)

	equal(t, "drop", r.edit(dropTable("old")), Result{Changed: true, Deleted: 11})
	r.holds("SELECT count(*) FROM old AT (VERSION => 3)", "11")
	r.edit(restoreTable("old", 3))
	back := r.describe("old")
	equal(t, "what comes back", fmt.Sprint(back.Kind, back.Key, back.ClusterBy, back.Rows), "merge[id] [code] 11")
	r.edit(dropTable("old"), dropTable("t"), writing((*Run).Replace, "t", "SELECT 8 AS id", WriteOptions{}))
	r.isSound()
	r.forgetAtOnce()
	preview, err := r.PreviewCheckpoint(ctx)
	check(t, err)
	done := r.checkpoint()
	equal(t, "the preview", fmt.Sprint(preview.ExpiredSnapshots, preview.ReleasedFiles, preview.Tables[0].FlushedRows), fmt.Sprint(done.ExpiredSnapshots, done.ReleasedFiles, 1))
	equal(t, "files", len(r.parquetFiles()), 1)
	r.holds("FROM t", "8")
}

func TestAlterationsConflictWithWriters(t *testing.T) {
	for _, e := range []edit{dropTable("t"), renameTable("t", "u"), renameColumn("t", "v", "w"), setType("t", "v", "VARCHAR"), setKey("t", "v"), restoreTable("t", 1)} {
		for _, alterationFirst := range []bool{false, true} {
			r := newRig(t)
			r.write((*Run).Append, "t", "SELECT 1 AS v")
			r.write((*Run).Append, "t", "SELECT 2 AS v")
			first, second := e, writing((*Run).Append, "t", "SELECT 2 AS v", WriteOptions{})
			if !alterationFirst {
				first, second = second, first
			}
			run, err := r.Begin(ctx, RunOptions{})
			check(t, err)
			_, err = second(run)
			check(t, err)
			r.edit(first)
			// A blind append may follow a change to the rows alone.
			if _, err = run.Commit(ctx); !errors.Is(err, ErrConflict) {
				check(t, err)
				r.holds("FROM t", "1; 2")
				equal(t, "the alteration came first", alterationFirst, true)
			}
		}
	}
}

func TestARetryRefusesReplacedColumns(t *testing.T) {
	r := stocked(t)
	load := func() error {
		_, err := r.try(RunOptions{Step: "s", Freshness: day(1)}, (*Run).Upsert, "t", "SELECT 1 AS id, {'a': 9} AS s", WriteOptions{})
		return err
	}
	check(t, load())
	r.edit(setType("t", "code", "INTEGER"))
	refused(t, load(), ErrStale, "replaced")
}

func TestAConvertedAppendTableKeepsItsFreshness(t *testing.T) {
	r := newRig(t)
	load := func(n int) {
		_, err := r.try(RunOptions{Step: "s", Freshness: day(n)}, (*Run).Append, "t", fmt.Sprintf("SELECT '%d' AS n FROM range(11)", n), WriteOptions{RetainRuns: 2})
		check(t, err)
	}
	load(1)
	load(2)
	r.edit(setType("t", "n", "JSON"))
	load(3)
	r.holds("SELECT DISTINCT n, day(_freshness AT TIME ZONE 'UTC') FROM t__stamped", "2 2; 3 3")
}

func TestDeleteLimits(t *testing.T) {
	r := newRig(t)
	limit := func(rows int64, percent float64) WriteOptions {
		return WriteOptions{MaxDeletes: &DeleteLimit{rows, percent}}
	}
	r.write((*Run).Replace, "p", "FROM range(100) r(id)")
	r.refusesEdit(writing((*Run).Replace, "p", "FROM range(89) r(id)", limit(0, 10)), ErrTooManyDeletes, "remove 11")
	r.edit(writing((*Run).Replace, "p", "SELECT id, 1 AS added FROM range(90) r(id)", limit(0, 10)))
	r.edit(writing((*Run).Merge, "m", "FROM range(100) r(id)", WriteOptions{Key: byID.Key, SoftDelete: "gone"}))
	r.edit(writing((*Run).Merge, "m", "FROM range(50) r(id)", limit(50, 0)))
	r.refusesEdit(writing((*Run).Merge, "m", "FROM range(39) r(id)", limit(0, 20)), ErrTooManyDeletes, "at most 10")
	r.refusesEdit(writing((*Run).Delete, "m", "SELECT 1 AS id", limit(0, 0)), ErrTooManyDeletes)
	r.refusesEdit(writing((*Run).Delete, "m", "SELECT 1 AS id", limit(-1, 0)), nil, "negative")
}

func TestSchemasAndDeclaredPartitions(t *testing.T) {
	r := newRig(t)
	check(t, r.Set(ctx, "", lake.InliningLimit, "0"))
	r.edit(writing((*Run).Merge, "a.t", "SELECT id, id % 2 AS odd FROM range(6) r(id)", byID), writing((*Run).Replace, "A.u", "SELECT 1 AS id", WriteOptions{}),
		writing((*Run).Replace, "b.t", "SELECT 5 AS id", WriteOptions{}))
	equal(t, "schemas", sorted(catalogRows(t, r.catalog(), "SELECT schema_name FROM ducklake_schema")), "a; b; main")
	r.holds("SELECT a.t.odd, b.t.* FROM a.t, b.t WHERE a.t.id = b.t.id", "1 5")
	r.holds(`SELECT t.id FROM "b".t AT (VERSION => 1)`, "5")
	_, err := r.update("a.t", map[string]string{"odd": "(SELECT id FROM a.u)"}, "id = 0")
	check(t, err)

	partition := func(opts WriteOptions, changed bool, files int) {
		t.Helper()
		equal(t, "result", r.edit(writing((*Run).Merge, "a.t", "FROM a.t", opts)), Result{Changed: changed})
		r.compact()
		equal(t, "files", r.describe("a.t").Files, files)
		r.holds("SELECT count(*), sum(odd::INTEGER) FROM a.t", "6 4")
		r.isSound()
	}
	partition(WriteOptions{PartitionBy: []string{"odd"}}, true, 2)
	partition(WriteOptions{PartitionBy: []string{"ODD"}}, false, 2)
	r.refusesEdit(dropColumn("a.t", "odd"), errors.ErrUnsupported, "partitioned by odd")
	r.edit(setType("a.t", "odd", "VARCHAR"))
	partition(WriteOptions{}, false, 2)
	partition(WriteOptions{PartitionBy: []string{"bucket(1, id)"}}, true, 1)
	partition(WriteOptions{NoPartition: true}, true, 1)
	r.checkFormat(0)
}
