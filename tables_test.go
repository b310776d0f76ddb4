package ducksplit_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/ducksplit/ducksplit"
)

func save(t *testing.T, path, content string) string {
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func do(t *testing.T, engine *ducksplit.Engine, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		_, _, err := ask(engine, statement, ducksplit.QueryOptions{})
		must(t, err)
	}
}

var splitVerified = ducksplit.QueryOptions{Share: ducksplit.Share(0.5), Strict: true, Verify: true}

func TestHivePartitionsAreColumns(t *testing.T) {
	t.Parallel()
	o, folder := newOracle(t), t.TempDir()
	o.write(folder, "SELECT i, i % 3 AS k FROM range(9) r(i)", "PARTITION_BY (k)", "OVERWRITE")
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, folder)
	call := "read_parquet('" + folder + "/*/*', hive_partitioning"
	do(t, engine, "CREATE VIEW v AS FROM "+call+" = true)")
	for _, from := range []string{"t", "v", call + " = true)", call + " := 1)"} {
		report := expect(t, engine, "SELECT k, sum(i) FROM "+from+" WHERE k > 0 GROUP BY k ORDER BY k", splitVerified, "1, 12; 2, 15")
		if !report.Split || report.RowGroups.Read != 2 {
			t.Errorf("%s: %+v", from, report)
		}
	}
	expect(t, engine, "SELECT sum(COLUMNS(*)) FROM "+call+" = false)", splitVerified, "36")
}

func TestOptionsOfReadParquet(t *testing.T) {
	t.Parallel()
	o, folder := newOracle(t), t.TempDir()
	o.write(folder+"/a.parquet", "SELECT i, encode('é' || i % 2) AS b, 1 AS wider, 1 AS own FROM range(4) r(i)")
	o.write(folder+"/b.parquet", "SELECT 0.5 AS wider, 'é' || i % 2 AS b, i FROM range(4) r(i)")
	o.write(folder+"/bad.pq", `SELECT '\xFF'::BLOB AS b FROM range(4)`)
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, "")
	call := func(files, options string) string {
		return "read_parquet('" + folder + "/" + files + "', " + options + ")"
	}
	view := "CREATE VIEW v AS FROM " + call("*.parquet", "binary_as_string=True, filename = false")
	do(t, engine, view)
	o.exec(view)
	for query, split := range map[string]bool{
		"SELECT b, sum(i), max(length(b)) FROM v GROUP BY b":                                          true,
		"SELECT max(b) FROM " + call("a.parquet", "binary_as_string = true"):                          true,
		"SELECT max(b) FROM " + call("a.parquet", "binary_as_string = false, compression = 'zstd'"):   true,
		"SELECT sum(i) FROM " + call("*.parquet", "union_by_name = true, hive_types_autocast = true"): true,
		"SELECT sum(i) FROM " + call("*.parquet", "filename = true, file_row_number = true"):          true,
		"SELECT sum(wider) FROM " + call("*.parquet", "union_by_name = true"):                         true,
		"SELECT count(own) FROM " + call("*.parquet", "union_by_name = true"):                         true,
		"SELECT max(filename) FROM " + call("*.parquet", "filename = true"):                           true,
		"SELECT sum(file_row_number) FROM " + call("*.parquet", "file_row_number = true"):             false,
		"SELECT max(t) FROM " + call("*.parquet", "filename = 't'"):                                   false,
	} {
		got, report, err := ask(engine, query, ducksplit.QueryOptions{Share: ducksplit.Share(0.25)})
		must(t, err)
		if difference := (comparison{}).difference(got, o.answer(query)); difference != "" || report.Split != split {
			t.Errorf("%s: %s, with %+v", query, difference, report)
		}
	}
	for share := range int64(2) {
		if got, _, err := ask(engine, "SELECT max(b) FROM "+call("bad.pq", "binary_as_string = true"), pinned(share, 1)); err == nil {
			t.Errorf("bytes that are not UTF-8 gave %q with a share of %v", got.rows, share)
		}
	}
}

func TestArrowTables(t *testing.T) {
	t.Parallel()
	pool := memory.NewCheckedAllocator(memory.DefaultAllocator)
	schema := arrow.NewSchema([]arrow.Field{{Name: "k", Type: arrow.BinaryTypes.String}, {Name: "v", Type: arrow.PrimitiveTypes.Int64, Nullable: true}}, nil)
	batch, _, err := array.RecordFromJSON(pool, schema, strings.NewReader(`[{"k": "a", "v": 1}, {"k": "b", "v": null}, {"k": "a", "v": 4}]`))
	must(t, err)
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, "")
	must(t, engine.RegisterArrow(t.Context(), "t", schema, batch, batch))
	const sums, want = "SELECT k, sum(v) FROM %s GROUP BY k ORDER BY k", "a, 10; b, NULL"
	expect(t, engine, fmt.Sprintf(sums, "t"), splitVerified, want)
	expect(t, engine, "SELECT median(v) FROM t", ducksplit.QueryOptions{}, "2.5")
	if rows, err := engine.Pin(t.Context(), "t"); err != nil || rows != 6 {
		t.Errorf("pinned %d rows: %v", rows, err)
	}
	if report := expect(t, engine, fmt.Sprintf(sums, "t"), ducksplit.QueryOptions{}, want); !report.Split || report.Device.ResidentRows != 6 {
		t.Errorf("report %+v", report)
	}

	export := func(query string) []byte {
		result, err := engine.Query(t.Context(), query, ducksplit.QueryOptions{})
		must(t, err)
		defer result.Release()
		var file bytes.Buffer
		must(t, result.Export(t.Context(), &file, ducksplit.Arrow))
		return file.Bytes()
	}
	path := save(t, filepath.Join(t.TempDir(), "x.arrow"), string(export("FROM t")))
	must(t, engine.RegisterReader(t.Context(), "piped", bytes.NewReader(export("FROM t")), ducksplit.TextOptions{}))
	must(t, engine.Register(t.Context(), "folder", filepath.Dir(path)))
	for _, from := range []string{"'" + path + "'", "piped", "folder"} {
		expect(t, engine, fmt.Sprintf(sums, from), splitVerified, want)
	}
	save(t, path, string(export("FROM t LIMIT 3")))
	for _, from := range []string{"'" + path + "'", "folder"} {
		expect(t, engine, fmt.Sprintf(sums, from), splitVerified, "a, 5; b, NULL")
	}

	must(t, engine.RegisterArrow(t.Context(), "T", schema, batch))
	batch.Release()
	expect(t, engine, fmt.Sprintf(sums, "t"), splitVerified, "a, 5; b, NULL")
	must(t, engine.Unregister(t.Context(), "t"))
	if _, _, err := ask(engine, fmt.Sprintf(sums, "t"), splitVerified); err == nil || engine.Unregister(t.Context(), "t") == nil {
		t.Error("the table is still there")
	}
	pool.AssertSize(t, 0)
}

// A key has room for two codes a row, which a dictionary of unused entries can still outgrow. Here it
// does so when the host's cores have begun to partition the groups.
func TestAKeyWidensAfterItsGroupsArePartitioned(t *testing.T) {
	t.Parallel()
	coded := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	schema := arrow.NewSchema([]arrow.Field{{Name: "s", Type: coded}, {Name: "k", Type: arrow.PrimitiveTypes.Int64}}, nil)
	batch := func(rows, repeats, entries int64) arrow.RecordBatch {
		texts := array.NewStringBuilder(memory.DefaultAllocator)
		for i := range entries {
			texts.Append(strconv.FormatInt(i, 10))
		}
		codes, keys := array.NewInt32Builder(memory.DefaultAllocator), array.NewInt64Builder(memory.DefaultAllocator)
		for i := range rows * repeats {
			codes.Append(int32(i / repeats % 2))
			keys.Append(i / repeats * 1000)
		}
		return array.NewRecordBatch(schema, []arrow.Array{array.NewDictionaryArray(coded, codes.NewArray(), texts.NewArray()), keys.NewArray()}, rows*repeats)
	}
	const groups, lastRows = 450_000, 20_000
	const query = "SELECT s, k, count(*) FROM t GROUP BY s, k HAVING k < 2000 OR max(k) > 449998000 ORDER BY k"
	for _, c := range []struct {
		name             string
		threads, repeats int
		want             string
	}{
		{"rows that bypass the table", 1, 1, "0, 0, 2; 1, 1000, 2; 1, 449999000, 1"},
		{"rows that combine in the table", 1, 2, "0, 0, 3; 1, 1000, 3; 1, 449999000, 2"},
		{"a thread that never meets the wider key", 2, 1, "0, 0, 3; 1, 1000, 3; 1, 449999000, 2"},
	} {
		t.Run(c.name, func(t *testing.T) {
			engine := open(t, ducksplit.Options{Device: ducksplit.CPU, Threads: c.threads}, "")
			batches := slices.Repeat([]arrow.RecordBatch{batch(groups, int64(c.repeats), 2)}, c.threads)
			batches = append(batches, batch(lastRows, 1, int64(2*(c.threads*c.repeats*groups+lastRows)+1)))
			must(t, engine.RegisterArrow(t.Context(), "t", schema, batches...))
			expect(t, engine, query, pinned(1, 1), c.want)
		})
	}
}

func TestTextTables(t *testing.T) {
	scratch, folder := t.TempDir(), t.TempDir()
	engine, err := ducksplit.Open(t.Context(), ducksplit.Options{})
	must(t, err)
	t.Setenv("TMPDIR", scratch)
	temporaries := func() int {
		files, err := filepath.Glob(scratch + "/*/*.parquet")
		must(t, err)
		return len(files)
	}
	path := save(t, folder+"/a.csv", "Sales\n\nk;v\na;1,5\nb;NA\na;2\n")
	must(t, engine.Register(t.Context(), "t", folder))
	const sum = "SELECT sum(v) FROM "
	if report := expect(t, engine, sum+"t", ducksplit.QueryOptions{}, "3.5"); report.Rule != "totals" || len(report.Assumed) == 0 || temporaries() != 0 {
		t.Errorf("at first: %+v, and %d copies", report, temporaries())
	}
	if expect(t, engine, sum+"t", ducksplit.QueryOptions{}, "3.5"); temporaries() != 1 {
		t.Errorf("%d copies after a second statement", temporaries())
	}
	do(t, engine, "CREATE VIEW v AS FROM '"+path+"'", "PREPARE p AS "+sum+"'"+path+"'", "CREATE TABLE made AS FROM '"+path+"'")
	expect(t, engine, sum+"made", ducksplit.QueryOptions{}, "3.5")
	each := func(want string) {
		t.Helper()
		for _, query := range []string{sum + "t", sum + "v", sum + "'" + path + "'", sum + "'" + folder + "/*.csv'", "EXECUTE p"} {
			if report := expect(t, engine, query, splitVerified, want); !report.Split {
				t.Errorf("%s: %+v", query, report)
			}
		}
		expect(t, engine, "SELECT list_sum(list(v)) FROM v", ducksplit.QueryOptions{}, want)
	}
	each("3.5")
	save(t, path, "Sales\n\nk;v\na;2,5\nb;NA\na;2\n")
	do(t, engine, "BEGIN")
	each("4.5")
	do(t, engine, "ROLLBACK")
	each("4.5")
	expect(t, engine, "SELECT count(*) FROM read_csv('"+path+"', header = false, delim = '|')", ducksplit.QueryOptions{}, "6")

	save(t, path, "day,v\n03/04/2025,1\n")
	_, _, err = ask(engine, sum+"t", ducksplit.QueryOptions{})
	if text, ok := errors.AsType[*ducksplit.TextError](err); !ok || text.Option != "date-format" {
		t.Errorf("an ambiguous date: %v", err)
	}
	expect(t, engine, "SELECT 1", ducksplit.QueryOptions{}, "1")
	must(t, engine.RegisterText(t.Context(), "t", path, ducksplit.TextOptions{DateFormat: "%d/%m/%Y"}))
	expect(t, engine, "FROM t", ducksplit.QueryOptions{}, "2025-04-03, 1")

	save(t, path, "wide,v\n123456789012345678901234567,1\n")
	expect(t, engine, sum+"t", splitVerified, "1")
	expect(t, engine, "SELECT max(wide) + 1 FROM t", halfVerified, "123456789012345678901234568")

	must(t, engine.Close())
	if left, _ := filepath.Glob(scratch + "/*"); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

func TestRowBeyondTheSampleOfAText(t *testing.T) {
	t.Parallel()
	const rows = 60_000
	path := save(t, filepath.Join(t.TempDir(), "a.csv"), "v,text\n"+strings.Repeat("1,"+strings.Repeat("x", 100)+"\n", rows/2)+"1.5,y\n"+strings.Repeat("1,"+strings.Repeat("x", 100)+"\n", rows/2))
	for _, opts := range []ducksplit.QueryOptions{{}, splitVerified} {
		expect(t, open(t, ducksplit.Options{}, path), "SELECT sum(v) FROM t", opts, "60001.5")
	}
	engine := open(t, ducksplit.Options{}, path)
	do(t, engine, "BEGIN", "CREATE TABLE made AS FROM t")
	expect(t, engine, "SELECT sum(v) FROM made", ducksplit.QueryOptions{}, "60001.5")
	engine = open(t, ducksplit.Options{}, path)
	do(t, engine, "BEGIN")
	expect(t, engine, "SELECT sum(v) FROM t", ducksplit.QueryOptions{}, "60001.5")
}

func TestWorkersFollowTheTimeZone(t *testing.T) {
	t.Parallel()
	path := newOracle(t).write(filepath.Join(t.TempDir(), "t.parquet"), "SELECT TIMESTAMPTZ '2020-12-31 20:00:00Z' AS moment FROM range(100)")
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, path)
	for zone, want := range map[string]string{"Asia/Tokyo": "2021, 100", "UTC": "2020, 100"} {
		do(t, engine, "SET TimeZone = '"+zone+"'")
		expect(t, engine, "SELECT year(moment), count(*) FROM t GROUP BY 1", halfVerified, want)
	}
}

func TestOnlyAPeekAtALargeTextGoesByItsSample(t *testing.T) {
	t.Parallel()
	padding := strings.Repeat("x", 200)
	for _, c := range []struct{ name, head, row, last string }{
		{"t.csv", "v,late,pad\n", "12,1," + padding + "\n", "007,2,x\n"},
		{"t.json", "", `{"v": 12, "pad": "` + padding + `"}` + "\n", `{"v": 1.5, "late": 2}` + "\n"},
	} {
		path := filepath.Join(t.TempDir(), c.name)
		must(t, os.WriteFile(path, []byte(c.head+strings.Repeat(c.row, 50_000)+c.last), 0o600))
		fresh := func() client { return client{t, open(t, ducksplit.Options{}, path)} }
		typeOf := func(sql string) string {
			result, err := fresh().Query(t.Context(), sql, ducksplit.QueryOptions{})
			must(t, err)
			defer result.Release()
			return result.Schema().Field(0).Type.Name()
		}
		if got := typeOf("SELECT v FROM t LIMIT 2"); got != "int64" {
			t.Errorf("a peek at %s has a column of %s", c.name, got)
		}
		for _, clauses := range []string{"WHERE pad <> '' LIMIT 1", "LIMIT 3000", "LIMIT 1 OFFSET 50000", "GROUP BY ALL LIMIT 1"} {
			if typeOf("SELECT v FROM t "+clauses) == "int64" {
				t.Errorf("with %s, the last row of %s has been overlooked", clauses, c.name)
			}
		}
		fresh().sees("SELECT max(late) FROM t", "2")
		fresh().run("SELECT late FROM t LIMIT 1")
	}
}

func TestTextAsDuckDBReadsIt(t *testing.T) {
	t.Parallel()
	o, folder := newOracle(t), t.TempDir()
	engine, err := ducksplit.Open(t.Context(), ducksplit.Options{Device: ducksplit.CPU, Text: ducksplit.TextOptions{DuckDB: true}})
	must(t, err)
	defer engine.Close()
	for name, text := range map[string]string{"it's.csv": "day;price\n01/02/2025;1,5\n03/02/2025;2,5\n", "t.json": `[{"day": "2025-01-02", "price": 1}]`} {
		path := filepath.Join(folder, name)
		must(t, os.WriteFile(path, []byte(text), 0o600))
		splitsAndAgrees(t, o, engine, "SELECT day, max(price) FROM '"+strings.ReplaceAll(path, "'", "''")+"' GROUP BY 1")
	}
	must(t, engine.RegisterReader(t.Context(), "piped", strings.NewReader("a\n1\n2\n"), ducksplit.TextOptions{DuckDB: true}))
	expect(t, engine, "SELECT sum(a) FROM piped", pinned(1, 2), "3")
	if err := engine.RegisterText(t.Context(), "t", filepath.Join(folder, "it's.csv"), ducksplit.TextOptions{DuckDB: true, Decimal: ","}); err == nil {
		t.Error("an option has been ignored")
	}
}
