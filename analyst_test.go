package ducksplit_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// splitsAndAgrees runs queries with the device taking some and all of the rows. Their order counts if they end in ORDER BY.
func splitsAndAgrees(t *testing.T, o *oracle, engine asker, queries ...string) {
	t.Helper()
	for _, query := range queries {
		want := o.answer(query)
		for _, share := range []float64{0.6, 1} {
			got, report, err := ask(engine, query, ducksplit.QueryOptions{Share: &share, Verify: share < 1})
			if err != nil {
				t.Errorf("%s: %v", query, err)
			} else if difference := (comparison{ordered: strings.HasSuffix(query, "ORDER BY ALL")}).difference(got, want); difference != "" || !report.Split {
				t.Errorf("%s at %v: %s %s", query, share, difference, report.Reason)
			}
		}
	}
}

// over has both sides read a query's rows as t.
func over(t *testing.T, device ducksplit.Device, rows string) (*oracle, *ducksplit.Engine) {
	t.Helper()
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"), rows, "ROW_GROUP_SIZE 20480")
	o.view(path)
	return o, open(t, ducksplit.Options{Device: device}, path)
}

// manyRows is above the size at which any function of one column is looked up.
const manyRows = 70_000

var events = fmt.Sprintf(`SELECT i, (hash(i) %% 3)::INTEGER AS k, nullif('shop ' || hash(i, 1) %% 4, 'shop 0') AS s, 'page/' || i || '/' || i %% 7 AS url,
	nullif((hash(i, 2) %% 900001)::BIGINT - 1000, 7) AS n, (hash(i, 3) %% 99999 / 7 - 50)::DOUBLE AS x, (hash(i, 4) %% 100000 / 100)::DECIMAL(9, 2) AS m,
	{city: 'city ' || i %% 5, place: {floor: i %% 9}} AS address, ['a', 'b, "c"', NULL, 'NULL'][:i %% 5] AS tags, json_object('v', i %% 6, 'id', i) AS j
	FROM range(%d) r(i)`, manyRows)

func TestDuckDBComputesWhatKernelsLack(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o, engine := over(t, device, events)
		splitsAndAgrees(t, o, engine,
			"SELECT regexp_extract(url, '[0-9]$'), s || k, count(*), max(floor(log10(n + 2000))) FROM t WHERE url ILIKE '%PAGE/1%' AND k < 2 GROUP BY ALL",
			"SELECT address.city, j ->> '$.v', sum(address.place.floor), count(tags[2]) FROM t WHERE i % 50 < 9 GROUP BY ALL",
			"SELECT s || '/' || k, i % 2, avg(m), count(n), min(url), grouping(i % 2) FROM t WHERE n > 5 GROUP BY ROLLUP (1, 2)",
			"SELECT concat(s, k), count(*) FROM t WHERE n < -5000 GROUP BY GROUPING SETS ((1), ())",
			"SELECT i, url FROM t WHERE k = 1 ORDER BY reverse(url) || s DESC, i LIMIT 5",
			"SELECT count(CASE WHEN i % 7 > 0 THEN 100 // split_part(url, '/', 3)::INTEGER END) FROM t")

		// DuckDB computes a column for no row that the kernels' own conditions reject, and has the last word on any other.
		const fails = "SELECT sum(split_part(url, '/', 3 - i // 60000 * 2)::INTEGER) FROM t WHERE "
		splitsAndAgrees(t, o, engine, fails+"i < 60000")
		agreeWith(t, o, engine, fails+"url NOT SIMILAR TO 'page/6..../.'")
		if _, _, err := ask(engine, fails+"true", pinned(1, 1)); err == nil || !strings.Contains(err.Error(), "Conversion Error") {
			t.Errorf("a failed cast gave %v", err)
		}
	})
}

func TestComputedColumnsStayResident(t *testing.T) {
	t.Parallel()
	o, engine := over(t, ducksplit.CPU, events)
	resident := func(limit int) bool {
		query := fmt.Sprint("SELECT regexp_extract(url, '//([^/]*)', 1), count(*) FROM t WHERE n < ", limit, " GROUP BY 1")
		got, report, err := ask(engine, query, pinned(1, 1))
		must(t, err)
		if difference := (comparison{}).difference(got, o.answer(query)); difference != "" {
			t.Errorf("%s: %s", query, difference)
		}
		return report.Device.ResidentRows == manyRows
	}
	// A second filter has the column computed for all rows, and so for any third.
	if got := []bool{resident(1000), resident(1000), resident(2000), resident(900_000)}; !slices.Equal(got, []bool{false, true, false, true}) {
		t.Errorf("resident: %v", got)
	}
}

func TestTimeZones(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o, engine := over(t, device, fmt.Sprintf(`SELECT to_timestamp(1299000000 + i * 397) AS tz, make_timestamp(epoch_us(tz) + i) AS ts
			FROM range(%d) r(i) UNION ALL SELECT NULL, NULL`, manyRows))
		splitsAndAgrees(t, o, engine, "SELECT quantile_disc(tz, [0, 0.3, 1]), quantile_disc(ts, 0.5), approx_count_distinct(tz) FROM t")
		// These have a change at midnight, one of half an hour, one at a minute past, and a day that is skipped.
		zones := []string{"UTC", "Europe/Berlin", "America/Sao_Paulo", "Australia/Lord_Howe", "America/St_Johns", "Pacific/Apia", "Asia/Kathmandu"}
		if device == ducksplit.CUDA {
			zones = zones[1:2]
		}
		for _, zone := range zones {
			set := "SET TimeZone = '" + zone + "'"
			o.exec(set)
			_, _, err := ask(engine, set, ducksplit.QueryOptions{})
			must(t, err)
			checksum := func(exprs ...string) string {
				return "SELECT sum(" + strings.Join(exprs, " % 1000003), sum(") + " % 1000003) FROM t"
			}
			splitsAndAgrees(t, o, engine,
				checksum("epoch_us(tz::TIMESTAMP)", "hour(tz)", "extract(isodow FROM tz)", "minute(tz)", "epoch_us(tz AT TIME ZONE 'America/New_York')", "dayofyear(tz::DATE)"),
				checksum("epoch_us(time_bucket(INTERVAL 7 MINUTE, tz))", "epoch_us(time_bucket(INTERVAL 2 DAY, tz))", "epoch_us(time_bucket(INTERVAL 1 WEEK, ts))"),
				"SELECT date_trunc('day', tz), strftime(tz, '%a %p'), time_bucket(INTERVAL 1 MONTH, tz), strftime(ts, '%Y-%m'), monthname(tz), count(*) FROM t GROUP BY ALL")
		}
		x, err := engine.Explain(t.Context(), "SELECT hour(tz), strftime(ts, '%Y-%m'), time_bucket(INTERVAL 1 HOUR, tz), count(*) FROM t GROUP BY ALL", pinned(1, 1))
		if columns := strings.Join(x.Columns, "; "); err != nil || strings.Contains(columns, "computed") || strings.Count(columns, "looked up") != 1 {
			t.Errorf("the device reads %s: %v", columns, err)
		}
	})
}

func TestWhatStandsAboveAnAggregate(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o, engine := over(t, device, "SELECT i, k, s, n, m FROM ("+events+") LIMIT 3000")
		splitsAndAgrees(t, o, engine,
			"SELECT k, s, lag(sum(n), 1, 0) OVER w, sum(count(*)) OVER (), max(sum(m)) OVER (ORDER BY k RANGE 1 PRECEDING) FROM t GROUP BY k, s WINDOW w AS (PARTITION BY k ORDER BY s) ORDER BY ALL",
			"SELECT k, s, sum(n) AS total FROM t GROUP BY k, s QUALIFY rank() OVER (PARTITION BY k ORDER BY total DESC) <= 2",
			"SELECT k, s, grouping(s, k), count(DISTINCT n), sum(m), min(i) FROM t GROUP BY CUBE (k, s) HAVING k IS NULL OR k > 0",
			"SELECT a.k, b.s, sum(b.n) FROM t a JOIN t b ON a.k = b.i GROUP BY ROLLUP (1, 2)",
			"SELECT s, count(*), sum(n), count(DISTINCT k), median(k) FROM (SELECT s, n, k FROM t UNION ALL SELECT 'all', i, 9 FROM t WHERE k = 1) WHERE n > 5 GROUP BY s",
			"FROM (PIVOT t ON s USING sum(n), count(*) AS rows GROUP BY k)",
			"FROM (PIVOT (SELECT k, i % 31 AS day, n FROM t WHERE i % 31 > k) ON day USING count(*), max(n))",
			"SELECT column_name, min, max, approx_unique, count, null_percentage FROM (SUMMARIZE t) ORDER BY ALL")
	})
}

func TestAggregatesThatNeedEveryValue(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o, engine := over(t, device, events)
		splitsAndAgrees(t, o, engine,
			"SELECT k, median(n), quantile_cont(x, [0, 0.3, 1]), quantile_disc(m, 0.99), quantile_cont(m, 0.37) FILTER (k > 0), count(*) FROM t GROUP BY k",
			"SELECT i // 3, quantile_cont(x, 0.37), quantile_cont(m, 0.7), quantile_cont(x::FLOAT, 0.37), median(n) FROM t WHERE i < 900 GROUP BY 1",
			"SELECT quantile_disc(CASE i % 97 WHEN 0 THEN 'nan' WHEN 1 THEN '-inf' WHEN 2 THEN 0 ELSE x * x * x * 1e4 END, [0, 0.0105, 0.011, 0.02, 0.5, 0.98, 1]) FROM t",
			"SELECT approx_count_distinct(x), approx_count_distinct(m - 500), approx_count_distinct(x * 0), approx_count_distinct(make_timestamp(n)), approx_count_distinct(hash(i)) FROM t",
			"SELECT median(s), quantile_disc(k, 0.5e0), mode(s), approx_count_distinct(n), approx_count_distinct(-n::INTEGER) FROM t",
			"SELECT s, max(x, 3), arg_min(i, i * 7919 % 70001, 2), string_agg(DISTINCT k::VARCHAR, '+' ORDER BY k::VARCHAR DESC) FROM t GROUP BY s",
			"SELECT count(DISTINCT n % 999) FILTER (k = 0), count(DISTINCT n % 999) FILTER (k = 1), count(DISTINCT s), list(i) FILTER (i < 5) FROM t",
			"SELECT s, i, url FROM t QUALIFY row_number() OVER (PARTITION BY s ORDER BY n DESC NULLS FIRST, i) <= 3",
			"SELECT k, n FROM (SELECT *, dense_rank() OVER (PARTITION BY k ORDER BY n // 100) AS place FROM t) WHERE place = 2",
			"SELECT avg(DISTINCT k), first(i ORDER BY -n, i), min(n, 2), avg(DATE '2020-01-01' + k) FILTER (i < 99) FROM t",
			"SELECT DISTINCT ON (k) k, i FROM t WHERE k = 2",
			"SELECT DISTINCT ON (s) s, i FROM t ORDER BY s, i DESC",
			"SELECT tag, count(*), sum(n), count(DISTINCT k) FROM t, unnest(tags) u(tag) WHERE i > 9 AND u.tag IS DISTINCT FROM 'a' GROUP BY tag",
			"SELECT k, count(tag), max(tag), count(*) FROM (SELECT k, unnest(tags) AS tag FROM t) GROUP BY k")
	})
}

func TestApproximateQuantilesAreExact(t *testing.T) {
	t.Parallel()
	o, engine := over(t, ducksplit.CPU, events)
	got, _, err := ask(engine, "SELECT approx_quantile(x, 0.25) AS q, approx_quantile(n, [0.5]) AS r FROM t", pinned(1, 2))
	must(t, err)
	if difference := (comparison{}).difference(got, o.answer("SELECT quantile_cont(x, 0.25) AS q, [median(n)::BIGINT] AS r FROM t")); difference != "" {
		t.Error(difference)
	}
}

func TestTrapsOfQuantilesSetsAndWindows(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		for _, c := range []struct {
			rows, query, want string
		}{
			{"(-120::TINYINT), (-99::TINYINT)) r(v)", "SELECT median(v) || ' ' || quantile_disc(v, 0.5) FROM t", "-109.5 -120"},
			{"('NaN'::DOUBLE), (3), (NULL), ('-NaN'), (1), (8)) r(x)", "SELECT median(x) || ' ' || quantile_disc(x, 0.25) FROM t", "8.0 3.0"},
			{"('a', 1), ('b', 2)) r(k, v)", "SELECT [k, count(*)::VARCHAR, sum(v)::VARCHAR]::VARCHAR FROM t WHERE v % 7 > 5 GROUP BY ROLLUP (k)", "[NULL, 0, NULL]"},
			{"(NULL, 1), ('a', 2), (NULL, 4)) r(k, v)", "SELECT list(r ORDER BY r)::VARCHAR FROM (SELECT concat(grouping(k), k, sum(v)) AS r FROM t GROUP BY ROLLUP (k))", "[05, 0a2, 17]"},
			{"(1, 0), (1, 5), (2, 0), (1, 3)) r(g, v)", "SELECT count(*) FROM (FROM t QUALIFY row_number() OVER (PARTITION BY g ORDER BY nullif(v, 0) DESC) <= 3)", "4"},
			{"('a', 1), ('b', 2)) r(s, v)", "SELECT count(*) FROM (FROM t WHERE v % 7 > 5 QUALIFY row_number() OVER (ORDER BY s) <= 1)", "0"},
		} {
			_, engine := over(t, device, "FROM (VALUES "+c.rows)
			rows := int64(strings.Count(c.rows, "), (") + 1)
			for boundary := range rows + 1 {
				if report := expect(t, engine, c.query, pinned(boundary, rows), c.want); report.Split != (boundary > 0) {
					t.Errorf("%s at %d: %s", c.query, boundary, report.Reason)
				}
			}
		}
	})
}

func TestFilesWithOtherColumns(t *testing.T) {
	t.Parallel()
	devices(t, func(t *testing.T, device ducksplit.Device) {
		o, folder := newOracle(t), t.TempDir()
		first := o.write(filepath.Join(folder, "a.parquet"), "SELECT i::INTEGER AS n, 'x' AS old, {a: i} AS r FROM range(50) r(i)")
		second := o.write(filepath.Join(folder, "b.parquet"), "SELECT i % 3 AS added, i * 9000000000 AS n, {b: 1, a: -i} AS r FROM range(70) r(i)")
		engine := open(t, ducksplit.Options{Device: device}, first)
		files := fmt.Sprintf("read_parquet(['%s', '%s'], union_by_name = true, filename = true)", second, first)
		splitsAndAgrees(t, o, engine, "SELECT filename, added, old, sum(n), sum(r.a), count(r.b) FROM "+files+" GROUP BY ALL")
	})
}

func TestANestedAggregateStandsBesideOthers(t *testing.T) {
	t.Parallel()
	o, engine := over(t, ducksplit.CPU, events)
	splitsAndAgrees(t, o, engine,
		"SELECT k, histogram(s), sum(n) FROM t GROUP BY k",
		"SELECT count(*), median(n), histogram(k), histogram(s) FROM t")
}
