package exact

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
)

// TestSumsAreExact has DuckDB make the terms of doubles of every size, and holds their sums to rational arithmetic.
func TestSumsAreExact(t *testing.T) {
	db, err := duck.Open(duck.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	if err := db.RegisterTextFunction(t.Context(), "f", Evaluate); err != nil {
		t.Fatal(err)
	}
	values := []float64{0, math.SmallestNonzeroFloat64, math.MaxFloat64, -math.MaxFloat64, 0.1}
	random := rand.New(rand.NewPCG(1, 2))
	for exponent := -1072; exponent < 1024; exponent += 8 { // where a bucket ends
		edge := math.Ldexp(1, exponent)
		values = append(values, edge, -math.Nextafter(edge, 0), math.Nextafter(edge, math.Inf(1)), edge*(random.Float64()-0.5)*200)
	}
	sums := []*big.Rat{new(big.Rat), new(big.Rat)}
	rows := make([]string, len(values))
	for i, x := range values {
		y := values[random.IntN(len(values))]
		rows[i] = fmt.Sprintf("('%s'::DOUBLE, '%s'::DOUBLE)", format(x), format(y))
		sums[0].Add(sums[0], new(big.Rat).SetFloat64(x))
		sums[1].Add(sums[1], new(big.Rat).Mul(new(big.Rat).SetFloat64(x), new(big.Rat).SetFloat64(y)))
	}
	x, y := Factor{"bx", "mx"}, Factor{"b_y", "my"}
	for i, parts := range [][]Part{Parts(x), Parts(x, y)} {
		terms := each.Of(parts, func(p Part) string { return p.Aggregate + " || " + p.Ending })
		got, err := db.Texts(t.Context(), fmt.Sprintf(`SELECT %s FROM (SELECT concat_ws(' ', %s) AS terms
			FROM (SELECT %s AS bx, %s AS b_y, %s AS mx, %s AS my FROM (VALUES %s) v(x, y)) GROUP BY bx, b_y)`,
			Function("f").Total("terms"), strings.Join(terms, ", "), Bucket("x"), Bucket("y"), Mantissa("x", "bx"), Mantissa("y", "b_y"), strings.Join(rows, ", ")))
		if err != nil {
			t.Fatal(err)
		}
		digits, power, _ := strings.Cut(got[0][0], "p")
		if total, ok := new(big.Rat).SetString(digits + "p" + power); !ok || total.Cmp(sums[i]) != 0 {
			t.Errorf("sum %d is %s", i, got[0][0])
		}
	}
}

func TestEvaluate(t *testing.T) {
	for request, want := range map[string]string{
		"shorten|0|3p0 1p0 1inf 2nan -2nan": "1p2 1inf",
		"shorten|0|1p1000 5p-3 -1p1000":     "5p-3",
		"shorten|0|":                        "",
		"sum|2|1p1023 1p1023":               "Inf",
		"sum|2|1inf 1-inf":                  "NaN",
		"sum|2|1p0 1-inf":                   "-Inf",
		"avg|4|-3p0":                        "-0.75",
		"decimal mean|3|-0.50":              strconv.FormatFloat(-0.5/3, 'g', -1, 64),
		"var_samp|3|6p0|14p0":               "1",
		"var_pop|1|1nan|":                   "0",
		"var_pop|2|1nan 1p0|1p0":            "NaN",
		"corr|2|3p0|-3p0|-5p0|5p0|5p0":      "-1",
	} {
		if got, err := Evaluate(request); got != want || err != nil {
			t.Errorf("%s gives %q and %v, want %q", request, got, err, want)
		}
	}
	for _, request := range []string{"", "sum|x|1p0", "sum|1|1", "sum|1|1p99999999", "sum|1|xinf", "median|1|1p0", "corr|2|1p0", "var_samp|1|1p0|1p0", "decimal mean|0|1"} {
		if got, err := Evaluate(request); err == nil {
			t.Errorf("%s gives %q", request, got)
		}
	}
}
