package bench

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ducksplit/ducksplit"
)

func timingOf(arm Arm, seconds ...time.Duration) Timing {
	var samples []sample
	for _, s := range seconds {
		report := ducksplit.Report{Rows: 100}
		if arm != Stock {
			report.Split, report.Arms = true, []ducksplit.ArmReport{{Engine: "cpu", Rows: 75}}
			report.Device = &ducksplit.DeviceReport{ResidentRows: 50, ScannedBytes: 1000}
		}
		samples = append(samples, sample{elapsed: s * time.Second, report: report})
	}
	return newTiming(arm, samples)
}

// example has the ratios 8, 1/2 and 16, and a case that failed.
func example(simulated bool) *Report {
	timed := func(suite, name string, stock, ours time.Duration) Case {
		return Case{
			Name: name, Suite: suite, Mode: Cold, Splittable: true, Rows: 100, StoredBytes: 4000,
			Timings: []Timing{timingOf(Stock, stock), timingOf(Auto, ours), timingOf(Split, stock)},
		}
	}
	r := &Report{
		Machine: Machine{Processor: "A <&> B", Simulated: simulated}, Headline: Auto, Repeat: 1, Unfinished: []string{"b/3 cold"},
		Cases: []Case{timed("a", "a/1", 8, 1), timed("a", "a/2", 1, 2), timed("b", "b/1", 16, 1), {Name: "b/2", Suite: "b", Mode: Cold, Error: "wrong", err: errors.New("wrong")}},
	}
	if !simulated {
		r.Limits.HostMemory = 4000
	}
	r.summarise()
	return r
}

func TestTiming(t *testing.T) {
	if got := timingOf(Auto, 9, 1, 3, 5); got.Seconds != 4 || got.Spread != 2 || got.DeviceShare != 0.75 || got.ResidentShare != 0.5 {
		t.Errorf("%+v", got)
	}
}

func TestSummaries(t *testing.T) {
	got := example(false).Summaries
	for i := range got {
		got[i].GeometricMean = math.Round(1e6*got[i].GeometricMean) / 1e6
	}
	if want := []Summary{{Cold, "a", 2, 2, 0.5, "a/2", 2, 2}, {Cold, "b", 1, 16, 16, "b/1", 1, 1}, {Cold, "all", 3, 4, 0.5, "a/2", 3, 3}}; !slices.Equal(got, want) {
		t.Errorf("%+v", got)
	}
}

func TestAddedTimeAndUnsplitCases(t *testing.T) {
	r := &Report{Headline: Auto, Cases: []Case{
		{Name: "odd/declined", Suite: oddSuite, Mode: Cold, Splittable: true, AddedSeconds: addedSeconds, Timings: []Timing{{Arm: Stock, Seconds: 0.01}, {Arm: Auto, Seconds: 0.03}}},
		{Name: "odd/refused", Suite: oddSuite, Mode: Cold, AddedSeconds: addedSeconds, Timings: []Timing{{Arm: Stock, Seconds: 0.07}, {Arm: Auto, Seconds: 0.03}}},
		{Name: "odd/alone", Suite: oddSuite, Mode: Cold, AddedSeconds: addedSeconds, Timings: []Timing{{Arm: Auto, Seconds: 0.03}}},
	}}
	r.summarise()
	table, _, _ := outputs(t, &Report{Headline: Auto, Cases: r.Cases[:2], Summaries: r.Summaries})
	for _, want := range []string{"cold, odd 2 1 0 1.00× 0.50× (odd/declined)", "10 ms is added to both times"} {
		if !strings.Contains(table, want) {
			t.Errorf("no %q in\n%s", want, table)
		}
	}
}

type drawing struct {
	Texts []string `xml:"text"`
	Rects []struct {
		X     float64 `xml:"x,attr"`
		Width float64 `xml:"width,attr"`
	} `xml:"rect"`
}

// outputs returns the table with single spaces, the JSON and the chart.
func outputs(t *testing.T, r *Report) (table, encoded string, chart drawing) {
	var text, svg strings.Builder
	data, err := json.Marshal(r)
	for _, err := range []error{err, r.WriteTable(&text), r.WriteChart(&svg), xml.Unmarshal([]byte(svg.String()), &chart)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	return strings.Join(strings.Fields(text.String()), " "), string(data), chart
}

func TestOutputs(t *testing.T) {
	table, encoded, chart := outputs(t, example(false))
	notes := []string{"A <&> B", "FAILED: 1 of 4 cases", "Cut short: the time ran out with 1 of 5 cases left"}
	for text, wants := range map[string][]string{
		table:                           append(notes, "auto 1000 ms 0% 8.00× 100 4.00 kB 75% cpu, 50% resident 1.00 kB/s (25%)", "b/2 FAILED", "cold, all 3 3 3 4.00× 0.50× (a/2)"),
		encoded:                         {`"ratio":8,"rows_per_second":100,"bytes_per_second":4000`, `"worst_case":"a/2"`, `"error":"wrong"`},
		strings.Join(chart.Texts, "\n"): append(notes, "a/2\n0.50×\nb/1\n16.0×\nb/2\nnone\ngeometric mean\n4.00×"),
	} {
		for _, want := range wants {
			if !strings.Contains(text, want) {
				t.Errorf("no %q in\n%s", want, text)
			}
		}
	}
	bars := chart.Rects[2:] // after the background and the legend
	doubling, one := float64(plotWidth/5), bars[0].X
	for i, doublings := range []float64{3, -1, 4, 2} {
		if bar := bars[i]; bar.X != one+min(0, doublings)*doubling || bar.Width != math.Abs(doublings)*doubling {
			t.Errorf("bar %d is %+v", i, bar)
		}
	}
}

func TestSimulatedRunClaimsNoSpeed(t *testing.T) {
	table, encoded, chart := outputs(t, example(true))
	for _, text := range []string{table, strings.Join(chart.Texts, "\n")} {
		if !strings.Contains(text, "SIMULATED") || strings.Contains(text, "×") || strings.Contains(text, " ms") {
			t.Error(text)
		}
	}
	for _, claim := range []string{`"ratio"`, "per_second", "geometric_mean", `"simulated":false`} {
		if strings.Contains(encoded, claim) {
			t.Errorf("%s in %s", claim, encoded)
		}
	}
}
