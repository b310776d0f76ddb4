package main

import (
	"database/sql"
	"errors"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
)

func TestBar(t *testing.T) {
	for rows, cells := range map[int64]int{0: 0, 1: 1, 500: 15, 999: barWidth - 1, 1000: barWidth} {
		report := ducksplit.Report{Split: rows > 0, Rows: 1000}
		for _, arm := range []ducksplit.ArmReport{{Engine: "cpu", Rows: rows}, {Engine: "duckdb", Rows: 1000 - rows}} {
			if arm.Rows > 0 {
				report.Arms = append(report.Arms, arm)
			}
		}
		device, host := bar(report)
		if got, want := device+host, strings.Repeat(deviceCell, cells)+strings.Repeat(hostCell, barWidth-cells); got != want {
			t.Errorf("%d rows of 1000 are drawn as %s, want %s", rows, got, want)
		}
	}
}

func TestModeChecksEveryRun(t *testing.T) {
	one := func(value string) [][]sql.NullString { return [][]sql.NullString{{{String: value, Valid: true}}} }
	median := func(answers ...string) (ducksplit.Report, error) {
		seconds, run := []float64{3, 1, 2}, -1
		return mode{"race", func() (trial, error) {
			run++
			return trial{ducksplit.Report{Seconds: seconds[run]}, one(answers[run])}, nil
		}}.median(one("7"))
	}
	if report, err := median("7", "7", "7"); report.Seconds != 2 || err != nil {
		t.Errorf("the median of 3, 1 and 2 is %v, %v", report.Seconds, err)
	}
	if _, err := median("7", "8", "7"); !errors.Is(err, ducksplit.ErrMismatch) {
		t.Errorf("a wrong answer gives %v", err)
	}
}
