package textfile

import (
	"fmt"
	"strings"
	"testing"
)

// long is a table with more rows like one than a sample takes.
func long(header, row string) string {
	return header + "\n" + strings.Repeat(row+"\n", max(sampleRows, minSampleBytes/len(row))+100)
}

var filler = strings.Repeat("x", 40)

// ask takes the engine's steps: it runs a query over a table t, and after a failure settles that again.
func ask(t *testing.T, table *Table, sql string) (string, error) {
	t.Helper()
	got, err := show(t.Context(), "WITH t AS NOT MATERIALIZED ("+table.SQL+") "+sql)
	if err != nil && table.Sampled {
		if err = table.SurveyAll(t.Context()); err == nil {
			return ask(t, table, sql)
		}
	}
	return got, err
}

func TestLateRowsEndRight(t *testing.T) {
	for name, c := range map[string]struct{ usual, late, want string }{
		"nothing odd":       {"1", "z;-20", "v BIGINT; -20"},
		"fraction":          {"1", "z;1.5", "v DOUBLE; 1.5"},
		"exponent":          {"1", "z;1e-3", "v DOUBLE; 0.001"},
		"leading zero":      {"1", "z;007", "v VARCHAR; 007"},
		"negative zero":     {"1", "z;-07", "v VARCHAR; -07"},
		"long integer":      {"1", "z;12345678901234567890", "v HUGEINT; 12345678901234567890"},
		"code in decimals":  {"1.5", "z;007", "v VARCHAR; 007"},
		"sign in decimals":  {"1.5", "z;+49", "v VARCHAR; +49"},
		"underscore":        {"1.5", "z;1_0", "v VARCHAR; 1_0"},
		"long decimal":      {"1.5", "z;9007199254740993", "v DECIMAL(38,1); 9007199254740993.0"},
		"too small":         {"1.5", "z;1e-999", "v VARCHAR; 1e-999"},
		"NA":                {"1.5", "z;NA", "v DOUBLE; NULL"},
		"word":              {"true", "z;maybe", "v VARCHAR; maybe"},
		"letter":            {"true", "z;n", "v VARCHAR; n"},
		"digit":             {"true", "z;1", "v VARCHAR; 1"},
		"first value":       {"", "z;1", "v BIGINT; 1"},
		"time":              {"2025-12-25", "z;2025-12-25 10:00:00", "v TIMESTAMP; 2025-12-25 10:00:00"},
		"nanoseconds":       {"2025-12-25 10:00:00", "z;2025-12-25 10:00:00.123456789", "v TIMESTAMP_NS; 2025-12-25 10:00:00.123456789"},
		"offset":            {"2025-12-25 10:00:00", "z;2025-12-25 10:00:00+01", "v VARCHAR; 2025-12-25 10:00:00+01"},
		"no such day":       {"2025-12-25", "z;2025-02-30", "v VARCHAR; 2025-02-30"},
		"duration":          {"10:00", "z;25:30", "v VARCHAR; 25:30"},
		"short year":        {"25/12/2025", "z;26/12/25", "v DATE; 2025-12-26"},
		"thousands":         {"1,5", "z;1.234", "v DOUBLE; 1234.0"},
		"other mark":        {"1,5", "z;2.5", "v VARCHAR; 2.5"},
		"first quotes":      {"a", `z;"b;""c"""`, `v VARCHAR; b;"c"`},
		"CRLF":              {"a", "z;b\r", "v VARCHAR; b"},
		"bare delimiters":   {"a", "z;b\n;", "v VARCHAR; b"},
		"footnote":          {"a", "z;b\nSource: x", "v VARCHAR; b"},
		"header":            {"a", "k;v\nz;b", "v VARCHAR; b"},
		"a firm":            {"0", "Total;5", "v BIGINT; 5"},
		"deciding date, no": {"03/04/2025", "z;03/25/2025", "v DATE; 2025-03-25"},
		"deciding word, no": {"F", "z;T", "v BOOLEAN; true"},
	} {
		t.Run(name, func(t *testing.T) {
			table := open(t, Options{}, write(t, long("k;v", filler+";"+c.usual)+c.late+"\n")...)
			if table.Sampled == strings.HasSuffix(name, ", no") {
				t.Errorf("sampled: %t", table.Sampled)
			}
			if got, err := ask(t, table, "SELECT v FROM t WHERE k IS DISTINCT FROM "+literal(filler)); err != nil || got != c.want {
				t.Errorf("got %s (%v), want %s", got, err, c.want)
			}
			if name == "nothing odd" && !table.Sampled {
				t.Error("it was read in full")
			}
		})
	}
}

// The odd value stands in a row that the query does not keep, and must still have its say.
func TestTheResultDoesNotDependOnWhereAValueStands(t *testing.T) {
	for usual, odds := range map[string][]string{
		"12":                  {"1.0", "1 234", "0x1F", " 7", "-0", "inf"},
		"1.50":                {"007", "-01.5", ".5", "1.", "1e999", "0.30000000000000004", "0.10000000000000001", "1234567890.12345678", `"1,234"`, `"1,5"`},
		"true":                {"n", "yes", "NA"},
		"2025-12-25":          {"2025-1-2", "25/12/2025", "0000-01-01", "2025-12-25T10:00", "infinity"},
		"2025-12-25 10:00:00": {"2025-12-25 24:00:00", "2025-12-25", "2025-12-25 10:00:60"},
		"25/12/25":            {"25/12/55", "25/12/0025", "12/25/25", "2025-12-25"},
	} {
		body := long("", filler+","+usual)[1:]
		for _, odd := range odds {
			t.Run(usual+" and "+odd, func(t *testing.T) {
				var results []string
				for _, path := range write(t, "k,v\na,"+usual+"\nz,"+odd+"\n"+body, "k,v\na,"+usual+"\n"+body+"z,"+odd+"\n") {
					table, err := Open(t.Context(), query, []string{path}, Options{TempDir: t.TempDir()})
					got := ""
					if err == nil {
						got, err = ask(t, table, "SELECT v FROM t WHERE k = 'a'")
					}
					if err != nil {
						got = err.Error()[strings.LastIndex(err.Error(), ";"):]
					}
					results = append(results, got)
				}
				if results[0] != results[1] {
					t.Errorf("early it gives %q, and late %q", results[0], results[1])
				}
			})
		}
	}
}

func TestLateFaultsAreErrors(t *testing.T) {
	text := long("k,v", filler+",25/12/2025")
	cut := func(packed string) string { return packed[:len(packed)-12] }
	last := fmt.Sprint("line ", strings.Count(text, "\n")+1)
	for name, c := range map[string]struct{ text, want string }{
		"short row":   {text + "z\n" + filler + ",25/12/2025\n", "has 1 field,"},
		"long row":    {text + "z,25/12/2025,1\n", "has 3 fields"},
		"open quote":  {text + "\"z,25/12/2025\n", "not closed"},
		"other order": {text + "z,12/25/2025\n", "different orders"},
		"not UTF-8":   {text + "\xe9,25/12/2025\n", last + `, value "\xe9,25/12/2025": the text is not UTF-8; set encoding`},
		"totals":      {long("k,v", filler+",0") + "a,2\nb,3\nTotal,5\n", "may be data, or else totals"},
		"footnote":    {text + "Note: fragile,\n", last},
		"cut gzip":    {cut(gzipped(text + text[4:])), "cut short"},
		"cut zstd":    {cut(zstded(text + text[4:])), "cut short"},
		"cut JSON":    {long("", `{"k":"`+filler+`","v":1}`) + `{"k":`, "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			table, err := Open(t.Context(), query, write(t, c.text), Options{TempDir: t.TempDir()})
			if err == nil {
				_, err = ask(t, table, "SELECT max(k) || max(v) FROM t")
			}
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestLateValuesKeepANamelessColumn(t *testing.T) {
	table := open(t, Options{}, write(t, long("k,", filler+",")+"z,1\n")...)
	if got, err := ask(t, table, "FROM t WHERE k = 'z'"); got != "k VARCHAR, column1 BIGINT; z|1" {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestLateValuesAreHeldToTheGivenType(t *testing.T) {
	text := long("k,v", filler+",1.25")
	table := open(t, Options{ColumnTypes: map[string]string{"v": "DECIMAL(9,2)"}}, write(t, text+"z,1.255\n")...)
	want := fmt.Sprintf(`line %d, column "v", value "1.255": the column is DECIMAL(9,2)`, strings.Count(text, "\n")+1)
	if got, err := ask(t, table, "SELECT sum(v) FROM t"); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestLateKeysAndNumbersInJSON(t *testing.T) {
	table := open(t, Options{}, write(t, long("", `{"k":"`+filler+`","v":1}`)+`{"v":1234567890.12345678,"w":true}`)...)
	const want = "k VARCHAR, v DECIMAL(38,8), w BOOLEAN; NULL|1234567890.12345678|true"
	if got, err := ask(t, table, "FROM t WHERE k IS NULL"); got != want {
		t.Errorf("got %s (%v)", got, err)
	}
}

// A column keeps only its first values, so a later change of type must have the others looked at again.
func TestAChangeOfTypeSuitsTheRowsBeforeIt(t *testing.T) {
	ones := strings.Repeat("x,1\n", firstExamples)
	table := open(t, Options{}, write(t, "k,v\n"+ones+"z,9007199254740993\n"+ones+"z,0.5\n")...)
	if got, err := ask(t, table, "SELECT v FROM t WHERE k = 'z'"); got != "v DECIMAL(38,1); 9007199254740993.0; 0.5" {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestConfirmLooksAtTheRowsBeyondTheSample(t *testing.T) {
	for late, want := range map[string]string{"2.5": "DOUBLE", "007": "VARCHAR"} {
		table := open(t, Options{}, write(t, long("k,v", filler+",1.50")+"z,"+late+"\n")...)
		if err := table.Confirm(t.Context()); err != nil || table.Sampled || table.Columns[1].Type != want {
			t.Errorf("with %s: %v is sampled %t (%v)", late, table.Columns, table.Sampled, err)
		}
	}
}
