package split_test

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/split"
)

// listing is a partial that shows which rows were merged, and in what order. It
// travels by pointer, so examining an idle arm's nil would panic.
type listing struct {
	rows   []int64
	failed bool
}

func listingRule() mergerule.Rule[*listing] {
	return mergerule.Rule[*listing]{
		Name:   "listing",
		Failed: func(l *listing) bool { return l.failed },
		Combine: func(partials []*listing) (*listing, error) {
			all := &listing{}
			for _, p := range partials {
				all.rows = append(all.rows, p.rows...)
			}
			return all, nil
		},
	}
}

func list(_ context.Context, r split.Range) (*listing, error) {
	l := &listing{}
	for row := r.First; row < r.End(); row++ {
		l.rows = append(l.rows, row)
	}
	runtime.Gosched()
	return l, nil
}

func TestExecuteMatchesWholeTable(t *testing.T) {
	ctx, rule := t.Context(), listingRule()
	rapid.Check(t, func(t *rapid.T) {
		rows := rapid.Int64Range(0, 1000).Draw(t, "rows")
		draw := func(name string) split.Arm[*listing] {
			a := split.NewArm(name, rapid.Int64Range(1, 100).Draw(t, name+" chunk"), rule, list)
			a.Granularity = rapid.Int64Range(0, 16).Draw(t, name+" granularity")
			return a
		}
		want, _ := list(ctx, span(0, rows))
		got, _, err := split.Execute(ctx, rule, nil, rows, draw("lead"), draw("tail"), drawOptions(t))
		if err != nil || !slices.Equal(got.rows, want.rows) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}

func TestExecuteChecksFirst(t *testing.T) {
	idle := arm{Run: forbidden(t)}
	outputs := []mergerule.Output{{Name: "price", Kind: mergerule.Median}}
	_, _, err := split.Execute(t.Context(), mergerule.Rule[ranges]{}, outputs, 10, idle, idle, split.Options{})
	if !errors.Is(err, mergerule.ErrRefused) {
		t.Errorf("got %v", err)
	}
}

func TestExecuteIgnoresAnArmWithNoRows(t *testing.T) {
	rule := listingRule()
	idle := split.Arm[*listing]{Run: func(context.Context, *split.Claims) (*listing, error) { return nil, nil }}
	for _, lead := range []split.Arm[*listing]{idle, {}} {
		got, _, err := split.Execute(t.Context(), rule, nil, 3, lead, split.NewArm("tail", 2, rule, list), split.Options{})
		if err != nil || !slices.Equal(got.rows, []int64{0, 1, 2}) {
			t.Errorf("got %v, %v", got, err)
		}
	}
}

func TestExecuteFailures(t *testing.T) {
	rule, failed := listingRule(), &listing{failed: true}
	stuck := split.NewArm("lead", 1, rule, func(ctx context.Context, _ split.Range) (*listing, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	secondScan := func(l *listing, err error) split.Arm[*listing] {
		return split.NewArm("tail", 10, rule, func(ctx context.Context, r split.Range) (*listing, error) {
			if r.First == 80 {
				return l, err
			}
			return list(ctx, r)
		})
	}
	disowning := split.Arm[*listing]{Name: "tail", Run: func(_ context.Context, c *split.Claims) (*listing, error) {
		c.Next(50)
		return failed, nil
	}}
	for message, tc := range map[string]struct {
		tail split.Arm[*listing]
		want *listing
	}{
		"rows [80, 100): scan [80, 90): broken":            {secondScan(nil, errBroken), nil},
		"rows [80, 100): scan [80, 90): partial is marked": {secondScan(failed, nil), failed},
		"rows [50, 100): partial is marked":                {disowning, failed},
		"before it took any rows: the chunk of 0 rows":     {split.NewArm("tail", 0, rule, list), nil},
	} {
		got, _, err := split.Execute(t.Context(), rule, nil, 100, stuck, tc.tail, pin(0.5))
		if got != tc.want || err == nil || !strings.HasPrefix(err.Error(), `arm "tail", `+message) {
			t.Errorf("got %v, %v; want %v, %q", got, err, tc.want, message)
		}
		if errors.Is(err, mergerule.ErrFailedPartial) != (tc.want == failed) {
			t.Errorf("%v: wrong match with ErrFailedPartial", err)
		}
	}
}
