package bind

import (
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// DuckDB takes seconds to parse so long a statement, so this stops short of running it.
func TestStatementOfTooManyTokensGetsNoPlan(t *testing.T) {
	db := openCatalog(t, catalog.Options{})
	statement, err := Bind(t.Context(), db, "SELECT 1 IN (1"+strings.Repeat(",2", sqlparse.MaxTokens/2)+")")
	if err != nil || !statement.Query || !strings.Contains(statement.Reason.Error(), "words and marks") {
		t.Errorf("error %v, or another reason", err)
	}
}
