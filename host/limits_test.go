package host

import (
	"strings"
	"testing"
)

// DuckDB takes seconds to parse so long a statement, so this stops short of running it.
func TestStatementOfTooManyTokensGetsNoPlan(t *testing.T) {
	db := openDB(t, Options{})
	statement, err := db.Bind(t.Context(), "SELECT 1 IN (1"+strings.Repeat(",2", maxTokens/2)+")")
	if err != nil || !statement.Query || !strings.Contains(statement.Reason.Error(), "words and marks") {
		t.Errorf("error %v, or another reason", err)
	}
}
