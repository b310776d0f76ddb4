// Package bench compares the engine with stock DuckDB. [Run] does so for speed, with every answer checked.
// [Check] does so for the answers of a device's kernels, at length.
package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/device/backend"
)

// runner is a run in progress.
type runner struct {
	opts Options
	// device is what the DeviceAlone and Split arms use: CUDA, CPU or None.
	device ducksplit.Device
	// backend is that device's, or nil.
	backend backend.Backend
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
	opts.Modes, _ = pick("mode", opts.Modes, allModes())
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
	r := &runner{opts: opts, device: m.Device, backend: m.backend(), report: &Report{Machine: m.Machine, Cases: []Case{}, Repeat: opts.Repeat}}
	if len(opts.Queries) == 0 {
		r.report.Scale = opts.Scale
	}
	if err := r.chooseArms(); err != nil {
		return nil, err
	}
	if err := r.run(work, m, workloads); err != nil {
		return nil, err
	}
	return r.report, ctx.Err()
}

// run fills in the report: the machine's limits, the workloads' cases, the pairs, and the summaries.
func (r *runner) run(ctx context.Context, m *machine, workloads []workload) (err error) {
	trials := r.opts.pairTrials()
	r.total = len(trials)
	for _, w := range workloads {
		r.total += len(w.cases) * len(w.modes(r.opts.Modes))
	}
	if !m.Simulated {
		r.announce("measuring bandwidth")
		if r.report.Limits, err = m.limits(); err != nil {
			return fmt.Errorf("measure bandwidth: %w", err)
		}
	}
	for _, w := range workloads {
		if err := r.runWorkload(ctx, w); err != nil {
			return err
		}
	}
	for _, trial := range trials {
		if err := r.runPair(ctx, trial); err != nil {
			return err
		}
	}
	r.report.summarise()
	return nil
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
	chosen, _ := pick("arm", r.opts.Arms, allArms())
	if i := slices.Index(chosen, Auto); i >= 0 {
		chosen[i] = headline
	}
	r.arms, _ = pick("arm", chosen, allArms())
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
	b := &bout{runner: r, workload: w}
	defer b.close()
	for _, q := range w.cases {
		inspected := Case{Name: q.name, Suite: w.suite, SQL: q.sql}
		if w.asUser() {
			inspected.AddedSeconds = addedSeconds
		}
		var arms []Arm
		var unfit error
		for i, mode := range w.modes(r.opts.Modes) {
			if ctx.Err() == nil {
				r.announce(q.name + " " + string(mode))
			}
			if i == 0 {
				arms, unfit = b.inspect(ctx, &inspected)
			}
			c, err := inspected, cmp.Or(ctx.Err(), unfit)
			if c.Mode = mode; err == nil {
				err = b.measure(ctx, &c, arms)
			}
			if cutShort(ctx, err) {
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

// cutShort reports whether a case has failed only for want of time. A wrong answer stands, however late.
func cutShort(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() != nil && !errors.Is(err, ducksplit.ErrMismatch)
}
