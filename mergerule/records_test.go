package mergerule_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ducksplit/ducksplit/mergerule"
)

var errBroken = errors.New("broken")

// record spells out the rows that it stands for, so that any slip in the order
// of a tie or a fold changes the result.
type record struct {
	key  int
	rows string
}

func byKey(a, b record) int { return cmp.Compare(a.key, b.key) }

func join(earlier, later record) (record, error) {
	return record{earlier.key, earlier.rows + later.rows}, nil
}

func drawOrder(t *rapid.T) func(a, b record) int {
	if rapid.Bool().Draw(t, "descending") {
		return mergerule.Descending(byKey)
	}
	return byKey
}

func drawTable(t *rapid.T) []record {
	n := rapid.IntRange(0, 300).Draw(t, "rows")
	keys := rapid.IntRange(0, rapid.SampledFrom([]int{0, 3, 40, 1000}).Draw(t, "largest key"))
	table := make([]record, n)
	for i, key := range rapid.SliceOfN(keys, n, n).Draw(t, "keys") {
		table[i] = record{key, fmt.Sprint(i, ";")}
	}
	return table
}

func sorted(table []record, order func(a, b record) int) []record {
	return slices.SortedStableFunc(slices.Values(table), order)
}

// grouped returns the table's groups in order of first appearance.
func grouped(table []record) []record {
	var groups []record
	for _, row := range table {
		if i := slices.IndexFunc(groups, func(g record) bool { return g.key == row.key }); i >= 0 {
			groups[i].rows += row.rows
		} else {
			groups = append(groups, row)
		}
	}
	return groups
}

// checkMerge cuts the table anywhere, computes each range's partial, and
// requires that merge gives want while neither changing nor aliasing them.
func checkMerge(t *rapid.T, table, want []record, partial func([]record) []record, merge func([][]record) ([]record, error)) {
	cuts := append(rapid.SliceOfN(rapid.IntRange(0, len(table)), 0, 9).Draw(t, "cuts"), 0, len(table))
	slices.Sort(cuts)
	var partials, before [][]record
	for i := range len(cuts) - 1 {
		// Spare capacity shows up an append to the input.
		p := slices.Grow(slices.Clone(partial(table[cuts[i]:cuts[i+1]])), len(table))
		partials, before = append(partials, p), append(before, slices.Clone(p[:cap(p)]))
	}
	got, err := merge(partials)
	if err != nil || !slices.Equal(got, want) {
		t.Fatalf("got %v, %v\nwant %v", got, err, want)
	}
	clear(got[:cap(got)])
	for i, p := range partials {
		if !slices.Equal(p[:cap(p)], before[i]) {
			t.Fatalf("partial %d was changed, or shares memory with the result", i)
		}
	}
}

func TestOrderedGroupsMatchWholeTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order := drawOrder(t)
		table := sorted(drawTable(t), order)
		checkMerge(t, table, grouped(table), grouped, func(p [][]record) ([]record, error) {
			return mergerule.OrderedGroups(p, order, join)
		})
	})
}

func TestKeyedGroupsMatchWholeTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order, table := drawOrder(t), drawTable(t)
		partial := rapid.SampledFrom([]func([]record) []record{
			grouped,
			func(rows []record) []record { return sorted(grouped(rows), order) },
			func(rows []record) []record { return rows },
		}).Draw(t, "partial")
		checkMerge(t, table, sorted(grouped(table), order), partial, func(p [][]record) ([]record, error) {
			return mergerule.KeyedGroups(p, order, join)
		})
	})
}

func TestTopKMatchesWholeTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order, table := drawOrder(t), drawTable(t)
		k := rapid.OneOf(rapid.IntRange(0, len(table)+1), rapid.Just(math.MaxInt)).Draw(t, "k")
		top := func(rows []record) []record { return sorted(rows, order)[:min(k, len(rows))] }
		partial := top
		if rapid.Bool().Draw(t, "unranked") {
			partial = slices.Clone
		}
		checkMerge(t, table, top(table), partial, func(p [][]record) ([]record, error) {
			return mergerule.TopK(p, k, order)
		})
	})
}

func TestSortedRunsMatchWholeTable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		order, table := drawOrder(t), drawTable(t)
		run := func(rows []record) []record { return sorted(rows, order) }
		checkMerge(t, table, run(table), run, func(p [][]record) ([]record, error) {
			return mergerule.SortedRuns(p, order)
		})
	})
}

type merge func(partials [][]int) ([]int, error)

// merges returns each helper over plain integers.
func merges(foldErr error) map[string]merge {
	fold := func(earlier, _ int) (int, error) { return earlier, foldErr }
	return map[string]merge{
		"ordered": func(p [][]int) ([]int, error) { return mergerule.OrderedGroups(p, cmp.Compare, fold) },
		"keyed":   func(p [][]int) ([]int, error) { return mergerule.KeyedGroups(p, cmp.Compare, fold) },
		"top":     func(p [][]int) ([]int, error) { return mergerule.TopK(p, 100, cmp.Compare) },
		"runs":    func(p [][]int) ([]int, error) { return mergerule.SortedRuns(p, cmp.Compare) },
	}
}

func TestNoPartials(t *testing.T) {
	for name, merge := range merges(nil) {
		if got, err := merge(nil); len(got) != 0 || err != nil {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
}

func TestRefusedRecords(t *testing.T) {
	for _, tc := range []struct {
		merge    string
		partials [][]int
		want     error
		where    string
	}{
		{"ordered", [][]int{{2, 1}}, mergerule.ErrUnsorted, "partial 0, record 1"},
		{"ordered", [][]int{{1}, {2, 2}}, mergerule.ErrUnsorted, "partial 1, record 1"},
		{"ordered", [][]int{{1, 3}, {2, 4}}, mergerule.ErrUnsorted, "partial 1, record 0"},
		{"ordered", [][]int{{3}, {}, {2}}, mergerule.ErrUnsorted, "partial 2, record 0"},
		{"runs", [][]int{{2, 1}}, mergerule.ErrUnsorted, "partial 0, record 1"},
		{"runs", [][]int{{5}, {1, 1, 3, 2}}, mergerule.ErrUnsorted, "partial 1, record 3"},
		{"ordered", [][]int{{1}, {1}}, errBroken, "partial 1"},
		{"keyed", [][]int{{2, 1}, {2}}, errBroken, "group 1"},
	} {
		got, err := merges(errBroken)[tc.merge](tc.partials)
		if got != nil || !errors.Is(err, tc.want) || !strings.Contains(err.Error(), tc.where) {
			t.Errorf("%s of %v: got %v, %v; want %v at %s", tc.merge, tc.partials, got, err, tc.want, tc.where)
		}
	}
	if _, err := mergerule.TopK([][]int{{1}}, -1, cmp.Compare); err == nil {
		t.Error("a negative k was accepted")
	}
}

// BenchmarkMerge merges a million records from eight partials.
func BenchmarkMerge(b *testing.B) {
	const n = 1 << 20
	shuffled := rand.New(rand.NewPCG(1, 2)).Perm(n)
	chunks := func(keys []int) [][]int { return slices.Collect(slices.Chunk(slices.Clone(keys), n/8)) }
	inputs := map[string][][]int{
		"ordered": chunks(slices.Sorted(slices.Values(shuffled))),
		"keyed":   chunks(shuffled), "top": chunks(shuffled), "runs": chunks(shuffled),
	}
	for _, run := range inputs["runs"] {
		slices.Sort(run)
	}
	for _, name := range slices.Sorted(maps.Keys(inputs)) {
		merge := merges(nil)[name]
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := merge(inputs[name]); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
