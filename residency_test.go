package ducksplit_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
)

func TestScannedColumnsStayResident(t *testing.T) {
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o := newOracle(t)
		path := sample(t, o)
		engine := open(t, ducksplit.Options{Device: device}, path)
		const query, want = "SELECT max(tag), sum(k) FROM t WHERE tag <> 'tag 4'", "tag 3, 23995"
		resident := func(opts ducksplit.QueryOptions, query, want string, rows int64) {
			t.Helper()
			if report := expect(t, engine, query, opts, want); !report.Split || report.Device.ResidentRows != rows {
				t.Fatalf("report %+v %+v, want %d resident rows", report, report.Device, rows)
			}
		}
		all := pinned(1, 1)
		resident(ducksplit.QueryOptions{Share: all.Share, Transient: true}, query, want, 0)
		resident(pinned(5000, sampleRows), query, want, 0)
		resident(all, query, want, 4096) // the whole row groups of the first half
		resident(all, "SELECT count(*) FROM t GROUP BY tag LIMIT 1", "2000", sampleRows)

		// A resident table starts no host arm, however small it is.
		report := expect(t, engine, query, ducksplit.QueryOptions{Device: ducksplit.Auto}, want)
		checkArms(t, report, device, sampleRows, sampleRows)

		o.write(path, "SELECT 'new' AS tag, 1 AS k")
		resident(all, query, "new, 1", 0)
		resident(all, query, "new, 1", 1)
		must(t, engine.Unpin(t.Context(), "t"))
		resident(all, query, "new, 1", 0)
	})
}

func TestOnlyTheMissingColumnsAreRead(t *testing.T) {
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"),
		"SELECT nullif(i * 1e0, 7) AS wide, (i % 3)::TINYINT AS narrow, 'k' || i % 2 AS tag FROM range(10000) r(i)", "ROW_GROUP_SIZE 4096")
	const query, want = "SELECT count(wide), sum(wide * narrow) FROM t WHERE tag <> 'k2'", "9999, 49991660.0"
	devices(t, func(t *testing.T, device ducksplit.Device) {
		engine := open(t, ducksplit.Options{Device: device}, path)
		opts := pinned(1, 1)
		opts.Transient = true
		whole := expect(t, engine, query, opts, want).Device.UploadedBytes
		expect(t, engine, "SELECT max(wide) FROM t", pinned(1, 1), "9999.0")
		if rest := expect(t, engine, query, opts, want).Device.UploadedBytes; rest > whole-8*10000 {
			t.Errorf("%d bytes were uploaded, and %d when no column was resident", rest, whole)
		}
		expect(t, engine, query, pinned(5000, 10000), want)
	})
}

func TestGlobNoticesANewFile(t *testing.T) {
	o, folder := newOracle(t), t.TempDir()
	o.write(folder+"/b.parquet", "SELECT 1 AS v")
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, folder)
	expect(t, engine, "SELECT sum(v), first(v) FROM t", pinned(1, 1), "1, 1")
	o.write(folder+"/a.parquet", "SELECT 2 AS v")
	expect(t, engine, "SELECT sum(v), first(v) FROM t", pinned(1, 1), "3, 2")
}

func TestResidencyKeepsToItsBudget(t *testing.T) {
	const rows = 100_000
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"), fmt.Sprintf(
		"SELECT i AS a, -i AS b, i * 1e0 AS c, 'k' || i // 100 AS s FROM range(%d) r(i)", rows), "ROW_GROUP_SIZE 4096")
	devices(t, func(t *testing.T, device ducksplit.Device) {
		engine := open(t, ducksplit.Options{Device: device, DeviceMemory: 1 << 20}, path)
		resident := func(outputs, want string) int64 {
			t.Helper()
			return expect(t, engine, "SELECT "+outputs+" FROM t", pinned(1, 1), want).Device.ResidentRows
		}
		// Columns a and b take four bytes a row each, and c eight, of a budget of 768 KiB.
		resident("max(c)", "99999.0")
		if kept := resident("max(c)", "99999.0"); kept != 98304 {
			t.Errorf("%d rows of a column that nearly fits", kept)
		}
		resident("max(a)", "99999")
		if kept := resident("max(a)", "99999"); kept != rows {
			t.Errorf("%d rows after evicting another column", kept)
		}
		if pinned, err := engine.Pin(t.Context(), "t", "b"); err != nil || pinned != rows {
			t.Fatalf("pinned %d rows: %v", pinned, err)
		}
		resident("max(c)", "99999.0")
		if kept := resident("min(b)", "-99999"); kept != rows {
			t.Errorf("%d rows of a pinned column", kept)
		}
		if _, err := engine.Pin(t.Context(), "t", "absent"); err == nil {
			t.Error("pinned a column that is not there")
		}

		// The dictionary outgrows the codes that its first chunk was given.
		must(t, engine.Unpin(t.Context(), "t"))
		_, err := engine.Pin(t.Context(), "t", "s")
		must(t, err)
		if kept := resident("max(s)", "k999"); kept != rows {
			t.Errorf("%d rows of pinned text", kept)
		}

		tiny := open(t, ducksplit.Options{Device: device, DeviceMemory: 300}, path)
		if _, _, err := ask(tiny, "SELECT max(a) FROM t", pinned(1, 1)); !errors.Is(err, ducksplit.ErrNoRoom) {
			t.Errorf("a pinned share in 300 bytes: %v", err)
		}
		if report := expect(t, tiny, "SELECT max(a) FROM t", ducksplit.QueryOptions{}, "99999"); report.Split {
			t.Errorf("report %+v", report)
		}
	})
}

func TestVariedTextIsKeptOnItsSecondUse(t *testing.T) {
	const rows = 70_000
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"), fmt.Sprintf("SELECT 'page ' || i AS s FROM range(%d) r(i)", rows), "ROW_GROUP_SIZE 8192")
	devices(t, func(t *testing.T, device ducksplit.Device) {
		resident := func(engine *ducksplit.Engine, needle, want string) int64 {
			t.Helper()
			return expect(t, engine, "SELECT count(*) FROM t WHERE s LIKE '%"+needle+"%'", pinned(1, 1), want).Device.ResidentRows
		}
		engine := open(t, ducksplit.Options{Device: device}, path)
		for use, want := range []int64{0, 0, rows} {
			if kept := resident(engine, "e 69", "1111"); kept != want {
				t.Errorf("%d rows are resident in use %d, want %d", kept, use+1, want)
			}
		}
		resident(engine, "e 7", "1111")
		resident(engine, "69999", "1")

		// The dictionary and its copy would take over 5 MB.
		small := open(t, ducksplit.Options{Device: device, DeviceMemory: 4 << 20}, path)
		for range 3 {
			resident(small, "e 69", "1111")
		}
		if kept := resident(small, "e 7", "1111"); kept == 0 || kept == rows {
			t.Errorf("%d rows of text that fits in part", kept)
		}
	})
}

// manyTexts has a key in plain pages, and one in dictionaries that are too large to code whole.
var manyTexts = fmt.Sprintf(`SELECT i, (hash(i) %% 50)::INTEGER AS k, CASE hash(i, 1) %% 9 WHEN 0 THEN NULL WHEN 1 THEN '' ELSE 'a long page/' || hash(i, 2) %% 40000 END AS page,
	nullif('a phrase of some length ' || hash(i, 3) %% 1500 + i // 7000, 'a phrase of some length 7') AS phrase FROM range(%d) r(i)`, manyRows)

func TestTextKeysAreCodedAfterTheFilter(t *testing.T) {
	t.Parallel()
	o, engine := over(t, ducksplit.CPU, manyTexts)
	for _, query := range []string{
		"SELECT page, phrase, count(*), min(i) FROM t WHERE k < 20 GROUP BY ALL",
		"SELECT page, phrase, count(*), min(i) FROM t WHERE k < 0 + i % 2 - 1 GROUP BY ALL",
		"SELECT CASE WHEN k > 3 THEN page ELSE '' END, max(phrase), count(DISTINCT phrase) FROM t WHERE page LIKE '%7%' AND k < 9 GROUP BY 1",
		"SELECT page, count(*) AS n FROM t WHERE k <> 1 GROUP BY page ORDER BY n DESC, page LIMIT 5 OFFSET 300",
		"SELECT phrase, sum(d.w) FROM t JOIN (SELECT r % 5 AS k, r AS w FROM range(15) s(r)) d USING (k) GROUP BY 1",
	} {
		for _, share := range []float64{0.6, 1} {
			got, report, err := ask(engine, query, ducksplit.QueryOptions{Share: &share, Transient: true})
			must(t, err)
			if difference := (comparison{ordered: strings.Contains(query, "LIMIT")}).difference(got, o.answer(query)); difference != "" || !report.Split {
				t.Errorf("%s, split %t: %s", query, report.Split, difference)
			}
		}
	}
}

func TestAKeyCodedAfterTheFilterIsKeptFromItsSecondUse(t *testing.T) {
	t.Parallel()
	o, engine := over(t, ducksplit.CPU, manyTexts)
	var resident []int64
	for _, limit := range []int{1, 30, 50} {
		query := fmt.Sprint("SELECT page, count(*) FROM t WHERE k < ", limit, " GROUP BY 1")
		got, report, err := ask(engine, query, pinned(1, 1))
		must(t, err)
		if difference := (comparison{}).difference(got, o.answer(query)); difference != "" {
			t.Errorf("%s: %s", query, difference)
		}
		resident = append(resident, report.Device.ResidentRows)
	}
	if !slices.Equal(resident, []int64{0, 0, manyRows}) {
		t.Errorf("resident rows: %v", resident)
	}
}
