package trickle

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// exec changes the catalog as another client would.
func (r *rig) exec(statements ...string) {
	r.t.Helper()
	db := r.catalog()
	for _, statement := range statements {
		_, err := db.Exec(statement)
		check(r.t, err)
	}
}

// These lakes have evolved structs, deletion vectors, an imported file and a view.
func TestLakesWithEveryFeatureReadAndTakeWrites(t *testing.T) {
	onDiskOnly(t)
	corpus := os.Getenv("DUCKSPLIT_CORPUS")
	if corpus == "" {
		t.Skip("DUCKSPLIT_CORPUS is not set")
	}
	for _, name := range []string{"struct_default", "struct_drop", "struct_rename", "struct_retype", "deletion_vectors", "added_files", "view"} {
		t.Run(name, func(t *testing.T) {
			folder := t.TempDir()
			check(t, os.CopyFS(folder, os.DirFS(filepath.Join(corpus, "lakes-unread", name))))
			r := openRig(t, folder, Options{MustExist: true}, nil)
			_, want := r.expected("final")
			r.holds("FROM t", sorted(want))
			r.isSound()
			last, table := r.head(), "t"
			if name == "view" {
				table = "base"
			}
			r.checkDeltas(table, 1)
			r.write((*Run).Merge, table, fmt.Sprintf("FROM %s WHERE id %% 2 = 1 UNION ALL SELECT * REPLACE (id + 1000 AS id) FROM %[1]s WHERE id < 5", table), "id")
			changed := sorted(query(t, r, "FROM t"))
			equal(t, "the write shows", changed != sorted(want), true)
			r.compact()
			r.holds("FROM t", changed)
			r.holds(fmt.Sprintf("FROM t AT (VERSION => %d)", last), sorted(want))
			r.edit(restoreTable(table, last))
			r.holds("FROM t", sorted(want))
			r.isSound()
		})
	}
}

// Fields that swap their names, or whose name is used again, are told apart only by their ids.
func TestNestedFieldsAreFoundByTheirIDs(t *testing.T) {
	onDiskOnly(t)
	for _, rows := range []int{1, 11} {
		r := newRig(t)
		r.write((*Run).Append, "t", fmt.Sprintf("SELECT [{'a': 1, 'b': 2}, NULL] AS l, MAP {'k': {'c': 3}} AS m, NULL::STRUCT(d INTEGER) AS s FROM range(%d)", rows))
		r.alter("t", "UPDATE ducklake_column SET end_snapshot = 2 WHERE column_name IN ('a', 'b', 'c', 'd')",
			`INSERT INTO ducklake_column SELECT column_id + 100 * (column_name > 'b'), 2, NULL, table_id, column_order, CASE column_name WHEN 'a' THEN 'b' WHEN 'b' THEN 'a' ELSE column_name END,
				'int64', CASE WHEN column_name > 'b' THEN '7' END, default_value, 1, parent_column, default_value_type, default_value_dialect FROM ducklake_column WHERE end_snapshot = 2`)
		const want = "[{'b': 1, 'a': 2}, NULL] {k={'c': 7}} NULL"
		r.holds("SELECT DISTINCT * FROM t", want)
		r.flush()
		r.holds("SELECT DISTINCT * FROM t", want)
		r.write((*Run).Append, "t", "FROM t")
		r.compact()
		r.holds("SELECT DISTINCT * FROM t", want)
		r.isSound()
	}
}

func TestImportedFilesHaveTheirPartitionsInTheirPaths(t *testing.T) {
	onDiskOnly(t)
	r := newRig(t)
	r.write((*Run).Append, "t", "SELECT 0::BIGINT AS id, 'own' AS shop, {'a': 0} AS s, 'x' AS note")
	check(t, shared.Exec(ctx, "COPY (SELECT {'old': 5} AS s, n AS number, shop FROM (VALUES (1, 'a b'), (2, NULL)) v(n, shop)) TO "+
		sqltext.Text(filepath.Join(r.folder, "in"))+" (FORMAT parquet, PARTITION_BY shop)"))
	files, err := filepath.Glob(filepath.Join(r.folder, "in", "*", "*"))
	check(t, err)
	for i, file := range files {
		r.exec(fmt.Sprintf(`INSERT INTO ducklake_data_file(data_file_id, table_id, begin_snapshot, path, path_is_relative, file_format, record_count, row_id_start, mapping_id)
			VALUES (%d, 1, 1, %s, 0, 'parquet', 1, %[1]d, 9)`, 100+i, sqltext.Text(file)))
	}
	r.exec("INSERT INTO ducklake_column_mapping VALUES (9, 1, 'map_by_name')",
		"INSERT INTO ducklake_name_mapping VALUES (9, 0, 's', 3, NULL, 0), (9, 1, 'old', 4, 0, 0), (9, 2, 'number', 1, NULL, 0), (9, 3, 'shop', 2, NULL, 1)")
	r.holds("FROM t", "0 own {'a': 0} x; 1 a b {'a': 5} NULL; 2 NULL {'a': 5} NULL")
}

func TestViewsReadTheirOwnSchemaFirst(t *testing.T) {
	onDiskOnly(t)
	r := newRig(t)
	r.edit(writing((*Run).Replace, "t", "SELECT 1 AS n", WriteOptions{}), writing((*Run).Replace, "s.t", "SELECT 20 AS n", WriteOptions{}))
	view := func(id, schema int, name, sql, aliases string) {
		r.exec(fmt.Sprintf("INSERT INTO ducklake_view VALUES (%d, '', 1, NULL, %d, '%s', 'duckdb', %s, '%s')", id, schema, name, sqltext.Text(sql), aliases))
	}
	view(100, 2, "v", "SELECT t.n + m.n, '{DUCKLAKE_CATALOG}.' FROM t, {DUCKLAKE_CATALOG}.main.t m", `"a,b","c"`)
	view(101, 0, "w", `SELECT "a,b" * 2 AS n, c FROM s.v`, "")
	view(102, 0, "loop", "FROM loop", "")
	r.holds("SELECT n AS loop, c FROM w", "42 {DUCKLAKE_CATALOG}.")
	_, err := r.Query(ctx, "FROM loop")
	refused(t, err, lake.ErrViewCycle)
	r.refusesEdit(renameTable("t", "w"), nil, "view")
}

// migrateTo11 does to a catalog what the specification says that the extension's migration does.
func (r *rig) migrateTo11() {
	boolean := "BIGINT"
	if r.postgres != "" {
		boolean = "BOOLEAN"
	}
	r.exec("ALTER TABLE ducklake_schema ADD COLUMN parent_schema_id BIGINT",
		`CREATE TABLE ducklake_view_column_tag(view_id BIGINT, column_name VARCHAR, begin_snapshot BIGINT, end_snapshot BIGINT, "key" VARCHAR, "value" VARCHAR)`)
	for _, table := range []string{"data_file", "delete_file"} {
		r.exec("ALTER TABLE ducklake_" + table + " ADD COLUMN row_group_count BIGINT")
	}
	for _, table := range []string{"file_column_stats", "table_column_stats"} {
		r.exec("ALTER TABLE ducklake_"+table+" ADD COLUMN min_is_exact "+boolean, "ALTER TABLE ducklake_"+table+" ADD COLUMN max_is_exact "+boolean)
	}
	for _, table := range catalogRows(r.t, r.catalog(), "SELECT table_name FROM ducklake_inlined_data_tables") {
		for _, column := range []string{"row_id", "begin_snapshot", "end_snapshot"} {
			r.exec(fmt.Sprintf("ALTER TABLE %s RENAME COLUMN %s TO _ducklake_%[2]s", table, column))
		}
	}
	r.exec(`UPDATE ducklake_metadata SET "value" = '1.1' WHERE "key" = 'version'`)
}

func (r *rig) formatVersion() string {
	return sorted(catalogRows(r.t, r.catalog(), `SELECT "value" FROM ducklake_metadata WHERE "key" = 'version'`))
}

func TestAMigratedLakeKeepsItsKeysAndConsumers(t *testing.T) {
	open := stocked(t)
	open.deltaOf("t")
	equal(t, "a new lake's version", open.formatVersion(), "1.0")
	open.migrateTo11()
	for i, r := range []*rig{open, openRig(t, open.folder, Options{}, nil)} {
		r.write((*Run).Upsert, "t", fmt.Sprintf("SELECT 11 AS id, '%d' AS code", 111+i))
		_, zset := r.deltaOf("t")
		equal(t, "delta", zset, fmt.Sprintf("11 %d {'a': 11} -1; 11 %d {'a': 11} 1", 110+i, 111+i))
	}
	r := open
	r.edit(renameColumn("t", "id", "row_id"), writing((*Run).Upsert, "t", "SELECT 50 AS row_id", WriteOptions{}))
	r.write((*Run).Upsert, "t", "SELECT 50 AS row_id, 'again' AS code")
	equal(t, "a column may be called row_id, and be inlined", r.describe("t").InlinedRows, 2)
	r.refusesEdit(renameColumn("t", "code", "_ducklake_code"), nil, "cannot be called")
	r.forgetAtOnce()
	r.checkpoint()
	r.holds("SELECT row_id, code FROM t WHERE row_id > 10", "11 112; 50 again")
	r.isSound()
	equal(t, "version", r.formatVersion(), "1.1")
}

func TestForeignLakesReadOnceMigrated(t *testing.T) {
	eachForeignLake(t, func(_ *testing.T, r *rig, table, key string, snapshots []int64) {
		r.migrateTo11()
		r.holdsExpected(table, snapshots)
		r.write((*Run).Delete, table, "FROM "+table+" LIMIT 2", key)
		r.checkpoint()
		r.holdsExpected(table, snapshots)
		r.isSound()
	})
}

func TestWhatVersion11Adds(t *testing.T) {
	onDiskOnly(t)
	_, err := Open(ctx, t.TempDir(), Options{Version: "2.0"})
	refused(t, err, ErrVersion)
	r, migrated := openRig(t, t.TempDir(), Options{Version: "1.1", InliningLimit: new(0)}, nil), newRig(t)
	migrated.migrateTo11()
	const layout = "SELECT m.name, c.cid, c.name, c.type FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table'"
	equal(t, "tables", sorted(catalogRows(t, r.catalog(), layout)), sorted(catalogRows(t, migrated.catalog(), layout)))

	r.edit(writing((*Run).Append, "a.first", "SELECT 1 AS n", WriteOptions{}), writing((*Run).Append, "b.t", "SELECT NULL::TIMESTAMP AS ts, NULL::INTEGER AS void WHERE false", WriteOptions{}))
	r.partitionBy("b.t", "epoch_year ts", "epoch_month ts", "epoch_day ts", "epoch_hour ts")
	r.exec("UPDATE ducklake_schema SET parent_schema_id = 1 WHERE schema_name = 'b'", "UPDATE ducklake_column SET column_type = 'null' WHERE column_name = 'void'")
	r.write((*Run).Append, "a.b.t", "SELECT TIMESTAMP '1969-12-31 22:30' AS ts")
	equal(t, "partition", sorted(catalogRows(t, r.catalog(), "SELECT partition_key_index, partition_value FROM ducklake_file_partition_value")), "0 -1; 1 -1; 2 -1; 3 -2")
	r.write((*Run).Replace, "a.b.u", "SELECT a.b.t.void FROM a.b.t")
	equal(t, "the nested schema's tables", sorted(catalogRows(t, r.catalog(), "SELECT table_name FROM ducklake_table WHERE schema_id = 3")), "t; u")
	r.refuses((*Run).Append, "a.b.t", "SELECT 1 AS void", WriteOptions{}, ErrType, "only NULL")
	r.edit(setType("a.b.t", "void", "VARCHAR"), writing((*Run).Append, "a.b.t", "SELECT 'x' AS void", WriteOptions{}))
	r.holds("SELECT void FROM a.b.t", "NULL; x")
}

func TestSettingsShapeTheFiles(t *testing.T) {
	onDiskOnly(t)
	r := newRig(t)
	for key, value := range map[string]string{"parquet_compression": "ZSTD", "parquet_compression_level": "5", "parquet_version": "2", "parquet_row_group_size": "4096", "target_file_size": "100KB"} {
		check(t, r.Set(ctx, "", key, value))
		refused(t, r.Set(ctx, "", key, "1); x"), nil, key)
	}
	r.write((*Run).Merge, "t", "SELECT id, hash(id) AS h FROM range(50000) r(id)", "id")
	shaped := func() {
		t.Helper()
		files := r.describe("t").Files
		equal(t, fmt.Sprint("about 450 KB are in ", files, " files"), files >= 4 && files <= 7, true)
		r.holds(fmt.Sprintf("SELECT DISTINCT compression, max(row_group_num_rows), max(file_size_bytes) < 120000 FROM parquet_metadata(%s) JOIN parquet_file_metadata(%[1]s) USING (file_name) GROUP BY ALL",
			sqltext.Text(r.folder+"/data/main/t/ducklake-????????-????-????-????-????????????.parquet")), "ZSTD 4096 true")
		r.isSound()
	}
	shaped()
	r.write((*Run).Delete, "t", "FROM range(20) r(id)")
	equal(t, "a checkpoint's work", len(r.checkpoint().Tables), 0)
	check(t, errors.Join(r.Set(ctx, "t", "rewrite_delete_threshold", "0.001"), r.Set(ctx, "t", "auto_compact", "false")))
	equal(t, "its work on a table that is left alone", len(r.checkpoint().Tables), 0)
	check(t, r.Set(ctx, "t", "auto_compact", ""))
	equal(t, "its work at a lower threshold", len(r.checkpoint().Tables), 1)
	shaped()
	equal(t, "a compaction after that", fmt.Sprint(r.compact()), fmt.Sprint(compact.Report{}))

	r.exec("INSERT INTO ducklake_metadata VALUES ('require_commit_message', 'true', NULL, NULL)")
	r.refusesEdit(dropTable("t"), nil, "require_commit_message")
	_, err := r.try(RunOptions{Message: "why"}, (*Run).Delete, "t", "SELECT 30 AS id", WriteOptions{})
	check(t, err)
}
