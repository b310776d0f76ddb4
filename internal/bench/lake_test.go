package bench

import (
	"bytes"
	"context"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/trickle"
)

func TestLakeSuite(t *testing.T) {
	t.Parallel()
	opts := Options{Engine: ducksplit.Options{Device: ducksplit.CPU}, Suites: []string{lakeSuite}, Scale: tiny, Repeat: 2, Data: t.TempDir()}
	report := mustRun(t, opts)
	if err := report.Err(); err != nil || len(report.Lake) != len(opts.pairTrials()) || len(report.Cases)+len(report.Summaries) > 0 {
		t.Fatalf("%+v: %v", report, err)
	}
	for _, c := range report.Lake {
		merge, large := strings.Contains(c.Name, "merge"), strings.HasSuffix(c.Name, "large")
		if c.Ratio != c.Baseline.Seconds/c.Subject.Seconds || (c.Growth > 0) != large || (c.Subject.ParquetBytes > 0) != merge ||
			(c.Baseline.ParquetBytes > 0) != (c.Name == "lake/commit") {
			t.Errorf("%+v", c)
		}
	}
	files, _ := os.ReadDir(opts.Data)
	for _, file := range files {
		if file.IsDir() {
			t.Errorf("%s is left", file.Name())
		}
	}

	opts.Budget = time.Nanosecond
	if cut := mustRun(t, opts); len(cut.Unfinished) != len(report.Lake) || len(cut.Lake) > 0 {
		t.Errorf("with no time: %+v", cut)
	}
}

func TestWatchMemory(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	const size = 32 << 20
	before := bytes.Repeat([]byte{1}, 4*size)
	peak := watchMemory()
	during := bytes.Repeat([]byte{1}, size)
	// The race detector's shadow of the bytes counts too.
	if got := peak(); got < size*9/10 || got >= 4*size {
		t.Errorf("%d bytes are reported for %d", got, size)
	}
	runtime.KeepAlive(before)
	runtime.KeepAlive(during)
}

func TestWrongTableIsCaught(t *testing.T) {
	t.Parallel()
	for name, write := range map[string]verb{
		"what the write did": func(run *trickle.Run, ctx context.Context, table string, _ trickle.Input, opts trickle.WriteOptions) (trickle.Result, error) {
			return run.Append(ctx, table, trickle.SQL(readings(0, 2)), opts)
		},
		"checksum": func(run *trickle.Run, ctx context.Context, table string, _ trickle.Input, opts trickle.WriteOptions) (trickle.Result, error) {
			return run.Append(ctx, table, trickle.SQL(readings(0, commitRows)), opts)
		},
	} {
		r := &runner{opts: Options{Scale: tiny, Repeat: 1, Data: t.TempDir()}.withDefaults(), report: &Report{}}
		err := r.runPair(t.Context(), pairTrial{Pair{Name: "lake/wrong"}, func(r *runner, ctx context.Context, c *Pair, folder string) error {
			return r.compareCommits(ctx, c, folder, write, nil, [2]committer{})
		}})
		var table strings.Builder
		r.report.summarise()
		if err := errors.Join(err, r.report.WriteTable(&table)); err != nil {
			t.Fatal(err)
		}
		if err := r.report.Err(); !errors.Is(err, ducksplit.ErrMismatch) || !strings.Contains(err.Error(), name) ||
			r.report.Lake[0].Subject.Runs != nil || !strings.Contains(table.String(), "FAILED: 1 of 1") {
			t.Errorf("%s: %v\n%s", name, err, &table)
		}
	}
}
