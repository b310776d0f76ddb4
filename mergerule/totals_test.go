package mergerule_test

import (
	"errors"
	"maps"
	"math"
	"math/big"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ducksplit/ducksplit/mergerule"
)

func add[N mergerule.Number](values ...N) (N, error) {
	var partials []map[string]N
	for _, v := range values {
		partials = append(partials, map[string]N{"x": v})
	}
	totals, err := mergerule.Totals(partials, []string{"x"}, nil)
	return totals["x"], err
}

// exactOrOverflow checks Totals against unbounded arithmetic.
func exactOrOverflow[N mergerule.Number](gen *rapid.Generator[N], widen func(N) *big.Int, lowest, highest N) func(*testing.T) {
	return rapid.MakeCheck(func(t *rapid.T) {
		values := rapid.SliceOfN(rapid.OneOf(gen, rapid.SampledFrom([]N{lowest, highest})), 0, 6).Draw(t, "values")
		want := new(big.Int)
		for _, v := range values {
			want.Add(want, widen(v))
		}
		got, err := add(values...)
		if want.Cmp(widen(lowest)) < 0 || want.Cmp(widen(highest)) > 0 {
			if !errors.Is(err, mergerule.ErrOverflow) {
				t.Fatalf("got %v, %v for a total of %v", got, err, want)
			}
		} else if err != nil || widen(got).Cmp(want) != 0 {
			t.Fatalf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestIntegerTotalsAreExactOrAnError(t *testing.T) {
	t.Run("int8", exactOrOverflow(rapid.Int8(), func(v int8) *big.Int { return big.NewInt(int64(v)) }, math.MinInt8, math.MaxInt8))
	t.Run("int64", exactOrOverflow(rapid.Int64(), big.NewInt, math.MinInt64, math.MaxInt64))
	t.Run("uint64", exactOrOverflow(rapid.Uint64(), func(v uint64) *big.Int { return new(big.Int).SetUint64(v) }, 0, math.MaxUint64))
	if got, err := add[int64](math.MaxInt64, 1, -2); got != math.MaxInt64-1 || err != nil {
		t.Errorf("a total that only passes through overflow gave %d, %v", got, err)
	}
}

func TestFloatTotalsFollowIEEE(t *testing.T) {
	if got, err := add(math.MaxFloat64, math.MaxFloat64); !math.IsInf(got, 1) || err != nil {
		t.Errorf("got %v, %v; want +Inf", got, err)
	}
	partials := []map[string]float64{{"x": math.Inf(1)}, {"x": math.Inf(-1)}}
	got, err := mergerule.Totals(partials, []string{"x"}, func(map[string]float64) error { return nil })
	if !math.IsNaN(got["x"]) || err != nil {
		t.Errorf("got %v, %v; want NaN", got, err)
	}
}

func TestTotalsFinalize(t *testing.T) {
	type row = map[string]int
	names := []string{"sum", "n"}
	mean := func(totals row) error {
		totals["mean"] = totals["sum"] / max(totals["n"], 1)
		return nil
	}
	one := row{"sum": 12, "n": 2, "unnamed": 1}
	for _, tc := range []struct {
		partials []row
		want     row
	}{
		{nil, row{"sum": 0, "n": 0, "mean": 0}},
		{[]row{one}, row{"sum": 12, "n": 2, "mean": 6}},
		{[]row{one, {"sum": 3, "n": 3, "mean": 1}}, row{"sum": 15, "n": 5, "mean": 3}},
	} {
		if got, err := mergerule.Totals(tc.partials, names, mean); err != nil || !maps.Equal(got, tc.want) {
			t.Errorf("Totals(%v) = %v, %v; want %v", tc.partials, got, err, tc.want)
		}
	}
	for want, tc := range map[string]struct {
		change func(row)
		err    error
	}{
		`changed the total "sum"`: {func(totals row) { totals["sum"] /= totals["n"] }, nil},
		`changed the total "n"`:   {func(totals row) { delete(totals, "n") }, nil},
		errBroken.Error():         {func(row) {}, errBroken},
	} {
		got, err := mergerule.Totals([]row{one}, names, func(totals row) error { tc.change(totals); return tc.err })
		if got != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, %v; want %q", got, err, want)
		}
	}
	if !maps.Equal(one, row{"sum": 12, "n": 2, "unnamed": 1}) {
		t.Errorf("a partial became %v", one)
	}
}

func TestTotalsMissingOutput(t *testing.T) {
	_, err := mergerule.Totals([]map[string]int{{"a": 1, "b": 2}, {"a": 3}}, []string{"a", "b"}, nil)
	if !errors.Is(err, mergerule.ErrMissingOutput) || !strings.Contains(err.Error(), `"b": partial 1`) {
		t.Errorf("got %v", err)
	}
}
