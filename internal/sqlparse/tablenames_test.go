package sqlparse

import (
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/each"
)

func TestTableNamesAreToldFromOtherWords(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT a, 'x.csv' FROM s.t, 'u.csv' x JOIN (v CROSS JOIN w) USING (k), range(3), y: z ORDER BY a, b": "s.t u.csv v w z",
		"SELECT a IS DISTINCT FROM 'x.csv', trim(BOTH FROM 'x.csv'), (FROM t) WHERE a IN ('x.csv', 'y.csv')":  "t",
		"UPDATE t SET a = 1, b = 2 FROM u, v WHERE a RETURNING a, b":                                          "u v",
		"MERGE INTO t USING 'u.csv' ON true WHEN MATCHED THEN UPDATE SET a = 1, b = 2":                        "u.csv",
		"COPY t (a) FROM 'x.csv'":                        "t",
		"FORCE INSTALL excel FROM './folder'":            "",
		"CREATE TABLE t AS PIVOT 'u.csv' ON a":           "u.csv",
		"DESCRIBE TABLE t":                               "t",
		"FROM t x(a) AT (VERSION => 1), u, (FROM v) ) ,": "t@ u v",
	} {
		got := strings.Join(each.Of(TableNames(sql), func(n TableName) string {
			if n.Past {
				return strings.Join(n.Path, ".") + "@"
			}
			return strings.Join(n.Path, ".")
		}), " ")
		if got != want {
			t.Errorf("%s: %s, want %s", sql, got, want)
		}
	}
}
