package compact

import (
	"cmp"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake"
)

const (
	// leastFolded is the fewest changed rows that a write folds. Fewer cost a reader next to nothing.
	leastFolded = 10_000
	// filesPerMerge is how many files a merge table gains before a write merges the small ones.
	filesPerMerge = 32
	// A file below smallBytes is worth merging, into one of up to mergedBytes. A checkpoint merges one
	// below tinyBytes however little there is to add to it.
	tinyBytes, smallBytes, mergedBytes = 1 << 20, 32 << 20, 256 << 20
)

// outgrown reports whether the rows that were added and removed are half as many as the base's. The
// table then has at most three times their number, which bounds what folding writes for each.
func outgrown(b lake.Backlog) bool { return b.ChangedRows > 0 && 2*b.ChangedRows >= b.Rows }

func live(files []lake.FileInfo) (rows int64) {
	for _, f := range files {
		rows += f.Live()
	}
	return rows
}

// partitions returns the files of each partition, in the table's order.
func partitions(s *lake.Inventory) (all [][]lake.FileInfo) {
	places := map[string]int{}
	for _, f := range s.Files {
		if _, known := places[f.Partition]; !known {
			places[f.Partition], all = len(all), append(all, nil)
		}
		all[places[f.Partition]] = append(all[places[f.Partition]], f)
	}
	return all
}

// only reports whether a table is as few files as it can be, which one snapshot wrote and which
// have lost no rows.
func only(s *lake.Inventory, snapshot int64) bool {
	return len(s.Files) > 0 && (s.TargetBytes > 0 || len(s.Files) == len(partitions(s))) &&
		!slices.ContainsFunc(s.Files, func(f lake.FileInfo) bool { return f.Snapshot != snapshot || f.Live() != f.Rows || f.Stray })
}

// whole plans to write all of a table's files as one, or one for each partition. If it has no files, that only moves its base.
func whole(s *lake.Inventory, rowGroupRows int) lake.Rewrite {
	r := lake.Rewrite{Layout: s.Layout(), Whole: true}
	r.Layout.RowGroupRows = cmp.Or(rowGroupRows, r.Layout.RowGroupRows)
	switch {
	case only(s, s.Backlog.Snapshot) && s.Backlog.Layout == s.LayoutText(r.Layout):
		return lake.Rewrite{}
	case len(s.Files) > 0:
		r.Groups = [][]lake.FileInfo{s.Files}
	case s.Inlined || s.Backlog.ChangedRows == 0:
		return lake.Rewrite{}
	}
	return r
}

// fold plans to fold a merge table's changes after a commit. One that replaced every row has written
// the new base already, in key order.
func fold(s *lake.Inventory, snapshot int64) lake.Rewrite {
	switch {
	case !outgrown(s.Backlog): // another writer has seen to it
		return lake.Rewrite{}
	case only(s, snapshot) && s.Snapshot == snapshot && len(s.Policy.Layout.Cluster) == 0:
		return lake.Rewrite{Whole: true}
	}
	return whole(s, 0)
}

// heavilyDeleted reports whether a file has lost the part of its rows that the table sets. At the default
// of half, writing the rest costs no more than one row for each that went.
func heavilyDeleted(s *lake.Inventory, f lake.FileInfo) bool {
	return float64(f.Rows-f.Live()) >= cmp.Or(s.RewriteAt, 0.5)*float64(f.Rows)
}

// laidOut reports whether a file's order and row groups were chosen, and would be lost in a merge.
func laidOut(s *lake.Inventory, f lake.FileInfo) bool {
	return f.Snapshot == s.Backlog.Snapshot && len(s.Layout().Cluster) > 0
}

// tidy plans a checkpoint's work on a table.
func tidy(s *lake.Inventory) lake.Rewrite {
	spoilt := func(f lake.FileInfo) bool { return laidOut(s, f) && heavilyDeleted(s, f) }
	if outgrown(s.Backlog) || slices.ContainsFunc(s.Files, spoilt) {
		return whole(s, 0)
	}
	return merges(s, tinyBytes)
}

// merges plans to merge neighbouring small files of a partition, which keeps the order of its rows, and
// to rewrite those that are heavily deleted or stray.
func merges(s *lake.Inventory, tiny int64) lake.Rewrite {
	r := lake.Rewrite{Layout: lake.Layout{RowGroupRows: s.Policy.Layout.RowGroupRows}}
	if s.Policy.Base > 0 {
		r.Layout = s.KeyOrder()
	}
	for _, files := range partitions(s) {
		r.Groups = append(r.Groups, neighbours(s, files, tiny)...)
	}
	return r
}

// neighbours returns the groups of some files that are worth writing again. A file joins the newer ones
// only if it is at most twice their size, or at most tiny. So a row's file grows by half each time it is
// written again, except the first.
func neighbours(s *lake.Inventory, files []lake.FileInfo, tiny int64) (groups [][]lake.FileInfo) {
	size := func(f lake.FileInfo) int64 {
		return int64(float64(f.Bytes) * float64(f.Live()) / float64(max(f.Rows, 1)))
	}
	target := cmp.Or(s.TargetBytes, mergedBytes)
	small := func(f lake.FileInfo) bool { return size(f) < min(smallBytes, target/2) && !laidOut(s, f) }
	for end := len(files); end > 0; {
		start := end - 1
		last := files[start]
		for bytes := size(last); small(last) && start > 0; start-- {
			f := files[start-1]
			if !small(f) || size(f) > max(2*bytes, tiny) || bytes+size(f) > target {
				break
			}
			bytes += size(f)
		}
		if end-start > 1 || last.Stray || heavilyDeleted(s, last) && (last.Live() == 0 || !laidOut(s, last)) {
			groups = append(groups, files[start:end])
		}
		end = start
	}
	slices.Reverse(groups)
	return groups
}
