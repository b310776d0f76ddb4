package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit"
)

// LakeSuite times tables, and not statements. Its cases have no arms, and are in no summary.
const LakeSuite = "lake"

// LakeCase times an operation on a table by turns with what it is held against.
type LakeCase struct {
	Name string `json:"name"`
	// Rows is the size of what one run writes or reads.
	Rows     int64      `json:"rows"`
	Subject  LakeTiming `json:"subject,omitzero"`
	Baseline LakeTiming `json:"baseline,omitzero"`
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

// LakeTiming is the runs of one side of a LakeCase. Seconds and Spread are as in a Timing.
type LakeTiming struct {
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

// lakeTrial is a case that has yet to run. run may fill the folder.
type lakeTrial struct {
	LakeCase
	run func(r *runner, ctx context.Context, c *LakeCase, folder string) error
}

// lakeTrials returns the chosen cases of the lake and cluster suites.
func (o Options) lakeTrials() []lakeTrial {
	return slices.DeleteFunc(slices.Concat(commitTrials(o), mergeTrials(o), scanTrials(o), clusterTrials(o)), func(t lakeTrial) bool {
		return len(o.Queries) > 0 || len(o.Suites) > 0 && !slices.Contains(o.Suites, t.suite()) || o.Only != nil && !o.Only.MatchString(t.Name)
	})
}

func (c LakeCase) suite() string {
	suite, _, _ := strings.Cut(c.Name, "/")
	return suite
}

// size returns a standard size at the scale.
func (o Options) size(standard float64, least int64) int64 {
	return max(least, int64(math.Round(o.Scale*standard)))
}

// runLake adds a case to the report. Its lakes lie beside the data, so that --data chooses the disk.
func (r *runner) runLake(ctx context.Context, trial lakeTrial) error {
	c, err := trial.LakeCase, ctx.Err()
	if err == nil {
		r.announce(c.Name)
		var folder string
		if folder, err = os.MkdirTemp(r.opts.Data, ".lakes-"); err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		err = trial.run(r, ctx, &c, folder)
	}
	if err != nil && ctx.Err() != nil && !errors.Is(err, ducksplit.ErrMismatch) {
		r.report.Unfinished = append(r.report.Unfinished, c.Name)
		return nil
	}
	if err != nil {
		c = LakeCase{Name: c.Name, Rows: c.Rows, Error: err.Error(), err: err}
	}
	cases := map[string]*[]LakeCase{LakeSuite: &r.report.Lake, ClusterSuite: &r.report.Cluster}[c.suite()]
	*cases = append(*cases, c)
	return nil
}

// lakeSample is one run of a side.
type lakeSample struct {
	sample
	parquetBytes, peakBytes int64
}

// side is one of the two things that a case times. A run checks its own answer.
type side struct {
	what string
	run  func(context.Context) (lakeSample, error)
}

// compare times the two sides by turns, as measure does a statement's arms.
func (c *LakeCase) compare(ctx context.Context, rounds int, subject, baseline side) error {
	sides, timings := []side{subject, baseline}, []*LakeTiming{&c.Subject, &c.Baseline}
	var samples [2][]sample
	for round := range rounds {
		for _, i := range []int{round % 2, 1 - round%2} {
			run, err := sides[i].run(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", sides[i].what, err)
			}
			samples[i] = append(samples[i], run.sample)
			timings[i].ParquetBytes, timings[i].PeakBytes = max(timings[i].ParquetBytes, run.parquetBytes), max(timings[i].PeakBytes, run.peakBytes)
		}
	}
	for i, t := range timings {
		all := newTiming("", samples[i])
		t.What, t.Runs, t.Seconds, t.Spread = sides[i].what, all.Runs, all.Seconds, all.Spread
		t.Device, t.DeviceShare = all.Device, all.DeviceShare
	}
	return nil
}

// expect is the check of an answer.
func expect[T comparable](what string, got, want T) error {
	if got != want {
		return fmt.Errorf("%w: %s is %+v, and should be %+v", ducksplit.ErrMismatch, what, got, want)
	}
	return nil
}

func summarisePairs(cases []LakeCase) {
	for i := range cases {
		if c := &cases[i]; c.err == nil && c.Pruning == nil {
			c.Ratio = c.Baseline.Seconds / c.Subject.Seconds
			if at := slices.IndexFunc(cases, func(other LakeCase) bool { return other.Name == c.Smaller && other.err == nil }); at >= 0 {
				c.Growth = c.Subject.Seconds / cases[at].Subject.Seconds
			}
		}
	}
}

func (r *Report) writePairs(table io.Writer, suite string, cases []LakeCase) {
	heading := "\n" + suite + "\twhat\ttime\tspread\tratio\trows\tParquet written\tpeak memory\tgrowth\n"
	if r.Machine.Simulated {
		heading = "\n" + suite + "\twhat\tanswer\n"
	}
	for _, c := range cases {
		if c.Pruning != nil {
			continue
		}
		fmt.Fprint(table, heading)
		line := func(name string, t LakeTiming, ratio, growth float64) {
			cells := []string{"right"}
			if !r.Machine.Simulated {
				cells = []string{
					duration(t.Seconds), fmt.Sprintf("%.0f%%", 100*t.Spread), times(ratio), humanize.Comma(c.Rows),
					scaled(float64(t.ParquetBytes), "B"), scaled(float64(t.PeakBytes), "B"), times(growth),
				}
			}
			if t.Device != "" {
				t.What += fmt.Sprintf(" (%.0f%% %s)", 100*t.DeviceShare, t.Device)
			}
			if c.Error != "" {
				t.What, cells = "FAILED", slices.Repeat([]string{"-"}, len(cells))
			}
			fmt.Fprintf(table, "%s\t%s\t%s\n", name, t.What, strings.Join(cells, "\t"))
		}
		if heading = ""; c.Error != "" {
			line(c.Name, LakeTiming{}, 0, 0)
			continue
		}
		line(c.Name, c.Baseline, 1, 0)
		line("", c.Subject, c.Ratio, c.Growth)
	}
}
