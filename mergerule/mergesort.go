package mergerule

import "slices"

// minRun is the length to which a shorter natural run is extended by insertion
// before merging starts.
const minRun = 12

// sortStable is a natural merge sort: O(n log r) for input made of r sorted
// runs. The standard library's stable sort works in place, which costs it
// O(n log² n) moves. The buffers are treated as by mergeRuns.
func sortStable[R any](records, spare []R, compare func(a, b R) int) (sorted, other []R) {
	var ends []int
	for start := 0; start < len(records); {
		end := start + sortedPrefix(records[start:], compare)
		if least := min(start+minRun, len(records)); end < least {
			end = least
			slices.SortStableFunc(records[start:end], compare)
		}
		ends = append(ends, end)
		start = end
	}
	return mergeRuns(records, spare, ends, compare)
}

// mergeRuns merges the sorted runs of records that finish at ends. Each pass
// joins neighbours, which keeps ties in order and memory access sequential.
//
// It overwrites ends and moves the records between records and spare, which it
// allocates if that is too small. It returns the buffer that holds the result,
// and the other for use as the next spare.
func mergeRuns[R any](records, spare []R, ends []int, compare func(a, b R) int) (sorted, other []R) {
	if len(ends) > 1 && cap(spare) < len(records) {
		spare = make([]R, len(records))
	}
	for len(ends) > 1 {
		spare = spare[:len(records)]
		start := 0
		for i := 0; i < len(ends); i += 2 {
			middle, end := ends[i], ends[min(i+1, len(ends)-1)]
			mergePair(spare[start:end], records[start:middle], records[middle:end], compare)
			ends[i/2], start = end, end
		}
		ends = ends[:(len(ends)+1)/2]
		records, spare = spare, records
	}
	return records, spare
}

// mergePair fills dst from two sorted runs, preferring earlier on a tie.
func mergePair[R any](dst, earlier, later []R, compare func(a, b R) int) {
	i, j := 0, 0
	for i < len(earlier) && j < len(later) {
		if compare(later[j], earlier[i]) < 0 {
			dst[i+j] = later[j]
			j++
		} else {
			dst[i+j] = earlier[i]
			i++
		}
	}
	copy(dst[i+j:], earlier[i:])
	copy(dst[len(earlier)+j:], later[j:])
}

// sortedPrefix returns how many leading records are in order.
func sortedPrefix[R any](records []R, compare func(a, b R) int) int {
	for i := 1; i < len(records); i++ {
		if compare(records[i], records[i-1]) < 0 {
			return i
		}
	}
	return len(records)
}

// count returns the number of records in all the partials.
func count[R any](partials [][]R) int {
	n := 0
	for _, partial := range partials {
		n += len(partial)
	}
	return n
}

// truncate returns the first n records, without keeping alive a buffer more
// than twice their size or anything that the others point to.
func truncate[R any](records []R, n int) []R {
	if n < cap(records)/2 {
		return slices.Clone(records[:n])
	}
	clear(records[n:cap(records)])
	return records[:n]
}
