package mergerule

import (
	"fmt"
	"slices"
)

// Descending returns the reverse of the order that compare gives. Ties still
// go to the earlier row.
func Descending[R any](compare func(a, b R) int) func(a, b R) int {
	return func(a, b R) int { return compare(b, a) }
}

// TopK returns the first k records in compare's order, sorted, with ties going
// to the earlier partial and then to the earlier record. It takes O(n log k)
// time and O(k) memory, and the partials need not be sorted.
//
// Each partial need hold only its own range's first k rows, since no other row
// of that range can be among the table's. That is not true of groups, whose
// rank is known only once they are merged.
func TopK[R any](partials [][]R, k int, compare func(a, b R) int) ([]R, error) {
	if k < 0 {
		return nil, fmt.Errorf("top-k: the limit %d is negative", k)
	}
	n := count(partials)
	if k = min(k, n); k == 0 {
		return nil, nil
	}
	// Candidates gather behind the best k so far. When they fill the buffer
	// it is sorted and cut, and from then on best[k-1] is the one to beat.
	best := make([]R, 0, k+min(n-k, max(k, minRun)))
	var spare []R
	cut := false
	for _, partial := range partials {
		for _, record := range partial {
			if len(best) == cap(best) {
				best, spare = sortStable(best, spare, compare)
				best, cut = best[:k], true
			}
			if !cut || compare(record, best[k-1]) < 0 {
				best = append(best, record)
			}
		}
	}
	best, _ = sortStable(best, spare, compare)
	return truncate(best, k), nil
}

// SortedRuns merges p sorted runs into one, in O(n log p) time, with ties going
// to the earlier run. A run that is not in compare's order is [ErrUnsorted].
func SortedRuns[R any](partials [][]R, compare func(a, b R) int) ([]R, error) {
	ends := make([]int, 0, len(partials))
	n := 0
	for p, run := range partials {
		if i := sortedPrefix(run, compare); i < len(run) {
			return nil, fmt.Errorf("partial %d, record %d: %w; sort each run in the order of the merge", p, i, ErrUnsorted)
		}
		if len(run) > 0 {
			n += len(run)
			ends = append(ends, n)
		}
	}
	merged, _ := mergeRuns(slices.Concat(partials...), nil, ends, compare)
	return merged, nil
}
