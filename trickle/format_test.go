package trickle

import (
	"database/sql"
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// catalogCells returns the rows of a query on a catalog, with NULL as that word.
func catalogCells(t tester, db *sql.DB, query string) (found [][]string) {
	t.Helper()
	rows, err := db.Query(query)
	check(t, err)
	defer rows.Close()
	names, err := rows.Columns()
	check(t, err)
	for rows.Next() {
		cells := each.Of(names, func(string) any { return new(sql.NullString) })
		check(t, rows.Scan(cells...))
		found = append(found, each.Of(cells, func(cell any) string {
			if v := cell.(*sql.NullString); v.Valid {
				return v.String
			}
			return "NULL"
		}))
	}
	check(t, rows.Err())
	return found
}

func catalogRows(t tester, db *sql.DB, query string) []string {
	t.Helper()
	return each.Of(catalogCells(t, db, query), func(row []string) string { return strings.Join(row, " ") })
}

// catalogRules are queries for what would make DuckDB's extension fail or answer wrongly. Each must
// find nothing.
var catalogRules = map[string]string{
	"the four metadata": `SELECT 1 WHERE 4 <> (SELECT count(*) FROM ducklake_metadata WHERE scope IS NULL AND
		(key, value) IN (VALUES ('version', '1.0'), ('encrypted', 'false'), ('data_path', 'data/')) OR key = 'created_by' OR key = 'data_path' AND value GLOB 's3://*/data/')`,
	"known scopes":                `SELECT * FROM ducklake_metadata WHERE scope NOT IN ('schema', 'table')`,
	"no column tags but comments": `SELECT * FROM ducklake_column_tag WHERE key <> 'comment'`,
	"snapshot 0": `SELECT 1 FROM ducklake_snapshot WHERE snapshot_id = 0 AND NOT EXISTS (SELECT 1 FROM ducklake_snapshot, ducklake_schema WHERE snapshot_id = 0 AND schema_version = 0
		AND next_catalog_id = 1 AND next_file_id = 0 AND schema_id = 0 AND schema_name = 'main' AND begin_snapshot = 0)`,
	"paths end in a slash, and booleans are integers": `SELECT path FROM (SELECT path, path_is_relative FROM ducklake_schema
		UNION ALL SELECT path, path_is_relative FROM ducklake_table) WHERE path NOT LIKE '%/' OR path_is_relative IS NOT 1`,
	"times are text": `SELECT * FROM ducklake_snapshot WHERE snapshot_time NOT GLOB '????-??-?? ??:??:??*+00'`,
	"snapshots follow each other, each with its changes": `SELECT * FROM ducklake_snapshot s WHERE snapshot_id NOT IN (SELECT snapshot_id FROM ducklake_snapshot_changes)
		OR snapshot_id > (SELECT min(snapshot_id) FROM ducklake_snapshot) AND snapshot_id - 1 NOT IN (SELECT snapshot_id FROM ducklake_snapshot)`,
	"ids are below their counters": `SELECT * FROM (SELECT * FROM ducklake_snapshot ORDER BY snapshot_id DESC LIMIT 1) WHERE
		next_file_id <= (SELECT max(data_file_id) FROM ducklake_data_file) OR next_file_id <= (SELECT max(delete_file_id) FROM ducklake_delete_file)
		OR next_catalog_id <= (SELECT max(table_id) FROM ducklake_table) OR next_catalog_id <= (SELECT max(partition_id) FROM ducklake_partition_info)`,
	"data and delete files share a counter": `SELECT * FROM ducklake_data_file WHERE data_file_id IN (SELECT delete_file_id FROM ducklake_delete_file)`,
	"inserts raise next_file_id, and definitions the schema version": `SELECT s.* FROM ducklake_snapshot s JOIN ducklake_snapshot_changes USING (snapshot_id)
		JOIN ducklake_snapshot p ON p.snapshot_id = s.snapshot_id - 1 WHERE changes_made LIKE '%insert%' AND s.next_file_id <= p.next_file_id
		OR changes_made GLOB '*[rt]ed_table*' AND s.schema_version <= p.schema_version`,
	"a change of columns has its schema version": `SELECT * FROM ducklake_column c, ducklake_snapshot s WHERE snapshot_id IN (c.begin_snapshot, c.end_snapshot)
		AND (table_id, snapshot_id, schema_version) NOT IN (SELECT table_id, begin_snapshot, schema_version FROM ducklake_schema_versions)
		AND c.table_id NOT IN (SELECT table_id FROM ducklake_table GROUP BY table_id HAVING max(coalesce(end_snapshot, 1e18)) = s.snapshot_id)`,
	"an inlined table comes with a new version": `SELECT * FROM ducklake_inlined_data_tables WHERE table_name <> 'ducklake_inlined_data_' || table_id || '_' || schema_version
		OR (table_id, schema_version) NOT IN (SELECT table_id, schema_version FROM ducklake_schema_versions)`,
	"the last inlined table has the last columns": `SELECT table_id FROM ducklake_inlined_data_tables i GROUP BY table_id
		HAVING max(schema_version) < (SELECT max(schema_version) FROM ducklake_schema_versions v JOIN ducklake_column c USING (table_id)
			WHERE table_id = i.table_id AND v.begin_snapshot IN (c.begin_snapshot, c.end_snapshot))`,
	"columns": `SELECT * FROM ducklake_column WHERE column_id < 1 OR default_value IS NULL OR default_value_type NOT IN ('literal', 'expression')
		OR default_value_dialect <> 'duckdb' OR nulls_allowed NOT IN (0, 1)`,
	"one delete file at a time": `SELECT * FROM ducklake_delete_file a JOIN ducklake_delete_file b USING (data_file_id)
		WHERE a.delete_file_id < b.delete_file_id AND coalesce(a.end_snapshot, 1e18) > b.begin_snapshot`,
	"no live delete file of an ended data file": `SELECT * FROM ducklake_delete_file d JOIN ducklake_data_file f USING (data_file_id)
		WHERE d.end_snapshot IS NULL AND f.end_snapshot IS NOT NULL`,
	"a file's end is not in its delete file": `SELECT * FROM ducklake_delete_file d JOIN ducklake_data_file f USING (data_file_id) WHERE d.partial_max >= f.end_snapshot`,
	"one partitioning at a time, by live columns": `SELECT table_id FROM ducklake_partition_info WHERE end_snapshot IS NULL GROUP BY 1 HAVING count(*) > 1
		UNION ALL SELECT table_id FROM ducklake_partition_info JOIN ducklake_partition_column USING (partition_id, table_id)
		WHERE end_snapshot IS NULL AND (table_id, column_id) NOT IN (SELECT table_id, column_id FROM ducklake_column WHERE end_snapshot IS NULL)`,
	"a file has a value for each key of its partitioning": `SELECT * FROM ducklake_data_file f
		WHERE (SELECT count(*) FROM ducklake_file_partition_value WHERE data_file_id = f.data_file_id) <> (SELECT count(*) FROM ducklake_partition_column WHERE partition_id = f.partition_id)`,
	"a file has row ids": `SELECT * FROM ducklake_data_file WHERE row_id_start IS NULL AND file_order IS NULL AND partial_max IS NULL`,
}

var knownChanges = regexp.MustCompile(`^((created_schema:"([^"]|"")+"|created_table:"([^"]|"")+"\."([^"]|"")+"|` +
	`(altered_table|dropped_table|inserted_into_table|deleted_from_table|inlined_insert|inlined_delete|inline_flush|merge_adjacent|rewrite_delete):\d+)(,|$))+$`)

// checkFormat holds the lake to the rules of DuckLake 1.0, as DuckDB's extension applies them. The
// snapshots up to foreign are another client's.
func (r *rig) checkFormat(foreign int64) {
	r.t.Helper()
	db := r.asSQLite()
	r.download()
	for rule, broken := range catalogRules {
		equal(r.t, rule, sorted(catalogRows(r.t, db, broken)), "")
	}
	for _, changes := range catalogRows(r.t, db, "SELECT changes_made FROM ducklake_snapshot_changes") {
		equal(r.t, changes, knownChanges.MatchString(changes), true)
	}
	scope := r.lake.NewScope()
	defer scope.Close()
	f := formatCheck{r, db, scope}
	for _, table := range r.at(Latest).names.txn.Tables {
		check(r.t, r.lake.Describe(ctx, table))
		folder := filepath.Join(r.folder, "data", f.one("SELECT DISTINCT s.path || t.path FROM ducklake_table t JOIN ducklake_schema s USING (schema_id) WHERE table_id = %d", table.ID))
		f.dataFiles(table, folder, foreign)
		f.deleteFiles(table, folder)
		f.inlinedRows(table)
		f.tableStats(table, foreign)
	}
}

type formatCheck struct {
	*rig
	db    *sql.DB
	scope *duck.Scope
}

func (f formatCheck) rows(format string, args ...any) [][]string {
	return catalogCells(f.t, f.db, fmt.Sprintf(format, args...))
}

func (f formatCheck) one(format string, args ...any) string {
	return sorted(catalogRows(f.t, f.db, fmt.Sprintf(format, args...)))
}

func (f formatCheck) duck(format string, args ...any) string {
	f.t.Helper()
	rows, err := read(ctx, f.scope, fmt.Sprintf(format, args...))
	return sorted(texts(f.t, rows, err))
}

// sizes compares a file with the rows, bytes and footer bytes that the catalog gives it.
func (f formatCheck) sizes(path string, want []string) {
	data, err := os.ReadFile(path)
	check(f.t, err)
	equal(f.t, "the sizes of "+path, fmt.Sprint(f.duck("SELECT count(*) FROM '%s'", path), " ", len(data), binary.LittleEndian.Uint32(data[len(data)-8:])), strings.Join(want, " "))
}

// bounds returns the condition that a column's values, NaN apart, are within bounds, or are exactly them.
func bounds(column string, t schema.Type, low, high string, exact bool) string {
	below, above := ">=", "<="
	if exact {
		below, above = "=", "="
	}
	if t.Name == "json" {
		column, t.Name = column+"::VARCHAR", "varchar"
	}
	if strings.HasPrefix(t.Name, "float") {
		column = fmt.Sprintf("nullif(%s, 'nan')", column)
	}
	return fmt.Sprintf("coalesce(min(%[1]s) %[2]s %[3]s::%[6]s AND max(%[1]s) %[4]s %[5]s::%[6]s, true)", column, below, sqltext.Text(low), above, sqltext.Text(high), t.SQL())
}

func hasNaN(column string) string {
	return fmt.Sprintf("coalesce(bool_or(%s::VARCHAR LIKE '%%nan'), false)::INTEGER", column)
}

func (f formatCheck) dataFiles(table *lake.Table, folder string, foreign int64) {
	for _, file := range f.rows(`SELECT data_file_id, path, begin_snapshot, record_count, file_size_bytes, footer_size FROM ducklake_data_file
		WHERE table_id = %d AND begin_snapshot > %d`, table.ID, foreign) {
		path := filepath.Join(folder, file[1])
		f.sizes(path, file[3:])
		const then = "table_id = %d AND begin_snapshot <= %s AND coalesce(end_snapshot, 1e18) > %[2]s"
		equal(f.t, "field ids", f.duck("SELECT name, field_id FROM parquet_schema('%s') WHERE field_id IS NOT NULL AND "+
			"name || field_id NOT IN ('_ducklake_internal_row_id2147483540', '_ducklake_internal_snapshot_id2147483539')", path),
			f.one("SELECT column_name, column_id FROM ducklake_column WHERE "+then, table.ID, file[2]))
		conditions := []string{"true"}
		if last := f.one("SELECT partial_max FROM ducklake_data_file WHERE data_file_id = %s", file[0]); last != "NULL" {
			conditions[0] = fmt.Sprintf("min(_ducklake_internal_snapshot_id) = %s AND max(_ducklake_internal_snapshot_id) = %s", file[2], last)
		}
		for _, s := range f.rows(`SELECT column_name, column_type, value_count, null_count, min_value IS NULL, min_value, max_value, contains_nan
			FROM ducklake_file_column_stats JOIN ducklake_column USING (table_id, column_id) WHERE `+then+" AND data_file_id = %[3]s", table.ID, file[2], file[0]) {
			column := sqltext.Name(s[0])
			conditions = append(conditions, fmt.Sprintf("count(%s) = %s AND count(*) - count(%[1]s) = %[3]s", column, s[2], s[3]))
			if s[4] == "0" {
				conditions = append(conditions, bounds(column, schema.Type{Name: s[1]}, s[5], s[6], true))
			}
			if strings.HasPrefix(s[1], "float") {
				conditions = append(conditions, hasNaN(column)+" = "+s[7])
				// Readers would skip a row group by a maximum that leaves out its NaNs.
				equal(f.t, "NaNs found", f.duck("SELECT count(*) > 0 FROM '%s' WHERE %s > 'inf'", path, column), fmt.Sprint(s[7] == "1"))
			}
		}
		equal(f.t, strings.Join(conditions, "\n"), f.duck("SELECT bool_and(ok) FROM (SELECT unnest([%s]) ok FROM %s)", sqltext.Commas(conditions), duck.ReadParquet([]string{path})), "true")
	}
}

func (f formatCheck) deleteFiles(table *lake.Table, folder string) {
	inlined := f.one("SELECT name FROM sqlite_master WHERE name = 'ducklake_inlined_delete_%d'", table.ID)
	for _, file := range f.rows(`SELECT data_file_id, path, begin_snapshot || ' ' || partial_max, delete_count, file_size_bytes, footer_size
		FROM ducklake_delete_file WHERE table_id = %d AND partial_max IS NOT NULL`, table.ID) {
		path := filepath.Join(folder, file[1])
		f.sizes(path, file[3:])
		equal(f.t, "field ids", f.duck("SELECT name, field_id FROM parquet_schema('%s') WHERE field_id IS NOT NULL", path),
			"_ducklake_internal_snapshot_id 2147483539; file_path 2147483646; pos 2147483645")
		equal(f.t, "snapshots, and rising positions", f.duck(`SELECT min(s), max(s), bool_and(pos > before) FROM
			(SELECT _ducklake_internal_snapshot_id s, pos, lag(pos, 1, -1) OVER () AS before FROM '%s')`, path), file[2]+" true")
		if inlined != "" {
			equal(f.t, "positions deleted twice", f.one("SELECT row_id FROM %s WHERE file_id = %s AND row_id IN (%s)", inlined, file[0],
				f.duck("SELECT string_agg(pos, ',') FROM '%s'", path)), "")
		}
	}
}

func (f formatCheck) inlinedRows(table *lake.Table) {
	tables := f.rows("SELECT table_name FROM ducklake_inlined_data_tables WHERE table_id = %d ORDER BY schema_version DESC LIMIT 1", table.ID)
	if len(tables) == 0 {
		return
	}
	if f.postgres != "" {
		f.checkInlinedInPostgres(table, tables[0][0])
		return
	}
	want := "row_id BIGINT, begin_snapshot BIGINT, end_snapshot BIGINT"
	for _, c := range table.Columns {
		declared, class := "VARCHAR", "text"
		if regexp.MustCompile(`^(boolean|int(8|16|32|64)|uint(8|16|32))$`).MatchString(c.Type.Name) {
			declared, class = "BIGINT", "integer"
		} else if c.Type.Name == "blob" {
			declared, class = "BLOB", "blob"
		}
		want += ", " + c.Name + " " + declared
		equal(f.t, "values of "+c.Name, f.one("SELECT row_id FROM %s WHERE typeof(%s) NOT IN ('null', '%s')", tables[0][0], sqltext.Name(c.Name), class), "")
	}
	equal(f.t, "inlined columns", f.one("SELECT group_concat(name || ' ' || type, ', ') FROM pragma_table_info('%s')", tables[0][0]), want)
}

func (f formatCheck) tableStats(table *lake.Table, foreign int64) {
	rows, count, err := f.lake.Rows(ctx, f.scope, table)
	check(f.t, err)
	if count == 0 {
		return
	}
	totals := f.rows("SELECT record_count, next_row_id FROM ducklake_table_stats WHERE table_id = %d", table.ID)
	equal(f.t, "rows of statistics", len(totals), 1)
	// The extension takes the bounds as exact if, and only if, the count is that of the live rows.
	deleted := f.one(`SELECT count(*) > 0 FROM ducklake_snapshot_changes WHERE changes_made || ',' GLOB '*delete*:%d,*'`, table.ID) == "1" ||
		f.one("SELECT min(snapshot_id) FROM ducklake_snapshot") != "0"
	exact := totals[0][0] == fmt.Sprint(count)
	if !deleted && !exact {
		f.t.Fatalf("record_count is %s, with %d rows and no deletes", totals[0][0], count)
	}
	conditions := []string{"count(DISTINCT row_id) = count(*)", "max(row_id) < " + totals[0][1], "count(*) <= " + totals[0][0]}
	for _, c := range table.Columns {
		for _, s := range f.rows("SELECT contains_null, contains_nan, min_value IS NULL, min_value, max_value FROM ducklake_table_column_stats WHERE table_id = %d AND column_id = %d", table.ID, c.ID) {
			conditions = append(conditions, fmt.Sprintf("(count(%s) = count(*) OR %s = 1)", c.Ref(), s[0]))
			if s[2] == "1" {
				conditions = append(conditions, "count("+c.Ref()+") = 0")
			} else {
				conditions = append(conditions, bounds(c.Ref(), c.Type, s[3], s[4], exact && foreign == 0))
			}
			if strings.HasPrefix(c.Type.Name, "float") {
				conditions = append(conditions, fmt.Sprintf("%s <= coalesce(%s, 1)", hasNaN(c.Ref()), s[1]))
			}
		}
	}
	equal(f.t, strings.Join(conditions, "\n"), f.duck("SELECT bool_and(ok) FROM (SELECT unnest([%s]) ok FROM %s)", sqltext.Commas(conditions), rows), "true")
}

// everyType has the least, the greatest and an awkward value of each type, and NULL.
var everyType = [][]string{
	{"BOOLEAN", "false", "true", "true"},
	{"TINYINT", "-128", "127", "0"},
	{"SMALLINT", "-32768", "32767", "-1"},
	{"INTEGER", "-2147483648", "2147483647", "10"},
	{"BIGINT", "-9223372036854775808", "9223372036854775807", "9"},
	{"UINTEGER", "0", "4294967295", "2147483648"},
	{"UBIGINT", "0", "18446744073709551615", "9223372036854775808"},
	{"HUGEINT", "-99999999999999999999999999999999999999", "99999999999999999999999999999999999999", "9007199254740993"},
	{"FLOAT", "-inf", "nan", "0.1"},
	{"DOUBLE", "-0.0", "nan", "5e-324"},
	{"DECIMAL(4,3)", "-0.010", "9.999", "0"},
	{"DECIMAL(38,10)", "-9999999999999999999999999999.9999999999", "1234567890123456789012345678.0123456789", "0.1"},
	{"DATE", "0044-03-15 (BC)", "infinity", "2025-03-27"},
	{"DATE", "0001-01-01", "9999-12-31", "1969-12-31"},
	{"TIME", "00:00:00", "24:00:00", "10:11:12.123456"},
	{"TIME_NS", "00:00:00", "23:59:59.999999999", "10:11:12.5"},
	{"TIMESTAMP", "-infinity", "12345-01-01", "1969-12-31 23:59:59.999999"},
	{"TIMESTAMP_S", "0001-01-01", "9999-12-31 23:59:59", "1969-12-31 23:59:59"},
	{"TIMESTAMP_MS", "0001-01-01", "9999-12-31 23:59:59.999", "1969-12-31 23:59:59.999"},
	{"TIMESTAMP_NS", "1678-01-01", "2262-01-01", "2025-03-27 10:11:12.123456789"},
	{"TIMESTAMPTZ", "1900-01-01 00:00:00+00", "infinity", "2025-03-27 10:11:12.123456+05:30"},
	{"TIMESTAMPTZ", "1900-01-01 00:00:00+00", "2025-03-27 10:11:12.5+00", "2025-03-27 10:11:12+00"},
	{"INTERVAL", "0 days", "14 months 3 days 23 hours", "1 millisecond"},
	{"UUID", "00000000-0000-0000-0000-000000000000", "ffffffff-ffff-ffff-ffff-ffffffffffff", "80000000-0000-0000-0000-000000000000"},
	{"VARCHAR", "", "Žluťoučký 日本語 🦆", "NULL"},
	{"VARCHAR", "007", strings.Repeat("long ", 100), "it's\n\x00\"odd\""},
	{"JSON", `"x"`, `{"a": 1}`, "null"},
	{"BLOB", "", `\xFF\x00\x27`, "more than twelve bytes"},
	{"VARCHAR[]", "[]", `['a,b', 'NULL', NULL, '', ' x', 'q\'"\\']`, "[z]"},
	{"STRUCT(x DOUBLE, \"y z\" BLOB[])", "{x: NULL, 'y z': NULL}", "{x: nan, 'y z': [a]}", "{x: 0.1, 'y z': []}"},
	{"MAP(VARCHAR, DATE)", "{}", "{k=2025-01-01, 'a=b'=NULL}", "{z=1970-01-01}"},
}

// typedRows returns a query for the rows of everyType, with ids from first on.
func typedRows(first int) string {
	rows := make([]string, 4)
	for row := range rows {
		rows[row] = fmt.Sprintf("SELECT %d AS id", first+row)
		for i, values := range everyType {
			value := "NULL"
			if row < 3 {
				value = sqltext.Text(values[3-row])
			}
			rows[row] += fmt.Sprintf(", CAST(%s AS %s) AS v%d", value, values[0], i)
		}
	}
	return strings.Join(rows, " UNION ALL ")
}

// Alone, a column of a common type is inlined without DuckDB's help.
func TestEachTypeIsInlined(t *testing.T) {
	r := newRig(t)
	var want, got []string
	_, err := r.Run(ctx, RunOptions{}, func(run *Run) error {
		for i, values := range everyType {
			rows := fmt.Sprintf("SELECT CAST(unnest([%s, NULL]) AS %s) AS v", sqltext.Commas(each.Of(values[1:], sqltext.Text)), values[0])
			want = append(want, fmt.Sprintf("SELECT %d, v::VARCHAR FROM (%s)", i, rows))
			got = append(got, fmt.Sprintf("SELECT %d, v::VARCHAR FROM t%[1]d", i))
			if _, err := run.Append(ctx, fmt.Sprint("t", i), SQL(rows), WriteOptions{}); err != nil {
				return err
			}
		}
		return nil
	})
	check(t, err)
	r.holds(strings.Join(got, " UNION ALL "), sorted(query(t, r, strings.Join(want, " UNION ALL "))))
	r.checkFormat(0)
}

func TestEveryTypeSurvivesAndKeepsTheFormat(t *testing.T) {
	for _, catalog := range []string{"sqlite", "duckdb"} {
		for _, limits := range [][]string{{"10", "0"}, {"0", "10"}} {
			t.Run(catalog+limits[0], func(t *testing.T) {
				folder := t.TempDir()
				r := openRig(t, folder, Options{Catalog: catalog + ":" + filepath.Join(folder, "catalog."+catalog)}, nil)
				var want []string
				for i, limit := range limits {
					check(t, r.Set(ctx, "", lake.InliningLimit, limit))
					r.write((*Run).Upsert, "t", typedRows(4*i), "id")
					want = append(want, query(t, r, typedRows(4*i))...)
					r.holds("FROM t", sorted(want))
					if catalog == "sqlite" {
						r.checkFormat(0)
					}
				}
				equal(t, "the same rows", r.write((*Run).Merge, "t", typedRows(0)+" UNION ALL "+typedRows(4)), Result{})
				equal(t, "files", len(r.parquetFiles()), 1)
			})
		}
	}
}
