package bench

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/each"
)

// Options say what to measure. The zero value runs every suite at its standard size.
type Options struct {
	// Engine has the device to measure, and the threads and memory of the engine and the baseline alike.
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
	// Rebuild has each run compute the build sides of its joins anew.
	Rebuild bool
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
	o.Engine.Threads = cmp.Or(o.Engine.Threads, each.Cores())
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
	suites, badSuite := pick("suite", o.Suites, Suites())
	modes, badMode := pick("mode", o.Modes, allModes())
	_, badArm := pick("arm", o.Arms, allArms())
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
			workloads = append(workloads, suite(name, o.Scale)...)
		}
	}
	for i := range workloads {
		workloads[i].cases = slices.DeleteFunc(workloads[i].cases, func(q query) bool { return o.Only != nil && !o.Only.MatchString(q.name) })
	}
	workloads = slices.DeleteFunc(workloads, func(w workload) bool { return len(w.cases) == 0 || len(w.modes(modes)) == 0 })
	if len(workloads)+len(o.pairTrials()) == 0 {
		return nil, fmt.Errorf("no case matches %q: names look like tpch/q1, joins/q9, star/05-profit, groupby/skewed/q10, topk/random/int/k10, weblog/13-top-phrases, odd/wide/top, lake/commit and cluster/keys", o.Only)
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

// pairTrials returns the chosen cases of the lake and cluster suites.
func (o Options) pairTrials() []pairTrial {
	return slices.DeleteFunc(slices.Concat(commitTrials(o), mergeTrials(o), refreshTrials(o), scanTrials(o), clusterTrials(o)), func(t pairTrial) bool {
		return len(o.Queries) > 0 || len(o.Suites) > 0 && !slices.Contains(o.Suites, t.suite()) || o.Only != nil && !o.Only.MatchString(t.Name)
	})
}

// size returns a standard size at the scale.
func (o Options) size(standard float64, least int64) int64 {
	return max(least, int64(math.Round(o.Scale*standard)))
}
