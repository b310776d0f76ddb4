package shard

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/ducksplit/ducksplit/internal/source"
)

func TestShardsGoToThePartsWithMostRows(t *testing.T) {
	for _, c := range []struct {
		shards int
		rows   []int64
		want   []int
	}{
		{4, []int64{300, 100}, []int{3, 1}},
		{1, []int64{300, 0}, []int{1, 1}},
		{0, []int64{defaultShardRows, 2*defaultShardRows + 1}, []int{1, 3}},
	} {
		if got := allot(c.shards, c.rows); !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestCutsPreferTheEdgesOfRowGroups(t *testing.T) {
	for name, c := range map[string]struct {
		groups []source.RowGroup
		want   []int64
	}{
		"an edge just before": {[]source.RowGroup{{Rows: 45}, {First: 45, Rows: 55}}, []int64{0, 45, 100}},
		"an edge just after":  {[]source.RowGroup{{Rows: 60}, {First: 60, Rows: 40}}, []int64{0, 60, 100}},
		"no edge near":        {[]source.RowGroup{{Rows: 90}, {First: 90, Rows: 10}}, []int64{0, 50, 100}},
		"skipped row groups":  {[]source.RowGroup{{First: 70, Rows: 10}, {First: 90, Rows: 10}}, []int64{0, 90, 100}},
		"nothing to read":     {nil, []int64{0, 25, 50, 75, 100}},
	} {
		if got := cut(c.groups, 100, len(c.want)-1); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestCutsLeaveNoRowOut(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		var groups []source.RowGroup
		var rows int64
		for range random.IntN(8) {
			size := random.Int64N(1 << random.IntN(50))
			if random.IntN(4) > 0 {
				groups = append(groups, source.RowGroup{First: rows, Rows: size})
			}
			rows += size
		}
		shards := 1 + random.IntN(40)
		if cuts := cut(groups, rows, shards); len(cuts) != shards+1 || cuts[0] != 0 || cuts[shards] != rows || !slices.IsSorted(cuts) {
			t.Fatalf("%d rows in %v are cut at %v", rows, groups, cuts)
		}
	}
}
