package bench

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/ducksplit/ducksplit/internal/each"
)

const simulatedNotice = "SIMULATED GPU: this run checks answers, and says nothing about speed."

// WriteTable writes the report for people to read.
func (r *Report) WriteTable(to io.Writer) error {
	var text bytes.Buffer
	fmt.Fprintln(&text, r.Machine)
	if r.Machine.Simulated {
		fmt.Fprintln(&text, simulatedNotice)
	} else {
		fmt.Fprintf(&text, "%s\nBandwidth: %s\n", r.method(), r.Limits)
	}
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, mode := range allModes() {
		r.writeMode(table, mode)
	}
	if len(r.Summaries) > 0 {
		fmt.Fprintf(table, "\n%s against stock\tcases\tcan split\tdid split\tgeometric mean\tworst\n", r.Headline)
	}
	for _, s := range r.Summaries {
		fmt.Fprintf(table, "%s, %s\t%d\t%d\t%d\t%s\t%s (%s)\n", s.Mode, s.Suite, s.Cases, s.Splittable, s.Split, times(s.GeometricMean), times(s.Worst), s.WorstCase)
	}
	r.writePairs(table, lakeSuite, r.Lake)
	r.writePruning(table)
	r.writePairs(table, clusterSuite, r.Cluster)
	_ = table.Flush() // into memory
	for _, note := range r.notes() {
		fmt.Fprintf(&text, "\n%s\n", note)
	}
	_, err := text.WriteTo(to)
	return err
}

func (r *Report) method() string {
	text := "Medians of " + english.Plural(r.Repeat, "run", "")
	if r.Scale > 0 {
		text += fmt.Sprintf(" at scale %g", r.Scale)
	}
	if len(r.Cases) > 0 || len(r.pairs()) == 0 {
		text += ". A ratio is stock DuckDB's time over the arm's"
	}
	if len(r.pairs()) > 0 {
		text += ". A lake or cluster case's ratio is its first line's time over its second's"
	}
	return text + "."
}

// notes says what the figures leave out.
func (r *Report) notes() (notes []string) {
	failed, cases := len(r.failures()), len(r.Cases)+len(r.pairs())
	if !r.Machine.Simulated && slices.ContainsFunc(r.Cases, func(c Case) bool { return c.AddedSeconds > 0 }) {
		notes = append(notes, fmt.Sprintf("In the %s, %s and %s suites, %g ms is added to both times of a ratio.", weblogSuite, analystSuite, oddSuite, 1000*addedSeconds))
	}
	for i, c := range r.Cases {
		if first := i == 0 || c.Name != r.Cases[i-1].Name; first && c.Error == "" && !c.Splittable && c.Grounds != scripted {
			notes = append(notes, fmt.Sprintf("%s runs wholly on DuckDB: %s", c.Name, c.Grounds))
		}
	}
	if failed > 0 {
		notes = append(notes, fmt.Sprintf("FAILED: %d of %d cases, which no summary includes.", failed, cases))
	}
	if n := len(r.Unfinished); n > 0 {
		notes = append(notes, fmt.Sprintf("Cut short: the time ran out with %d of %d cases left, from %s on.", n, n+cases, r.Unfinished[0]))
	}
	return notes
}

func (r *Report) writeMode(table io.Writer, mode Mode) {
	heading := "\n" + string(mode) + "\tarm\ttime\tspread\tratio\trows/s\tstored/s\tdevice's share\tscan (of limit)\tcompile\ttransfer\n"
	if r.Machine.Simulated {
		heading = "\n" + string(mode) + "\tarm\tanswer\tdevice's share\n"
	}
	for _, c := range r.Cases {
		if c.Mode != mode {
			continue
		}
		fmt.Fprint(table, heading)
		name := c.Name
		if heading = ""; c.Error != "" {
			fmt.Fprintln(table, name+"\tFAILED"+strings.Repeat("\t-", len(r.cells(Timing{}))))
		}
		for _, t := range c.Timings {
			fmt.Fprintf(table, "%s\t%s\t%s\n", name, t.Arm, strings.Join(r.cells(t), "\t"))
			name = ""
		}
	}
}

func (r *Report) cells(t Timing) []string {
	share, work := "-", []string{"-", "-", "-"}
	if t.Device != "" {
		share = fmt.Sprintf("%.0f%% %s", 100*t.DeviceShare, t.Device)
		if t.ResidentShare > 0 && t.ResidentShare < t.DeviceShare {
			share += fmt.Sprintf(", %.0f%% resident", 100*t.ResidentShare)
		}
		scan, limit := t.ScannedBytes/t.Seconds, r.Limits.HostMemory
		if t.Device == "cuda" {
			limit = r.Limits.DeviceMemory
		}
		if work = []string{scaled(scan, "B/s"), duration(t.CompileSeconds), duration(t.TransferSeconds)}; limit > 0 && scan > 0 {
			work[0] += fmt.Sprintf(" (%.0f%%)", 100*scan/limit)
		}
	}
	if r.Machine.Simulated {
		return []string{"right", share}
	}
	return append([]string{
		duration(t.Seconds), fmt.Sprintf("%.0f%%", 100*t.Spread), times(t.Ratio),
		scaled(t.RowsPerSecond, ""), scaled(t.BytesPerSecond, "B"), share,
	}, work...)
}

func (l Limits) String() string {
	text := "host memory " + scaled(l.HostMemory, "B/s")
	if l.HostMemory == 0 {
		text = "host memory not measured"
	}
	if l.DeviceMemory > 0 {
		text += fmt.Sprintf(", GPU memory %s, link %s", scaled(l.DeviceMemory, "B/s"), scaled(l.Link, "B/s"))
	}
	return text
}

// figure gives three significant digits or more, and never an exponent.
func figure(value float64) string {
	switch {
	case value >= 99.95:
		return fmt.Sprintf("%.0f", value)
	case value >= 9.995:
		return fmt.Sprintf("%.1f", value)
	}
	return fmt.Sprintf("%.2f", value)
}

func duration(seconds float64) string { return figure(1000*seconds) + " ms" }

func times(ratio float64) string {
	if ratio == 0 {
		return "-"
	}
	return figure(ratio) + "×"
}

func scaled(value float64, unit string) string {
	if value == 0 {
		return "-"
	}
	prefixes := []string{"", "k", "M", "G", "T"}
	for value >= 999.5 && len(prefixes) > 1 {
		value, prefixes = value/1000, prefixes[1:]
	}
	return strings.TrimSpace(figure(value) + " " + prefixes[0] + unit)
}

func (r *Report) writePairs(table io.Writer, suite string, cases []Pair) {
	heading := "\n" + suite + "\twhat\ttime\tspread\tratio\trows\tParquet written\tpeak memory\tgrowth\n"
	if r.Machine.Simulated {
		heading = "\n" + suite + "\twhat\tanswer\n"
	}
	for _, c := range cases {
		if c.Pruning != nil {
			continue
		}
		fmt.Fprint(table, heading)
		line := func(name string, t SideTiming, ratio, growth float64) {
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
			line(c.Name, SideTiming{}, 0, 0)
			continue
		}
		line(c.Name, c.Baseline, 1, 0)
		line("", c.Subject, c.Ratio, c.Growth)
	}
}

func (r *Report) writePruning(table io.Writer) {
	heading := "\nrow groups touched\tgroups\tsizes\tby each column\tfloor\tmean over floor\n"
	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	for _, c := range r.Cluster {
		p := c.Pruning
		if p == nil {
			continue
		}
		shares, floor := each.Of(p.Shares, percent), "-"
		if p.Floor > 0 {
			floor = percent(p.Floor)
		}
		fmt.Fprintf(table, "%s%s\t%d\t%.2f to %.2f\t%s\t%s\t%s\n", heading, c.Name, p.RowGroups, p.Smallest, p.Largest, strings.Join(shares, ", "), floor, times(p.OverFloor))
		heading = ""
	}
}
