package main

import (
	"strings"
	"testing"
)

func TestPipeline(t *testing.T) {
	const want = `Day 1
  orders: all 600000 rows
  product: all 3 rows
  revenue, by the rule keyed_groups: 3 inserted, 0 updated
Day 2
  nothing has changed
Day 3
  orders: 2 new or changed
  product: 1 new or changed
  revenue, by the rule keyed_groups: 0 inserted, 2 updated
name,units,revenue
cocoa,300000,825000.00
coffee,300002,1275008.50
tea,300001,1050003.50
`
	var out strings.Builder
	if err := run(t.Context(), t.TempDir(), &out); err != nil || out.String() != want {
		t.Errorf("%v\n%s", err, &out)
	}
}
