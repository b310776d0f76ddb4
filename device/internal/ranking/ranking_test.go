package ranking

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/device/internal/scratch"
)

func TestTheBestRowsComeInOrder(t *testing.T) {
	const rows, wanted = 5000, 700
	var r Ranking
	r.Reset(wanted)
	for _, row := range rand.Perm(rows) { // four rows share each leading word, and their positions decide
		r.Add([]uint64{2, uint64(row / 4), uint64(row)}, true)
	}
	got := r.Ranked(new(scratch.Memory))
	if len(got) != wanted || !slices.IsSorted(got) || got[wanted-1] != wanted-1 {
		t.Errorf("got %v", got)
	}
	if r.Excludes((wanted-1)/4) || !r.Excludes(rows/4) {
		t.Errorf("the threshold is %v", r.Threshold())
	}
}

func TestInRowOrder(t *testing.T) {
	if sorted, indices := InRowOrder([]int64{30, 10, 20}); !slices.Equal(sorted, []int64{10, 20, 30}) || !slices.Equal(indices, []int64{1, 2, 0}) {
		t.Errorf("got %v and %v", sorted, indices)
	}
}
