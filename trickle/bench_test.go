package trickle

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
)

var large = flag.Bool("large", false, "also benchmark long histories and ten million rows")

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on a bad argument
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// measure runs a benchmark's loop, and also reports the processor time of all threads.
func measure(b *testing.B, turn func(i int)) {
	start, i := cpuTime(), 0
	for ; b.Loop(); i++ {
		turn(i)
	}
	b.ReportMetric((cpuTime()-start).Seconds()*1000/float64(i), "cpu-ms/op")
}

func (r *rig) commitThree(v verb, i int, key ...string) {
	_, err := r.try(RunOptions{Step: "sensors"}, v, "readings",
		fmt.Sprintf("SELECT %d + range AS id, 21.5::DOUBLE AS temperature, TIMESTAMP '2025-03-27' AS ts FROM range(3)", 3*i), WriteOptions{Key: key})
	check(r.t, err)
}

// BenchmarkCommit commits three rows, after so many commits like it.
func BenchmarkCommit(b *testing.B) {
	for _, c := range []struct {
		name, limit string
		verb        verb
		key         []string
	}{
		{"inlined", "10", (*Run).Append, nil},
		{"parquet", "0", (*Run).Append, nil},
		{"keyed", "10", (*Run).Append, []string{"id"}},
		{"upsert", "10", (*Run).Upsert, []string{"id"}},
	} {
		for _, history := range []int{1, 2000} {
			b.Run(fmt.Sprint(c.name, "/after=", history), func(b *testing.B) {
				if history > 1 && !*large {
					b.Skip("needs -large")
				}
				r := newRig(b)
				check(b, r.Set(ctx, "", lake.InliningLimit, c.limit))
				for i := range history {
					r.commitThree(c.verb, i, c.key...)
				}
				measure(b, func(i int) { r.commitThree(c.verb, history+i, c.key...) })
			})
		}
	}
}

// states writes two states of a table as Parquet. They differ in 100 rows.
func states(b *testing.B, r *rig, rows int, order string) (paths [2]string) {
	scope := r.lake.NewScope()
	defer scope.Close()
	for i := range paths {
		paths[i] = filepath.Join(b.TempDir(), "state.parquet")
		check(b, scope.Exec(ctx, fmt.Sprintf(`COPY (SELECT id, 'name-' || id AS name, id %% 100 AS category, id / 2 + %d * (id %% %d = 0)::INTEGER AS price
			FROM range(%d) r(id) ORDER BY %s) TO '%s'`, i, rows/100, rows, order, paths[i])))
	}
	return paths
}

func (r *rig) parquetBytes() (bytes int64) {
	for _, path := range r.parquetFiles() {
		info, err := os.Stat(path)
		check(r.t, err)
		bytes += info.Size()
	}
	return bytes
}

// BenchmarkMerge merges a whole state with 100 changes. "except" only finds them, in plain SQL.
func BenchmarkMerge(b *testing.B) {
	for _, rows := range []int{1e6, 1e7} {
		for name, order := range map[string]string{"ordered": "id", "shuffled": "hash(id)"} {
			b.Run(fmt.Sprint(rows, "/", name), func(b *testing.B) {
				if rows > 1e6 && !*large {
					b.Skip("needs -large")
				}
				r := newRig(b)
				paths := states(b, r, rows, order)
				r.write((*Run).Merge, "t", "FROM '"+paths[0]+"'", "id")
				base, turn := r.parquetFiles()[0], 0
				b.Run("merge", func(b *testing.B) {
					before := r.parquetBytes()
					measure(b, func(int) {
						turn++
						equal(b, "merge", r.write((*Run).Merge, "t", "FROM '"+paths[turn%2]+"'"), Result{Changed: true, Updated: 100})
					})
					b.ReportMetric(float64(r.parquetBytes()-before)/float64(b.N), "written-B/op")
				})
				b.Run("except", func(b *testing.B) {
					measure(b, func(int) {
						equal(b, "changes", len(query(b, r, fmt.Sprintf("FROM '%s' ANTI JOIN '%s' USING (id) UNION ALL (FROM '%[2]s' EXCEPT FROM '%[1]s')", base, paths[1]))), 100)
					})
				})
			})
		}
	}
}

// BenchmarkDelta reads three updates of a table of so many rows.
func BenchmarkDelta(b *testing.B) {
	for _, rows := range []int{2e5, 4e6} {
		b.Run(fmt.Sprint(rows), func(b *testing.B) {
			r := newRig(b)
			r.write((*Run).Merge, "t", fmt.Sprintf("SELECT id, 'name-' || id AS name FROM range(%d) r(id)", rows), "id")
			r.write((*Run).Upsert, "t", fmt.Sprintf("SELECT unnest([5, 6, %d]) AS id, 'other' AS name", rows-1))
			measure(b, func(int) {
				d, err := r.at(Latest).Delta(ctx, "t", 1)
				check(b, err)
				zset, err := d.ZSet(ctx)
				check(b, err)
				equal(b, "rows", zset.NumRows(), 6)
				zset.Release()
			})
		})
	}
}
