package mergerule

import (
	"fmt"
	"slices"
)

// Counted is a value, and the number of rows that have it. A list of them is the partial of any quantile, and of the mode.
type Counted[V any] struct {
	Value V
	Count int64
}

// ValueCounts merges such partials into one that has each value once, in order.
func ValueCounts[V any](partials [][]Counted[V], compare func(a, b V) int) ([]Counted[V], error) {
	return KeyedGroups(partials, func(a, b Counted[V]) int { return compare(a.Value, b.Value) }, func(a, b Counted[V]) (Counted[V], error) {
		if a.Count += b.Count; a.Count < b.Count {
			return a, fmt.Errorf("the count of %v is negative or overflows", a.Value)
		}
		return a, nil
	})
}

// ValueAt returns the value that has a rank, from 0, among the rows of merged counts. A quantile is such a value, or lies
// between two. It reports false if there are too few rows.
func ValueAt[V any](counts []Counted[V], rank int64) (value V, found bool) {
	for _, c := range counts {
		if 0 <= rank && rank < c.Count {
			return c.Value, true
		}
		rank -= c.Count
	}
	return value, false
}

// TopKPerGroup returns the first k records of each group, with the groups in the order of compareKeys. Ties go to the earlier
// partial and then to the earlier record. Each partial need hold only the first k of each of its own groups.
func TopKPerGroup[R any](partials [][]R, k int, compareKeys, compare func(a, b R) int) ([]R, error) {
	if k < 0 {
		return nil, fmt.Errorf("top-k: the limit %d is negative", k)
	}
	records, _ := sortStable(slices.Concat(partials...), nil, func(a, b R) int {
		if order := compareKeys(a, b); order != 0 {
			return order
		}
		return compare(a, b)
	})
	n := 0
	for _, record := range records {
		if k > 0 && (n < k || compareKeys(records[n-k], record) != 0) {
			records[n] = record
			n++
		}
	}
	return truncate(records, n), nil
}
