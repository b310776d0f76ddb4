package mergerule

import (
	"fmt"
	"slices"
)

// OrderedGroups merges the groups of a table that is sorted on the group key.
// Only a group that spans a boundary can be in two partials, so such groups
// are folded and all others are concatenated, in linear time.
//
// compare orders records by key. Keys must rise strictly within a partial and
// must not fall from one partial to the next; anything else is [ErrUnsorted].
// fold joins two records of one group, and must not write through either.
func OrderedGroups[R any](partials [][]R, compare func(a, b R) int, fold func(earlier, later R) (R, error)) ([]R, error) {
	groups := make([]R, 0, count(partials))
	for p, partial := range partials {
		for i, record := range partial {
			last, order := len(groups)-1, -1
			if last >= 0 {
				order = compare(groups[last], record)
			}
			switch {
			case order < 0:
				groups = append(groups, record)
			case order == 0 && i == 0:
				var err error
				if groups[last], err = fold(groups[last], record); err != nil {
					return nil, fmt.Errorf("fold the first group of partial %d: %w", p, err)
				}
			default:
				return nil, fmt.Errorf("partial %d, record %d: %w; merge as keyed groups unless the table is sorted on the key", p, i, ErrUnsorted)
			}
		}
	}
	return groups, nil
}

// KeyedGroups merges groups that may be in any partial, in any order, and
// returns one record for each key, in key order. Partials that are in key
// order already cost one multiway merge; others are sorted on the way.
//
// compare orders records by key. fold joins a group's records from left to
// right in row order, and must not write through either argument.
func KeyedGroups[R any](partials [][]R, compare func(a, b R) int, fold func(earlier, later R) (R, error)) ([]R, error) {
	records := slices.Concat(partials...)
	records, _ = sortStable(records, nil, compare)
	n := 0
	for _, record := range records {
		if n == 0 || compare(records[n-1], record) != 0 {
			records[n] = record
			n++
			continue
		}
		var err error
		if records[n-1], err = fold(records[n-1], record); err != nil {
			return nil, fmt.Errorf("fold group %d: %w", n-1, err)
		}
	}
	return truncate(records, n), nil
}
