package ducksplit_test

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit"
)

// documentedRows returns the rows of all tables in a page. Each maps its table's headings to the
// pieces of code in its cells.
func documentedRows(t *testing.T, page string) (rows []map[string][]string) {
	text, err := os.ReadFile(page)
	must(t, err)
	code := regexp.MustCompile("`([^`]+)`")
	var headings []string
	for line := range strings.Lines(string(text)) {
		cells := strings.Split(strings.TrimSpace(line), "|")
		switch {
		case len(cells) == 1:
			headings = nil
		case headings == nil:
			headings = cells
		case !strings.HasPrefix(line, "|-"):
			row := map[string][]string{}
			for i, cell := range cells {
				for _, match := range code.FindAllStringSubmatch(cell, -1) {
					row[strings.TrimSpace(headings[i])] = append(row[strings.TrimSpace(headings[i])], match[1])
				}
			}
			rows = append(rows, row)
		}
	}
	return rows
}

func TestDocumentedSQL(t *testing.T) {
	t.Parallel()
	o := newOracle(t)
	path := o.write(filepath.Join(t.TempDir(), "t.parquet"), `SELECT (hash(i) % 3)::INTEGER AS k, i, ((hash(i) % 999)::INTEGER * 0.01)::DECIMAL(9, 2) AS m,
		i * 7919 % 5003 / 7 AS x, nullif('text ' || hash(i) % 9, 'text 3') AS s, DATE '2020-01-01' + (i // 9)::INTEGER AS d,
		d + to_minutes(i) AS ts, i % 5 <> 0 AS b, [i] AS l, to_timestamp(1577836800 + i % 7 * 50000) AS tz, md5(k::VARCHAR)::UUID AS u,
		encode(s) AS bytes
		FROM range(5000) r(i)`, "ROW_GROUP_SIZE 2048")
	o.view(path)
	engine := open(t, ducksplit.Options{Device: ducksplit.CPU}, path)
	how := comparison{slack: func(row []string, column int) float64 {
		x, _ := strconv.ParseFloat(row[column], 64)
		return 1e-9 * math.Abs(x)
	}}
	answers := func(sql string, opts ducksplit.QueryOptions) ducksplit.Report {
		got, report, err := ask(engine, sql, opts)
		if err != nil {
			t.Errorf("%s: %v", sql, err)
		} else if difference := how.difference(got, o.answer(sql)); difference != "" {
			t.Errorf("%s: %s", sql, difference)
		}
		return report
	}
	split := ducksplit.QueryOptions{Share: ducksplit.Share(0.5), Strict: true}
	marked := func(expressions []string, mark string) int {
		sql := "SELECT min(" + strings.Join(expressions, "), min(") + ") FROM t"
		answers(sql, split)
		explained, err := engine.Explain(t.Context(), sql, split)
		must(t, err)
		return len(slices.DeleteFunc(explained.Columns, func(column string) bool { return !strings.HasSuffix(column, mark) }))
	}
	checks := map[string]func(row map[string][]string){
		"Rule": func(row map[string][]string) {
			if report := answers(row["Query"][0], split); !report.Split || report.Rule != row["Rule"][0] {
				t.Errorf("%s: %+v, want it split by %s", row["Query"], report, row["Rule"])
			}
		},
		"Aggregates": func(row map[string][]string) {
			answers("SELECT k, "+strings.Join(row["Aggregates"], ", ")+" FROM t GROUP BY k", split)
		},
		"In the kernels": func(row map[string][]string) {
			if n := marked(row["In the kernels"], "(looked up)") + marked(row["In the kernels"], "by DuckDB)"); n > 0 {
				t.Errorf("%d of %q are looked up", n, row["In the kernels"])
			}
		},
		"Looked up, for example": func(row map[string][]string) {
			if all := row["Looked up, for example"]; marked(all, "(looked up)") != len(all) {
				t.Errorf("not all of %q are looked up", all)
			}
		},
		"Computed, for example": func(row map[string][]string) {
			if all := row["Computed, for example"]; marked(all, "(computed by DuckDB)") != len(all) {
				t.Errorf("not all of %q are computed", all)
			}
		},
		"In steps": func(row map[string][]string) {
			if report := answers(row["In steps"][0], split); !report.Split {
				t.Errorf("%s: %s", row["In steps"], report.Reason)
			}
		},
		"The reason says": func(row map[string][]string) {
			sql, reason := row["Query"][0], row["The reason says"][0]
			_, _, err := ask(engine, sql, split)
			if report := answers(sql, ducksplit.QueryOptions{}); !errors.Is(err, ducksplit.ErrRefused) || !strings.Contains(report.Reason, reason) {
				t.Errorf("%s: reason %q and under Strict %v, want a refusal for %q", sql, report.Reason, err, reason)
			}
		},
	}
	rows := documentedRows(t, "docs/sql.md")
	for heading, check := range checks {
		some := slices.DeleteFunc(slices.Clone(rows), func(row map[string][]string) bool { return row[heading] == nil })
		if len(some) == 0 {
			t.Errorf("no table has the heading %q", heading)
		}
		for _, row := range some {
			check(row)
		}
	}
}
