package shard

import (
	"cmp"
	"slices"
	"sort"

	"github.com/ducksplit/ducksplit/internal/source"
)

// defaultShardRows take one core about a second in TPC-H Q1 on DuckDB, which is many times what it
// costs to start a shard.
const defaultShardRows = 1 << 25

func rowsOf(groups []source.RowGroup) (rows int64) {
	for _, g := range groups {
		rows += g.Rows
	}
	return rows
}

// allot shares shards among parts by the rows that each must read, and gives each at least one.
func allot(shards int, rows []int64) []int {
	counts := slices.Repeat([]int{1}, len(rows))
	load := func(i int) float64 { return float64(rows[i]) / float64(counts[i]) }
	for given := len(rows); given < cmp.Or(shards, MaxShards); given++ {
		heaviest := 0
		for i := range rows {
			if load(i) > load(heaviest) {
				heaviest = i
			}
		}
		if shards == 0 && load(heaviest) <= defaultShardRows {
			break
		}
		counts[heaviest]++
	}
	return counts
}

// cut divides a table's rows so that the shards have like parts of the row groups that must be read.
// A cut moves to the edge of its row group, which saves reading pages twice, unless that is more than a
// quarter of a shard away.
func cut(groups []source.RowGroup, rows int64, shards int) []int64 {
	if len(groups) == 0 {
		groups = []source.RowGroup{{Rows: rows}}
	}
	before := make([]int64, len(groups)+1) // the rows to read before each group
	for i, g := range groups {
		before[i+1] = before[i] + g.Rows
	}
	total, n := before[len(groups)], int64(shards)
	cuts := []int64{0}
	for i := int64(1); i < n; i++ {
		target := total/n*i + total%n*i/n
		at := sort.Search(len(groups)-1, func(g int) bool { return before[g+1] > target })
		offset, size := target-before[at], groups[at].Rows
		if near := total / n / 4; offset <= min(near, size/2) {
			offset = 0
		} else if size-offset <= near {
			offset = size
		}
		cuts = append(cuts, groups[at].First+offset)
	}
	return append(cuts, rows)
}
