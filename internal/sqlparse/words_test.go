package sqlparse

import (
	"slices"
	"testing"
)

func TestParametersAreNamedAsByDuckDB(t *testing.T) {
	for sql, want := range map[string][]string{
		"SELECT ?, $3, ?, ?1, '?' -- ?":    {"1", "3", "4"},
		"SELECT $A, $a, $$ $b $$, c$d, $é": {"a", "é"},
		"PREPARE p AS SELECT ?":            nil,
	} {
		if got := Parameters(sql); !slices.Equal(got, want) {
			t.Errorf("%s: %q, want %q", sql, got, want)
		}
	}
}
