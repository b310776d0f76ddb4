package trickle

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/compact"
	"github.com/ducksplit/ducksplit/internal/bind"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// awkward has, for each type, values that compare equal and differ, or that a text or a file might change.
var awkward = [][]string{
	{"DOUBLE", "0.0", "-0.0", "nan", "-nan"},
	{"DOUBLE", "-0.0", "-0.0", "0.0", "0.0"},
	{"DOUBLE", "1.7976931348623157e308", "2.2250738585072014e-308", "0.30000000000000004", "1e23"},
	{"FLOAT", "-0.0", "0.0", "1e-45", "3.4028235e38"},
	{"FLOAT", "-nan", "nan", "7.038531e-26", "16777216"},
	{"DOUBLE[]", "[0.0]", "[-0.0]", "[-nan, nan]", "[-0.0, NULL]"},
	{"STRUCT(f FLOAT, m MAP(VARCHAR, DOUBLE))", "{f: 0.0, m: {a=-0.0}}", "{f: -0.0, m: {a=0.0}}", "{f: 7.038531e-26, m: {}}", "{f: NULL, m: NULL}"},
	{"INTERVAL", "2 months", "60 days", "2147483647 months 2147483647 days 23:59:59.999", "1 month 30 days"},
	{"DECIMAL(18,18)", "0.999999999999999999", "-0.000000000000000001", "0", "0.5"},
	{"DATE", "5881580-07-10", "5877642-06-25 (BC)", "-infinity", "0001-01-01 (BC)"},
	{"TIME", "24:00:00", "00:00:00", "23:59:59.999999", "00:00:00.000001"},
	{"TIME_NS", "24:00:00", "00:00:00.000000001", "23:59:59.999999999", "00:00:00"},
	{"TIMESTAMP", "294247-01-10 04:00:54.775806", "290309-12-22 (BC) 00:00:00", "infinity", "0001-01-01 (BC) 00:00:01"},
	{"TIMESTAMP_S", "infinity", "-infinity", "294247-01-10 04:00:54", "0044-03-15 (BC) 12:00:01"},
	{"TIMESTAMP_MS", "infinity", "-infinity", "294247-01-10 04:00:54.775", "0044-03-15 (BC) 12:00:00.001"},
	{"TIMESTAMP_NS", "infinity", "-infinity", "2262-04-11 23:47:16.854775806", "1969-12-31 23:59:59.999999999"},
	{"TIMESTAMPTZ", "1500-02-28 12:00:00+00", "-infinity", "0044-03-15 (BC) 12:00:00+00", "1582-10-10 00:00:00+00"},
	{"TIMESTAMPTZ[]", "['1500-02-28 12:00:00+00']", "[infinity]", "['1850-01-01 00:00:00+00']", "['2025-10-26 00:30:00+00', '2025-10-26 01:30:00+00']"},
	{"TIMESTAMP_S[]", "[infinity]", "[-infinity]", "['1969-12-31 23:59:59']", "[]"},
	{"TIMESTAMP_NS[]", "[infinity]", "['1969-12-31 23:59:59.999999999']", "[NULL]", "[]"},
	{"HUGEINT[]", "[9007199254740993]", "[-99999999999999999999999999999999999999]", "[NULL]", "[]"},
	{"UUID[]", "[80000000-0000-0000-0000-000000000000]", "[ffffffff-ffff-ffff-ffff-ffffffffffff]", "[NULL]", "[]"},
	{"VARCHAR", "é", "e\u0301", " ", "1.0"},
	{"JSON", `{"a":1}`, `{ "a": 1.0 }`, `"\u00e9"`, " null"},
	{"BLOB[]", `['\\x00\\x27\\x5C']`, "['NULL']", "['']", `['\\x20']`},
	{"STRUCT(\"a'b\" VARCHAR, \"NULL\" VARCHAR[][])", `{"a'b": '}', 'NULL': [['null', '\\'], NULL]}`, `{"a'b": 'NULL'}`, `{"a'b": ' '}`, `{"a'b": '"'}`},
}

// awkwardBuilt are values that no cast from text gives.
var awkwardBuilt = []string{
	`[['a' COLLATE NOCASE], ['B'], ['A'], []]`,
	`[[chr(0), chr(10), chr(9) || 'a', 'a' || chr(92)], ['nUlL', '(', ':', '='], [chr(160), '''', '"', chr(92) || chr(92)], [chr(11), chr(12), chr(13), ')']]`,
	`[['"a"'::JSON, 'null', NULL], ['{"a": [1, "]"]}'], ['"\\"', ' 1'], ['"it''s"']]`,
	`[{'j': '"a"'::JSON}, {'j': 'null'::JSON}, {'j': '{"a": "}"}'::JSON}, {'j': NULL}]`,
	`[MAP {'NULL': 'NULL', '': ''}, MAP {'a=': '=b', ' ': ' '}, MAP {'{': '}'}, MAP {chr(92): ''''}]`,
	`[MAP {[1]: {'a': '\xFF'::BLOB}}, MAP {[]: NULL}, MAP {[NULL]: {'a': NULL}}, NULL]`,
}

// exactly returns a value's text, and its hash for what that leaves out.
func exactly(value string) string { return fmt.Sprintf("concat(%s::VARCHAR, ' ', hash(%[1]s))", value) }

func TestAValueReadsTheSameWhereverItIs(t *testing.T) {
	lists := append(each.Of(awkward, func(values []string) string {
		return "[" + sqltext.Commas(each.Of(values[1:], func(v string) string { return "CAST(" + sqltext.Text(v) + " AS " + values[0] + ")" })) + "]"
	}), awkwardBuilt...)
	// Each list has a table of its own, where its rows are inlined if they can be, and a column of the table wide.
	var alone, given, columns []string
	for i, values := range lists {
		columns = append(columns, fmt.Sprintf("%s[id %% 4 + 1] AS v%d", values, i))
		alone = append(alone, fmt.Sprintf("SELECT %d, id, %s FROM t%[1]d", i, exactly(fmt.Sprint("v", i))))
		given = append(given, fmt.Sprintf("SELECT %d, id, %s FROM (SELECT id, %s FROM range(4) r(id))", i, exactly(fmt.Sprint("v", i)), columns[i]))
	}
	wide := "SELECT id, " + sqltext.Commas(columns) + " FROM range(200) r(id)"
	set := func(sql string) {
		statement, err := bind.Bind(ctx, shared, sql)
		check(t, err)
		rows, err := statement.Run(ctx)
		check(t, err)
		rows.Release()
	}
	set("SET TimeZone = 'Europe/Amsterdam'") // whose offset once had seconds
	defer set("RESET TimeZone")
	for _, catalog := range []string{"", "duckdb:"} {
		folder, opts := t.TempDir(), Options{}
		if catalog != "" {
			opts.Catalog = catalog + filepath.Join(folder, "catalog")
		}
		r := openRig(t, folder, opts, nil)
		_, err := r.Run(ctx, RunOptions{}, func(run *Run) (err error) {
			for i := 0; i < len(columns) && err == nil; i++ {
				_, err = run.Append(ctx, fmt.Sprint("t", i), SQL("SELECT id, "+columns[i]+" FROM range(4) r(id)"), WriteOptions{})
			}
			return err
		})
		check(t, errors.Join(err, r.Close()))
		r = openRig(t, folder, opts, nil)
		want := sorted(query(t, r, strings.Join(given, " UNION ALL ")))
		r.holds(strings.Join(alone, " UNION ALL "), want)
		if catalog != "" {
			continue
		}
		r.flush()
		r.holds(strings.Join(alone, " UNION ALL "), want)

		all := "SELECT " + exactly("COLUMNS(*)") + " FROM (%s)"
		want = sorted(query(t, r, fmt.Sprintf(all, wide)))
		for _, by := range [][]string{nil, {"v0"}, {"v1", "v3"}} {
			_, err := r.try(RunOptions{}, (*Run).Merge, "wide", wide, WriteOptions{Key: []string{"id"}, ClusterBy: by})
			r.did(r.Compact(ctx, "wide", CompactOptions{}))
			check(t, err)
			r.holds(fmt.Sprintf(all, "FROM wide"), want)
		}
		r.isSound()
	}
}

func TestATextsCollationIsNotTheTables(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		const rows = "SELECT unnest(%s) COLLATE NOCASE AS k, '%s' COLLATE NOCASE AS v"
		r.write((*Run).Upsert, "t", fmt.Sprintf(rows, "['a', 'B']", "x"), "k")
		r.isSound()
		equal(t, "upsert", r.write((*Run).Upsert, "t", fmt.Sprintf(rows, "['A', 'B']", "X")), Result{Changed: true, Inserted: 1, Updated: 1})
		r.holds("FROM t", "A X; B X; a x")
	})
}

func TestAnIntervalIsStoredAsGivenOrRefused(t *testing.T) {
	inBothStores(t, func(t *testing.T, r *rig) {
		for name, v := range map[string]verb{"merged": (*Run).Merge, "upserted": (*Run).Upsert, "replaced": (*Run).Replace} {
			opts := byID
			if name == "replaced" {
				opts = WriteOptions{}
			}
			for _, term := range []string{"2 months", "60 days", "1 day 12:00:00"} {
				_, err := r.try(RunOptions{}, v, name, fmt.Sprintf("SELECT 1 AS id, INTERVAL '%s' AS term", term), opts)
				check(t, err)
				r.holds("SELECT term::VARCHAR FROM "+name, term)
			}
			r.refuses(v, name, "SELECT 1 AS id, INTERVAL 36 HOUR AS term", opts, nil, "column term", "24 hours", "36:00:00")
		}
	})
}

func TestTextForADateOrATimeIsKeptWholeOrRefused(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Append, "t", "SELECT NULL::DATE AS d, NULL::TIMESTAMP AS ts, NULL::TIMESTAMP_S AS s, NULL::TIMESTAMPTZ AS z, NULL::TIME AS tm LIMIT 0")
	for _, value := range []string{"'2025-01-01 10:00' AS d", "'2025-01-01 00:00:01' AS d", "'2025-01-01 10:00:00+02' AS ts", "'2025-01-01 10:00:00.1234567' AS ts",
		"'2025-01-01 10:00:00.05' AS s", "'2025-01-01 10:00:00.0000001+00' AS z", "'2025-01-01 11:00:00' AS tm", "'11:00:00-00:30' AS tm", "'11:00:00 pm' AS tm"} {
		r.refuses((*Run).Append, "t", "SELECT "+value, WriteOptions{}, nil, "cannot hold", strings.Split(value, "'")[1])
	}
	r.write((*Run).Append, "t", `SELECT '2025-01-10T00:00:00.0Z' AS d, '2025-01-01 10:00:00.123456000+00:00' AS ts, '2025-01-01 10:00:01.000' AS s,
		'2025-01-01 10:00:00.5+02' AS z, '23:59:59.999999' AS tm`)
	r.holds("SELECT d, ts, s, epoch(z), tm FROM t", "2025-01-10 2025-01-01 10:00:00.123456 2025-01-01 10:00:01 1735718400.5 23:59:59.999999")
}

// Another client, or an earlier release, may have inlined such values.
func TestRowsThatParquetWouldChangeStayInlined(t *testing.T) {
	r := newRig(t)
	r.write((*Run).Merge, "t", "SELECT id, 0 AS n, INTERVAL 1 SECOND AS wait FROM range(4) r(id)", "id")
	r.write((*Run).Upsert, "t", "SELECT id, 0 AS n FROM range(4, 30) r(id)")
	_, err := r.catalog().Exec(`UPDATE ducklake_inlined_data_1_1 SET wait = '36:00:00' WHERE id = 0;
		UPDATE ducklake_inlined_data_1_1 SET wait = '00:00:01.000001' WHERE id = 1; UPDATE ducklake_inlined_data_1_1 SET wait = '-3 days' WHERE id = 2`)
	check(t, err)
	const waits, want = "SELECT id, wait::VARCHAR FROM t WHERE id < 4", "0 36:00:00; 1 00:00:01.000001; 2 -3 days; 3 00:00:01"
	r.write((*Run).Upsert, "t", "SELECT unnest([0, 2]) AS id, 1 AS n")
	r.preserves("t", 1, func() { equal(t, "flushed", r.flush().Tables[0], compact.TableReport{Table: "t", FlushedRows: 1}) })
	r.holds(waits, want)
	r.refuses((*Run).Upsert, "t", "SELECT id, 2 AS n FROM range(30) r(id)", byID, errors.ErrUnsupported, "column wait", "Parquet would change")
	r.compact()
	r.leavesAlone(func() { equal(t, "a checkpoint", len(r.checkpoint().Tables), 0) })
	r.holds(waits, want)

	r.write((*Run).Upsert, "t", "SELECT id, INTERVAL 1 DAY AS wait FROM range(3) r(id)")
	r.forgetAtOnce()
	r.checkpoint()
	equal(t, "left in the catalog", sorted(catalogRows(t, r.catalog(), "SELECT row_id FROM ducklake_inlined_data_1_1")), "")
	r.isSound()
}
