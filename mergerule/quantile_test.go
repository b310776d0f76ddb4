package mergerule

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestMergedCountsGiveEveryRank(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var all []int
	partials := make([][]Counted[int], 3)
	for range 50 {
		c, i := Counted[int]{r.IntN(20), r.Int64N(4)}, r.IntN(3)
		partials[i], all = append(partials[i], c), append(all, slices.Repeat([]int{c.Value}, int(c.Count))...)
	}
	slices.Sort(all)
	counts, err := ValueCounts(partials, cmp.Compare[int])
	if err != nil {
		t.Fatal(err)
	}
	for rank := -1; rank <= len(all); rank++ {
		if got, found := ValueAt(counts, int64(rank)); found != (0 <= rank && rank < len(all)) || found && got != all[rank] {
			t.Errorf("rank %d has %d, %v", rank, got, found)
		}
	}
	if _, err := ValueCounts([][]Counted[int]{{{1, math.MaxInt64}}, {{1, 1}}}, cmp.Compare[int]); err == nil {
		t.Error("a count has wrapped")
	}
}

func TestEachGroupKeepsItsFirstRecords(t *testing.T) {
	type row struct{ key, value, id int }
	partials := [][]row{{{2, 5, 0}, {1, 9, 1}, {1, 3, 2}}, {{1, 3, 3}, {1, 3, 4}, {3, 1, 5}, {2, 4, 6}, {2, 8, 7}}}
	for k, want := range [][]int{nil, {2, 6, 5}, {2, 3, 6, 0, 5}} {
		rows, err := TopKPerGroup(partials, k, func(a, b row) int { return a.key - b.key }, func(a, b row) int { return a.value - b.value })
		if err != nil || !slices.EqualFunc(rows, want, func(r row, id int) bool { return r.id == id }) {
			t.Errorf("the first %d: got %v, %v, want the ids %v", k, rows, err, want)
		}
	}
}
