package sqlparse

import (
	"fmt"
	"strings"
	"testing"
)

func TestRenameTables(t *testing.T) {
	for sql, want := range map[string]string{
		"SELECT s.t.x, t.y, 's.t' FROM s.t":         `SELECT "t".x, t.y, 's.t' FROM "s.t" AS "t"`,
		`FROM s."t" u, a: s.t, other.t`:             `FROM "s.t" u, a: "s.t" , other.t`,
		"FROM s.t JOIN t ON s.t.x = t.x":            `FROM "s.t" AS "s.t" JOIN t ON "s.t".x = t.x`,
		"FROM s.t AT (VERSION => 1)":                `FROM "s.t" AS "t" AT (VERSION => 1)`,
		"DESCRIBE s.t":                              `DESCRIBE "s.t"`,
		"SELECT s.t FROM s WHERE x IN (FROM s.f())": "SELECT s.t FROM s WHERE x IN (FROM s.f())",
	} {
		got := RenameTables(sql, func(n TableName) string {
			if name := strings.Join(n.Path, "."); name == "s.t" {
				return name
			}
			return ""
		})
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("%s:\n got %s\nwant %s", sql, got, want)
		}
	}
}

func TestFilters(t *testing.T) {
	for sql, want := range map[string]string{
		"FROM t WHERE a = 1 AND month(t.b) IN (2, -3) AND f(c, 1) = 2 GROUP BY x OR y":                                      `["a" = 1 month("b") IN (2, - 3)]`,
		"(FROM t u WHERE u.a BETWEEN 'x' AND 'y' AND t.b = 1 AND c >= DATE '2025-01-01') OR z":                              `["a" <= 'y' "a" >= 'x' "c" >= DATE '2025-01-01']`,
		"FROM t WHERE a = 1 AND b = 2 OR c":                                                                                 "[]",
		"FROM t WHERE a = 1 AND s.limit OR c":                                                                               "[]",
		"FROM t WHERE x BETWEEN y AND a = 1":                                                                                "[]",
		"FROM t WHERE CASE WHEN x AND a = 1 AND y THEN 1 END":                                                               "[]",
		"FROM t WHERE a = 1.5 AND a = 1 + 1 AND NOT a = 1 AND a <> 1 AND a = 'x' COLLATE nocase AND a NOT IN (1) AND a = ?": "[]",
		"FROM t u(a) WHERE a = 1":                                                                                           "[]",
		"FROM t LEFT JOIN u ON x WHERE a = 1":                                                                               "[]",
		"FROM (FROM range(1)), t WHERE a = 1":                                                                               "[]",
	} {
		if got := fmt.Sprint(TableNames(sql)[0].Filters()); got != want {
			t.Errorf("%s:\n got %s\nwant %s", sql, got, want)
		}
	}
}
