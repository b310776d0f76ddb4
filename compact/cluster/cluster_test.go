package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
)

// rig is a database and a folder.
type rig struct {
	*testing.T
	*duck.Scope
	folder  string
	files   int
	devices *pool.Pool
}

func newRig(t *testing.T) *rig {
	db, err := catalog.Open(catalog.Options{Threads: 2})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(db.Close)
	scratch, err := db.NewScratch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{T: t, Scope: scratch.NewScope(), folder: t.TempDir(), devices: newPool(t, pool.Options{})}
	t.Cleanup(func() { r.Close(); scratch.Close() })
	return r
}

func (r *rig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

// ask returns the first column of a query as text.
func (r *rig) ask(query string, args ...any) (column []string) {
	r.Helper()
	rows, err := r.Texts(r.Context(), "SELECT CAST(#1 AS VARCHAR) FROM ("+fmt.Sprintf(query, args...)+")")
	r.must(err)
	for _, row := range rows {
		column = append(column, row[0].String)
	}
	return column
}

func (r *rig) number(query string, args ...any) float64 {
	r.Helper()
	n, err := strconv.ParseFloat(r.ask(query, args...)[0], 64)
	r.must(err)
	return n
}

// table returns a file of so many rows, numbered by i, that has yet to be written.
func (r *rig) table(rows int64, columns string) File {
	r.files++
	return File{Query: fmt.Sprintf("SELECT i, %s FROM range(%d) r(i)", columns, rows), Rows: rows, Path: filepath.Join(r.folder, fmt.Sprint(r.files, ".parquet"))}
}

// newPool returns devices that last as long as a test.
func newPool(t *testing.T, opts pool.Options) *pool.Pool {
	opts.Device.Threads = 2
	devices := pool.New(opts)
	t.Cleanup(func() { devices.Close(nil) })
	return devices
}

func (r *rig) write(file File, spec Spec, opts Options) Report {
	r.Helper()
	opts.Devices = cmp.Or(opts.Devices, r.devices)
	report, err := Write(r.Context(), r.Scratch, file, spec, opts)
	r.must(err)
	return report
}

// same checks a file's rows and types against those that DuckDB alone writes.
func (r *rig) same(file File) {
	r.Helper()
	r.must(r.Exec(r.Context(), fmt.Sprintf("COPY (%s) TO '%s.want' (FORMAT parquet)", file.Query, file.Path)))
	types := func(path string) []string {
		return r.ask("SELECT (column_name, column_type) FROM (DESCRIBE FROM read_parquet('%s'))", path)
	}
	if got, want := types(file.Path), types(file.Path+".want"); !slices.Equal(got, want) {
		r.Fatalf("the file has the columns %v, want %v", got, want)
	}
	wrong := r.ask("SELECT (got, want) FROM read_parquet('%s') got FULL JOIN read_parquet('%[1]s.want') want USING (i) WHERE got IS DISTINCT FROM want LIMIT 1", file.Path)
	if rows := r.number("SELECT count(*) FROM '%s'", file.Path); wrong != nil || rows != float64(file.Rows) {
		r.Fatalf("the file has %v rows of %d, and these differ: %v", rows, file.Rows, wrong)
	}
}

// layout is the order of a file's rows, and the sizes of its row groups.
func (r *rig) layout(file File) string {
	return fmt.Sprint(r.ask("SELECT i FROM '%s'", file.Path), r.sizes(file))
}

func (r *rig) sizes(file File) []string {
	return r.ask("SELECT row_group_num_rows FROM parquet_metadata('%s') WHERE column_id = 0 ORDER BY row_group_id", file.Path)
}

// everyType has a column of each kind of cell, with NULLs and the extremes.
var everyType = []string{
	"(hash(i, 1) % 9999)::INTEGER - 5000 AS i32", "(hash(i, 2) % 200 - 100::HUGEINT)::TINYINT AS i8", "(hash(i, 3) % 65536 - 32768::HUGEINT)::SMALLINT AS i16",
	"CASE i % 9 WHEN 0 THEN NULL WHEN 1 THEN 9223372036854775807 WHEN 2 THEN -9223372036854775808 ELSE (hash(i, 4) - (1::HUGEINT << 63))::BIGINT END::BIGINT AS i64",
	"(hash(i, 5) % 256)::UTINYINT AS u8", "(hash(i, 6) % 65536)::USMALLINT AS u16", "(hash(i, 7) >> 32)::UINTEGER AS u32",
	"CASE WHEN i % 7 = 0 THEN 18446744073709551615::UBIGINT ELSE hash(i, 8) END AS u64",
	"CASE WHEN i % 5 > 0 THEN hash(i, 9) % 3 = 0 END AS flag",
	"coalesce(['nan', '-nan', 'inf', '-inf', '0', '-0.0', '1e-45'][i % 20 + 1]::FLOAT, (hash(i, 10) % 9999)::FLOAT / 7 - 700)::FLOAT AS f32",
	"CASE WHEN i % 13 > 0 THEN coalesce(['nan', '-nan', 'inf', '-inf', '0', '-0.0', '5e-324'][i % 23 + 1]::DOUBLE, tan(hash(i, 11) % 99999)) END AS f64",
	"((hash(i, 12) % 9999) * 0.01 - 50)::DECIMAL(4, 2) AS d4", "((hash(i, 13) % 99999999) * 0.001 - 5000)::DECIMAL(18, 3) AS d18",
	"(hash(i, 14)::HUGEINT * 1000000007 - 9000000000000000000000000000)::DECIMAL(38, 0) AS d38",
	"CASE i % 11 WHEN 0 THEN 'infinity'::DATE WHEN 1 THEN '-infinity'::DATE ELSE DATE '1960-01-01' + (hash(i, 15) % 9000)::INTEGER END AS day",
	"make_timestamp((hash(i, 16) >> 14)::BIGINT)::TIMESTAMPTZ AS moment", "TIME '00:00' + to_seconds(hash(i, 17) % 86400) AS clock",
	"CASE WHEN i % 2 = 0 THEN to_days((hash(i, 18) % 90)::INTEGER) ELSE to_months((hash(i, 18) % 4)::INTEGER) END AS span", "md5(i::VARCHAR)::UUID AS id",
	"['', 'a', 'a' || chr(0), 'é', NULL, 'seven b', 'seven by', 'it''s'][(hash(i, 19) % 8)::INTEGER + 1] AS word",
	"'https://example.org/a/long/common/prefix/' || (hash(i, 20) % 5000) AS url", "repeat('x', 250 + i % 9) || (hash(i, 21) % 50) AS essay",
	"unhex(md5(i::VARCHAR)[:2 * (i % 9)]) AS bytes", "CASE WHEN i % 6 > 0 THEN [hash(i, 22) % 9, NULL, i % 4][:i % 4] END AS items",
	"CASE WHEN i % 8 > 0 THEN {a: hash(i, 23) % 5, b: [repeat('long text ', i % 3)]} END AS pair", "MAP {i % 3: 'v' || i % 50} AS entries",
	"NULL::INTEGER AS nothing", "7 AS constant",
}

func nameOf(column string) string { return column[strings.LastIndex(column, " ")+1:] }

func TestFileHasItsRows(t *testing.T) {
	r := newRig(t)
	var layouts []string
	for _, opts := range []Options{{Device: "none"}, {Device: "none", memory: 1 << 20}} {
		file := r.table(7001, strings.Join(everyType, ", "))
		file.FieldIDs = "i: 41, items: {__duckdb_field_id: 42, element: 43}"
		report := r.write(file, Spec{Columns: []string{"f64", "pair", "word"}, RowGroupRows: 400}, opts)
		if r.same(file); report.Spilled != (opts.memory > 0) || report.RowGroups != len(r.sizes(file)) || report.RowGroups < 15 {
			t.Errorf("with %+v the report is %+v, and the row groups have %v rows", opts, report, r.sizes(file))
		}
		if ids := r.ask("SELECT field_id FROM parquet_schema('%s') WHERE field_id > 0", file.Path); !slices.Equal(ids, []string{"41", "42", "43"}) {
			t.Errorf("the field ids are %v", ids)
		}
		layouts = append(layouts, r.layout(file))
	}
	if layouts[0] != layouts[1] {
		t.Error("spilling has changed the layout")
	}
}

// Another reader must find the pages, statistics and Bloom filters of every row group.
func TestJoinedFooter(t *testing.T) {
	r := newRig(t)
	file := r.table(9000, "hash(i) % 40 * 2 AS a, hash(i, 1) % 1000 AS b, '' AS empty")
	r.write(file, Spec{Columns: []string{"a", "b"}, RowGroupRows: 500}, Options{})
	opened, err := os.Open(file.Path)
	r.must(err)
	defer opened.Close()
	info, err := opened.Stat()
	r.must(err)
	read, err := parquet.OpenFile(opened, info.Size())
	r.must(err)
	var total int64
	for _, group := range read.RowGroups() {
		rows := make([]parquet.Row, group.NumRows())
		reader := group.Rows()
		count, _ := reader.ReadRows(rows)
		total += int64(count)
		for _, row := range rows[:count] {
			if has, err := group.ColumnChunks()[1].BloomFilter().Check(row[1]); !has || err != nil {
				t.Fatalf("the Bloom filter lacks %v: %v", row[1], err)
			}
		}
		r.must(reader.Close())
	}
	if total != file.Rows || read.NumRows() != file.Rows {
		t.Errorf("read %d rows of %d, and wrote %d", total, read.NumRows(), file.Rows)
	}
	if lacking := r.number("SELECT count(*) FROM parquet_metadata('%s') WHERE stats_min_value IS NULL OR stats_null_count IS NULL", file.Path); lacking > 0 {
		t.Errorf("%v column chunks lack statistics", lacking)
	}
	if got, want := r.number("SELECT count(*) FROM '%s' WHERE a = 14", file.Path), r.number("SELECT count(*) FROM (%s) WHERE a = 14", file.Query); got != want {
		t.Errorf("a filter finds %v rows of %v", got, want)
	}
}

func TestSorts(t *testing.T) {
	r := newRig(t)
	for order, spec := range map[string]Spec{
		"i":         {},
		"c2, i":     {Columns: []string{"c2"}},
		"c2, c1, i": {Columns: []string{"c2", "c1"}, Sort: true},
		"c1, i":     {Columns: []string{"c1", "i"}, Sort: true, Unique: true},
	} {
		for _, progress := range []func(int64, int64){nil, func(int64, int64) {}} {
			// The names are those that the writer gives to other columns.
			file := r.table(5000, "nullif(hash(i) % 9, 0) AS c2, hash(i, 1) % 7 AS c1")
			r.write(file, spec, Options{Progress: progress})
			if !slices.Equal(r.ask("SELECT i FROM '%s'", file.Path), r.ask("%s ORDER BY %s", file.Query, order)) {
				t.Errorf("%+v is not in the order of %s", spec, order)
			}
		}
	}
}

func TestSmallFiles(t *testing.T) {
	r := newRig(t)
	for _, rows := range []int64{0, 1, 2, 9} {
		for _, spec := range []Spec{{}, {RowGroupRows: 1}, {RowGroupRows: 2, Bits: 1}, {Bits: 64}} {
			file := r.table(rows, "nullif(i % 3, 1) AS a, NULL::VARCHAR AS b")
			spec.Columns = []string{"a", "b", "i"}
			r.write(file, spec, Options{})
			r.same(file)
		}
	}
}

func TestProgressAndCancellation(t *testing.T) {
	r := newRig(t)
	t.Setenv("TMPDIR", r.folder)
	for _, columns := range [][]string{nil, {"a"}, {"a", "b"}} {
		file, spec := r.table(20_000, "hash(i) AS a, hash(i, 1) AS b"), Spec{Columns: columns, RowGroupRows: 2048}
		var told []int64
		r.write(file, spec, Options{Device: "none", Progress: func(done, _ int64) { told = append(told, done) }})
		if len(told) < 5 || !slices.IsSorted(told) || told[len(told)-1] != file.Rows {
			t.Errorf("by %v the progress is %v", columns, told)
		}
		r.must(os.Remove(file.Path))
		if len(columns) < 2 {
			continue // one statement does it all, and may well end before it is interrupted
		}
		for _, stop := range []int64{1, file.Rows / 2} {
			ctx, cancel := context.WithCancel(t.Context())
			_, err := Write(ctx, r.Scratch, file, spec, Options{Device: "none", Progress: func(done, _ int64) {
				if done >= stop {
					cancel()
				}
			}})
			cancel()
			if left, _ := os.ReadDir(r.folder); !errors.Is(err, context.Canceled) || len(left) > 0 {
				t.Errorf("cancelled at %d, the write returns %v and leaves %v", stop, err, left)
			}
		}
	}
	if threads := r.number("SELECT current_setting('threads')"); threads != 2 {
		t.Errorf("DuckDB is left with %v threads", threads)
	}
}

func TestRefusals(t *testing.T) {
	r := newRig(t)
	both, half := []string{"i", "a"}, 0.5
	for _, c := range []struct {
		spec Spec
		opts Options
		rows int64
		want string
	}{
		{spec: Spec{Columns: []string{"i", "absent"}}, want: "no column absent"},
		{spec: Spec{Columns: []string{"i", "i"}}, want: "i is listed twice"},
		{spec: Spec{Columns: strings.Split("abcdefghijklmnopq", "")}, want: "17 columns"},
		{spec: Spec{Bits: 65}, want: "65 bits"},
		{spec: Spec{RowGroupRows: -1}, want: "-1 rows"},
		{opts: Options{Device: "tpu"}, want: `unknown device "tpu"`},
		{spec: Spec{Columns: both}, opts: Options{Devices: r.devices, Device: "none", Share: &half}, want: "the device is none"},
		{spec: Spec{Columns: both}, rows: 1, want: "10 rows where 11"},
	} {
		file := r.table(10, "1 AS a")
		file.Rows += c.rows
		if _, err := Write(t.Context(), r.Scratch, file, c.spec, c.opts); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: %v, want %s", c, err, c.want)
		}
	}
}
