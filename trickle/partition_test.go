package trickle

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// alter commits a change to a table as DuckDB's extension does. In its statements $table is the table's
// id, $snapshot the new snapshot, and $id a new id for a partitioning or a sort order.
func (r *rig) alter(table string, statements ...string) {
	r.t.Helper()
	stored, err := r.table(ctx, table)
	check(r.t, err)
	db := r.catalog()
	defer db.Close()
	last := catalogCells(r.t, db, "SELECT snapshot_id + 1, next_catalog_id FROM ducklake_snapshot ORDER BY snapshot_id DESC LIMIT 1")[0]
	_, err = db.Exec(strings.NewReplacer("$table", fmt.Sprint(stored.ID), "$snapshot", last[0], "$id", last[1]).Replace(`
		INSERT INTO ducklake_snapshot SELECT $snapshot, snapshot_time, schema_version + 1, $id + 1, next_file_id FROM ducklake_snapshot WHERE snapshot_id = $snapshot - 1;
		INSERT INTO ducklake_snapshot_changes(snapshot_id, changes_made) VALUES ($snapshot, 'altered_table:$table');
		INSERT INTO ducklake_schema_versions SELECT snapshot_id, schema_version, $table FROM ducklake_snapshot WHERE snapshot_id = $snapshot;` +
		strings.Join(statements, ";")))
	check(r.t, err)
}

// partitionBy is SET PARTITIONED BY. Each key is a transform and a column, with a space between.
func (r *rig) partitionBy(table string, keys ...string) {
	r.t.Helper()
	statements := []string{"UPDATE ducklake_partition_info SET end_snapshot = $snapshot WHERE table_id = $table AND end_snapshot IS NULL",
		"INSERT INTO ducklake_partition_info VALUES ($id, $table, $snapshot, NULL)"}
	for i, key := range keys {
		transform, column, _ := strings.Cut(key, " ")
		statements = append(statements, fmt.Sprintf(`INSERT INTO ducklake_partition_column SELECT $id, $table, %d, column_id, '%s'
			FROM ducklake_column WHERE table_id = $table AND column_name = '%s' AND end_snapshot IS NULL`, i, transform, column))
	}
	r.alter(table, statements...)
}

// sortBy is SET SORTED BY for t. Each term is an expression, its dialect, its direction and its order of NULLs, in SQL.
func (r *rig) sortBy(terms ...string) {
	r.t.Helper()
	statements := []string{"UPDATE ducklake_sort_info SET end_snapshot = $snapshot WHERE table_id = $table AND end_snapshot IS NULL",
		"INSERT INTO ducklake_sort_info VALUES ($id, $table, $snapshot, NULL)"}
	for i, term := range terms {
		statements = append(statements, fmt.Sprintf("INSERT INTO ducklake_sort_expression VALUES ($id, $table, %d, %s)", i, term))
	}
	r.alter("t", statements...)
}

// liveFiles returns the name of each of a table's live files, and its values in the live partitioning.
func (r *rig) liveFiles(table string) [][]string {
	r.t.Helper()
	r.download()
	return catalogCells(r.t, r.asSQLite(), fmt.Sprintf(`SELECT f.path, (SELECT group_concat(coalesce(partition_value, 'NULL'), ' ' ORDER BY partition_key_index)
			FROM ducklake_file_partition_value v, ducklake_partition_info i WHERE v.data_file_id = f.data_file_id AND i.partition_id = f.partition_id AND i.end_snapshot IS NULL)
		FROM ducklake_data_file f JOIN ducklake_table USING (table_id) WHERE table_name = '%s' AND f.end_snapshot IS NULL ORDER BY data_file_id`, table))
}

func (r *rig) readFile(table, name string) string {
	return duck.ReadParquet([]string{filepath.Join(r.folder, "data", "main", table, name)})
}

// partitions holds every row in a table's live files to its file's values, given the SQL of the keys, and
// returns the files' folders.
func (r *rig) partitions(table, keys string) string {
	r.t.Helper()
	var folders []string
	for _, file := range r.liveFiles(table) {
		r.holds(fmt.Sprintf("SELECT DISTINCT %s FROM %s", keys, r.readFile(table, file[0])), file[1])
		folders = append(folders, path.Dir(file[0]))
	}
	return sorted(folders)
}

func TestEveryWriteKeepsToThePartitioning(t *testing.T) {
	r := newRig(t)
	const rows = "SELECT id, ['a/b c', '', NULL][id %% 3 + 1] AS shop, DATE '2024-12-31' + (id %% 2)::INTEGER AS sold, %d AS v FROM range(%d, %d) r(id)"
	const keys = "shop, year(sold)"
	folders := func(times int) string {
		var all []string
		for _, shop := range []string{"a%2Fb%20c", "", "__HIVE_DEFAULT_PARTITION__"} {
			for range times {
				all = append(all, "shop="+shop+"/year=2024", "shop="+shop+"/year=2025")
			}
		}
		return sorted(all)
	}
	r.write((*Run).Merge, "t", fmt.Sprintf(rows, 0, 0, 6), "id")
	r.partitionBy("t", "identity shop", "year sold")
	r.write((*Run).Upsert, "t", fmt.Sprintf(rows, 1, 0, 1))
	r.preserves("t", 1, func() { equal(t, "flushed", r.flush().Tables[0].FlushedRows, 7) })
	equal(t, "after a flush", r.partitions("t", keys), folders(1))

	r.write((*Run).Upsert, "t", fmt.Sprintf(rows, 2, 6, 60))
	equal(t, "after inserts", r.partitions("t", keys), folders(2))
	r.write((*Run).Upsert, "t", fmt.Sprintf(rows, 3, 54, 66))
	equal(t, "after updates", r.partitions("t", keys), folders(3))
	r.preserves("t", 4, func() { r.checkpoint() })
	equal(t, "after a checkpoint", r.partitions("t", keys), folders(1))

	r.write((*Run).Upsert, "t", fmt.Sprintf(rows, 4, 66, 78))
	var want []string
	r.beside(func() {
		r.write((*Run).Delete, "t", "SELECT unnest([7, 8, 70]) AS id")
		want = r.identified("t", Latest)
	}).compact()
	equal(t, "rows, less those deleted meanwhile", sorted(r.identified("t", Latest)), sorted(want))
	r.compact()
	equal(t, "after a compaction", r.partitions("t", keys), folders(1))
	r.leavesAlone(func() { r.compact(); r.checkpoint() })
	r.holds("SELECT count(*), sum(v) FROM t", "75 173")
	r.checkDeltas("t", r.head()-2)
	r.checkFormat(0)
	r.isSound()
}

// The buckets are those that the hash of DuckDB's extension gives. For 34 and "iceberg" they are also in
// Iceberg's specification.
func TestPartitionValuesAreTheExtensions(t *testing.T) {
	const bucket = "bucket(1000003)"
	cases := [][3]string{
		{bucket, "true", "987380"}, {bucket, "-3::TINYINT", "33811"}, {bucket, "34", "233328"}, {bucket, "34::UINTEGER", "920100"},
		{bucket, "(-9223372036854775808)::BIGINT", "269731"}, {bucket, "-14.20", "973928"}, {bucket, "14.20::DECIMAL(20,2)", "856844"},
		{bucket, "'-0.0'::DOUBLE", "666669"}, {bucket, "0.1::FLOAT", "257037"}, {bucket, "-2.5::DOUBLE", "937959"},
		{bucket, "DATE '2017-11-16'", "148744"}, {bucket, "DATE '-infinity'", "952379"}, {bucket, "TIMESTAMP 'infinity'", "977479"},
		{bucket, "TIMESTAMPTZ '2017-11-16 14:31:08.000001-08'", "284018"}, {bucket, "UUID 'f79c3e09-677c-4bbd-a479-3f349cb785e7'", "411843"},
		{bucket, "''", "0"}, {bucket, "'a'", "81823"}, {bucket, "'ab'", "555948"}, {bucket, "'iceberg'", "996462"}, {bucket, "'four'", "272233"},
		{bucket, "'Žluť'", "919540"}, {bucket, `'\x00\x01\xFF'::BLOB`, "593951"},
		{bucket, "NULL::VARCHAR", "NULL"}, {bucket, "NULL::INTEGER", "NULL"}, {bucket, "NULL::DATE", "NULL"},
		{"identity", "true", "true"}, {"identity", "1.50", "1.50"}, {"identity", "TIMESTAMPTZ '2025-01-01 00:30:00+01'", "2024-12-31 23:30:00+00"},
		{"identity", "repeat('é', 50)", strings.Repeat("é", 50)},
		{"month", "DATE '2025-03-27'", "3"}, {"day", "TIMESTAMP '2025-03-27 10:00:00'", "27"}, {"hour", "TIMESTAMPTZ '2025-01-01 00:30:00+01'", "23"},
	}
	var columns, keys, want []string
	for i, c := range cases {
		columns, keys, want = append(columns, fmt.Sprint(c[1], " AS v", i)), append(keys, fmt.Sprint(c[0], " v", i)), append(want, c[2])
	}
	r := newRig(t)
	r.write((*Run).Append, "t", "SELECT "+sqltext.Commas(columns))
	r.partitionBy("t", keys...)
	r.flush()
	equal(t, "values", r.liveFiles("t")[0][1], strings.Join(want, " "))

	r.write((*Run).Append, "u", "SELECT 34 AS a, 'iceberg' AS b, 1 AS bucket")
	r.partitionBy("u", "bucket(16) a", "bucket(16) b", "identity bucket")
	r.flush()
	equal(t, "folders", r.partitions("u", "2017239379 % 16, 1210000089 % 16, 1"), "bucket=3/bucket_b=9/bucket_bucket=1")
	equal(t, "rows", r.describe("u").Rows, 1)
}

func TestEveryFileKeepsToTheSortOrder(t *testing.T) {
	r := newRig(t)
	const rows = "SELECT id, nullif(id %% 3, 1) AS f1 FROM range(%d, %d) r(id)"
	last := func() string {
		files := r.liveFiles("t")
		return strings.ReplaceAll(r.inOrder("SELECT id FROM "+r.readFile("t", files[len(files)-1][0])), ";", "")
	}
	r.write((*Run).Merge, "t", fmt.Sprintf(rows, 0, 6), "id")
	r.write((*Run).Delete, "t", "SELECT 2 AS id")
	r.sortBy("'f1', 'duckdb', 'DESC', 'NULLS_FIRST'", "'-(t.id)', 'duckdb', 'ASC', 'NULLS_LAST'")
	r.preserves("t", 1, func() { r.flush() })
	equal(t, "flushed", last(), "4 1 5 2 3 0")
	r.write((*Run).Upsert, "t", fmt.Sprintf(rows, 6, 16))
	equal(t, "written", last(), "13 10 7 14 11 8 15 12 9 6")
	r.compact()
	equal(t, "compacted", last(), "13 10 7 4 1 14 11 8 5 15 12 9 6 3 0")
	r.leavesAlone(func() { r.compact() })
	r.sortBy("'id', 'duckdb', 'DESC', 'NULLS_LAST'")
	r.compact()
	equal(t, "in a new order", last(), "15 14 13 12 11 10 9 8 7 6 5 4 3 1 0")
	r.refuses((*Run).Upsert, "t", "SELECT 20 AS id", WriteOptions{ClusterBy: []string{"f1"}}, nil, "sorted by", "clustered")
	r.checkFormat(0)
	r.isSound()
}

func TestATableThatCannotBeArrangedIsLeftAlone(t *testing.T) {
	for word, declare := range map[string]func(*rig){
		"truncate(4) of id": func(r *rig) { r.partitionBy("t", "truncate(4) id") },
		"year of id":        func(r *rig) { r.partitionBy("t", "year id") },
		"their_macro":       func(r *rig) { r.sortBy("'their_macro(id)', 'duckdb', 'ASC', 'NULLS_LAST'") },
		"spark":             func(r *rig) { r.sortBy("'id', 'spark', 'ASC', 'NULLS_LAST'") },
	} {
		r := newRig(t)
		r.write((*Run).Merge, "t", "FROM range(2) r(id)", "id")
		r.write((*Run).Append, "u", "SELECT 1 AS id")
		declare(r)
		r.refuses((*Run).Upsert, "t", "SELECT 2 AS id", byID, errors.ErrUnsupported, "table t", word)
		r.write((*Run).Delete, "t", "SELECT 0 AS id")
		report := r.checkpoint()
		refused(t, report.Tables[0].Skipped, errors.ErrUnsupported, word)
		equal(t, "the other table's rows", report.Tables[1].FlushedRows, 1)
		r.holds("FROM t", "1")

		// Rows that only snapshots under that declaration see do not hold up a flush once it has gone.
		r.write((*Run).Delete, "t", "SELECT 1 AS id")
		r.alter("t", "UPDATE ducklake_partition_info SET end_snapshot = $snapshot", "UPDATE ducklake_sort_info SET end_snapshot = $snapshot")
		r.preserves("t", 1, func() { equal(t, "flushed", r.flush().Tables[0].FlushedRows, 2) })
	}
}

func TestAWiderColumnKeepsWhatWasDeclared(t *testing.T) {
	r := newRig(t)
	const rows = "SELECT id::%[1]s AS id, (id %% 2)::%[1]s AS shop, 1::%[1]s AS n FROM range(%d) r(id)"
	r.write((*Run).Replace, "t", fmt.Sprintf(rows, "INTEGER", 3))
	r.partitionBy("t", "identity shop")
	r.sortBy("'id', 'duckdb', 'DESC', 'NULLS_LAST'")
	r.alter("t", "UPDATE ducklake_column SET nulls_allowed = false, default_value = '700' WHERE column_name = 'shop'",
		"UPDATE ducklake_column SET default_value = '(6 * 7)', default_value_type = 'expression' WHERE column_name = 'n'",
		"INSERT INTO ducklake_column_tag VALUES ($table, 2, $snapshot, NULL, 'comment', 'Where')",
		"INSERT INTO ducklake_tag VALUES ($table, $snapshot, NULL, 'comment', 'Sales')")
	r.refuses((*Run).Replace, "t", "SELECT 1 AS id, NULL::BIGINT AS shop", WriteOptions{}, nil, "shop may not be NULL")
	r.refuses((*Run).Replace, "t", "SELECT 1 AS id, 1.5 AS shop", WriteOptions{}, nil, "column shop", "default", "700")
	r.refuses((*Run).Replace, "t", "SELECT 1 AS id", WriteOptions{}, errors.ErrUnsupported, "partitioned by shop")
	r.refuses((*Run).Replace, "t", "SELECT 1 AS shop", WriteOptions{}, errors.ErrUnsupported, "sort order", "id")

	// The retry first brings back the old columns.
	for _, sqlType := range []string{"DOUBLE", "BIGINT"} {
		_, err := r.try(RunOptions{Step: "s", Freshness: day(1)}, (*Run).Replace, "t", fmt.Sprintf(rows, sqlType, 20), WriteOptions{})
		check(t, err)
	}
	db := r.asSQLite()
	equal(t, "columns", strings.Join(catalogRows(t, db, `SELECT column_name, column_type, nulls_allowed, default_value, default_value_type, t.value
		FROM ducklake_column c LEFT JOIN ducklake_column_tag t ON t.column_id = c.column_id AND t.end_snapshot IS NULL
		WHERE c.end_snapshot IS NULL ORDER BY column_order`), "; "),
		"id int64 1 NULL literal NULL; shop int64 0 700 literal Where; n int64 1 (6 * 7) expression NULL")
	equal(t, "the table's comment", sorted(catalogRows(t, db, "SELECT value FROM ducklake_tag WHERE end_snapshot IS NULL")), "Sales")
	equal(t, "inlined tables of other types than the sort order's", sorted(catalogRows(t, db, "SELECT count(*) - 1 FROM ducklake_inlined_data_tables")), "0")
	equal(t, "partitions", r.partitions("t", "shop"), "shop=0; shop=1")
	equal(t, "order", r.inOrder("SELECT id FROM t LIMIT 3"), "18; 16; 14")
	equal(t, "the past", sorted(query(t, r.at(1), "SELECT id FROM t")), "0; 1; 2")
	r.write((*Run).Upsert, "t", "SELECT 99 AS id", "id")
	r.holds("FROM t WHERE id = 99", "99 700 42")
	r.checkFormat(0)
	r.isSound()
}

// The first release wrote files without partition values, and left the partitioning with the id of a
// column that it had replaced by a wider one.
func TestACheckpointPutsOurStrayFilesInTheirPartitions(t *testing.T) {
	for _, column := range []int{1, 2} {
		r := newRig(t)
		r.write((*Run).Replace, "t", "SELECT 1 AS id")
		r.write((*Run).Replace, "t", "SELECT if(i % 2 = 0, 34, 1)::BIGINT AS id FROM range(20) r(i)")
		r.alter("t", "INSERT INTO ducklake_partition_info VALUES ($id, $table, $snapshot, NULL)",
			fmt.Sprintf("INSERT INTO ducklake_partition_column VALUES ($id, $table, 0, %d, 'bucket(1000003)')", column))
		found, err := r.Check(ctx)
		check(t, err)
		refused(t, found.Problems[0].Err, nil, "no bucket", "checkpoint")
		r.preserves("t", 1, func() { r.checkpoint() })
		equal(t, "partitions", r.partitions("t", "if(id = 34, 233328, 987380)"), "bucket=233328; bucket=987380")
		r.leavesAlone(func() { r.checkpoint() })
		r.forgetAtOnce()
		r.checkpoint()
		r.checkFormat(0)
		r.isSound()
	}
}

func TestAPartitioningThatComesMeanwhileIsKeptTo(t *testing.T) {
	for name, work := range map[string]func(*rig){
		"flush": func(r *rig) { r.flush() },
		"write": func(r *rig) { r.write((*Run).Append, "t", "SELECT i % 2 AS id FROM range(20) r(i)") },
	} {
		r := newRig(t)
		r.write((*Run).Append, "t", "FROM range(2) r(id)")
		work(r.beside(func() { r.partitionBy("t", "identity id") }))
		equal(t, name, r.partitions("t", "id"), "id=0; id=1")
	}
}

func TestPartitionsNeedNoFolders(t *testing.T) {
	r := openRig(t, t.TempDir(), Options{InliningLimit: new(0)}, nil)
	r.write((*Run).Append, "t", "FROM range(0) r(id)")
	r.partitionBy("t", "identity id")
	r.alter("t", "INSERT INTO ducklake_metadata VALUES ('hive_file_pattern', 'false', 'table', $table)")
	r.write((*Run).Append, "t", "FROM range(2) r(id)")
	equal(t, "folders", r.partitions("t", "id"), ".; .")
}
