package ducksplit_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dustin/go-humanize"

	"github.com/ducksplit/ducksplit"
)

// A scenario file in testdata/queries is a list of directives, each continued by indented lines.
//
//	table SELECT ...    starts table t with a file of these rows, in row groups of 2,048
//	beside d SELECT ... starts another table for its queries to join
//	file SELECT ...     adds a file to the last of them
//	memory SIZE         caps the device's memory for the table's queries
//	query SELECT ...    must give the oracle's answer, wherever the boundary between the arms is
//
// These may follow a query:
//
//	want a, b; c, d     the rows that it must give, whatever the oracle says
//	oracle SELECT ...   what to ask the oracle in its place, such as the same with a tie-break
//	within 1e-12        how far a DOUBLE may be off, relative to its size
//	error REGEXP        it must fail, and so
//	allow REGEXP        it may fail so
//	rule NAME           its partials must merge by this rule
//	refused REGEXP      it must run wholly on DuckDB, for this reason
type scenarioTable struct {
	// files holds those of t and of the tables beside it.
	files   map[string][]string
	memory  int64
	queries []scenarioQuery
}

type scenarioQuery struct {
	sql     string
	options map[string]string
	// joins is true if there are tables beside t.
	joins bool
}

func readScenario(t *testing.T, path string) []*scenarioTable {
	text, err := os.ReadFile(path)
	must(t, err)
	var tables []*scenarioTable
	var name string
	for line := range strings.Lines(regexp.MustCompile(`\n +`).ReplaceAllString(string(text), " ")) {
		word, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
		if word == "table" {
			tables, name = append(tables, &scenarioTable{files: map[string][]string{}}), "t"
		}
		if word == "" || word == "#" {
			continue
		}
		switch table := tables[len(tables)-1]; word {
		case "beside":
			name, rest, _ = strings.Cut(rest, " ")
			fallthrough
		case "table", "file":
			table.files[name] = append(table.files[name], rest)
		case "memory":
			size, err := humanize.ParseBytes(rest)
			must(t, err)
			table.memory = int64(size)
		case "query":
			table.queries = append(table.queries, scenarioQuery{rest, map[string]string{}, len(table.files) > 1})
		case "want", "oracle", "within", "error", "allow", "rule", "refused":
			table.queries[len(table.queries)-1].options[word] = rest
		default:
			t.Fatalf("%s: unknown directive %q", path, word)
		}
	}
	return tables
}

// open writes the tables, and gives them to the oracle and to a new engine.
func (s *scenarioTable) open(t *testing.T, o *oracle, opts ducksplit.Options) *ducksplit.Engine {
	engine := open(t, opts, "")
	for name, files := range s.files {
		folder := t.TempDir()
		for i, query := range files {
			o.write(filepath.Join(folder, fmt.Sprint(i, ".parquet")), query, "ROW_GROUP_SIZE 2048")
		}
		o.viewAs(name, folder+"/*.parquet")
		must(t, engine.Register(t.Context(), name, folder))
	}
	return engine
}

func TestScenarios(t *testing.T) {
	paths, err := filepath.Glob("testdata/queries/*.txt")
	must(t, err)
	if len(paths) == 0 {
		t.Fatal("no scenarios")
	}
	for _, path := range paths {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".txt"), func(t *testing.T) {
			t.Parallel()
			devices(t, func(t *testing.T, device ducksplit.Device) {
				o := newOracle(t)
				for _, table := range readScenario(t, path) {
					engine := table.open(t, o, ducksplit.Options{Device: device, DeviceMemory: table.memory})
					for _, query := range table.queries {
						query.run(t, o, engine, device)
					}
				}
			})
		})
	}
}

// boundaries returns every row of a small table, and awkward ones of a larger.
func boundaries(rows int64) []int64 {
	all := []int64{0, 1, 2048, rows * 37 / 100, rows - 1, rows}
	if rows > 100_000 {
		all = []int64{rows * 37 / 100, rows}
	}
	for i := int64(0); i < rows && rows <= 100; i++ {
		all = append(all, i)
	}
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(row int64) bool { return row < 0 || row > rows })
}

func (q scenarioQuery) expected(t *testing.T, o *oracle) (want answer, how comparison) {
	how.ordered = strings.Contains(q.sql, "ORDER BY")
	if text, ok := q.options["within"]; ok {
		relative, err := strconv.ParseFloat(text, 64)
		must(t, err)
		how.slack = func(row []string, column int) float64 {
			x, _ := strconv.ParseFloat(row[column], 64)
			return relative * math.Abs(x)
		}
	}
	if _, fails := q.options["error"]; fails {
		if _, err := o.try(q.sql); err == nil {
			t.Fatalf("%s: the oracle does not fail", q.sql)
		}
		return want, how
	}
	asked := q.sql
	if other, ok := q.options["oracle"]; ok {
		asked = other
	}
	rows, stated := q.options["want"]
	if !stated {
		return o.answer(asked), how
	}
	want = o.answer("FROM (" + asked + ") LIMIT 0")
	for row := range strings.SplitSeq(rows, "; ") {
		want.rows = append(want.rows, strings.Split(row, ", "))
	}
	return want, how
}

func (q scenarioQuery) run(t *testing.T, o *oracle, engine *ducksplit.Engine, device ducksplit.Device) {
	want, how := q.expected(t, o)
	check := func(where string, opts ducksplit.QueryOptions) (ducksplit.Report, bool) {
		got, report, err := ask(engine, q.sql, opts)
		pattern, fails := q.options["error"]
		allowed, mayFail := q.options["allow"]
		switch {
		case err != nil && (fails || mayFail) && regexp.MustCompile("(?i)"+pattern+allowed).MatchString(err.Error()):
		case err != nil || fails:
			t.Fatalf("%s\n%s: error %v, want %q", q.sql, where, err, pattern)
		case how.difference(got, want) != "":
			t.Fatalf("%s\n%s: %s", q.sql, where, how.difference(got, want))
		}
		return report, err == nil
	}
	if reason, refused := q.options["refused"]; refused {
		report, _ := check("unsplit", ducksplit.QueryOptions{Share: ducksplit.Share(0.5)})
		_, _, err := ask(engine, q.sql, ducksplit.QueryOptions{Strict: true})
		if report.Split || !regexp.MustCompile(reason).MatchString(report.Reason) || !errors.Is(err, ducksplit.ErrRefused) {
			t.Fatalf("%s\nreport %+v and under Strict %v, want a refusal for %q", q.sql, report, err, reason)
		}
		return
	}
	rows, err := strconv.ParseInt(o.answer("SELECT count(*) FROM t").rows[0][0], 10, 64)
	must(t, err)
	must(t, engine.Unpin(context.Background(), "t"))
	for _, boundary := range boundaries(rows) {
		opts := pinned(boundary, rows)
		opts.Transient = boundary < rows
		if report, ok := check(fmt.Sprint("boundary ", boundary), opts); ok && q.joins {
			if run := joinsRun(report); report.Split != (boundary > 0) || boundary == rows && len(run) == 0 {
				t.Fatalf("%s\nboundary %d: the report is %+v, want joins on the device", q.sql, boundary, report)
			}
		} else if ok {
			checkArms(t, report, device, boundary, rows)
			if rule, stated := q.options["rule"]; stated && report.Rule != rule {
				t.Fatalf("%s\nthe rule is %s, want %s", q.sql, report.Rule, rule)
			}
		}
	}
	// The last run has left the columns on the device, as far as they fit.
	if rows <= 100_000 {
		check("resident", pinned(rows*2/3, rows))
		check("racing", ducksplit.QueryOptions{Strict: true})
		if _, err := o.try(q.sql); err == nil { // DuckDB may meet an error in a row that does not count
			verified := pinned(rows/2, rows)
			verified.Verify = true
			check("verified", verified)
		}
	}
}
