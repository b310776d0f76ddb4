package host

import (
	"slices"
	"strings"
	"testing"
)

// DuckDB takes seconds to parse so long a statement, so this stops short of running it.
func TestStatementOfTooManyTokensGetsNoPlan(t *testing.T) {
	db, err := Open(Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	statement, err := db.Bind(t.Context(), "SELECT 1 IN (1"+strings.Repeat(",2", maxTokens/2)+")")
	if err != nil || !statement.Query || !strings.Contains(statement.Reason.Error(), "words and marks") {
		t.Errorf("error %v, or another reason", err)
	}
}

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
