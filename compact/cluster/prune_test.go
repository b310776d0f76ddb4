package cluster

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// pruned is how a file prunes: for each column, the share of its row groups that a filter on one of
// its distinct values touches.
type pruned struct {
	shares []float64
	// overFloor is their mean over the least that it can be with independent columns.
	groups, smallest, largest, overFloor float64
}

func (r *rig) prune(groups float64, spec Spec, columns ...string) (p pruned) {
	const groupRows = 600
	file := r.table(int64(groups*groupRows), list(len(columns), func(i int) string {
		return strings.ReplaceAll(columns[i], "U", fmt.Sprintf("((hash(i * 32 + %d) >> 11) / 9007199254740992)", i)) + " AS " + sqltext.ColumnName(i)
	}))
	spec.Columns, spec.RowGroupRows = strings.Split(list(len(columns), sqltext.ColumnName), ", "), groupRows
	p.groups = float64(r.write(file, spec, Options{}).RowGroups)
	p.smallest = r.number("SELECT min(row_group_num_rows) FROM parquet_metadata('%s')", file.Path) / groupRows
	p.largest = r.number("SELECT max(row_group_num_rows) FROM parquet_metadata('%s')", file.Path) / groupRows
	for _, name := range spec.Columns {
		share := r.number(`SELECT avg(coalesce(v BETWEEN stats_min_value::DOUBLE AND stats_max_value::DOUBLE, false)::INTEGER)
			FROM parquet_metadata('%s'), (SELECT DISTINCT %s AS v FROM '%[1]s' WHERE i < 2000 AND v IS NOT NULL) WHERE path_in_schema = '%[2]s'`, file.Path, name)
		p.shares, p.overFloor = append(p.shares, share), p.overFloor+share/float64(len(columns))/math.Pow(p.groups, -1/float64(len(columns)))
	}
	return p
}

// The cluster suite of dsbench has the usual cases, at a hundred row groups. U is a uniform number.
func TestPruning(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct {
		groups  float64
		bits    int
		columns string
	}{
		{1.45, 0, "U; U"}, {5, 0, "U; U; U"}, {21, 0, "U; U"}, {25, 12, "U; U"},
		{25, 0, "floor(exp(U * 9)); floor(exp(U * 9))"}, // a few values have most rows
		{25, 0, "floor(U * 8); floor(U * 11)"},
		{25, 0, "CASE WHEN i % 4 > 0 THEN U END; U"},
	} {
		p := r.prune(c.groups, Spec{Bits: c.bits}, strings.Split(c.columns, "; ")...)
		if p.overFloor > 1.15 || p.smallest < smallestGroup || p.largest > largestGroup {
			t.Errorf("%+v: %+v", c, p)
		}
	}
	// The first column gets the finer cut.
	if p := r.prune(12, Spec{}, "U", "U", "U"); p.shares[0] > 0.34 || slices.Max(p.shares) > 0.51 {
		t.Errorf("with twelve row groups: %+v", p)
	}
	// However uneven they are, five values each have row groups of their own.
	if p := r.prune(30, Spec{}, "U", "floor(U * U * 5)"); p.shares[1] > 0.23 {
		t.Errorf("with five values: %+v", p)
	}
}
