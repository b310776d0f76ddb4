package sqlparse

import "testing"

func TestMayExceed(t *testing.T) {
	for query, want := range map[string]bool{
		"FROM t":                                 true,
		"select * from t limit 101":              true,
		"FROM t LIMIT 10%":                       true,
		"FROM t LIMIT $1":                        true,
		"FROM (FROM t LIMIT 1) a, b":             true,
		"(FROM t LIMIT 1) UNION (FROM u)":        true,
		"SELECT unnest(range(1000))":             true,
		"FROM t LIMIT 100 OFFSET 5000; -- done ": false,
		"SELECT 'from'":                          false,
		"FROM (PIVOT t ON a)":                    false,
		"EXECUTE rows_from":                      false,
		"":                                       false,
	} {
		if got := MayExceed(query, 100); got != want {
			t.Errorf("%q: %v", query, got)
		}
	}
}
