package bench

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/ducksplit/ducksplit"
)

// Pair is a case of the lake or cluster suite. It times an operation by turns with what that is held against.
type Pair struct {
	Name string `json:"name"`
	// Rows is the size of what one run writes or reads.
	Rows     int64      `json:"rows"`
	Subject  SideTiming `json:"subject,omitzero"`
	Baseline SideTiming `json:"baseline,omitzero"`
	// Ratio is the baseline's time over the subject's.
	Ratio float64 `json:"ratio,omitempty"`
	// Growth is the subject's time over that of the case Smaller, which has a tenth of the rows.
	Growth  float64 `json:"growth,omitempty"`
	Smaller string  `json:"smaller,omitempty"`
	// Pruning, if not nil, is what the case has in place of timings.
	Pruning *Pruning `json:"pruning,omitempty"`
	// Error is why there are no timings.
	Error string `json:"error,omitempty"`
	err   error
}

// SideTiming is the runs of one side of a Pair. Seconds and Spread are as in a Timing.
type SideTiming struct {
	What    string    `json:"what"`
	Runs    []float64 `json:"run_seconds"`
	Seconds float64   `json:"seconds"`
	Spread  float64   `json:"spread"`
	// These are the most in any run: of Parquet written, and of resident memory added to the process.
	ParquetBytes int64 `json:"parquet_bytes"`
	PeakBytes    int64 `json:"peak_bytes,omitempty"`
	// These are a scan's, as in a Timing.
	Device      string  `json:"device,omitempty"`
	DeviceShare float64 `json:"device_share,omitempty"`
}

// pairTrial is a case that has yet to run. run may fill the folder.
type pairTrial struct {
	Pair
	run func(r *runner, ctx context.Context, c *Pair, folder string) error
}

func (c Pair) suite() string {
	suite, _, _ := strings.Cut(c.Name, "/")
	return suite
}

// runPair adds a case to the report. Its lakes lie beside the data, so that --data chooses the disk.
func (r *runner) runPair(ctx context.Context, trial pairTrial) error {
	c, err := trial.Pair, ctx.Err()
	if err == nil {
		r.announce(c.Name)
		var folder string
		if folder, err = os.MkdirTemp(r.opts.Data, ".lakes-"); err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		err = trial.run(r, ctx, &c, folder)
	}
	if cutShort(ctx, err) {
		r.report.Unfinished = append(r.report.Unfinished, c.Name)
		return nil
	}
	if err != nil {
		c = Pair{Name: c.Name, Rows: c.Rows, Error: err.Error(), err: err}
	}
	cases := map[string]*[]Pair{lakeSuite: &r.report.Lake, clusterSuite: &r.report.Cluster}[c.suite()]
	*cases = append(*cases, c)
	return nil
}

// compare times the two sides.
func (c *Pair) compare(ctx context.Context, rounds int, subject, baseline contender) error {
	samples, err := byTurns(ctx, rounds, subject, baseline)
	if err == nil {
		c.Subject, c.Baseline = newSideTiming(subject.name, samples[0]), newSideTiming(baseline.name, samples[1])
	}
	return err
}

func newSideTiming(what string, samples []sample) SideTiming {
	all := newTiming("", samples)
	t := SideTiming{What: what, Runs: all.Runs, Seconds: all.Seconds, Spread: all.Spread, Device: all.Device, DeviceShare: all.DeviceShare}
	for _, run := range samples {
		t.ParquetBytes, t.PeakBytes = max(t.ParquetBytes, run.parquetBytes), max(t.PeakBytes, run.peakBytes)
	}
	return t
}

// expect is the check of an answer.
func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%w: %s is %+v, and should be %+v", ducksplit.ErrMismatch, what, got, want)
	}
	return nil
}
