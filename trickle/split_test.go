package trickle

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestQueriesAndWritesAreSplit(t *testing.T) {
	alone := newRig(t)
	alone.write((*Run).Merge, "s.t", "SELECT id, id % 3 AS k, id / 4 AS v FROM range(3000) r(id)", "id")
	alone.write((*Run).Delete, "s.t", "SELECT 7 AS id")
	alone.write((*Run).Upsert, "s.t", "SELECT 8 AS id, 5 AS k")
	r := openRig(t, alone.folder, Options{Queries: DeviceOptions{Device: "cpu", Share: new(0.5)}}, nil)
	const totals = "SELECT k, count(*), sum(t.id) AS total FROM s.t GROUP BY k"
	want := sorted(query(t, alone, totals))
	r.holds(totals, want)
	r.write((*Run).Merge, "totals", totals, "k")
	alone.holds(`SELECT k, "count_star()", total FROM totals`, want)
	equal(t, "an earlier snapshot", sorted(query(t, r.at(1), totals)), sorted(query(t, alone.at(1), totals)))
	equal(t, "splits", r.splitter.splits.Load(), 3)

	r.edit(writing((*Run).Delete, "s.t", "FROM s.t WHERE k > 0", WriteOptions{}), writing((*Run).Merge, "totals", totals, WriteOptions{}))
	alone.holds("SELECT k FROM totals", "0")
	_, err := r.Query(ctx, "SELECT sum(nothing) FROM s.t")
	refused(t, err, nil, "nothing")
	equal(t, "splits of a run's own writes, or without a device", r.splitter.splits.Load()+alone.splitter.splits.Load(), 3)
}

// A query that opened the files of other partitions would fail, since they are gone.
func TestFiltersPrunePartitions(t *testing.T) {
	onDiskOnly(t)
	const rows = "SELECT id, 'r' || id % 3 AS region, DATE '2025-01-01' + id::INTEGER AS day FROM range(90) r(id)"
	for key, filters := range map[string][]string{
		"region":        {"region = 'r1'", "t.region IN ('r0', 'none') AND id > 5", "region >= 'r2'"},
		"day":           {"month(day) = 2", "day BETWEEN DATE '2025-01-05' AND '2025-01-09'"},
		"month(day)":    {"month(day) < 2", "day = '2025-03-03'"},
		"bucket(4, id)": {"id = 17", "id IN (17, '18')"},
	} {
		for _, filter := range filters {
			r := newRig(t)
			r.with(WriteOptions{PartitionBy: []string{key}}, (*Run).Append, "t", rows)
			wanted := query(t, r, "SELECT DISTINCT filename FROM read_parquet('"+r.folder+"/data/**/*.parquet', hive_partitioning = false) t WHERE "+filter)
			removed := 0
			for _, file := range r.parquetFiles() {
				if !strings.Contains(sorted(wanted), filepath.Base(file)) {
					check(t, os.Remove(file))
					removed++
				}
			}
			equal(t, "files have gone", removed > 0, true)
			r.holds("FROM t WHERE "+filter, sorted(query(t, r, "FROM ("+rows+") t WHERE "+filter)))
			_, err := r.Query(ctx, "FROM t WHERE "+filter+" UNION ALL FROM t")
			refused(t, err, nil, ".parquet")
		}
	}
}
