package gputest

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
)

func armsOf(report ducksplit.Report) string {
	var arms []string
	for _, arm := range report.Arms {
		name := arm.Engine
		if arm.Engine == "cuda" {
			name = fmt.Sprint("GPU ", arm.GPU)
		}
		arms = append(arms, fmt.Sprint(name, ": ", arm.FirstRow, "+", arm.Rows))
	}
	return strings.Join(arms, ", ")
}

func openEngine(t *testing.T, opts ducksplit.Options) *ducksplit.Engine {
	engine, err := ducksplit.Open(t.Context(), opts)
	must(t, err)
	t.Cleanup(func() { must(t, engine.Close()) })
	return engine
}

func TestGPUsShareAQuery(t *testing.T) {
	t.Setenv("GPUSIM_DEVICES", "3")
	openSimulator(t)
	queries, answers := workload(t)
	engine := openEngine(t, ducksplit.Options{Device: ducksplit.CUDA, GPUs: []int{2, 0}})
	for family, sql := range queries {
		for i, c := range []struct {
			share float64
			arms  string
		}{
			{1, "GPU 2: 0+2048, GPU 0: 2048+1952"},
			{1, "GPU 2: 0+2048, GPU 0: 2048+1952"},
			{0.75, "GPU 2: 0+2048, GPU 0: 2048+952, duckdb: 3000+1000"},
			{0.25, "GPU 2: 0+1000, duckdb: 1000+3000"},
		} {
			got, report, err := text(engine, sql, ducksplit.QueryOptions{Share: &c.share, Verify: true})
			must(t, err)
			if got != answers[family] || armsOf(report) != c.arms || i > 0 && report.Device.ResidentRows != report.DeviceRows() {
				t.Errorf("%s at %v: %s, with %+v, gives %.100s", family, c.share, armsOf(report), report.Device, got)
			}
		}
		got, report, err := text(engine, sql, ducksplit.QueryOptions{Device: ducksplit.Auto})
		if must(t, err); got != answers[family] || !report.Split {
			t.Errorf("%s, by auto: %s gives %.100s", family, armsOf(report), got)
		}
	}
}

func TestGPUsTogetherHoldWhatOneCannot(t *testing.T) {
	t.Setenv("GPUSIM_DEVICES", "3")
	openSimulator(t)
	const rows = 36 * 4096
	path := filepath.Join(t.TempDir(), "t.parquet")
	_, _, err := text(openEngine(t, ducksplit.Options{Device: ducksplit.None}),
		fmt.Sprintf("COPY (SELECT i * 1e0 AS x FROM range(%d) r(i)) TO '%s' (ROW_GROUP_SIZE 4096)", rows, path), ducksplit.QueryOptions{})
	must(t, err)
	for _, gpus := range [][]int{{1}, nil} {
		engine := openEngine(t, ducksplit.Options{Device: ducksplit.CUDA, GPUs: gpus, DeviceMemory: 1 << 20})
		must(t, engine.Register(t.Context(), "t", path))
		held, err := engine.Pin(t.Context(), "t")
		must(t, err)
		got, report, err := text(engine, "SELECT x FROM t ORDER BY x DESC LIMIT 1", ducksplit.QueryOptions{Share: ducksplit.Share(1)})
		must(t, err)
		_, totals, err := text(engine, "SELECT sum(x) FROM t", ducksplit.QueryOptions{Share: ducksplit.Share(1)})
		must(t, err)
		if all := gpus == nil; got != "[[{147455.0 true}]]" || (held == rows) != all || totals.Device.ResidentRows != held || all && len(report.Arms) != 3 {
			t.Errorf("GPUs %v hold %d rows; %s, with %+v, gives %s", gpus, held, armsOf(report), totals.Device, got)
		}
	}
}

func TestOneGPUOfTwoCannotStart(t *testing.T) {
	t.Setenv("GPUSIM_DEVICES", "2")
	sim := openSimulator(t)
	queries, answers := workload(t)
	sim.plan(t, "cuDevicePrimaryCtxRetain:2")
	engine := openEngine(t, onGPU)
	for family, sql := range queries {
		got, report, err := text(engine, sql, ducksplit.QueryOptions{Share: ducksplit.Share(1), OnDeviceError: ducksplit.RerunOnHost})
		must(t, err)
		if arms := armsOf(report); got != answers[family] || arms != "GPU 0: 0+2048, duckdb: 2048+1952" && arms != "duckdb: 0+2048, GPU 1: 2048+1952" || !report.Split {
			t.Errorf("%s: %s gives %.100s", family, arms, got)
		}
		if got, _, err := text(engine, sql, ducksplit.QueryOptions{}); err != nil || got != answers[family] {
			t.Errorf("%s, in a race: %.100s, %v", family, got, err)
		}
		if _, _, err := text(engine, sql, ducksplit.QueryOptions{Share: ducksplit.Share(1)}); err == nil || !strings.Contains(err.Error(), "in the rows of GPU") {
			t.Errorf("%s, with a pinned share: %v", family, err)
		}
	}
}
