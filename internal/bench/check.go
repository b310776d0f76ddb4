package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/internal/selftest"
)

// DefaultCheckRows is the largest table that Check tries, unless it is told otherwise.
const DefaultCheckRows = 3_000_017

// smallMemory is less than the columns of the largest table, and less than its groups.
const smallMemory = 32 << 20

// CheckOptions say what to check. The zero value checks everything on the best device.
type CheckOptions struct {
	// Engine has the device. Its DeviceMemory, if set, is the cap of the second round.
	Engine ducksplit.Options
	// MaxRows is the size of the largest table.
	MaxRows int64
	// Sizes, if not empty, are the tables' numbers of rows, and MaxRows is ignored.
	Sizes []int64
	// Only, if not nil, picks cases by name.
	Only *regexp.Regexp
	// Progress, if not nil, is told of each outcome.
	Progress func(done, total int, outcome Outcome)
}

// Outcome is how one case went on one table.
type Outcome struct {
	Case string `json:"case"`
	Rows int64  `json:"rows"`
	Mode Mode   `json:"mode"`
	// Memory is the cap on the device's memory, or zero for none.
	Memory  int64   `json:"memory"`
	Seconds float64 `json:"seconds"`
	// Error is empty if the device gave DuckDB's answer.
	Error string `json:"error,omitempty"`
}

// CheckReport is the outcome of Check.
type CheckReport struct {
	Machine  Machine   `json:"machine"`
	Failed   int       `json:"failed"`
	Outcomes []Outcome `json:"outcomes"`
}

// sizes by default lie about a warp, a block, four blocks and one of DuckDB's row groups.
func (o CheckOptions) sizes() []int64 {
	if len(o.Sizes) > 0 {
		return slices.Compact(slices.Sorted(slices.Values(o.Sizes)))
	}
	most := cmp.Or(o.MaxRows, DefaultCheckRows)
	sizes := []int64{1, 31, 32, 33, 255, 257, 1023, 1025, 122_881}
	return append(slices.DeleteFunc(sizes, func(rows int64) bool { return rows >= most }), most)
}

func (o CheckOptions) cases() []selftest.Case {
	return slices.DeleteFunc(selftest.AllCases(), func(c selftest.Case) bool { return o.Only != nil && !o.Only.MatchString(c.Name) })
}

// Validate returns what is wrong with the options, which is the caller's mistake.
func (o CheckOptions) Validate() error {
	switch {
	case o.Engine.Device == ducksplit.None:
		return errors.New("a check needs a device: use auto, cuda or cpu")
	case o.sizes()[0] <= 0:
		return errors.New("a table needs at least one row")
	case len(o.cases()) == 0:
		return fmt.Errorf("no case matches %q: names start with totals, direct groups, hashed groups, text, leading groups, moments, distinct, look-ups, joins, pages, sort, top-k or clustering", o.Only)
	}
	return nil
}

// Check has a device take every row of each case at each size, cold and then resident, and compares
// its answers with DuckDB's. It does the two largest sizes again under a small cap on memory. Its
// own error means that it could not go on.
func Check(ctx context.Context, opts CheckOptions) (*CheckReport, error) {
	if err := opts.Validate(); err != nil {
		return nil, err
	}
	m, err := openMachine(opts.Engine)
	if err != nil {
		return nil, err
	}
	defer m.close()
	backend := m.backend()
	if backend == nil {
		return nil, fmt.Errorf("%w: there is none to check; `dsbench doctor` says what is missing", ducksplit.ErrUnavailable)
	}
	cases, sizes := opts.cases(), opts.sizes()
	largest := sizes[max(0, len(sizes)-2):]
	report, total := &CheckReport{Machine: m.Machine}, len(cases)*len(allModes())*(len(sizes)+len(largest))
	round := func(memory int64, sizes []int64) error {
		limits := device.Options{Memory: memory, Threads: opts.Engine.Threads, Decode: device.Decode(opts.Engine.Decode)}
		return selftest.Check(ctx, backend, selftest.Options{Cases: cases, Sizes: sizes, Resident: true, Device: limits}, func(o selftest.Outcome) bool {
			outcome := Outcome{Case: o.Case.Name, Rows: o.Rows, Mode: Mode(o.Pass), Memory: memory, Seconds: o.Elapsed.Seconds()}
			if o.Err != nil {
				outcome.Error = o.Err.Error()
				report.Failed++
			}
			if report.Outcomes = append(report.Outcomes, outcome); opts.Progress != nil {
				opts.Progress(len(report.Outcomes), total, outcome)
			}
			return true
		})
	}
	if err := round(0, sizes); err != nil {
		return nil, err
	}
	return report, round(cmp.Or(opts.Engine.DeviceMemory, smallMemory), largest)
}
