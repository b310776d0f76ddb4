//go:build unix

package source

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// lineitem returns the file that DUCKSPLIT_LINEITEM names, or else a small one that DuckDB writes.
func lineitem(b *testing.B) string {
	if path := os.Getenv("DUCKSPLIT_LINEITEM"); path != "" {
		return path
	}
	path := filepath.Join(b.TempDir(), "lineitem.parquet")
	execute(b, openDuckDB(b), "CALL dbgen(sf=0.05); COPY lineitem TO "+sqltext.Text(path))
	return path
}

// measure reports the process's CPU time, which other work on the machine disturbs least.
func measure(b *testing.B, run func()) {
	cpu := func() time.Duration {
		var usage syscall.Rusage
		if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
			b.Fatal(err)
		}
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	b.ReportAllocs()
	run()
	start := cpu()
	for b.Loop() {
		run()
	}
	b.ReportMetric((cpu()-start).Seconds()*1000/float64(b.N), "cpu-ms/op")
}

// BenchmarkScan reads the columns of TPC-H Q1 and Q6, and single columns, from the footer onwards.
func BenchmarkScan(b *testing.B) {
	path := lineitem(b)
	const q6 = "quantity extendedprice discount shipdate"
	for _, scan := range [][2]string{
		{"Q1", q6 + " tax returnflag linestatus"}, {"Q6", q6}, {"footer", ""},
		{"plain", "extendedprice"}, {"sorted", "orderkey"}, {"small-dictionary", "quantity"},
		{"large-dictionary", "shipdate"}, {"coded-text", "returnflag"}, {"plain-text", "comment"},
	} {
		b.Run(scan[0], func(b *testing.B) {
			measure(b, func() {
				table := mustOpen(b, path)
				var shapes []Shape
				for _, name := range strings.Fields(scan[1]) {
					shapes = append(shapes, mustShape(b, table, "l_"+name, true))
				}
				r := table.NewReader(shapes, 1<<15)
				defer r.Close()
				r.Range(0, table.Rows())
				for {
					if _, err := r.Next(); errors.Is(err, io.EOF) {
						return
					} else if err != nil {
						b.Fatal(err)
					}
				}
			})
		})
	}
}

func BenchmarkGather(b *testing.B) {
	table := mustOpen(b, lineitem(b))
	for _, size := range []struct {
		name string
		rows int64
	}{{"10", 10}, {"1000", 1000}, {"fifth", table.Rows() / 5}} {
		rows := make([]int64, size.rows)
		for i := range rows {
			rows[i] = int64(i) * (table.Rows() / size.rows)
		}
		b.Run(size.name, func(b *testing.B) {
			measure(b, func() {
				if _, err := table.Gather(b.Context(), []string{"l_orderkey", "l_shipdate", "l_shipmode"}, rows, 2, nil); err != nil {
					b.Fatal(err)
				}
			})
		})
	}
}
