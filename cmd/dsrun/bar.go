package main

import (
	"fmt"
	"math"
	"os"
	"strings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/each"
)

const (
	barWidth             = 30
	deviceCell, hostCell = "█", "░"
	green, yellow        = 32, 33
)

// bar draws the table from its first row to its last. An arm that took any rows gets a cell.
func bar(report ducksplit.Report) (device, host string) {
	cells := 0
	if report.Split {
		share := float64(report.DeviceRows()) / float64(report.Rows)
		if cells = max(int(math.Round(share*barWidth)), 1); share < 1 {
			cells = min(cells, barWidth-1)
		}
	}
	return strings.Repeat(deviceCell, cells), strings.Repeat(hostCell, barWidth-cells)
}

func shares(report ducksplit.Report) string {
	arms := each.Of(report.Arms, func(arm ducksplit.ArmReport) string { return arm.Engine + " " + display.Count(arm.Rows, "row") })
	return strings.Join(arms, ", ")
}

// account is the line that a terminal gets after a statement: its time, and who took which rows.
func account(report ducksplit.Report) string {
	if report.Rule == "" || report.Rows == 0 {
		return elapsed(report)
	}
	device, host := bar(report)
	return elapsed(report) + "  " + display.Paint(os.Stderr, green, device) + display.Paint(os.Stderr, yellow, host) + "  " + shares(report)
}

func elapsed(report ducksplit.Report) string {
	if report.Seconds >= 10 {
		return fmt.Sprintf("%.1f s", report.Seconds)
	}
	return fmt.Sprintf("%.1f ms", 1000*report.Seconds)
}
