package gputest

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/device/internal/cudatest"
	"github.com/ducksplit/ducksplit/device/internal/nvrtc"
	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/bench"
	"github.com/ducksplit/ducksplit/internal/catalog"
	dsexec "github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/internal/tpch"
	"github.com/ducksplit/ducksplit/kernels"
)

// recorder is a back end that notes the sources that it loads.
type recorder struct {
	backend.Backend
	mu      sync.Mutex
	sources map[string]bool
}

func (r *recorder) Load(ctx context.Context, source string) (backend.Module, error) {
	r.mu.Lock()
	r.sources[source] = true
	r.mu.Unlock()
	return r.Backend.Load(ctx, source)
}

// benchmarkSources runs the benchmarks' queries with one NVRTC, and returns their kernels.
func benchmarkSources(t *testing.T, toolkit cudatest.Toolkit) []string {
	backend, err := cuda.New(cuda.Options{NVRTC: toolkit.NVRTC(t)})
	must(t, err)
	r := &recorder{Backend: backend, sources: map[string]bool{}}
	d := device.New(r, device.Options{})
	defer d.Close()
	db, err := catalog.Open(catalog.Options{})
	must(t, err)
	defer db.Close()
	executor := dsexec.New(db)
	for _, suite := range bench.QuerySuites() {
		path := filepath.Join(t.TempDir(), suite+".parquet")
		table, statements, err := bench.Statements(t.Context(), suite, 0.001, path)
		must(t, err)
		must(t, db.Register(t.Context(), table, path))
		for _, sql := range statements {
			prepared, err := executor.Prepare(t.Context(), sql)
			must(t, err)
			rows, _, err := executor.Run(t.Context(), prepared, dsexec.Options{Choice: dsexec.Choice{Device: &pool.Device{Device: d}}, Share: ducksplit.Share(1), Keep: true, Verify: true})
			must(t, err)
			rows.Release()
		}
	}
	return slices.Collect(maps.Keys(r.sources))
}

// TestKernelsAssembleWithoutSpills also shows that each NVRTC's PTX gives DuckDB's answers.
func TestKernelsAssembleWithoutSpills(t *testing.T) {
	spills := regexp.MustCompile(`(\d+) bytes spill stores, (\d+) bytes spill loads`)
	cudatest.Each(t, func(t *testing.T, toolkit cudatest.Toolkit) {
		compiler, err := nvrtc.Open(toolkit.NVRTC(t))
		must(t, err)
		sources := append(benchmarkSources(t, toolkit), kernels.PageSource())
		if len(sources) < 10 {
			t.Fatalf("only %d kernels", len(sources))
		}
		for _, architecture := range []string{"sm_75", "sm_80", "sm_90", "sm_120"} {
			t.Run(architecture, func(t *testing.T) {
				t.Parallel()
				for _, source := range sources {
					// For a virtual architecture NVRTC leaves out the assembly that ptxas is about to do.
					output, err := compiler.Compile(source, strings.Replace(architecture, "sm", "compute", 1))
					must(t, err)
					ptx := filepath.Join(t.TempDir(), "kernel.ptx")
					must(t, os.WriteFile(ptx, output.PTX, 0o600))
					report, err := exec.Command(filepath.Join(string(toolkit), "bin", "ptxas"), "-v", "--fmad=false", "-arch="+architecture, ptx, "-o", ptx+".cubin").CombinedOutput()
					counts := spills.FindAllSubmatch(report, -1)
					if err != nil || len(counts) == 0 || strings.Contains(output.Log+string(report), "warning") || slices.ContainsFunc(counts, func(m [][]byte) bool {
						return string(m[1])+string(m[2]) != "00"
					}) {
						t.Fatalf("%v\n%s\n%s", err, output.Log, report)
					}
				}
			})
		}
	})
}

type launch struct {
	Kernel      string
	Grid        [3]int64
	LoadBytes   int64 `json:"global_load_bytes"`
	LoadSectors int64 `json:"global_load_sectors"`
	Atomics     int64 `json:"global_atomics"`
	Conflicts   int64 `json:"bank_conflicts"`
}

// TestKernelsDoNoNeedlessWork holds the simulator's counts on resident data against the targets.
func TestKernelsDoNoNeedlessWork(t *testing.T) {
	openSimulator(t)
	const multiprocessors = 3
	if !cudatest.Isolated(t, "GPUSIM_DIVERGE=0", "GPUSIM_SMS=3", "GPUSIM_STATS="+filepath.Join(t.TempDir(), "stats")) {
		return
	}
	engine, err := ducksplit.Open(t.Context(), onGPU)
	must(t, err)
	defer engine.Close()
	path := filepath.Join(t.TempDir(), "lineitem.parquet")
	must(t, tpch.Generate(t.Context(), engine, 0.05, map[string]string{"lineitem": path}))
	must(t, engine.Register(t.Context(), "lineitem", path))
	seen := 0
	scans := func(sql string, share float64) (all launch, report ducksplit.Report) {
		_, report, err := text(engine, sql, ducksplit.QueryOptions{Share: &share})
		must(t, err)
		stats, err := os.ReadFile(os.Getenv("GPUSIM_STATS"))
		must(t, err)
		for line := range bytes.Lines(stats[seen:]) {
			var l launch
			if must(t, json.Unmarshal(line, &l)); l.Kernel == "scan" {
				all = launch{"", [3]int64{all.Grid[0] + l.Grid[0]}, all.LoadBytes + l.LoadBytes, all.LoadSectors + l.LoadSectors, all.Atomics + l.Atomics, all.Conflicts + l.Conflicts}
			}
		}
		seen = len(stats)
		return all, report
	}
	for _, c := range []struct {
		name, sql string
		// words is the size of the state, times the number of groups.
		words int64
	}{
		{"Q1", tpch.Q1, 6 * 4}, {"Q6", tpch.Q6, 2},
		{"few wide keys", "SELECT l_linenumber * 1e0, count(*) FROM lineitem GROUP BY 1", 0},
		{"top-k", "SELECT l_extendedprice FROM lineitem ORDER BY 1 LIMIT 10", 0},
	} {
		_, cold := scans(c.sql, 1)
		work, warm := scans(c.sql, 1)
		rows, bytes, blocks := warm.Rows, warm.Device.ScannedBytes, work.Grid[0]
		t.Logf("%s: %.2f bytes a row uploaded cold; resident, %.3f times the columns' bytes loaded, in %.3f times as many of sectors; %d blocks, %d global atomics, %d bank conflicts, %d rows",
			c.name, float64(cold.Device.UploadedBytes)/float64(rows), float64(work.LoadBytes)/float64(bytes),
			32*float64(work.LoadSectors)/float64(work.LoadBytes), blocks, work.Atomics, work.Conflicts, rows)
		switch {
		case warm.Device.ResidentRows != rows || cold.Device.UploadedBytes > 16*rows:
			t.Errorf("%s: cold %+v, then %+v", c.name, cold.Device, warm.Device)
		case blocks%multiprocessors != 0 || blocks > 8*multiprocessors:
			t.Errorf("%s: the grid is not what the multiprocessors hold at once", c.name)
		case c.words > 0 && (10*work.LoadBytes > 11*bytes || 100*32*work.LoadSectors > 101*work.LoadBytes):
			t.Errorf("%s: loads are repeated or not coalesced", c.name)
		case c.words > 0 && work.Atomics > c.words*blocks, c.name == "few wide keys" && work.Atomics > 1000*blocks:
			t.Errorf("%s: global atomics grow with rows", c.name)
		}
	}
}
