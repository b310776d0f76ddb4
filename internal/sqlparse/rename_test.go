package sqlparse

import (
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
