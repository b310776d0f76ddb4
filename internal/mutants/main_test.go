package main

import "testing"

// The faults are planted only on demand, so this keeps them in step with the source.
func TestEachFaultHasItsPlace(t *testing.T) {
	for _, m := range mutants {
		if _, err := m.apply("../.."); err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
}
