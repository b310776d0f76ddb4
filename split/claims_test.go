package split_test

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/ducksplit/ducksplit/split"
)

func TestClaimsAreRoundedToTheGranularity(t *testing.T) {
	for _, tc := range []struct {
		size       int64
		lead, tail ranges
	}{
		{1, ranges{span(0, 10), span(10, 20), span(20, 30), span(30, 35)}, ranges{span(30, 35), span(20, 30), span(10, 20), span(0, 10)}},
		{25, ranges{span(0, 20), span(20, 35)}, ranges{span(10, 35), span(0, 10)}},
		{34, ranges{span(0, 30), span(30, 35)}, ranges{span(10, 35), span(0, 10)}},
		{35, ranges{span(0, 35)}, ranges{span(0, 35)}},
	} {
		only := arm{Granularity: 10, Run: drain(tc.size)}
		check := func(lead, tail arm, want ranges) {
			parts, _, err := split.Run(t.Context(), 35, lead, tail, split.Options{})
			if err != nil || !slices.Equal(parts[0].Partial, want) {
				t.Errorf("size %d: got %v, %v; want %v", tc.size, parts, err, want)
			}
		}
		check(only, arm{}, tc.lead)
		check(arm{}, only, tc.tail)
	}
}

func TestNextFuncSeesTheRowsOpenToTheArm(t *testing.T) {
	for _, tc := range []struct {
		opts split.Options
		free split.Range
	}{{split.Options{}, span(0, 80)}, {pin(0.8), span(0, 80)}, {pin(0.5), span(0, 50)}} {
		tail, lead := inTurn(once(20), func(_ context.Context, c *split.Claims) (ranges, error) {
			if c.Pinned() != (tc.opts.Share != nil) {
				t.Errorf("Pinned() = %t", c.Pinned())
			}
			for _, size := range []int64{0, -1} {
				if r, ok := c.Next(size); ok {
					t.Errorf("Next(%d) claimed %v", size, r)
				}
			}
			c.Next(13)
			r, ok := c.NextFunc(func(free split.Range) int64 {
				got, want := ranges{free, c.Held(), c.Other()}, ranges{span(13, tc.free.End()), span(0, 13), span(80, 100)}
				if !slices.Equal(got, want) {
					t.Errorf("free, held and other are %v, want %v", got, want)
				}
				return free.Rows + 1
			})
			if !ok || r != span(13, tc.free.End()) {
				t.Errorf("claimed %v, %t", r, ok)
			}
			c.NextFunc(func(free split.Range) int64 {
				t.Errorf("size was called with %v", free)
				return 1
			})
			return nil, nil
		})
		if _, _, err := run(t.Context(), 100, lead, tail, tc.opts); (err == nil) != (tc.free.End() == 80) {
			t.Errorf("with the lead's rows %v: %v", tc.free, err)
		}
	}
}

func TestNoClaimsAfterTheArmReturns(t *testing.T) {
	handles := make(chan *split.Claims, 1)
	lead := func(ctx context.Context, c *split.Claims) (ranges, error) {
		context.AfterFunc(ctx, func() { handles <- c })
		return nil, nil
	}
	tail := func(ctx context.Context, c *split.Claims) (ranges, error) {
		if r, ok := (<-handles).Next(1); ok {
			t.Errorf("a finished arm claimed %v", r)
		}
		return drain(10)(ctx, c)
	}
	_, report, err := run(t.Context(), 100, lead, tail, split.Options{})
	wantHeld(t, report, err, span(0, 100))
}

// drawArm returns an arm that claims from several goroutines, checks each claim
// against its request, and returns them in row order.
func drawArm(t *rapid.T, name string, rows int64) arm {
	granularity := rapid.Int64Range(0, 24).Draw(t, name+" granularity")
	sizes := rapid.SliceOfN(rapid.Int64Range(1, 60), 1, 4).Draw(t, name+" sizes")
	step := max(granularity, 1)
	return arm{Name: name, Granularity: granularity, Run: func(_ context.Context, c *split.Claims) (ranges, error) {
		var wg sync.WaitGroup
		claims := make([]ranges, len(sizes))
		for i, size := range sizes {
			wg.Go(func() {
				for r, ok := c.Next(size); ok; r, ok = c.Next(size) {
					if r.Rows <= 0 || r.Rows > max(size, step) || r.First%step != 0 || (r.End()%step != 0 && r.End() != rows) {
						t.Errorf("%s: Next(%d) = %v at granularity %d", name, size, r, granularity)
					}
					claims[i] = append(claims[i], r)
					runtime.Gosched()
				}
			})
		}
		wg.Wait()
		all := slices.Concat(claims...)
		slices.SortFunc(all, func(a, b split.Range) int { return cmp.Compare(a.First, b.First) })
		return all, nil
	}}
}

func drawOptions(t *rapid.T) split.Options {
	return split.Options{Share: rapid.Ptr(rapid.Map(rapid.IntRange(0, 64), func(n int) float64 { return float64(n) / 64 }), true).Draw(t, "share")}
}

// nearestCut finds a pinned boundary by trying every row.
func nearestCut(rows int64, share float64, a, b int64) int64 {
	target, best := int64(share*float64(rows)+0.5), int64(0)
	distance := func(row int64) int64 { return max(row-target, target-row) }
	for row := range rows + 1 {
		if suits := row == rows || row%max(a, 1) == 0 && row%max(b, 1) == 0; suits && distance(row) <= distance(best) {
			best = row
		}
	}
	return best
}

func TestClaimsTileTheTable(t *testing.T) {
	ctx := t.Context()
	rapid.Check(t, func(t *rapid.T) {
		rows, opts := rapid.Int64Range(0, 2000).Draw(t, "rows"), drawOptions(t)
		lead, tail := drawArm(t, "lead", rows), drawArm(t, "tail", rows)
		parts, report, err := split.Run(ctx, rows, lead, tail, opts)
		if err != nil || report.Rows != rows || len(report.Arms) != len(parts) {
			t.Fatalf("got %v, %+v, %v", parts, report, err)
		}
		var next, boundary int64
		for i, part := range parts {
			first := next
			for _, r := range part.Partial {
				if r.First != next {
					t.Fatalf("claim %v follows row %d", r, next)
				}
				next = r.End()
			}
			a := report.Arms[i]
			if next == first || part.Range != span(first, next) || a.Range != part.Range || a.Name != part.Arm || a.Claims != len(part.Partial) {
				t.Fatalf("part %+v is reported as %+v", part, a)
			}
			if part.Arm == "lead" {
				boundary = next
			}
		}
		if next != rows {
			t.Fatalf("the claims end at %d", next)
		}
		if opts.Share != nil {
			if want := nearestCut(rows, *opts.Share, lead.Granularity, tail.Granularity); boundary != want {
				t.Fatalf("the boundary is %d, want %d", boundary, want)
			}
		}
	})
}
