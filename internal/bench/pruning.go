package bench

import (
	"context"
	"fmt"
	"math"
	"path/filepath"
	"strings"

	"github.com/ducksplit/ducksplit/compact/cluster"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Pruning is how well the row groups of a file can be skipped, going by its footer.
type Pruning struct {
	RowGroups int64 `json:"row_groups"`
	// Smallest and Largest are row groups' sizes, over the one asked for.
	Smallest float64 `json:"smallest"`
	Largest  float64 `json:"largest"`
	// Shares has, for each column, the fraction of the row groups that a filter on one row's value touches.
	Shares []float64 `json:"shares"`
	// Floor is the least that their mean can be if the columns are independent and have many values,
	// and OverFloor the mean over that. Both are zero for other data.
	Floor     float64 `json:"floor,omitempty"`
	OverFloor float64 `json:"over_floor,omitempty"`
}

// pruningGroups is the number of row groups that a pruning case asks for.
const pruningGroups = 100

// spread is a table's columns to filter on, which are a, b and on.
type spread struct {
	name    string
	columns []string
	// free says that they are independent and have many values.
	free bool
}

func (s spread) names() []string { return strings.Split("abc"[:len(s.columns)], "") }

func pruningTrials(o Options) (trials []pairTrial) {
	even := func(stream int) string { return "floor(" + uniform(stream) + " * 1000000)::INTEGER" }
	// Half the rows lie in the first thousandth of the range.
	skewed := func(stream int) string { return "pow(" + uniform(stream) + ", 10) * 1000000" }
	five := "floor(" + uniform(3) + " * 5)::INTEGER"
	two := spread{"interleaved", []string{even(0), even(1)}, true}
	groupRows := o.size(cluster.DefaultRowGroupRows, 500)
	add := func(name string, s spread, spec cluster.Spec) {
		spec.RowGroupRows = int(groupRows)
		trials = append(trials, pairTrial{Pair{Name: "cluster/prune/" + name, Rows: pruningGroups * groupRows},
			func(r *runner, ctx context.Context, c *Pair, folder string) error {
				return r.measurePruning(ctx, c, folder, s, spec)
			}})
	}
	add("key", two, cluster.Spec{Columns: []string{"i"}, Unique: true})
	add("sorted", two, cluster.Spec{Columns: two.names(), Sort: true})
	for _, s := range []spread{
		two,
		{"three", []string{even(0), even(1), even(2)}, true},
		{"skewed", []string{skewed(0), skewed(1)}, true},
		{"three-skewed", []string{skewed(0), skewed(1), skewed(2)}, true},
		{"correlated", []string{even(0), even(0) + " + " + even(1) + " // 50"}, false},
		{"five-values/first", []string{five, even(0)}, false},
		{"five-values/last", []string{even(0), even(1), five}, false},
	} {
		add(s.name, s, cluster.Spec{Columns: s.names()})
	}
	return trials
}

func (r *runner) measurePruning(ctx context.Context, c *Pair, folder string, s spread, spec cluster.Spec) error {
	names := s.names()
	w, err := r.openWorkshop(ctx, generated("t", "cluster-prune", fmt.Sprintf("FROM (SELECT i, %s FROM range(%d) r(i)) t(i, %s)",
		sqltext.Commas(s.columns), c.Rows, sqltext.Commas(names))))
	if err != nil {
		return err
	}
	defer w.close()
	file := cluster.File{Query: "FROM " + w.source.scan(), Rows: c.Rows, Path: filepath.Join(folder, "file.parquet")}
	if _, err := cluster.Write(ctx, w.Scratch, file, spec, w.opts); err != nil {
		return err
	}
	if err := verify(ctx, file); err != nil {
		return err
	}
	ask := func(sql, column string) (n int64) {
		if err == nil {
			n, err = stockInteger(ctx, fmt.Sprintf("WITH groups AS (FROM parquet_metadata(%s) WHERE path_in_schema = '%s') %s", sqltext.Text(file.Path), column, sql))
		}
		return n
	}
	size := func(aggregate string) float64 {
		return float64(ask("SELECT "+aggregate+"(row_group_num_rows) FROM groups", "i")) / float64(spec.RowGroupRows)
	}
	p := &Pruning{RowGroups: ask("SELECT count(*) FROM groups", "i"), Smallest: size("min"), Largest: size("max")}
	// The filters are on the values of the first rows, which are as random as any.
	const filters = 20_000
	var sum float64
	for _, name := range names {
		touched := ask(fmt.Sprintf(`SELECT count(*) FROM groups, (%s WHERE i < %d) WHERE %s BETWEEN stats_min_value::DOUBLE AND stats_max_value::DOUBLE`,
			file.Query, filters, name), name)
		share := float64(touched) / float64(filters*p.RowGroups)
		p.Shares, sum = append(p.Shares, share), sum+share
	}
	if columns := float64(len(names)); s.free {
		p.Floor = math.Pow(float64(p.RowGroups), -1/columns)
		p.OverFloor = sum / columns / p.Floor
	}
	c.Pruning = p
	return err
}
