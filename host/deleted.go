package host

import (
	"slices"
	"sort"

	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/split"
)

// undeleted returns the conditions that leave out the deleted rows of a range, of which there is at
// most one, and the function to call once no statement has them.
func (arm *Arm) undeleted(files []source.File, rows split.Range, position string) (conditions []string, end func(), err error) {
	if !slices.ContainsFunc(files, func(f source.File) bool {
		return f.Deleted != nil && f.First < rows.End() && rows.First < f.First+f.Rows
	}) {
		return nil, func() {}, nil
	}
	scratch, err := arm.asking()
	if err != nil {
		return nil, nil, err
	}
	scope := scratch.NewScope()
	return []string{scope.Ask(func(_, positions []int64, kept []bool) {
		file := &files[0]
		for i, position := range positions {
			if position < file.First || position >= file.First+file.Rows {
				file = &files[sort.Search(len(files), func(i int) bool { return files[i].First+files[i].Rows > position })]
			}
			row := uint64(position - file.First)
			kept[i] = row/64 >= uint64(len(file.Deleted)) || file.Deleted[row/64]>>(row%64)&1 == 0
		}
	}, "0", position)}, scope.Close, nil
}
