package mergerule_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/mergerule"
)

func TestSets(t *testing.T) {
	all := []mergerule.Kind{
		mergerule.Count, mergerule.Sum, mergerule.Mean, mergerule.Min, mergerule.Max, mergerule.First, mergerule.Last,
		mergerule.AnyValue, mergerule.CountDistinct, mergerule.Median, mergerule.StdDev, mergerule.Variance, "sketch",
	}
	kinds := []mergerule.Kind{"sum", "sketch", "sum"}
	own := mergerule.NewSet(kinds...)
	kinds[0], kinds[1] = "median", "median"
	union := own.With(mergerule.Additive(), mergerule.NewSet(mergerule.Max))

	for name, tc := range map[string]struct {
		set  mergerule.Set
		want []mergerule.Kind
	}{
		"zero":           {},
		"additive":       {mergerule.Additive(), []mergerule.Kind{"count", "sum"}},
		"deferred mean":  {mergerule.DeferredMean(), []mergerule.Kind{"count", "sum", "mean"}},
		"boundary stats": {mergerule.BoundaryStats(), []mergerule.Kind{"min", "max", "first", "last", "any_value"}},
		"union":          {union, []mergerule.Kind{"count", "sum", "max", "sketch"}},
		"immutable":      {own, []mergerule.Kind{"sum", "sketch"}},
	} {
		for _, kind := range all {
			want := slices.Contains(tc.want, kind)
			if got := tc.set.Has(kind); got != want {
				t.Errorf("%s: Has(%s) = %t", name, kind, got)
			}
			err := mergerule.Rule[int]{Mergeable: tc.set}.Check([]mergerule.Output{{Name: "x", Kind: kind}})
			if (err == nil) != want {
				t.Errorf("%s: Check(%s) = %v", name, kind, err)
			}
		}
	}
}

func TestCheckNamesTheOutputAndAdvises(t *testing.T) {
	rule := mergerule.Rule[int]{Name: mergerule.TotalsRule, Mergeable: mergerule.Additive()}
	for kind, advice := range map[mergerule.Kind]string{
		mergerule.Mean:          "carry a sum and a count",
		mergerule.CountDistinct: "carry the distinct values",
		mergerule.Median:        "carry the values",
		mergerule.StdDev:        "squared deviations",
		mergerule.Variance:      "squared deviations",
		mergerule.Min:           "add its kind to Mergeable",
		"sketch":                "add its kind to Mergeable",
		"":                      "add its kind to Mergeable",
	} {
		err := rule.Check([]mergerule.Output{{Name: "n", Kind: mergerule.Count}, {Name: "price", Kind: kind}, {Name: "later", Kind: mergerule.Max}})
		refusal, ok := errors.AsType[*mergerule.RefusalError](err)
		if !ok || !errors.Is(err, mergerule.ErrRefused) {
			t.Fatalf("%s: got %v, want a refusal", kind, err)
		}
		if refusal.Rule != "totals" || refusal.Output != "price" || refusal.Kind != kind || !strings.Contains(refusal.Reason, advice) {
			t.Errorf("%s: got %+v", kind, *refusal)
		}
		if text := err.Error(); !strings.Contains(text, `"price"`) || !strings.Contains(text, advice) {
			t.Errorf("%s: the message is %q", kind, text)
		}
	}
}

func TestRuleThatRefusesEverySplit(t *testing.T) {
	rule := mergerule.Rule[int]{
		Name: "window", Mergeable: mergerule.Additive(), Refusal: "each row depends on the one before",
		Combine: func(partials []int) (int, error) { return partials[0], nil },
	}
	_, mergeErr := rule.Merge(1, 2)
	for _, err := range []error{rule.Check(nil), rule.Check([]mergerule.Output{{Name: "n", Kind: mergerule.Count}}), mergeErr} {
		if !errors.Is(err, mergerule.ErrRefused) || err.Error() != `rule "window" cannot be split: each row depends on the one before` {
			t.Errorf("got %v", err)
		}
	}
	if got, err := rule.Merge(7); got != 7 || err != nil {
		t.Errorf("an unsplit result gave %d, %v", got, err)
	}
}

func TestMergeAlwaysCombines(t *testing.T) {
	rule := mergerule.Rule[string]{Combine: func(partials []string) (string, error) {
		return "<" + strings.Join(partials, "") + ">", nil
	}}
	for want, partials := range map[string][]string{"<>": nil, "<a>": {"a"}, "<abc>": {"a", "b", "c"}} {
		if got, err := rule.Merge(partials...); got != want || err != nil {
			t.Errorf("Merge(%q) = %q, %v", partials, got, err)
		}
	}
}

func TestMergeErrors(t *testing.T) {
	rule := mergerule.Rule[int]{Name: "mine"}
	if _, err := rule.Merge(1); err == nil || !strings.Contains(err.Error(), "no Combine") {
		t.Errorf("without Combine: %v", err)
	}
	rule.Combine = func([]int) (int, error) { return 5, errBroken }
	if got, err := rule.Merge(1); got != 0 || !errors.Is(err, errBroken) || !strings.Contains(err.Error(), `"mine"`) {
		t.Errorf("a failing Combine gave %d, %v", got, err)
	}
}

func TestMergeReturnsTheFailedPartial(t *testing.T) {
	rule := mergerule.Rule[*int]{
		Failed: func(p *int) bool { return *p < 0 },
		Combine: func([]*int) (*int, error) {
			t.Error("a failed partial reached Combine")
			return nil, nil
		},
	}
	good, bad, worse := new(1), new(-1), new(-2)
	for _, partials := range [][]*int{{bad}, {bad, good}, {good, bad}, {good, bad, worse}} {
		if got, err := rule.Merge(partials...); got != bad || !errors.Is(err, mergerule.ErrFailedPartial) {
			t.Errorf("got %v, %v; want the earliest failed partial", got, err)
		}
	}
}
