package bench

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
)

// Report is the outcome of Run. On a simulated machine it has no limits, rates, ratios or summaries.
type Report struct {
	Machine Machine `json:"machine"`
	Limits  Limits  `json:"limits"`
	// Scale is zero for a user's own queries.
	Scale  float64 `json:"scale,omitempty"`
	Repeat int     `json:"repeat"`
	// Headline is the arm whose ratios are summarised.
	Headline  Arm       `json:"headline"`
	Cases     []Case    `json:"cases"`
	Summaries []Summary `json:"summaries,omitempty"`
	// Lake and Cluster have the cases of those suites.
	Lake    []Pair `json:"lake,omitempty"`
	Cluster []Pair `json:"cluster,omitempty"`
	// Unfinished names the cases, with their modes, for which the budget had no time.
	Unfinished []string `json:"unfinished,omitempty"`
}

// Case is one statement in one mode.
type Case struct {
	Name  string `json:"name"`
	Suite string `json:"suite"`
	Mode  Mode   `json:"mode"`
	SQL   string `json:"sql"`
	// Grounds says why the engine chooses the arms that it does, with nothing resident.
	Grounds    string `json:"grounds"`
	Splittable bool   `json:"splittable"`
	// Rows is the table's size, and StoredBytes what the columns that are read take in its files.
	Rows        int64 `json:"rows"`
	StoredBytes int64 `json:"stored_bytes"`
	ResultRows  int64 `json:"result_rows"`
	// FirstCompileSeconds went on the kernels before any timed run. It is small if they were cached.
	FirstCompileSeconds float64  `json:"first_compile_seconds"`
	Timings             []Timing `json:"timings,omitempty"`
	// AddedSeconds goes on both times of each ratio.
	AddedSeconds float64 `json:"added_seconds,omitempty"`
	// Error is why there are no timings.
	Error string `json:"error,omitempty"`
	err   error
}

// Timing is one arm's runs of a case. Each single figure is the median over the runs.
type Timing struct {
	Arm     Arm       `json:"arm"`
	Runs    []float64 `json:"run_seconds"`
	Seconds float64   `json:"seconds"`
	// Spread is the slowest run less the fastest, as a fraction of the median.
	Spread float64 `json:"spread"`
	// Ratio is the baseline's time over this arm's, each with the case's AddedSeconds.
	Ratio float64 `json:"ratio,omitempty"`
	// These divide the case's Rows and StoredBytes by Seconds, so skipped rows count.
	RowsPerSecond  float64 `json:"rows_per_second,omitempty"`
	BytesPerSecond float64 `json:"bytes_per_second,omitempty"`

	// Device is the one that took rows, if any did. DuckDB took all but DeviceShare of them, and
	// ResidentShare of them were on the device already.
	Device        string  `json:"device,omitempty"`
	DeviceShare   float64 `json:"device_share"`
	ResidentShare float64 `json:"resident_share"`
	// ScannedBytes is what the kernels read, and so the figure to hold against Limits.
	ScannedBytes    float64 `json:"scanned_bytes"`
	UploadedBytes   float64 `json:"uploaded_bytes"`
	CompileSeconds  float64 `json:"compile_seconds"`
	TransferSeconds float64 `json:"transfer_seconds"`
}

// Summary condenses the headline arm's ratios in one mode.
type Summary struct {
	Mode Mode `json:"mode"`
	// Suite is "all" for every case.
	Suite         string  `json:"suite"`
	Cases         int     `json:"cases"`
	GeometricMean float64 `json:"geometric_mean"`
	Worst         float64 `json:"worst"`
	WorstCase     string  `json:"worst_case"`
	// Splittable counts the cases that could be split, and Split those in which a device did take rows.
	Splittable int `json:"splittable"`
	Split      int `json:"split"`
}

const allSuites = "all"

// Err joins the errors of the cases that failed.
func (r *Report) Err() error { return errors.Join(r.failures()...) }

func (r *Report) failures() (errs []error) {
	for _, c := range r.Cases {
		if c.err != nil {
			errs = append(errs, fmt.Errorf("%s %s: %w", c.Name, c.Mode, c.err))
		}
	}
	for _, c := range r.pairs() {
		if c.err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", c.Name, c.err))
		}
	}
	return errs
}

// timing returns an arm's timing, or zero if there is none.
func (c Case) timing(arm Arm) Timing {
	if i := slices.IndexFunc(c.Timings, func(t Timing) bool { return t.Arm == arm }); i >= 0 {
		return c.Timings[i]
	}
	return Timing{}
}

func median(samples []sample, of func(sample) float64) float64 {
	values := each.Of(samples, of)
	slices.Sort(values)
	return (values[len(values)/2] + values[(len(values)-1)/2]) / 2
}

func newTiming(arm Arm, samples []sample) Timing {
	share := func(s sample, rows int64) float64 { return float64(rows) / float64(max(1, s.report.Rows)) }
	t := Timing{
		Arm:             arm,
		Seconds:         median(samples, func(s sample) float64 { return s.elapsed.Seconds() }),
		DeviceShare:     median(samples, func(s sample) float64 { return share(s, s.report.DeviceRows()) }),
		ResidentShare:   median(samples, func(s sample) float64 { return share(s, s.work().ResidentRows) }),
		ScannedBytes:    median(samples, func(s sample) float64 { return float64(s.work().ScannedBytes) }),
		UploadedBytes:   median(samples, func(s sample) float64 { return float64(s.work().UploadedBytes) }),
		CompileSeconds:  median(samples, func(s sample) float64 { return s.work().CompileSeconds }),
		TransferSeconds: median(samples, func(s sample) float64 { return s.work().TransferSeconds }),
	}
	for _, s := range samples {
		if t.Runs = append(t.Runs, s.elapsed.Seconds()); s.report.Split {
			t.Device = s.report.Arms[0].Engine
		}
	}
	t.Spread = (slices.Max(t.Runs) - slices.Min(t.Runs)) / t.Seconds
	return t
}

// summarise works out all that is a claim about speed.
func (r *Report) summarise() {
	if r.Machine.Simulated {
		return
	}
	summarisePairs(r.Lake)
	summarisePairs(r.Cluster)
	var suites []string
	for _, c := range r.Cases {
		for i, t := range c.Timings {
			if baseline := c.timing(Stock).Seconds; baseline > 0 {
				c.Timings[i].Ratio = (baseline + c.AddedSeconds) / (t.Seconds + c.AddedSeconds)
			}
			c.Timings[i].RowsPerSecond, c.Timings[i].BytesPerSecond = float64(c.Rows)/t.Seconds, float64(c.StoredBytes)/t.Seconds
		}
		suites = append(suites, c.Suite)
	}
	for _, mode := range allModes() {
		for _, suite := range append(slices.Compact(slices.Clone(suites)), allSuites) {
			if s := r.summary(mode, suite); s.Cases > 0 {
				r.Summaries = append(r.Summaries, s)
			}
		}
	}
}

func (r *Report) summary(mode Mode, suite string) Summary {
	s, logs := Summary{Mode: mode, Suite: suite, Worst: math.Inf(1)}, 0.0
	for _, c := range r.Cases {
		t := c.timing(r.Headline)
		if t.Ratio == 0 || c.Mode != mode || suite != allSuites && suite != c.Suite {
			continue
		}
		if s.Cases, logs = s.Cases+1, logs+math.Log(t.Ratio); t.Ratio < s.Worst {
			s.Worst, s.WorstCase = t.Ratio, c.Name
		}
		if c.Splittable {
			s.Splittable++
		}
		if t.DeviceShare > 0 {
			s.Split++
		}
	}
	s.GeometricMean = math.Exp(logs / float64(s.Cases))
	return s
}

// pairs returns the cases of the lake and cluster suites.
func (r *Report) pairs() []Pair { return slices.Concat(r.Lake, r.Cluster) }

func summarisePairs(cases []Pair) {
	for i := range cases {
		if c := &cases[i]; c.err == nil && c.Pruning == nil {
			c.Ratio = c.Baseline.Seconds / c.Subject.Seconds
			if at := slices.IndexFunc(cases, func(other Pair) bool { return other.Name == c.Smaller && other.err == nil }); at >= 0 {
				c.Growth = c.Subject.Seconds / cases[at].Subject.Seconds
			}
		}
	}
}
