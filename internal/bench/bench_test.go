package bench

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit"
)

// tiny makes tables of 1,000 rows, and lineitem at its smallest.
const tiny = 0.0001

func mustRun(t *testing.T, opts Options) *Report {
	t.Helper()
	report, err := Run(t.Context(), opts)
	if err != nil {
		t.Fatal(err)
	}
	return report
}

func armsOf(c Case) (arms []Arm) {
	for _, timing := range c.Timings {
		arms = append(arms, timing.Arm)
	}
	return arms
}

// locate generates a table in a folder of its own.
func locate(t *testing.T, tb table) table {
	t.Helper()
	if err := tb.locate(t.Context(), t.TempDir(), func(string) {}); err != nil {
		t.Fatal(err)
	}
	return tb
}

func numbers(t *testing.T) map[string]string {
	return map[string]string{"t": locate(t, generated("t", "it's", "SELECT i, i / 8 AS x FROM range(500) r(i)")).path}
}

func TestEverySuite(t *testing.T) {
	t.Parallel()
	for suite, want := range map[string]int{"tpch": 2, "groupby": 36, "topk": 12} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			report := mustRun(t, Options{
				Engine: ducksplit.Options{Device: ducksplit.CPU}, Suites: []string{suite},
				Modes: []Mode{Resident}, Arms: []Arm{Stock, DeviceAlone}, Scale: tiny, Repeat: 1,
			})
			if err := report.Err(); err != nil || len(report.Cases) != want {
				t.Fatalf("%d cases, want %d: %v", len(report.Cases), want, err)
			}
			for _, c := range report.Cases {
				alone := c.timing(DeviceAlone)
				if c.Rows < 1000 || c.StoredBytes == 0 || c.ResultRows == 0 || alone.DeviceShare != 1 || alone.ResidentShare != 1 || alone.Ratio <= 0 {
					t.Errorf("%+v", c)
				}
			}
		})
	}
}

func TestSuitesWithJoins(t *testing.T) {
	t.Parallel()
	report := mustRun(t, Options{
		Engine: ducksplit.Options{Device: ducksplit.CPU}, Suites: []string{joinsSuite, starSuite}, Only: regexp.MustCompile("joins/q14|star"),
		Modes: []Mode{Resident}, Arms: []Arm{Stock, DeviceAlone}, Scale: 0.001, Repeat: 1,
	})
	if err := report.Err(); err != nil || len(report.Cases) != 14 {
		t.Fatalf("%d cases, want 14: %v", len(report.Cases), err)
	}
	for _, c := range report.Cases {
		if alone := c.timing(DeviceAlone); c.ResultRows == 0 || alone.DeviceShare < 0.5 || alone.Ratio <= 0 {
			t.Errorf("%+v", c)
		}
	}
}

func TestEveryArmAndMode(t *testing.T) {
	t.Parallel()
	var steps []string
	opts := Options{
		Only: regexp.MustCompile("nulls/q3"), Scale: tiny, Repeat: 2, Data: filepath.Join(t.TempDir(), "new"),
		Engine:   ducksplit.Options{Device: ducksplit.CPU},
		Progress: func(_, _ int, step string) { steps = append(steps, step) },
	}
	report := mustRun(t, opts)
	if err := report.Err(); err != nil || len(report.Cases) != 2 || report.Headline != Split || report.Limits.HostMemory <= 0 {
		t.Fatalf("%+v: %v", report, err)
	}
	for _, c := range report.Cases {
		if !slices.Equal(armsOf(c), []Arm{Stock, Host, DeviceAlone, Split}) || c.ResultRows != 11 {
			t.Errorf("%s has %d rows from %v", c.Mode, c.ResultRows, armsOf(c))
		}
		alone := c.timing(DeviceAlone)
		if len(alone.Runs) != 2 || alone.Device != "cpu" || (alone.ResidentShare == 1) != (c.Mode == Resident) || c.timing(Host).Device != "" {
			t.Errorf("%s: %+v", c.Mode, c.Timings)
		}
	}

	opts.Engine.Device, opts.Arms, opts.Modes = ducksplit.None, []Arm{Auto}, []Mode{Cold}
	if report := mustRun(t, opts); report.Headline != Host || !slices.Equal(armsOf(report.Cases[0]), []Arm{Host}) || len(report.Summaries) > 0 {
		t.Errorf("with no device and no baseline: %+v", report)
	}
	if generated := strings.Count(strings.Join(steps, "\n"), "generating"); generated != 1 {
		t.Errorf("the file was generated %d times: %q", generated, steps)
	}
}

// breakKernels has the cpu device compile kernels that misread every DOUBLE column.
func breakKernels(t *testing.T) ducksplit.Options {
	compiler := filepath.Join(t.TempDir(), "c++")
	script := "#!/bin/sh\nsed '/^#line 1 \"row program\"/,/^#line/s/\\(f64 v[0-9]* =\\) load/\\1 1 + load/' | c++ \"$@\"\n"
	if err := os.WriteFile(compiler, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("CXX", compiler)
	return ducksplit.Options{Device: ducksplit.CPU, CacheDir: filepath.Join(t.TempDir(), "kernels")}
}

func TestWrongKernelIsCaught(t *testing.T) {
	report := mustRun(t, Options{
		Engine: breakKernels(t), Tables: numbers(t), Repeat: 1, Arms: []Arm{Stock, DeviceAlone},
		Queries: []string{"SELECT sum(x) FROM t", "SELECT sum(i) FROM t"},
	})
	if err := report.Err(); !errors.Is(err, ducksplit.ErrMismatch) {
		t.Fatalf("the error is %v", err)
	}
	for _, c := range report.Cases {
		if wrong := c.Name == "query/1"; wrong != strings.HasPrefix(c.Error, "device: the answer differs") || wrong != (c.Timings == nil) {
			t.Errorf("%+v", c)
		}
	}
}

func TestAnswerThatVariesIsCaught(t *testing.T) {
	t.Parallel()
	report := mustRun(t, Options{
		Engine: ducksplit.Options{Device: ducksplit.None}, Tables: numbers(t), Modes: []Mode{Resident}, Repeat: 10,
		Queries: []string{"SELECT i FROM t WHERE random() < 0.5"},
	})
	if err := report.Err(); !errors.Is(err, ducksplit.ErrMismatch) {
		t.Errorf("the error is %v", err)
	}
}

func TestBudgetAndCancellation(t *testing.T) {
	t.Parallel()
	opts := Options{Engine: ducksplit.Options{Device: ducksplit.None}, Suites: []string{"topk"}, Budget: time.Nanosecond}
	if report := mustRun(t, opts); len(report.Unfinished) != 24 || len(report.Cases) > 0 || report.Err() != nil {
		t.Errorf("%+v", report)
	}

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts.Budget, opts.Data = 0, t.TempDir()
	opts.Progress = func(_, _ int, step string) {
		if strings.HasPrefix(step, "generating") {
			cancel()
		}
	}
	_, err := Run(ctx, opts)
	if left, _ := os.ReadDir(opts.Data); !errors.Is(err, context.Canceled) || len(left) > 0 {
		t.Errorf("the error is %v, and %v is left", err, left)
	}
}

func TestCheck(t *testing.T) {
	opts := CheckOptions{Engine: ducksplit.Options{Device: ducksplit.CPU}, MaxRows: 32, Only: regexp.MustCompile("^totals$")}
	report, err := Check(t.Context(), opts)
	if err != nil || report.Failed > 0 {
		t.Fatalf("%+v: %v", report, err)
	}
	var want []Outcome
	for i, rows := range []int64{1, 31, 32, 31, 32} {
		for _, mode := range allModes() {
			want = append(want, Outcome{Case: "totals", Rows: rows, Mode: mode, Memory: int64(i/3) * smallMemory})
		}
	}
	if !slices.EqualFunc(report.Outcomes, want, func(got, want Outcome) bool { got.Seconds = 0; return got == want }) {
		t.Errorf("the outcomes are %+v", report.Outcomes)
	}

	opts.Engine, opts.Sizes = breakKernels(t), []int64{33}
	if report, err = Check(t.Context(), opts); err != nil || report.Failed != 4 || !strings.Contains(report.Outcomes[0].Error, "differs") {
		t.Errorf("with wrong kernels: %+v: %v", report, err)
	}
}
