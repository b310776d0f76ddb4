package lake

import (
	"maps"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake/datafile"
)

// addresses is a set of rows.
type addresses struct {
	bitmaps map[int64]datafile.Bitmap
	inlined map[int64]bool
}

func (a *addresses) add(source, position int64) {
	if a.bitmaps == nil {
		*a = addresses{map[int64]datafile.Bitmap{}, map[int64]bool{}}
	}
	if source == inlinedSource {
		a.inlined[position] = true
		return
	}
	bitmap := a.bitmaps[source]
	bitmap.Add(position)
	a.bitmaps[source] = bitmap
}

func (a *addresses) remove(source, position int64) {
	if a.bitmaps[source].Remove(position); source == inlinedSource {
		delete(a.inlined, position)
	}
}

// files returns the ids of the files that have rows in the set, in order.
func (a *addresses) files() []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.bitmaps)), func(id int64) bool { return id < 0 || a.bitmaps[id].Count() == 0 })
}

// inFiles counts the rows that are in files.
func (a *addresses) inFiles() (count int64) {
	for source, bitmap := range a.bitmaps {
		if source >= 0 {
			count += bitmap.Count()
		}
	}
	return count
}
