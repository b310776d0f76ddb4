package bench

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"math"
	"slices"
	"strings"
)

// The chart's measures, in pixels.
const (
	chartMargin = 20
	labelWidth  = 215
	plotWidth   = 320
	valueWidth  = 70
	lineHeight  = 18
	chartWidth  = 2*chartMargin + labelWidth + 2*(plotWidth+valueWidth)
)

// The colours stay apart under the common kinds of colour blindness.
const (
	ink    = "#222222"
	faint  = "#666666"
	faster = "#8fbfe0"
	slower = "#f0a070"
)

// chart is an SVG drawing in progress, from the top down.
type chart struct {
	*Report
	body bytes.Buffer
	y    float64
	// The ratio axis runs from 2^low to 2^high.
	low, high float64
}

// WriteChart draws each case's ratios as SVG: a bar for the headline arm and a mark for each other,
// on a logarithmic axis, with a panel for each mode.
func (r *Report) WriteChart(to io.Writer) error {
	c := &chart{Report: r, y: chartMargin + 14, low: -1, high: 1}
	c.text(chartMargin, `font-size="17" font-weight="bold"`, ink, "ducksplit against stock DuckDB")
	for clause := range strings.SplitSeq(r.Machine.String(), ": ") { // a GPU's description is long
		c.line(clause)
	}
	switch {
	case r.Machine.Simulated:
		c.line(simulatedNotice)
	case len(r.Summaries) == 0:
		c.line("No ratios: no case was timed beside stock DuckDB.")
	default:
		c.line(r.method())
		c.line("Bandwidth: " + r.Limits.String())
		c.plot()
	}
	for _, note := range r.notes() {
		c.line(note)
	}
	_, err := fmt.Fprintf(to, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%g" viewBox="0 0 %[1]d %[2]g" font-family="sans-serif" font-size="12">
<rect width="%[1]d" height="%[2]g" fill="#ffffff"/>
%s</svg>
`, chartWidth, c.y+chartMargin, c.body.Bytes())
	return err
}

// text writes on the current line.
func (c *chart) text(x float64, attributes, colour, text string) {
	fmt.Fprintf(&c.body, "<text x=\"%.1f\" y=\"%g\" fill=%q %s>%s</text>\n", x, c.y, colour, attributes, html.EscapeString(text))
}

func (c *chart) line(text string) {
	c.y += lineHeight
	c.text(chartMargin, "", faint, text)
}

func (c *chart) bar(from, to float64, colour string) {
	fmt.Fprintf(&c.body, "<rect x=\"%.1f\" y=\"%g\" width=\"%.1f\" height=\"12\" fill=%q/>\n", min(from, to), c.y-10, math.Abs(to-from), colour)
}

func (c *chart) mark(x float64, arm Arm) {
	outline := map[Arm]string{Host: "m-3-3h6v6h-6z", DeviceAlone: "m0-4l4 4l-4 4l-4-4z"}[arm]
	if outline == "" {
		outline = "m0-4l4 7h-8z"
	}
	fmt.Fprintf(&c.body, "<path d=\"M%.1f %g%s\" fill=\"none\" stroke=%q/>\n", x, c.y-4, outline, ink)
}

// x places a ratio in a panel.
func (c *chart) x(panel int, ratio float64) float64 {
	return chartMargin + labelWidth + float64(panel)*(plotWidth+valueWidth) + plotWidth*(math.Log2(ratio)-c.low)/(c.high-c.low)
}

func (c *chart) plot() {
	var names []string
	var modes []Mode
	var marked []Arm
	for _, k := range c.Cases {
		names = append(names, k.Name)
		if !slices.Contains(modes, k.Mode) {
			modes = append(modes, k.Mode)
		}
		for _, t := range k.Timings {
			c.low, c.high = min(c.low, math.Floor(math.Log2(t.Ratio))), max(c.high, math.Ceil(math.Log2(t.Ratio)))
			if t.Arm != Stock && t.Arm != c.Headline && !slices.Contains(marked, t.Arm) {
				marked = append(marked, t.Arm)
			}
		}
	}
	names = slices.Compact(names)
	c.legend(marked)
	c.axes(modes, len(names)+1)
	for _, name := range names {
		c.y += lineHeight
		c.text(chartMargin, "", ink, name)
		for _, k := range c.Cases {
			if k.Name != name {
				continue
			}
			panel := slices.Index(modes, k.Mode)
			c.ratio(panel, k.timing(c.Headline).Ratio, "")
			for _, arm := range marked {
				if ratio := k.timing(arm).Ratio; ratio > 0 {
					c.mark(c.x(panel, ratio), arm)
				}
			}
		}
	}
	c.y += lineHeight
	c.text(chartMargin, `font-weight="bold"`, ink, "geometric mean")
	for _, s := range c.Summaries {
		if s.Suite == allSuites {
			c.ratio(slices.Index(modes, s.Mode), s.GeometricMean, `font-weight="bold"`)
		}
	}
}

func (c *chart) legend(marked []Arm) {
	const entryWidth = 80
	c.y += 1.5 * lineHeight
	c.bar(chartMargin, chartMargin+16, faster)
	c.text(chartMargin+22, "", ink, string(c.Headline))
	for i, arm := range marked {
		x := float64(chartMargin + entryWidth*(i+1))
		c.mark(x+8, arm)
		c.text(x+18, "", ink, string(arm))
	}
}

// axes heads each panel, and rules it for a number of lines.
func (c *chart) axes(modes []Mode, lines int) {
	c.y += 1.5 * lineHeight
	for panel, mode := range modes {
		c.text(c.x(panel, 1), `text-anchor="middle" font-weight="bold"`, ink, string(mode))
	}
	c.y += lineHeight
	step := math.Ceil((c.high - c.low) / 7)
	for panel := range modes {
		for power := step * math.Ceil(c.low/step); power <= c.high; power += step {
			x, label, colour := c.x(panel, math.Exp2(power)), fmt.Sprintf("%.0f×", math.Exp2(power)), "#dddddd"
			if power < 0 {
				label = fmt.Sprintf("1/%.0f", math.Exp2(-power))
			} else if power == 0 {
				colour = ink
			}
			c.text(x, `text-anchor="middle"`, faint, label)
			fmt.Fprintf(&c.body, "<path d=\"M%.1f %gv%d\" stroke=%q/>\n", x, c.y+5, lines*lineHeight, colour)
		}
	}
}

// ratio draws a bar from 1, and its value. Zero means that the arm was not timed.
func (c *chart) ratio(panel int, ratio float64, attributes string) {
	label := "none"
	if ratio > 0 {
		colour := faster
		if label = times(ratio); ratio < 1 {
			colour = slower
		}
		c.bar(c.x(panel, 1), c.x(panel, ratio), colour)
	}
	c.text(c.x(panel, math.Exp2(c.high))+46, `text-anchor="end" `+attributes, ink, label)
}
