package bench

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// The pruning figures depend on no clock, so they are held to their bounds.
func TestClusterSuite(t *testing.T) {
	t.Parallel()
	opts := Options{Engine: ducksplit.Options{Device: ducksplit.CPU}, Suites: []string{clusterSuite}, Scale: tiny, Repeat: 1}
	report := mustRun(t, opts)
	if err := report.Err(); err != nil || len(report.Cluster) != len(opts.pairTrials()) || len(report.Lake) > 0 {
		t.Fatalf("%+v: %v", report, err)
	}
	for _, c := range report.Cluster {
		p, holds := c.Pruning, false
		switch name, _ := strings.CutPrefix(c.Name, "cluster/prune/"); name {
		case c.Name:
			holds = p == nil && c.Ratio > 0
		case "key":
			holds = slices.Min(p.Shares) > 0.99
		case "sorted":
			holds = p.Shares[0] < 1.1/float64(p.RowGroups) && p.Shares[1] > 0.99
		case "correlated":
			holds = slices.Max(p.Shares) < 0.04
		case "five-values/first":
			holds = p.Shares[0] <= 0.23
		case "five-values/last":
			holds = p.Shares[2] <= 0.23
		default:
			holds = p.OverFloor > 0.97 && p.OverFloor <= 1.15 && p.Shares[0] <= 1.01*slices.Min(p.Shares) && p.Smallest >= 0.7 && p.Largest <= 1.4
		}
		if !holds {
			t.Errorf("%+v: %+v", c, p)
		}
	}
	var table strings.Builder
	if err := report.WriteTable(&table); err != nil || !regexp.MustCompile(`(?s)prune/three +100 .*%.*\ncluster/keys +DuckDB SQL`).MatchString(table.String()) {
		t.Errorf("%v\n%s", err, &table)
	}
}
