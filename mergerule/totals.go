package mergerule

import (
	"cmp"
	"fmt"
	"maps"
)

// Number is a type that [Totals] can add.
type Number interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 |
		~float32 | ~float64
}

// Totals adds up the named outputs of the partials, and drops the rest. An
// output that some partial lacks is [ErrMissingOutput], and an integer total
// that does not fit N is [ErrOverflow]. Floats are added in row order.
//
// finalize, unless nil, then stores derived outputs, such as a mean, in the
// map. It runs however many partials there are. It is an error for it to
// change a named total: the result must stay fit to be merged again.
func Totals[N Number](partials []map[string]N, names []string, finalize func(totals map[string]N) error) (map[string]N, error) {
	totals := make(map[string]N, len(names))
	for _, name := range names {
		sum, err := total(partials, name)
		if err != nil {
			return nil, fmt.Errorf("total of %q: %w", name, err)
		}
		totals[name] = sum
	}
	if finalize == nil {
		return totals, nil
	}
	final := maps.Clone(totals)
	if err := finalize(final); err != nil {
		return nil, fmt.Errorf("finalize totals: %w", err)
	}
	for _, name := range names {
		if v, ok := final[name]; !ok || cmp.Compare(v, totals[name]) != 0 {
			return nil, fmt.Errorf("finalize changed the total %q; store a derived value under a name of its own", name)
		}
	}
	return final, nil
}

// total counts how often the running sum wraps each way. The sum is exact if
// the wraps cancel, so overflow depends on the true total alone and not on the
// order of its terms. Floats never wrap.
func total[N Number](partials []map[string]N, name string) (N, error) {
	var sum N
	wraps := 0
	for i, partial := range partials {
		v, ok := partial[name]
		if !ok {
			return 0, fmt.Errorf("partial %d: %w", i, ErrMissingOutput)
		}
		next := sum + v
		switch {
		case v > 0 && next < sum:
			wraps++
		case v < 0 && next > sum:
			wraps--
		}
		sum = next
	}
	if wraps != 0 {
		return 0, fmt.Errorf("%w of %T; carry a wider type", ErrOverflow, sum)
	}
	return sum, nil
}
