package main

import (
	"strings"
	"testing"
)

func TestPipeline(t *testing.T) {
	const want = `Day 1
revenue, full: 3 inserted, 0 updated
name,units,revenue
cocoa,300000,825000.00
coffee,300000,1200000.00
tea,300000,1050000.00
Day 2
revenue, skipped: 0 inserted, 0 updated
Day 3
revenue, incremental: 0 inserted, 2 updated
name,units,revenue
coffee,300002,1275008.50
tea,300001,1050003.50
`
	var out strings.Builder
	if err := run(t.Context(), t.TempDir(), &out); err != nil || out.String() != want {
		t.Errorf("%v\n%s", err, &out)
	}
}
