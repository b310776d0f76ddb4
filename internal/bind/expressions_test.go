package bind

import (
	"fmt"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/bind/bound"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/plansql"
)

// testSession keeps a session past its turn, which does no harm where nothing else uses it.
func testSession(t *testing.T) binder {
	s, err := withBinder(t.Context(), openCatalog(t, catalog.Options{Threads: 1}), func(s binder) (binder, error) { return s, nil })
	ducktest.Check(t, err)
	return s
}

// translated returns an expression of one column, c0, as a query's key would be.
func translated(t *testing.T, s binder, sql string, column plan.Type) *plan.Expr {
	t.Helper()
	columns := []plan.Column{{Name: "c0", Type: column}}
	tree, err := s.boundPlan(t.Context(), "SELECT "+sql+" FROM "+placeholderSQL(columns))
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	operators, err := bound.Parse(tree)
	ducktest.Check(t, err)
	selected, err := operators.Query(columns, []string{"key"})
	if err != nil {
		t.Fatalf("%s: %v %s", sql, err, tree)
	}
	q := &plan.Query{Sink: &plan.Groups{Keys: []*plan.Expr{selected.Outputs[0].Expr}}}
	if _, err := s.foldConstants(t.Context(), q); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return q.Groups().Keys[0]
}

func isOpaque(e *plan.Expr) bool { return e.Op == plan.Opaque }

func TestCallsSurviveTheirSQL(t *testing.T) {
	s := testSession(t)
	if err := s.Exec(t.Context(), "SET TimeZone = 'America/St_Johns'"); err != nil {
		t.Fatal(err)
	}
	const rows = `(VALUES ('2024-02-29'), ('Ab,cd,,é'), ('{"a": {"b": [1, "x"]}}'), (' 12.50 '), (''), (NULL)) t(c0)`
	for sql := range strings.Lines(`regexp_matches(c0, 'AB', 'i')
		c0 SIMILAR TO '[0-9-]+' OR c0 ILIKE 'a%' OR c0 GLOB '*5?' OR c0 NOT ILIKE 'a!%' ESCAPE '!'
		regexp_replace(c0, '[a-z]', '\0\0', 'g') || regexp_extract(c0, '(\d)(\d)', 2) || regexp_extract(c0, ',.')
		strftime(try_strptime(c0, '%Y-%m-%d'), '%a %d %b')
		try_strptime(c0, ['%d/%m', '%Y-%m-%d'])
		try_strptime(c0 || ' +0100', '%Y-%m-%d %z')
		concat(c0, NULL, 1.50, length(c0)) || concat_ws('-', c0, NULL, true)
		format('{:>12}|{:.1f}', c0, TRY_CAST(c0 AS DOUBLE)) || printf('%5s %d', c0, strlen(c0))
		substring(c0, 2, 3) || c0[2:] || c0[:-2] || c0[1] || left(c0, 1) || trim(c0, ' A')
		split_part(c0, ',', 2) || string_split(c0, ',')[-1]
		array_to_string(string_split(c0, ',')[2:], '+')
		len(regexp_extract_all(c0, '\d'))
		c0 IN ['', 'x'] OR list_contains([' 12.50 ', NULL], c0) OR TRY_CAST(c0 AS DECIMAL(5, 2)) IN [1.5, 12.5]
		round(TRY_CAST(c0 AS DECIMAL(9, 3)), 1)::VARCHAR
		round_even(TRY_CAST(c0 AS DOUBLE), 0)
		CASE WHEN json_valid(c0) THEN json_extract_string(c0, '$.a.b[1]') || (c0->'a'->>'b') END
		json_type(TRY_CAST(c0 AS JSON))
		TRY(c0::DATE + 1)
		date_part('julian', TRY_CAST(c0 AS DATE))
		hour(TRY_CAST(c0 AS TIMESTAMPTZ) AT TIME ZONE 'Asia/Tokyo')
		time_bucket(INTERVAL 2 WEEK, TRY_CAST(c0 AS TIMESTAMPTZ) + INTERVAL 1 MONTH)
		dayname(TRY_CAST(c0 AS DATE)) || monthname(TRY_CAST(c0 AS DATE))
		encode(c0) = x'41FF' OR md5(c0) < '8' OR hash(c0) % 2 = 0`) {
		e := translated(t, s, sql, plan.Type{Kind: plan.Varchar})
		if part := e.Find(isOpaque); part != nil {
			t.Errorf("%s has %s", sql, part.Name)
			continue
		}
		results := each.Of([]string{sql, plansql.Expr(e)}, func(sql string) []string {
			result, err := s.Texts(t.Context(), fmt.Sprintf("SELECT typeof(x), coalesce(x::VARCHAR, 'NULL') FROM (SELECT %s AS x FROM %s)", sql, rows))
			if err != nil {
				t.Errorf("%s: %v", sql, err)
			}
			return slices.Concat(result...)
		})
		if !slices.Equal(results[0], results[1]) {
			t.Errorf("%s gives %q, but %s gives %q", sql, results[0], plansql.Expr(e), results[1])
		}
	}
	for _, sql := range []string{
		"alias(c0)", "least(c0 COLLATE nocase, 'b') = 'B'", "instr(c0 COLLATE nocase, 'a')", "list_sort([c0])[1]",
		"list_transform([c0], lambda x: x || x)[1]", "{'a': c0}.a", "c0::ENUM('a')::VARCHAR", "c0 || uuid()",
	} {
		if e := translated(t, s, sql, plan.Type{Kind: plan.Varchar}); e.Find(isOpaque) == nil {
			t.Errorf("%s is taken for %s", sql, plansql.Expr(e))
		}
	}
}

func TestPlansThatReadTheClockDoNotLast(t *testing.T) {
	s := testSession(t)
	column := plan.FromScan.Ref(0, plan.Type{Kind: plan.Timestamp})
	for name, args := range map[string][]*plan.Expr{"now": nil, "current_localtimestamp": nil, "age": {column}} {
		q := &plan.Query{Sink: &plan.Groups{}, Filter: []*plan.Expr{{Op: plan.Call, Type: plan.Type{Kind: plan.Varchar}, Name: name, Args: args}}}
		if lasting, err := s.foldConstants(t.Context(), q); lasting || err != nil {
			t.Errorf("%s: lasting %v, error %v", name, lasting, err)
		}
	}
}

// Bounds pack keys and skip row groups, so they must hold each of DuckDB's values. Those marked
// with = must also be reached.
func TestBoundsEncloseDuckDBsValues(t *testing.T) {
	s := testSession(t)
	const hour = 3_600_000_000
	dates := `=year(c0); =month(c0); day(c0); =quarter(c0); dayofyear(c0); dayofweek(c0); isodow(c0); week(c0); =isoyear(c0); yearweek(c0);
		=decade(c0); century(c0); millennium(c0); =era(c0); =last_day(c0) - DATE '1970-01-01'; =epoch_ms(c0); hour(c0); minute(c0); microsecond(c0);
		=epoch_us(date_trunc('month', c0)); =epoch_us(date_trunc('quarter', c0)); =epoch_us(date_trunc('week', c0)); =epoch_us(date_trunc('isoyear', c0));
		=epoch_us(date_trunc('decade', c0)); =epoch_us(date_trunc('hour', c0)); =epoch_us(c0 - INTERVAL 3 DAY); epoch_us(c0 + INTERVAL '13 months 1 hour');
		=date_diff('month', DATE '2000-01-01', c0); =date_diff('week', c0, DATE '2000-01-01')`
	for _, c := range []struct {
		column       plan.Type
		value, exprs string
		step         int64
		ranges       [][2]int64
	}{
		{plan.Type{Kind: plan.Date}, "DATE '1970-01-01' + i::INTEGER", dates, 1, [][2]int64{{8035, 10591}, {19782, 19783}, {19760, 19770}, {-720_000, -719_000}, {-3, 3}}},
		{plan.Type{Kind: plan.Timestamp}, "make_timestamp(i)", dates, hour / 4, [][2]int64{{-50 * hour, 900 * hour}, {474_000 * hour, 474_000*hour + hour/2}}},
		{
			plan.Type{Kind: plan.Int32}, "i::INTEGER", `=abs(c0); =sign(c0); round(c0, -1); =trunc(c0, -1); =c0 // 7; c0 % 7; =least(c0, 9); =greatest(c0, 9, -c0 * 0);
			nullif(c0, 20); =floor(c0 * 0.1)::INTEGER; =ceil(c0 * 0.1)::INTEGER`, 1, [][2]int64{{-25, 14}, {15, 99}, {-99, -15}},
		},
	} {
		for sql := range strings.SplitSeq(c.exprs, ";") {
			sql, tight := strings.CutPrefix(strings.TrimSpace(sql), "=")
			e := translated(t, s, sql, c.column)
			for _, r := range c.ranges {
				ends, err := s.Texts(t.Context(), fmt.Sprintf("SELECT min(%s)::VARCHAR, max(%[1]s)::VARCHAR FROM (SELECT %s AS c0 FROM generate_series(%d, %d, %d) r(i))",
					sql, c.value, r[0], r[1], c.step))
				if err != nil {
					t.Fatal(err)
				}
				var values plan.Bounds
				values.Min, _ = new(big.Int).SetString(ends[0][0], 10)
				values.Max, _ = new(big.Int).SetString(ends[0][1], 10)
				b := e.Bounds(func(plan.Ref) plan.Bounds { return plan.Between(r[0], r[1]) })
				if !values.Within(b.Min, b.Max) || tight && !b.Within(values.Min, values.Max) {
					t.Errorf("%s of a %s in %v has the bounds %v, and values %v", sql, c.column, r, b, ends[0])
				}
			}
		}
	}
}

func TestStatisticsRejectOnlyWhatCannotFail(t *testing.T) {
	s := testSession(t)
	nineties, endless := plan.Between(8035, 10591), plan.Between(8035, 1<<31-2)
	for _, c := range []struct {
		sql     string
		days    plan.Bounds
		rejects bool
	}{
		{"year(c0) = 1999", nineties, true},
		{"year(c0) = 1998", nineties, false},
		{"date_trunc('month', c0) < '1992-01-01'", nineties, true},
		{"c0 + INTERVAL 1 YEAR < '1993-01-01'", nineties, true},
		{"year(c0) // 10 = 200", nineties, true},
		{"year(c0) < 1992", endless, true},
		{"date_trunc('month', c0) < '1992-01-01'", endless, false},
		{"c0 + INTERVAL 1 YEAR < '1993-01-01'", endless, false},
		{"year(c0) = 1999 AND 1 // (month(c0) - 1) = 1", nineties, false},
		{"year(c0) = 1999 AND chr(-day(c0)::INTEGER) = ''", nineties, false},
	} {
		if translated(t, s, c.sql, plan.Type{Kind: plan.Date}).Rejects(func(plan.Ref) plan.Bounds { return c.days }) != c.rejects {
			t.Errorf("%s for days %v: want rejection to be %v", c.sql, c.days, c.rejects)
		}
	}
}
