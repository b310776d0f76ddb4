package split_test

import (
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/ducksplit/ducksplit/split"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// The partial of most test arms is the list of their claims.
type (
	ranges = []split.Range
	arm    = split.Arm[ranges]
	body   = func(context.Context, *split.Claims) (ranges, error)
)

func span(first, end int64) split.Range { return split.Range{First: first, Rows: end - first} }

func pin(share float64) split.Options { return split.Options{Share: split.Share(share)} }

// drain claims size rows at a time until it is refused.
func drain(size int64) body {
	return func(ctx context.Context, c *split.Claims) (got ranges, _ error) {
		for r, ok := c.Next(size); ok; r, ok = c.Next(size) {
			got = append(got, r)
		}
		return got, ctx.Err()
	}
}

// once makes a single claim and returns.
func once(size int64) body {
	return func(_ context.Context, c *split.Claims) (ranges, error) {
		r, _ := c.Next(size)
		return ranges{r}, nil
	}
}

// stall claims size rows, if that is any, and waits to be cancelled.
func stall(size int64) body {
	return func(ctx context.Context, c *split.Claims) (ranges, error) {
		c.Next(size)
		<-ctx.Done()
		return nil, ctx.Err()
	}
}

// inTurn holds second back until first has returned.
func inTurn(first, second body) (body, body) {
	done := make(chan struct{})
	return func(ctx context.Context, c *split.Claims) (ranges, error) {
			defer close(done)
			return first(ctx, c)
		}, func(ctx context.Context, c *split.Claims) (ranges, error) {
			<-done
			return second(ctx, c)
		}
}

func forbidden(t *testing.T) body {
	return func(context.Context, *split.Claims) (ranges, error) {
		t.Error("an arm was started that should not have been")
		return nil, nil
	}
}

func run(ctx context.Context, rows int64, lead, tail body, opts split.Options) ([]split.Part[ranges], split.Report, error) {
	return split.Run(ctx, rows, arm{Name: "lead", Run: lead}, arm{Name: "tail", Run: tail}, opts)
}

// wantHeld requires a successful run whose report lists the given ranges.
func wantHeld(t *testing.T, report split.Report, err error, want ...split.Range) {
	t.Helper()
	var got ranges
	for _, a := range report.Arms {
		got = append(got, a.Range)
	}
	if err != nil || !slices.Equal(got, want) {
		t.Errorf("the arms took %v, with error %v; want %v", got, err, want)
	}
}

func TestPinnedBoundary(t *testing.T) {
	const huge = math.MaxInt64
	for _, tc := range []struct {
		rows       int64
		share      float64
		lead, tail int64 // granularities
		want       int64
	}{
		{1000, 0.37, 0, 0, 370},
		{1000, 0, 0, 0, 0},
		{1000, 1, 7, 64, 1000},
		{1, 0.5, 0, 0, 1},
		{1, 0.49, 1, 1, 0},
		{5, 0.5, 0, 0, 3},
		{1000, 0.37, 100, 0, 400},
		{1000, 0.34, 0, 100, 300},
		{1000, 0.35, 0, 100, 400},
		{100, 0.4, 4, 6, 36},
		{100, 0.99, 0, 30, 100},
		{100, 0.94, 0, 30, 90},
		{100, 0.4, 500, 0, 0},
		{100, 0.6, huge, huge - 1, 100},
		{huge, 1, 0, 0, huge},
		{huge, 0.5, 0, 0, 1 << 62},
		{huge, 0.99, 1 << 62, 0, huge},
	} {
		lead, tail := arm{Granularity: tc.lead, Run: forbidden(t)}, arm{Granularity: tc.tail, Run: forbidden(t)}
		var want ranges
		if tc.want > 0 {
			lead.Run, want = drain(huge), append(want, span(0, tc.want))
		}
		if tc.want < tc.rows {
			tail.Run, want = drain(huge), append(want, span(tc.want, tc.rows))
		}
		_, report, err := split.Run(t.Context(), tc.rows, lead, tail, pin(tc.share))
		wantHeld(t, report, err, want...)
	}
}

func TestNoRows(t *testing.T) {
	for _, opts := range []split.Options{{}, pin(0.5)} {
		parts, report, err := run(t.Context(), 0, forbidden(t), forbidden(t), opts)
		wantHeld(t, report, err)
		if len(parts) != 0 {
			t.Errorf("got parts %v", parts)
		}
	}
}

func TestAbsentArm(t *testing.T) {
	absent, present := arm{Granularity: 64}, arm{Run: drain(7)}
	for _, tc := range []struct {
		lead, tail arm
		opts       split.Options
	}{{present, absent, split.Options{}}, {absent, present, split.Options{}}, {present, absent, pin(1)}, {absent, present, pin(0)}} {
		_, report, err := split.Run(t.Context(), 100, tc.lead, tc.tail, tc.opts)
		wantHeld(t, report, err, span(0, 100))
	}
}

func TestBadArguments(t *testing.T) {
	idle, absent := arm{Run: forbidden(t)}, arm{Name: "gpu", Granularity: 64}
	for _, tc := range []struct {
		rows       int64
		lead, tail arm
		opts       split.Options
		want       string
	}{
		{-1, idle, idle, split.Options{}, "count is negative"},
		{10, idle, arm{Name: "gpu", Granularity: -1}, split.Options{}, `"gpu": the granularity -1`},
		{10, idle, idle, pin(math.NaN()), "share NaN"},
		{10, idle, idle, pin(-0.01), "share -0.01"},
		{0, idle, idle, pin(1.01), "share 1.01"},
		{10, idle, idle, pin(math.Inf(1)), "share +Inf"},
		{10, absent, idle, pin(0.1), `"gpu", which is absent`},
		{10, idle, absent, pin(0.9), `"gpu", which is absent`},
		{10, absent, absent, split.Options{}, "rows [0, 10): no arm took them"},
	} {
		if _, _, err := split.Run(t.Context(), tc.rows, tc.lead, tc.tail, tc.opts); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestEarlyReturnLeavesRowsToTheOther(t *testing.T) {
	early, rest := inTurn(once(30), drain(9))
	_, report, err := run(t.Context(), 100, early, rest, split.Options{})
	wantHeld(t, report, err, span(0, 30), span(30, 100))

	early, rest = inTurn(once(30), drain(9))
	_, report, err = run(t.Context(), 100, rest, early, split.Options{})
	wantHeld(t, report, err, span(0, 70), span(70, 100))
}

func TestUnclaimedRowsAreAnError(t *testing.T) {
	early, rest := inTurn(once(30), drain(100))
	for want, tc := range map[string]struct {
		lead, tail arm
		opts       split.Options
	}{
		"[30, 80)": {arm{Run: once(30)}, arm{Run: once(20)}, split.Options{}},
		"[30, 50)": {arm{Run: once(30)}, arm{Run: drain(100)}, pin(0.5)},
		"[30, 40)": {arm{Run: early}, arm{Run: rest, Granularity: 20}, split.Options{}},
	} {
		parts, report, err := split.Run(t.Context(), 100, tc.lead, tc.tail, tc.opts)
		if parts != nil || len(report.Arms) != 2 || !errors.Is(err, split.ErrUnclaimed) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, %+v, %v; want rows %s unclaimed", parts, report, err, want)
		}
	}
}

func TestArmThatIsStillStartingIsDismissed(t *testing.T) {
	_, report, err := run(t.Context(), 100, stall(0), drain(7), split.Options{})
	wantHeld(t, report, err, span(0, 100))
	_, report, err = run(t.Context(), 100, drain(7), stall(0), split.Options{})
	wantHeld(t, report, err, span(0, 100))
}
