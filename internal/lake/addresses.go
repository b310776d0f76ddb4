package lake

// addresses is a set of rows.
type addresses struct {
	bitmaps map[int64]Bitmap
	inlined map[int64]bool
}

func (a *addresses) add(source, position int64) {
	if a.bitmaps == nil {
		*a = addresses{map[int64]Bitmap{}, map[int64]bool{}}
	}
	if source == inlinedSource {
		a.inlined[position] = true
		return
	}
	bitmap := a.bitmaps[source]
	bitmap.add(position)
	a.bitmaps[source] = bitmap
}

func (a *addresses) remove(source, position int64) {
	if a.bitmaps[source].remove(position); source == inlinedSource {
		delete(a.inlined, position)
	}
}

// stored counts the rows that are in files, and those that are inlined.
func (a *addresses) stored() (inFiles, inlined int64) {
	for source, bitmap := range a.bitmaps {
		if source >= 0 {
			inFiles += bitmap.Count()
		}
	}
	return inFiles, int64(len(a.inlined))
}
