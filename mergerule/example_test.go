package mergerule_test

import (
	"cmp"
	"fmt"

	"github.com/ducksplit/ducksplit/mergerule"
)

// A mean travels as a sum and a count, and is divided after the merge.
func Example() {
	type totals = map[string]float64
	rule := mergerule.Rule[totals]{
		Name:      mergerule.TotalsRule,
		Mergeable: mergerule.DeferredMean(),
		Combine: func(partials []totals) (totals, error) {
			return mergerule.Totals(partials, []string{"sum", "count"}, func(t totals) error {
				t["mean"] = t["sum"] / t["count"]
				return nil
			})
		},
	}
	fmt.Println(rule.Check([]mergerule.Output{{Name: "mean", Kind: mergerule.Mean}}))
	fmt.Println(rule.Merge(totals{"sum": 10, "count": 1}, totals{"sum": 6, "count": 3}))
	// Output:
	// <nil>
	// map[count:4 mean:4 sum:16] <nil>
}

func ExampleRule_Check() {
	rule := mergerule.Rule[int]{Name: mergerule.TotalsRule, Mergeable: mergerule.Additive().With(mergerule.BoundaryStats())}
	fmt.Println(rule.Check([]mergerule.Output{{Name: "dearest", Kind: mergerule.Max}, {Name: "price", Kind: mergerule.Mean}}))
	// Output:
	// rule "totals" cannot merge output "price" (mean): means of ranges do not give the mean of the table; carry a sum and a count, and divide after the merge
}

type sale struct {
	City  string
	Units int
}

func byCity(a, b sale) int  { return cmp.Compare(a.City, b.City) }
func byUnits(a, b sale) int { return cmp.Compare(a.Units, b.Units) }

func addUnits(earlier, later sale) (sale, error) {
	return sale{earlier.City, earlier.Units + later.Units}, nil
}

func ExampleOrderedGroups() {
	fmt.Println(mergerule.OrderedGroups([][]sale{{{"Bath", 1}, {"Hull", 2}}, {{"Hull", 3}, {"York", 4}}}, byCity, addUnits))
	// Output: [{Bath 1} {Hull 5} {York 4}] <nil>
}

func ExampleKeyedGroups() {
	fmt.Println(mergerule.KeyedGroups([][]sale{{{"York", 1}, {"Bath", 2}}, {{"Hull", 3}, {"York", 4}}}, byCity, addUnits))
	// Output: [{Bath 2} {Hull 3} {York 5}] <nil>
}

// York and Bath tie, and York's row is the earlier.
func ExampleTopK() {
	fmt.Println(mergerule.TopK([][]sale{{{"York", 5}, {"Ely", 1}}, {{"Bath", 5}, {"Hull", 9}}}, 2, mergerule.Descending(byUnits)))
	// Output: [{Hull 9} {York 5}] <nil>
}

func ExampleSortedRuns() {
	fmt.Println(mergerule.SortedRuns([][]sale{{{"Ely", 1}, {"York", 5}}, {{"Bath", 5}, {"Hull", 9}}}, byUnits))
	// Output: [{Ely 1} {York 5} {Bath 5} {Hull 9}] <nil>
}
