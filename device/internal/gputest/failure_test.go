package gputest

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/device/internal/cudatest"
	"github.com/ducksplit/ducksplit/split"
)

var onGPU = ducksplit.Options{Device: ducksplit.CUDA, Threads: 2}

// TestEachDriverCallFails fails every use of every driver call in turn, for good or just once. The
// outcome must be the right answer or an error, with nothing left behind.
func TestEachDriverCallFails(t *testing.T) {
	sim := openSimulator(t)
	queries, answers := workload(t)
	defer goleak.VerifyNone(t, goleak.IgnoreCurrent())
	for family, sql := range queries {
		// attempt runs the query cold and then resident, and returns how often it failed.
		attempt := func(spec string, policy ducksplit.OnDeviceError) (failures int) {
			sim.plan(t, spec)
			if engine, err := ducksplit.Open(t.Context(), onGPU); err == nil {
				for range 2 {
					got, _, err := text(engine, sql, ducksplit.QueryOptions{Share: ducksplit.Share(0.9), OnDeviceError: policy})
					var arm *split.ArmError
					switch {
					case err == nil && got != answers[family]:
						t.Fatalf("%s, %s: a wrong answer, %.200s", family, spec, got)
					case err == nil:
					case policy == ducksplit.RerunOnHost:
						t.Fatalf("%s, %s: DuckDB did not take over: %v", family, spec, err)
					case !errors.As(err, &arm) || arm.Arm != "cuda" || arm.Range.Rows != 3600 || !strings.Contains(err.Error(), "CUDA_ERROR"):
						t.Fatalf("%s, %s: the error does not name the arm, its rows and the driver's error: %v", family, spec, err)
					default:
						failures++
					}
				}
				_ = engine.Close() // it may be the call that fails
			}
			if left := sim.summary(t); left.DeviceAllocations+left.PinnedAllocations+left.ContextRetains+left.Streams+left.Events+left.Modules > 0 {
				t.Fatalf("%s, %s: left behind: %+v", family, spec, left)
			}
			return failures
		}
		attempt("", ducksplit.Fail) // the self-test, and compiling
		if attempt("", ducksplit.Fail) > 0 {
			t.Fatalf("%s fails by itself", family)
		}
		failures, turn, calls := 0, 0, sim.summary(t).Calls
		t.Logf("%s: %v", family, calls)
		for _, call := range slices.Sorted(maps.Keys(calls)) {
			// The context is switched around every other call. A stride that is prime to their
			// pattern reaches each kind of place.
			stride := 1
			if strings.HasPrefix(call, "cuCtx") {
				stride = 7
			}
			for use := 1; use <= calls[call] && call != "cuGetErrorName"; use += stride {
				code := "CUDA_ERROR_INVALID_VALUE" // one that does not turn the GPU off for the process
				if strings.Contains(call, "Alloc") {
					code = "CUDA_ERROR_OUT_OF_MEMORY"
				}
				spec := fmt.Sprintf("%s:%d:%s", call, use, code)
				if turn++; turn%3 > 0 || stride > 1 {
					spec += ":once"
				}
				failures += attempt(spec, ducksplit.OnDeviceError(turn%4/3))
			}
		}
		if failures == 0 {
			t.Errorf("%s: no planned failure had any effect", family)
		}
	}
}

func TestStickyFaultTurnsTheGPUOff(t *testing.T) {
	sim := openSimulator(t)
	if !cudatest.Isolated(t) {
		return
	}
	queries, answers := workload(t)
	sql, want := queries["hashed groups"], answers["hashed groups"]
	var log bytes.Buffer
	opts := onGPU
	opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
	engine, err := ducksplit.Open(t.Context(), opts)
	must(t, err)
	all := ducksplit.QueryOptions{Share: ducksplit.Share(1)}
	_, _, err = text(engine, sql, all)
	must(t, err)

	sim.plan(t, "cuLaunchKernel:2:once")
	if _, _, err := text(engine, sql, ducksplit.QueryOptions{}); !errors.Is(err, ducksplit.ErrFault) || !strings.Contains(err.Error(), "CUDA_ERROR_LAUNCH_FAILED") {
		t.Fatalf("a fault gave %v", err)
	}
	got, report, err := text(engine, sql, ducksplit.QueryOptions{})
	if err != nil || got != want || report.Split || !strings.Contains(report.Reason, "off after a fault") {
		t.Errorf("the next query gave %+v, %v", report, err)
	}
	if _, _, err := text(engine, sql, all); !errors.Is(err, ducksplit.ErrUnavailable) {
		t.Errorf("a pinned share gave %v", err)
	}
	if got, report, err := text(engine, sql, ducksplit.QueryOptions{Device: ducksplit.Auto, Share: all.Share}); err != nil || got != want || report.Arms[0].Engine != "cpu" {
		t.Errorf("auto gave %+v, %v", report, err)
	}
	_ = engine.Close() // every call reports the fault
	if calls := sim.summary(t).Calls; calls["cuLaunchKernel"] > 3 || calls["cuDevicePrimaryCtxReset"] > 0 {
		t.Errorf("calls after the fault: %v", calls)
	}
	if _, err := ducksplit.Open(t.Context(), onGPU); !errors.Is(err, ducksplit.ErrUnavailable) {
		t.Errorf("another engine got %v", err)
	}
}

func TestLittleMemoryMeansSmallerBatches(t *testing.T) {
	sim := openSimulator(t)
	queries, answers := workload(t)
	for _, spec := range []string{"", "cuMemAlloc:1:once", "cuMemAlloc:4:once"} {
		sim.plan(t, spec)
		engine, err := ducksplit.Open(t.Context(), onGPU)
		must(t, err)
		got, report, err := text(engine, queries["hashed groups"], ducksplit.QueryOptions{Share: ducksplit.Share(1)})
		if err != nil || got != answers["hashed groups"] || !report.Split {
			t.Errorf("%s: %+v, %v", spec, report, err)
		}
		must(t, engine.Close())
	}
}

func TestSelfTestIsRemembered(t *testing.T) {
	sim := openSimulator(t)
	queries, answers := workload(t)
	var log bytes.Buffer
	opts := onGPU
	opts.CacheDir, opts.Logger = filepath.Join(t.TempDir(), "cache"), slog.New(slog.NewTextHandler(&log, nil))
	run := func(spec string) (launches int, err error) {
		sim.plan(t, spec)
		engine, err := ducksplit.Open(t.Context(), opts)
		must(t, err)
		defer engine.Close()
		got, _, err := text(engine, queries["totals"], ducksplit.QueryOptions{Share: ducksplit.Share(1)})
		if err == nil && got != answers["totals"] {
			t.Errorf("a wrong answer: %s", got)
		}
		return sim.summary(t).Calls["cuLaunchKernel"], err
	}
	if _, err := run("cuLaunchKernel:1:CUDA_ERROR_INVALID_VALUE:once"); !errors.Is(err, ducksplit.ErrUnavailable) || !strings.Contains(log.String(), "device is off") {
		t.Fatalf("a failed self-test gave %v, and logged %q", err, &log)
	}
	first, err := run("")
	must(t, err)
	second, err := run("")
	must(t, err)
	if second == 0 || first < second+4 {
		t.Errorf("%d launches with the self-test, and %d after it", first, second)
	}

	records, err := filepath.Glob(opts.CacheDir + "/*.selftest")
	if err != nil || len(records) != 1 {
		t.Fatalf("records %v, %v", records, err)
	}
	must(t, os.WriteFile(records[0], []byte("totals: the answer differs"), 0o600))
	if launches, err := run(""); launches > 0 || !errors.Is(err, ducksplit.ErrUnavailable) || !strings.Contains(err.Error(), records[0]) {
		t.Errorf("a remembered failure gave %d launches and %v", launches, err)
	}
}
