package ducksplit_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

// forEach returns the formats with each of the words in place of $.
func forEach(words string, formats ...string) (exprs []string) {
	for _, format := range formats {
		for word := range strings.FieldsSeq(words) {
			exprs = append(exprs, strings.ReplaceAll(format, "$", word))
		}
	}
	return exprs
}

// tableOf returns rows in which each column, given as a name and a type, runs through its values
// and NULL. The first of a type meets every value; the second takes them by chance.
func tableOf(columns map[string][]string) string {
	selected := []string{"id::INTEGER AS id"}
	for column, values := range columns {
		name, sqlType, _ := strings.Cut(column, " ")
		list := "['" + strings.Join(values, "', '") + "', NULL]"
		selected = append(selected, fmt.Sprintf("%s[1 + id %% %d]::%s AS %s", list, len(values)+1, sqlType, name),
			fmt.Sprintf("%s[1 + (hash(id, '%[4]s') %% %[2]d)::INTEGER]::%[3]s AS %[4]s2", list, len(values)+1, sqlType, name))
	}
	return fmt.Sprintf("SELECT %s FROM range(%d) r(id)", strings.Join(selected, ", "), operandRows)
}

var (
	mildMoments = strings.Fields(`1970-01-01 1969-12-31T23:59:59.9995 1970-01-01T00:00:00.0005 1969-12-28T01:02:03.456789 2024-02-29T12:00:00
		2023-01-31T23:59:59.999999 2021-01-03 2021-01-04T00:00:01 2020-12-31T13:00:00 2018-12-31 2000-02-29 2000-12-31T10:11:12.5 2001-01-01
		1900-03-01 1900-02-28T23:00:00 1999-12-31 2016-01-01 2026-10-31T00:59:59`)
	wildMoments = append([]string{
		"infinity", "-infinity", "0001-01-01", "0001-12-31 (BC) 23:59:59.5", "0001-01-01 (BC)", "0005-02-29 (BC) 06:00:00", "0101-06-15 (BC)",
		"1001-01-01 (BC)", "1000-12-31 (BC)", "294247-01-10 04:00:54.775806", "290309-12-22 (BC) 00:00:00", "100000-03-01 01:01:01.000001",
	}, mildMoments...)
)

func timeFunctions() []string {
	const parts = "year month day quarter dayofweek isodow dayofyear week isoyear yearweek decade century millennium era " +
		"last_day hour minute second millisecond microsecond epoch epoch_ms epoch_us epoch_ns isfinite isinf"
	const units = "millennium century decade year isoyear quarter month week day hour minute second ms us"
	exprs := forEach(parts, "$(d)", "$(ts)")
	exprs = append(exprs, forEach(units, "date_trunc('$', d)", "date_trunc('$', ts)", "date_diff('$', d, d2)", "date_diff('$', ts, ts2)")...)
	return append(exprs, forEach("d ts", "$ + INTERVAL 1 MONTH", "$ - INTERVAL '1 year 2 months -3 days 04:05:06.7'", "INTERVAL 36 HOUR + $",
		"$ + n * INTERVAL '1 month 1 day 1 second'", "$ - INTERVAL (n) DAY", "$ + INTERVAL (n) YEAR", "$ + INTERVAL (n / 7) SECOND", "dayname($)", "monthname($)")...)
}

func otherTimeFunctions() []string {
	return append(forEach("hour minute second millisecond microsecond", "$(clock)"),
		"extract(dow FROM d)", "date_part('Yrs', ts)", "weekofyear(ts)", "datetrunc('MONTHS', ts)", "date_trunc('epoch', ts)", "datediff('doy', d, ts)",
		"ts - ts2 > INTERVAL 1 HOUR", "ts - d BETWEEN INTERVAL '-1 month 1 day' AND INTERVAL '25 hours'", "ts - ts2 IN (INTERVAL 0 DAY, INTERVAL '1 day -1 second')",
		"epoch(ts - ts2)", "ts + INTERVAL (n) MINUTE", "d + INTERVAL (n) WEEK", "epoch_ms(n::BIGINT * 5000000)", "least(d, d2)", "greatest(ts, d)",
		"make_date(n::INTEGER)", "year(make_date(n::INTEGER))",
		"ts::TIME", "TRY_CAST(ts AS TIME)", "ts::TIMESTAMP_NS", "TRY_CAST(d AS TIMESTAMP_NS)", "ts::TIMESTAMP_MS::TIMESTAMP_S", "ts::TIMESTAMP_S::DATE",
		"ts::TIMESTAMP_MS::TIME", "ts::TIMESTAMP_S::TIMESTAMP_NS", "ns::DATE", "ns::TIME", "ns::TIMESTAMP_MS", "year(ns)", "epoch_ns(ns)", "ns < ts",
		"epoch_ms(tz)", "isfinite(tz)", "tz < tz2", "tz >= DATE '2021-01-04'", "coalesce(tz, '2000-01-01 10:00:00+02')", "clock IN ('24:00', '00:00')",
		"greatest(u, u2)", "u < '80000000-0000-0000-0000-000000000001'")
}

func numberFunctions() (exprs []string) {
	exprs = forEach("a1 a4 a7 a8 a9 a10 a12 a13", "abs($)", "sign($)", "round($)", "round($, 2)", "round($, -1)", "trunc($, -2)")
	exprs = append(exprs, forEach("a8 a9 a11 a13", "floor($)", "ceil($)", "trunc($)", "trunc($, 1)")...)
	exprs = append(exprs, forEach("0 3 9 12", "least(a$, b$)", "greatest(a$, NULL, b$, a1)", "nullif(a$, b$)")...)
	return append(exprs, "isnan(a8)", "isinf(a9)", "isfinite(a9)", "sqrt(a9)", "round(a4, -18)", "round(a9, 22)", "round(a10, -2)",
		"abs(a4::HUGEINT * b7)", "round(a4::HUGEINT * b7, -3)", "least(a3 + b3, 5)")
}

var (
	texts    = []string{"", "a", "ab", "abab", "aab", "ba", "é", "aéb", "日本語", "🦆b", "%", "a%b", "a_b", "!", `a\b`, "A", "the quick brown fox, aab"}
	patterns = []string{"", "%", "%%", "_", "__", "___", "a%", "%b", "%ab", "%a%b", "a_b", "%_b", "_%_", "%é%", "_本_", "a!%b", "%!_%", "!!", "!a%", `a\b`, "%a%a%b"}
)

func textFunctions() []string {
	return append(forEach("% a% %ab %é% ab %a%b _b a__% a\\b", "s LIKE '$'"),
		"s LIKE p2", "s2 LIKE p", "s2 NOT LIKE p2", "s LIKE p2 ESCAPE '!'", "s2 NOT LIKE p ESCAPE '!'", "s LIKE '%!%%' ESCAPE '!'", "s LIKE 'a%' ESCAPE ''",
		"prefix(s, s2)", "s ^@ 'a'", "suffix(s, s2)", "ends_with(s, '')", "contains(s, s2)", "length(s)", "strlen(s)", "nullif(s, s2)", "octet_length(b)", "b < '\\xFF'::BLOB")
}

// TestFunctions compares functions with DuckDB's as TestExpressions does operators. Wild values need
// every check, and mild ones let bounds remove them. DUCKSPLIT_TEST_SEED picks other functions
// for those.
func TestFunctions(t *testing.T) {
	t.Parallel()
	seed, _ := strconv.ParseUint(os.Getenv("DUCKSPLIT_TEST_SEED"), 10, 64)
	sample := func(exprs []string) []string {
		rand.New(rand.NewPCG(seed, 2)).Shuffle(len(exprs), func(i, j int) { exprs[i], exprs[j] = exprs[j], exprs[i] })
		return exprs[:32]
	}
	times := func(dates, moments []string, counts string) string {
		return tableOf(map[string][]string{
			"d DATE": dates, "ts TIMESTAMP": moments, "n INTEGER": strings.Fields(counts), "tz TIMESTAMPTZ": append(mildMoments, "infinity"),
			"ns TIMESTAMP_NS": append(mildMoments, "-infinity", "1969-12-31 23:59:59.9999995", "1970-01-01 23:59:59.9999995"),
			"clock TIME":      {"00:00", "24:00", "23:59:59.999999", "01:02:03.004"},
			"u UUID":          {"00000000-0000-0000-0000-000000000001", "80000000-0000-0000-0000-000000000000", "ffffffff-0000-0000-0000-000000000000"},
		})
	}
	wild := times(append(wildMoments, "5877641-07-11", "5877640-06-25 (BC)", "294247-06-01"), wildMoments, "0 1 -1 13 -25 400000 2147483647 -2147483647")
	for name, table := range map[string]struct {
		rows  string
		exprs []string
	}{
		"wild times":   {wild, append(timeFunctions(), otherTimeFunctions()...)},
		"mild times":   {times(mildMoments, mildMoments, "0 1 -1 13 -25"), sample(timeFunctions())},
		"wild numbers": {operandTable(wildValues), numberFunctions()},
		"mild numbers": {operandTable(mildValues), sample(numberFunctions())},
		"text":         {tableOf(map[string][]string{"s VARCHAR": texts, "p VARCHAR": patterns, "b BLOB": {"", "a", `\xFF\x00`}}), textFunctions()},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			compareRows(t, table.rows, table.exprs, nil)
		})
	}
}
