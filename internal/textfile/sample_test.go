package textfile

import (
	"strings"
	"testing"
)

// long is a table with more rows like one than a sample takes.
func long(header, row string) string {
	return header + "\n" + strings.Repeat(row+"\n", max(sampleRows, minSampleBytes/len(row))+100)
}

var filler = strings.Repeat("x", 40)

// TestLateRowsEndRight takes the engine's steps: read, and on a misfit settle again.
func TestLateRowsEndRight(t *testing.T) {
	for name, c := range map[string]struct{ usual, late, want string }{
		"nothing odd":     {"1", "z,-20", "v BIGINT; -20"},
		"fraction":        {"1", "z,1.5", "v DOUBLE; 1.5"},
		"exponent":        {"1", "z,1e-3", "v DOUBLE; 0.001"},
		"leading zero":    {"1", "z,007", "v VARCHAR; 007"},
		"negative zero":   {"1", "z,-07", "v VARCHAR; -07"},
		"long integer":    {"1", "z,12345678901234567890", "v HUGEINT; 12345678901234567890"},
		"NA":              {"1.5", "z,NA", "v DOUBLE; NULL"},
		"word":            {"true", "z,maybe", "v VARCHAR; maybe"},
		"time":            {"2025-12-25", "z,2025-12-25 10:00:00", "v TIMESTAMP; 2025-12-25 10:00:00"},
		"offset":          {"2025-12-25 10:00:00", "z,2025-12-25 10:00:00+01", "v TIMESTAMP WITH TIME ZONE; " + must(query(t.Context(), "SELECT CAST(TIMESTAMPTZ '2025-12-25 09:00:00Z' AS VARCHAR)"))[0][0]},
		"short year":      {"25/12/2025", "z,26/12/25", "v DATE; 2025-12-26"},
		"deciding date":   {"03/04/2025", "z,03/25/2025", "v DATE; 2025-03-25"},
		"thousands":       {`"1,5"`, "z,1.234", "v DOUBLE; 1234.0"},
		"other mark":      {`"1,5"`, "z,2.5", "v VARCHAR; 2.5"},
		"Windows-1252":    {"a", "z,\xe9", "v VARCHAR; é"},
		"first quotes":    {"a", `z,"b,""c"""`, `v VARCHAR; b,"c"`},
		"CRLF":            {"a", "z,b\r", "v VARCHAR; b"},
		"bare delimiters": {"a", "z,b\n,", "v VARCHAR; b"},
		"footnote":        {"a", "z,b\nSource: x,", "v VARCHAR; b"},
		"header":          {"a", "k,v\nz,b", "v VARCHAR; b"},
		"totals":          {"0", "z,5\nTotal,5", "v BIGINT; 5"},
	} {
		t.Run(name, func(t *testing.T) {
			table := open(t, Options{}, write(t, long("k,v", filler+","+c.usual)+c.late+"\n")...)
			if !table.Sampled && name != "deciding date" {
				t.Error("it was read in full")
			}
			last := func() (string, error) {
				return show(t.Context(), "SELECT v FROM ("+table.SQL+") WHERE k IS DISTINCT FROM "+literal(filler))
			}
			got, err := last()
			if table.Misfit(err) && name != "nothing odd" {
				must(0, table.Resettle(t.Context(), query))
				got, err = last()
			}
			if err != nil || got != c.want {
				t.Errorf("got %s (%v), want %s", got, err, c.want)
			}
		})
	}
}

func TestLateFaultsAreErrors(t *testing.T) {
	text := long("k,v", filler+",25/12/2025")
	cut := func(packed string) string { return packed[:len(packed)-12] }
	for name, c := range map[string]struct{ text, want string }{
		"short row":   {text + "z\n" + filler + ",25/12/2025\n", "has 1 field,"},
		"long row":    {text + "z,25/12/2025,1\n", "has 3 fields"},
		"open quote":  {text + "\"z,25/12/2025\n", "not closed"},
		"other order": {text + "z,12/25/2025\n", "different orders"},
		"cut gzip":    {cut(gzipped(text + text[4:])), "cut short"},
		"cut zstd":    {cut(zstded(text + text[4:])), "cut short"},
		"cut JSON":    {long("", `{"k":"`+filler+`","v":1}`) + `{"k":`, "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			table, err := Open(t.Context(), query, write(t, c.text), Options{})
			if err == nil {
				if _, err = query(t.Context(), "SELECT max(k) || max(v) FROM ("+table.SQL+")"); !table.Misfit(err) {
					t.Fatalf("the query gave %v", err)
				}
				err = table.Resettle(t.Context(), query)
			}
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestLateValuesKeepANamelessColumn(t *testing.T) {
	table := open(t, Options{}, write(t, long("k,", filler+",")+"z,1\n")...)
	if got, err := show(t.Context(), "FROM ("+table.SQL+") WHERE k = 'z'"); got != "k VARCHAR, column1 BIGINT; z|1" {
		t.Errorf("got %s (%v)", got, err)
	}
}

func TestLateKeysAreColumns(t *testing.T) {
	table := open(t, Options{}, write(t, long("", `{"k":"`+filler+`","v":1}`)+`{"v":1.5,"w":true}`)...)
	const want = "k VARCHAR, v DOUBLE, w BOOLEAN; NULL|1.5|true"
	if got, err := show(t.Context(), "FROM ("+table.SQL+") WHERE k IS NULL"); got != want {
		t.Errorf("got %s (%v)", got, err)
	}
}
