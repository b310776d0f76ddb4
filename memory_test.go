package ducksplit_test

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/ducksplit/ducksplit"
)

// spillFiles counts the process's open files that have no name and were made in a folder.
func spillFiles(t *testing.T, folder string) (count int) {
	links, err := filepath.Glob("/proc/self/fd/*")
	must(t, err)
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, folder+"/ducksplit-") && strings.HasSuffix(target, "(deleted)") {
			count++
		}
	}
	return count
}

func TestAResultMayBeLargerThanItsPartOfMemory(t *testing.T) {
	const rows = 400_000 // 13 MB, of which 8 stay in memory
	o, folder, ctx := newOracle(t), t.TempDir(), t.Context()
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"), fmt.Sprintf("SELECT i, 'a long row ' || i AS s FROM range(%d) r(i)", rows))
	engine := open(t, ducksplit.Options{Memory: 64 << 20, Threads: 2}, path)
	do(t, engine, "SET temp_directory = '"+folder+"'")
	var want strings.Builder
	for i := range rows {
		fmt.Fprintf(&want, "%d,a long row %[1]d\n", i)
	}
	for _, c := range []struct {
		query string
		opts  ducksplit.QueryOptions
	}{
		{"FROM t", ducksplit.QueryOptions{}},
		{"FROM t ORDER BY i", ducksplit.QueryOptions{Device: ducksplit.None}},
		{"FROM t ORDER BY i", pinned(1, 1)},
		{"SELECT i, s FROM t GROUP BY ALL ORDER BY i", ducksplit.QueryOptions{Device: ducksplit.None}},
	} {
		if c.opts.Device == "" {
			c.opts.Device = ducksplit.CPU
		}
		result, err := engine.Query(ctx, c.query, c.opts)
		must(t, err)
		if files := spillFiles(t, folder); files != 1 || result.NumRows() != rows {
			t.Fatalf("%s: %d rows, in %d files", c.query, result.NumRows(), files)
		}
		expect(t, engine, "SELECT 42", ducksplit.QueryOptions{}, "42")
		var next int64
		for result.Next() {
			for _, i := range result.RecordBatch().Column(0).(*array.Int64).Int64Values() {
				if next++; i != next-1 {
					t.Fatalf("%s: row %d is %d", c.query, next-1, i)
				}
			}
		}
		last, err := result.Text(ctx, rows-1, 5)
		var csv bytes.Buffer
		must(t, errors.Join(err, result.Err(), result.Export(ctx, &csv, ducksplit.CSV)))
		if next != rows || len(last) != 1 || last[0][1].String != "a long row 399999" || csv.String() != "i,s\n"+want.String() {
			t.Errorf("%s: %d rows, the last %v, and %d bytes of CSV", c.query, next, last, csv.Len())
		}
		if result.Release(); spillFiles(t, folder) > 0 {
			t.Errorf("%s: a file is still open", c.query)
		}
	}
}

func TestWhatPassesTheBudgetSpillsOrGoesToDuckDB(t *testing.T) {
	const rows = 600_000
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"), fmt.Sprintf("SELECT hash(i) AS h, md5(i::VARCHAR) AS s FROM range(%d) r(i)", rows), "ROW_GROUP_SIZE 16384")
	o.view(path)
	devices(t, func(t *testing.T, device ducksplit.Device) {
		engine := open(t, ducksplit.Options{Device: device, Threads: 1}, path)
		do(t, engine, "SET memory_limit = '48MB'")
		const texts = "SELECT count(DISTINCT s) FROM t"
		report := expect(t, engine, texts, ducksplit.QueryOptions{Share: ducksplit.Share(1), OnDeviceError: ducksplit.RerunOnHost}, fmt.Sprint(rows))
		if report.Split || !strings.Contains(report.Reason, "memory_limit") || report.Arms[0].Rows != rows {
			t.Errorf("report %+v", report)
		}
		if device == ducksplit.CPU { // the simulator would be slow
			const groups = "SELECT h, count(*) AS n FROM t GROUP BY h ORDER BY n DESC, h LIMIT 1"
			checkArms(t, expect(t, engine, groups, pinned(1, 1), strings.Join(o.answer(groups).rows[0], ", ")), device, rows, rows)
		}
	})
}

func TestResidentColumnsYieldMemory(t *testing.T) {
	const rows, query = 2_000_000, "SELECT count(*) FROM t WHERE h % 2 < 2"
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"), fmt.Sprintf("SELECT CAST(hash(i) >> 1 AS BIGINT) AS h FROM range(%d) r(i)", rows))
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU, Memory: 100 << 20, Threads: 1}, path)
	resident := func() int64 { return expect(t, engine, query, pinned(1, 1), fmt.Sprint(rows)).Device.ResidentRows }
	for _, pressure := range []struct{ begin, end string }{
		{"SET memory_limit = '20MiB'", "SET memory_limit = '100MiB'"},
		{"CREATE TEMP TABLE big AS SELECT hash(i) FROM range(15000000) r(i)", "DROP TABLE big"},
	} {
		if resident(); resident() != rows {
			t.Fatalf("before %s, the column is not resident", pressure.begin)
		}
		if do(t, engine, pressure.begin, pressure.end); resident() != 0 {
			t.Errorf("after %s, the column is still resident", pressure.begin)
		}
	}
}

func TestTextThatIsOnlyKeptNeverFailsAQuery(t *testing.T) {
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"), "SELECT 'page ' || i AS s FROM range(400000) r(i)", "ROW_GROUP_SIZE 16384")
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU, Memory: 32 << 20, Threads: 1}, path)
	for range 3 {
		expect(t, engine, "SELECT count(*) FROM t WHERE s LIKE '%e 69%'", pinned(1, 1), "1111")
	}
}
