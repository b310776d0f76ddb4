package ducksplit_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// operandTypes are the types of the expression tests' columns. Column a3 and b3 have type number 3.
var operandTypes = []string{
	"BOOLEAN", "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "UINTEGER", "UBIGINT", "FLOAT", "DOUBLE",
	"DECIMAL(4,1)", "DECIMAL(18,4)", "DECIMAL(38,0)", "DECIMAL(38,25)", "DATE", "TIMESTAMP", "VARCHAR",
}

const (
	firstNumber, lastNumber          = 1, 13
	dateType, timestampType, varchar = 14, 15, 16
	operandRows                      = 300
)

// Each column holds those of these values that its type can. The mild ones give narrow bounds.
var (
	mildValues = strings.Fields("0 1 -1 2 -3 7 0.5 1.5 -2.5 0.05 99.95 100 1970-01-01 1969-12-31T23:59:59.5 2024-02-29")
	wildValues = append(strings.Fields(`127 -128 127.5 255 999.9 -999.9 32767 -32768 46341 2147483647 -2147483648 2147483647.5
		4294967295 16777217 3037000500 9007199254740993 99999999999999.9999 -99999999999999.9999 9223372036854775807
		-9223372036854775808 18446744073709551615 1234567890123.4567890123456789012345678 0.0000000000000000000000001
		99999999999999999999999999999999999999 -99999999999999999999999999999999999999 13043817825332782213 0.1 -0.0
		3.4e38 1e308 -1e-310 inf -inf nan infinity -infinity 5877641-07-11 294247-01-10 0001-01-01`), mildValues...)
)

func operandTable(values []string) string {
	columns := []string{"id::INTEGER AS id"}
	list := "['" + strings.Join(values, "', '") + "']"
	for i, sqlType := range operandTypes {
		for j, name := range []string{"a", "b"} {
			held := fmt.Sprintf("list_append(list_filter(list_transform(%s, lambda v: TRY_CAST(v AS %s)), lambda v: v IS NOT NULL), NULL)", list, sqlType)
			columns = append(columns, fmt.Sprintf("(%s)[1 + (hash(id, %d) %% len(%[1]s)::UBIGINT)::INTEGER] AS %[3]s%[4]d", held, 2*i+j, name, i))
		}
	}
	return fmt.Sprintf("SELECT %s FROM range(%d) r(id)", strings.Join(columns, ", "), operandRows)
}

// everyOperator returns each operator on each type, and each cast between two.
func everyOperator() (exprs []string) {
	for i, from := range operandTypes {
		a, b := fmt.Sprint("a", i), fmt.Sprint("b", i)
		exprs = append(exprs, a+" < "+b, a+" = "+b, a+" IS DISTINCT FROM "+b, "coalesce("+a+", "+b+")")
		if i >= firstNumber && i <= lastNumber {
			exprs = append(exprs, a+" + "+b, a+" - "+b, a+" / "+b, a+" // "+b, a+" % "+b, "-"+a, a+" * "+strings.Replace(b, "13", "10", 1),
				a+" NOT IN (0, 1, 2, 3, 4, 5, 6, 7, 100, 127)")
		}
		for _, to := range append(operandTypes[:dateType:dateType], "HUGEINT") {
			if i < dateType && to != from {
				exprs = append(exprs, fmt.Sprintf("CAST(%s AS %s)", a, to))
			}
		}
	}
	const huge = "(a4::HUGEINT * b7)"
	return append(exprs, "a14 + a3", "a3 + a14", "a14 - a3", "a14 - b14", "a14::TIMESTAMP", "a15::DATE", "a14 <= a15",
		huge, huge+" + "+huge, huge+" * a1", huge+" // a4", huge+" % a12::HUGEINT", huge+"::DOUBLE", huge+"::FLOAT", huge+"::DECIMAL(38,2)",
		"TRY_CAST(a9 AS SMALLINT)", "TRY_CAST(a12 AS DECIMAL(9,2))", "TRY_CAST(a14 AS TIMESTAMP)",
		"a0 AND b0", "a0 OR b0", "NOT a0", "a0 IS TRUE", "a3 IS NOT NULL", "a3 IN (b3, 1, NULL)", "a9 BETWEEN b9 AND 7",
		"a9 IN ('nan'::DOUBLE, 0, 1, 2, 3, 4, 5, 6, '-inf'::DOUBLE, NULL)", "a16 >= '1.5'", "CASE a1 WHEN 0 THEN a16 WHEN 1 THEN 'one' END")
}

// randomExpr returns a numeric expression, which may not bind.
func randomExpr(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	sub := func() string { return randomExpr(r, depth-1-r.IntN(2)) }
	switch n := r.IntN(10); {
	case depth <= 0 && n < 2:
		return pick("0", "1", "(-1)", "3", "0.25", "1000000007", "2.5e0", "9000000000000000000")
	case depth <= 0:
		return fmt.Sprint(pick("a", "b"), firstNumber+r.IntN(lastNumber))
	case n < 6:
		return fmt.Sprintf("(%s %s %s)", sub(), pick("+", "-", "*", "+", "-", "*", "/", "//", "%"), sub())
	case n < 8:
		return fmt.Sprintf("CAST(%s AS %s)", sub(), operandTypes[firstNumber+r.IntN(lastNumber)])
	case n < 9:
		return fmt.Sprintf("coalesce(%s, %s)", sub(), sub())
	}
	return fmt.Sprintf("CASE WHEN %s %s %s THEN %s ELSE %s END", sub(), pick("<", "<=", "=", "<>", ">", ">="), sub(), sub(), sub())
}

// knownRefusal matches the reasons for which a random expression may be left to DuckDB.
var knownRefusal = regexp.MustCompile("a constant in the query has no value|a remainder of exact numbers")

// probe is an expression, with the rows for which DuckDB gives it a value and those where it fails.
type probe struct {
	sql          string
	valid, fails []string
}

// output shows the expression's value in some rows, or all if it never fails. The list is long enough to be a kernel's
// argument, and differs from that of any other output, so that one kernel serves for any rows.
func (p probe) output(number int, rows []string) string {
	if len(p.fails) == 0 {
		return "max(" + p.sql + ")"
	}
	return fmt.Sprintf("max(CASE WHEN id IN (-1, -2, -3, -4, -5, -6, -7, -8, %d%s) THEN %s END)",
		-9-number, strings.Join(append([]string{""}, rows...), ", "), p.sql)
}

// TestExpressions compares expressions with DuckDB's row by row: the values, to the bit, and which
// rows are errors. DUCKSPLIT_TEST_SEED gives other random expressions.
func TestExpressions(t *testing.T) {
	t.Parallel()
	seed, _ := strconv.ParseUint(os.Getenv("DUCKSPLIT_TEST_SEED"), 10, 64)
	r := rand.New(rand.NewPCG(seed, 1))
	var random []string
	for range 96 {
		random = append(random, randomExpr(r, 3))
	}
	for name, table := range map[string]struct{ values, exprs []string }{
		"wild": {wildValues, append(everyOperator(), random[:32]...)},
		"mild": {mildValues, append(random[32:], everyOperator()[len(everyOperator())-28:]...)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			compareRows(t, operandTable(table.values), table.exprs, random)
		})
	}
}

// compareRows checks expressions on a query's rows. Those that are optional need not bind.
func compareRows(t *testing.T, table string, exprs, optional []string) {
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"), table)
	o.exec("CREATE TABLE t AS FROM '" + path + "'")
	o.exec("PRAGMA disable_optimizer") // its rewrites avoid some overflows
	var probes []probe
	planner := open(t, ducksplit.Options{Device: ducksplit.None}, path)
	for _, sql := range exprs {
		if slices.Contains(optional, sql) {
			x, err := planner.Explain(t.Context(), "SELECT first("+sql+") FROM t", ducksplit.QueryOptions{})
			if err != nil || knownRefusal.MatchString(x.Grounds) {
				continue
			}
		}
		if rows, err := o.texts("SELECT id || chr(31) || (TRY((" + sql + ") IS NULL) IS NULL) FROM t"); err == nil {
			p := probe{sql: sql}
			for _, row := range rows {
				if row[1] == "true" {
					p.fails = append(p.fails, row[0])
				} else {
					p.valid = append(p.valid, row[0])
				}
			}
			probes = append(probes, p)
		} else {
			t.Fatalf("%s: %v", sql, err)
		}
	}
	devices(t, func(t *testing.T, device ducksplit.Device) {
		engine := open(t, ducksplit.Options{Device: device}, path)
		for batch := range slices.Chunk(probes, 16) {
			checkProbes(t, o, engine, batch)
		}
	})
}

func checkProbes(t *testing.T, o *oracle, engine *ducksplit.Engine, probes []probe) {
	query := func(rows func(i int) []string) string {
		outputs := make([]string, len(probes))
		for i, p := range probes {
			outputs[i] = fmt.Sprintf(`%s AS "%d: %s"`, p.output(i, rows(i)), i, p.sql)
		}
		return "SELECT id, " + strings.Join(outputs, ", ") + " FROM t GROUP BY id ORDER BY id"
	}
	valid := query(func(i int) []string { return probes[i].valid })
	want := o.answer(valid)
	for _, rows := range []int64{operandRows, 0} { // the second checks the SQL that the host arm is given
		got, _, err := ask(engine, valid, pinned(rows, operandRows))
		if err != nil {
			t.Fatalf("%d rows on the device: %v, among %q", rows, err, want.names)
		}
		if difference := (comparison{ordered: true}).difference(got, want); difference != "" {
			t.Errorf("%d rows on the device: %.300s", rows, difference)
		}
	}
	for i, p := range probes {
		for _, row := range p.fails[:min(2, len(p.fails))] {
			_, _, err := ask(engine, query(func(j int) []string { return map[bool][]string{true: {row}}[i == j] }), pinned(1, 1))
			if err == nil || !strings.Contains(err.Error(), "Error: ") {
				t.Errorf("%s in row %s: error %v, but DuckDB fails there", p.sql, row, err)
			}
		}
	}
}
