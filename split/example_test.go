package split_test

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/split"
)

// Two arms race over a table. Wherever they meet, the answer is the same.
func Example() {
	prices := []float64{4, 8, 15, 16, 23, 42}

	type totals = map[string]float64
	rule := mergerule.Rule[totals]{
		Name:      mergerule.TotalsRule,
		Mergeable: mergerule.Additive(),
		Combine: func(partials []totals) (totals, error) {
			return mergerule.Totals(partials, []string{"revenue"}, nil)
		},
	}
	scan := func(_ context.Context, r split.Range) (totals, error) {
		sum := 0.0
		for _, price := range prices[r.First:r.End()] {
			sum += price
		}
		return totals{"revenue": sum}, nil
	}

	outputs := []mergerule.Output{{Name: "revenue", Kind: mergerule.Sum}}
	lead, tail := split.NewArm("device", 2, rule, scan), split.NewArm("host", 1, rule, scan)
	answer, _, err := split.Execute(context.Background(), rule, outputs, int64(len(prices)), lead, tail, split.Options{})
	fmt.Println(answer, err)
	// Output: map[revenue:108] <nil>
}

// The lead claims up to the end of each uneven row group, and the tail in one go.
func ExampleRun() {
	groupEnds := []int64{120, 300, 650, 1000}
	lead := split.Arm[[]split.Range]{Name: "device", Run: func(ctx context.Context, claims *split.Claims) (read []split.Range, _ error) {
		for {
			r, ok := claims.NextFunc(func(free split.Range) int64 {
				group, _ := slices.BinarySearch(groupEnds, free.First+1)
				return groupEnds[group] - free.First
			})
			if !ok {
				return read, ctx.Err()
			}
			read = append(read, r)
		}
	}}
	tail := split.Arm[[]split.Range]{Name: "host", Run: func(ctx context.Context, claims *split.Claims) ([]split.Range, error) {
		r, _ := claims.Next(1000)
		return []split.Range{r}, ctx.Err()
	}}

	parts, _, err := split.Run(context.Background(), 1000, lead, tail, split.Options{Share: split.Share(0.37)})
	if err != nil {
		fmt.Println(err)
	}
	for _, part := range parts {
		fmt.Println(part.Arm, "holds", part.Range, "read as", part.Partial)
	}
	// Output:
	// device holds [0, 370) read as [[0, 120) [120, 300) [300, 370)]
	// host holds [370, 1000) read as [[370, 1000)]
}
