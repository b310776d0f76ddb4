package sqlparse

import (
	"slices"
	"testing"
)

func TestFramesEncloseTheQuery(t *testing.T) {
	for sql, want := range map[string]Frame{
		"FROM t":                                 {Query: "FROM t", Runs: true},
		"CREATE TEMP TABLE u AS FROM t":          {Before: "CREATE TEMP TABLE u AS ", Query: "FROM t", Runs: true},
		"CREATE VIEW u AS FROM t":                {Before: "CREATE VIEW u AS ", Query: "FROM t", Keeps: true},
		"COPY (FROM t) TO 'u'":                   {Before: "COPY (", Query: "FROM t", After: ") TO 'u'", Runs: true},
		"INSERT INTO u (a) FROM t RETURNING a":   {Before: "INSERT INTO u (a) ", Query: "FROM t", After: " RETURNING a", Runs: true},
		"EXPLAIN FROM t":                         {Before: "EXPLAIN ", Query: "FROM t"},
		"INSERT INTO u VALUES ((SELECT 1)), (2)": {},
	} {
		if got := FrameOf(sql, slices.Collect(Lex(sql))); got != want {
			t.Errorf("%s: %+v, want %+v", sql, got, want)
		}
	}
}
