package main

import (
	"strings"
	"testing"
)

func TestArms(t *testing.T) {
	const want = `leaping took [0, 500000)
stepping took [500000, 1000000)
with a pinned share: 21
in a race: 21
rule "runs" cannot merge output "usual" (mean)`
	var out strings.Builder
	if err := run(t.Context(), &out); err != nil || !strings.HasPrefix(out.String(), want) {
		t.Errorf("%v\n%s", err, &out)
	}
}
