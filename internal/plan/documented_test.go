package plan

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"
)

// The root package's TestDocumentedSQL shows that what the page lists does split.
func TestEveryFunctionIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/sql.md")
	if err != nil {
		t.Fatal(err)
	}
	spelt := map[string]string{"count_star": "count(*)", "like_escape": "s LIKE", "not_like_escape": "s NOT LIKE", "~~*": "s ILIKE", "!~~*": "s NOT ILIKE", "grouping": "SELECT k, b, grouping("}
	for _, name := range slices.AppendSeq(slices.Collect(maps.Keys(functions)), maps.Keys(aggregateFunctions)) {
		example, special := spelt[name]
		if !special {
			example = name + "("
		}
		if !strings.Contains(string(page), "`"+example) {
			t.Errorf("docs/sql.md has no example of %s", name)
		}
	}
}
