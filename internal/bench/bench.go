// Package bench is dsbench's work: it times the engine against stock DuckDB, checking every answer,
// and checks a device's kernels at length.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/device"
)

// Options say what to measure. The zero value runs every suite at its standard size.
type Options struct {
	// Engine has the device to measure, and the threads of the engine and the baseline alike.
	Engine ducksplit.Options
	// Suites, Modes and Arms default to all.
	Suites []string
	Modes  []Mode
	Arms   []Arm
	// Only, if not nil, picks cases by name.
	Only *regexp.Regexp
	// Queries, over Tables (paths by name), are measured in place of the suites.
	Queries []string
	Tables  map[string]string
	// Scale multiplies the standard sizes. Zero means 1.
	Scale float64
	// Data is the folder in which generated files are kept and reused. The default is temporary.
	Data string
	// Repeat is the number of timed runs of each arm. Zero means 5.
	Repeat int
	// Budget, if not zero, ends the run after this long. The report names what was left out.
	Budget time.Duration
	// Progress, if not nil, is told of each step as it begins.
	Progress func(done, total int, step string)
}

// Validate returns what is wrong with the options, which is the caller's mistake.
func (o Options) Validate() error {
	_, err := o.withDefaults().workloads()
	return err
}

func (o Options) withDefaults() Options {
	o.Engine.Device = cmp.Or(o.Engine.Device, ducksplit.Auto)
	o.Engine.Threads = cmp.Or(o.Engine.Threads, runtime.GOMAXPROCS(0))
	o.Scale, o.Repeat = cmp.Or(o.Scale, 1), cmp.Or(o.Repeat, 5)
	if o.Progress == nil {
		o.Progress = func(int, int, string) {}
	}
	return o
}

// pick returns the chosen ones of all in their own order, or all if none is chosen.
func pick[T ~string](what string, chosen, all []T) ([]T, error) {
	for _, name := range chosen {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("unknown %s %q: use one of %v", what, name, all)
		}
	}
	return slices.DeleteFunc(all, func(name T) bool { return len(chosen) > 0 && !slices.Contains(chosen, name) }), nil
}

// workloads checks the options, and returns the workloads that have a case to run.
func (o Options) workloads() ([]workload, error) {
	suites, badSuite := pick("suite", o.Suites, append(Suites(), LakeSuite, ClusterSuite))
	_, badMode := pick("mode", o.Modes, Modes())
	_, badArm := pick("arm", o.Arms, Arms())
	switch err := cmp.Or(badSuite, badMode, badArm); {
	case err != nil:
		return nil, err
	case !(o.Scale > 0) || math.IsInf(o.Scale, 0) || o.Repeat < 0 || o.Budget < 0:
		return nil, errors.New("the scale, the repeats and the budget must be positive")
	case (len(o.Queries) > 0) != (len(o.Tables) > 0):
		return nil, errors.New("a query of your own and its tables go together, since the baseline loads those into memory")
	case len(o.Queries) > 0 && len(o.Suites) > 0:
		return nil, errors.New("give either a suite or a query of your own")
	}
	var workloads []workload
	if len(o.Queries) > 0 {
		workloads = append(workloads, ownWorkload(o.Queries, o.Tables))
	} else {
		for _, name := range suites {
			if slices.Contains(Suites(), name) {
				workloads = append(workloads, suite(name, o.Scale)...)
			}
		}
	}
	for i := range workloads {
		workloads[i].cases = slices.DeleteFunc(workloads[i].cases, func(q query) bool { return o.Only != nil && !o.Only.MatchString(q.name) })
	}
	if workloads = slices.DeleteFunc(workloads, func(w workload) bool { return len(w.cases) == 0 }); len(workloads)+len(o.lakeTrials()) == 0 {
		return nil, fmt.Errorf("no case matches %q: names look like tpch/q1, groupby/skewed/q10, topk/random/int/k10, lake/commit and cluster/keys", o.Only)
	}
	return workloads, nil
}

func ownWorkload(queries []string, paths map[string]string) workload {
	w := workload{suite: "query"}
	for _, name := range slices.Sorted(maps.Keys(paths)) {
		w.tables = append(w.tables, table{name: name, path: paths[name]})
	}
	for i, sql := range queries {
		w.cases = append(w.cases, query{fmt.Sprint("query/", i+1), sql})
	}
	return w
}

// runner is a run in progress.
type runner struct {
	opts Options
	// device is what the DeviceAlone and Split arms use: CUDA, CPU or None.
	device ducksplit.Device
	// backend is that device's, or nil.
	backend device.Backend
	arms    []Arm
	report  *Report
	total   int
}

// Run measures the chosen cases. One that fails, or gives a wrong answer, gets no timing and does
// not stop the others: see Report.Err. Run's own error means that there is no report.
func Run(ctx context.Context, opts Options) (*Report, error) {
	opts = opts.withDefaults()
	workloads, err := opts.workloads()
	if err != nil {
		return nil, err
	}
	opts.Modes, _ = pick("mode", opts.Modes, Modes())
	if opts.Data == "" {
		if opts.Data, err = os.MkdirTemp("", "dsbench-"); err == nil {
			defer os.RemoveAll(opts.Data)
		}
	} else {
		err = os.MkdirAll(opts.Data, 0o777)
	}
	if err != nil {
		return nil, err
	}
	work := ctx
	if opts.Budget > 0 {
		var cancel context.CancelFunc
		work, cancel = context.WithTimeout(ctx, opts.Budget)
		defer cancel()
	}

	// This holds a GPU's context open, so no run pays for making it.
	m, err := openMachine(opts.Engine)
	if err != nil {
		return nil, err
	}
	defer m.close()
	r := &runner{opts: opts, device: m.device(), backend: m.backend(), report: &Report{Machine: m.Machine, Cases: []Case{}, Repeat: opts.Repeat}}
	if len(opts.Queries) == 0 {
		r.report.Scale = opts.Scale
	}
	if err := r.chooseArms(); err != nil {
		return nil, err
	}
	trials := opts.lakeTrials()
	r.total = len(trials)
	for _, w := range workloads {
		r.total += len(w.cases) * len(opts.Modes)
	}
	if !m.Simulated {
		r.announce("measuring bandwidth")
		if r.report.Limits, err = m.limits(); err != nil {
			return nil, fmt.Errorf("measure bandwidth: %w", err)
		}
	}
	for _, w := range workloads {
		if err := r.runWorkload(work, w); err != nil {
			return nil, err
		}
	}
	for _, trial := range trials {
		if err := r.runLake(work, trial); err != nil {
			return nil, err
		}
	}
	r.report.summarise()
	return r.report, ctx.Err()
}

// chooseArms leaves out the arms that the machine lacks. With a named device Auto is the same as
// Split or Host, and that one is the headline.
func (r *runner) chooseArms() error {
	headline := Split
	switch r.opts.Engine.Device {
	case ducksplit.Auto:
		headline = Auto
	case ducksplit.None:
		headline = Host
	}
	chosen, _ := pick("arm", r.opts.Arms, Arms())
	if i := slices.Index(chosen, Auto); i >= 0 {
		chosen[i] = headline
	}
	r.arms, _ = pick("arm", chosen, Arms())
	if r.device == ducksplit.None {
		if slices.ContainsFunc(r.opts.Arms, needsDevice) {
			return fmt.Errorf("%w: the device and split arms need one; `dsbench doctor` says what is missing", ducksplit.ErrUnavailable)
		}
		r.arms = slices.DeleteFunc(r.arms, needsDevice)
	}
	if r.report.Headline = headline; !slices.Contains(r.arms, headline) {
		r.report.Headline = r.arms[len(r.arms)-1]
	}
	return nil
}

func (r *runner) announce(step string) {
	r.opts.Progress(len(r.report.Cases)+len(r.report.pairs())+len(r.report.Unfinished), r.total, step)
}

// runWorkload adds each of a workload's cases to the report. Once ctx has ended they are unfinished.
func (r *runner) runWorkload(ctx context.Context, w workload) error {
	for i := 0; i < len(w.tables) && ctx.Err() == nil; i++ {
		if err := w.tables[i].locate(ctx, r.opts.Data, r.announce); err != nil && ctx.Err() == nil {
			return err
		}
	}
	b := &bout{runner: r, tables: w.tables}
	defer b.close()
	for _, q := range w.cases {
		surveyed := Case{Name: q.name, Suite: w.suite, SQL: q.sql}
		var arms []Arm
		var unfit error
		for i, mode := range r.opts.Modes {
			if ctx.Err() == nil {
				r.announce(q.name + " " + string(mode))
			}
			if i == 0 {
				arms, unfit = b.survey(ctx, &surveyed)
			}
			c, err := surveyed, cmp.Or(ctx.Err(), unfit)
			if c.Mode = mode; err == nil {
				err = b.measure(ctx, &c, arms)
			}
			if err != nil && ctx.Err() != nil && !errors.Is(err, ducksplit.ErrMismatch) {
				r.report.Unfinished = append(r.report.Unfinished, q.name+" "+string(mode))
				continue
			}
			if c.err = err; err != nil {
				c.Error = err.Error()
			}
			r.report.Cases = append(r.report.Cases, c)
		}
	}
	return nil
}
