package textfile

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

func TestCleanFilesAreReadAsDuckDBReadsThem(t *testing.T) {
	for name, text := range map[string]string{
		"numbers":          "a,b,c,d,e\n1,1.5,1e3,-0,1.234\n-2,2,.5,0,2.345\n,,3.,7,9.999\n",
		"long integers":    "a,b,c,d\n9223372036854775807,9223372036854775808,1,-9223372036854775808\n1,1," + strings.Repeat("9", 45) + ",1\n",
		"codes":            "zip,phone,ip,country\n01234,+4930123,192.168.100.200,NA\n98765,+4940456,192.168.100.201,DE\n",
		"not finite":       "a,b\n1.5,1\nnan,inf\n-Infinity,2\n",
		"booleans":         "a,b,c,d,e\ntrue,TRUE,yes,T,1\nfalse,FALSE,no,F,0\n",
		"dates":            "a,b,c,d\n2025-12-25,2025-12-25 10:00:00,2025-12-25T10:00:00.5Z,10:00\n2024-02-29,2025-01-02 03:04:05.678,2025-01-02T03:04:05+05:30,23:59:59\n",
		"month first":      "a,b\n12/25/2025,x\n01/02/2025,y\n",
		"quotes":           "a,b\n\"x,\"\"y\"\"\",1\n\"two\nlines\",\"2\"\n\"\",3\n5\" disk,4\n",
		"backslashes":      "a,b\n\"x,\\\"y\\\" z\",1\n\"w\",2\n",
		"single quotes":    "a,b\n'x,y',1\n'z',2\n",
		"spaces in text":   "a,b\n1, ly final\n2,quick deps \n3,plain\n",
		"names":            "a,A,,a, b ,\"c,d\",c0,t\n1,2,3,4,5,6,7,8\n",
		"header with line": "\"a\nb\",c\n1,2\n",
		"all text":         "a,b\nx,y\n",
		"header alone":     "a,b\n",
		"empty column":     "a,b\n1,\n2,\n",
		"one column":       "a\n1\n\n2\n",
		"tabs":             "a\tb\nx, y\t1.234\n\"Al\" Smith\t2.345\n",
		"pipes":            "a|b\nx,y|1\nz|2",
		"CRLF":             "\ufeffa,b\r\n1,\"x\r\ny\"\r\n\r\n2,z\r\n",
		"a firm":           "firm,n\nTotal,1\nShell,2\n",
		"JSON Lines":       `{"a":1,"b":"x","c":{"d":[1.5]},"e":"2025-12-25","f":"7"}` + "\n\n" + `{"b":null,"a":2,"g":true,"h":"2025-12-25T10:00:00Z","i":1.234}`,
		"JSON from Python": `{"a": NaN, "b": "\"NaN", "c": "1.2.10"}` + "\n" + `{"a": -Infinity}` + "\n" + `{"a": 1}`,
		"JSON indented":    "{\n \"a\": 1\n}\n{\"a\": 2} {\"a\": 3}",
		"JSON array":       "[\n {\"a\": 1,\n  \"it's\": \"NA\"},\n {\"a\": 2.5}\n]\n",
	} {
		t.Run(name, func(t *testing.T) {
			path, reader := write(t, text)[0], "read_csv"
			if strings.HasPrefix(name, "JSON") {
				reader = "read_json"
			}
			table := open(t, Options{}, path)
			expect(t, table, must(show(t.Context(), "FROM "+reader+"("+literal(path)+")")), "")
			if !strings.Contains(table.SQL, path) {
				t.Error("it was copied")
			}
		})
	}
}

func TestRealFilesAreReadAsDuckDBReadsThem(t *testing.T) {
	corpus := os.Getenv("DUCKSPLIT_CORPUS")
	if corpus == "" {
		t.Skip("DUCKSPLIT_CORPUS is not set")
	}
	for _, name := range []string{"weather.csv", "pollster-ratings.csv"} {
		path := filepath.Join(corpus, "real", name)
		if must(show(t.Context(), open(t, Options{}, path).SQL)) != must(show(t.Context(), "FROM "+literal(path))) {
			t.Errorf("%s differs", name)
		}
	}
}

func TestSavedFormsGiveTheCleanResult(t *testing.T) {
	const (
		clean = "city,day,rain,n\nZürich,2025-12-25,1234.5,3\nNA,2025-01-02,,-4000\n"
		want  = "city VARCHAR, day DATE, rain DOUBLE, n BIGINT; Zürich|2025-12-25|1234.5|3; NA|2025-01-02|NULL|-4000"
		lines = `{"city":"Zürich","day":"2025-12-25","rain":1234.5,"n":3}` + "\n" + `{"city":"NA","day":"2025-01-02","rain":null,"n":-4000}` + "\n"
	)
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	days := func(first, second string) string { return with("2025-12-25", first, "2025-01-02", second) }
	for name, c := range map[string]struct{ text, note string }{
		"decimal commas":     {with(",", ";", ".", ","), ""},
		"quoted decimals":    {with("1234.5", `"1.234,5"`), ""},
		"thousands":          {with("1234.5", `"1,234.5"`, "4000", `4'000`), ""},
		"thousands shown":    {with(",", ";", "1234.5", "1.234,5", "4000", "4.000"), "taken for thousands"},
		"thousands spaces":   {with("1234.5", "1\u202f234.5", "4000", "4 000"), ""},
		"brackets":           {with("-4000", "(4000)"), ""},
		"minus sign":         {with("-4000", "−4000"), ""},
		"trailing minus":     {with("-4000", "4000-"), ""},
		"CR":                 {with("\n", "\r"), ""},
		"mixed line ends":    {with("3\n", "3\r\n"), ""},
		"UTF-16":             {encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), with(",", "\t", "\n", "\r\n")), ""},
		"gzip":               {gzipped(clean), ""},
		"zstd":               {zstded(clean), ""},
		"sep line":           {"sep=;\n" + with(",", ";"), ""},
		"blank lines":        {"\n" + with("\n", "\n\n"), ""},
		"bare delimiters":    {with("3\n", "3\n,,,\n  \n") + ",,,\n", "line 3: blank rows, rules, comments or repeated headers were left out"},
		"empty columns":      {with("\n", ",,\n"), ""},
		"trailing delimiter": {with("3\n", "3,\n", "00\n", "00,\n"), ""},
		"longer header":      {with("n\n", "n,\n"), ""},
		"title":              {"Rain, by city\n\n" + clean, "above line 3 were taken for a title"},
		"group names":        {"Where,,Weather,\n" + clean, "above line 2"},
		"units":              {with("n\n", "n\n,,mm,-\n"), `line 2, value "mm": the row was taken for the columns' units`},
		"padded title":       {"Rain,,,\nMade,2025-12-25,,\n" + clean, "above line 3"},
		"comments":           {with("3\n", "3\n# checked\n"), "comments"},
		"repeated header":    {with("3\n", "3\ncity,day,rain,n\n"), "repeated headers"},
		"padding":            {with(",", " , ", "Zürich", `"Zürich"`), ""},
		"padded number":      {with(",3", ",\u00a03 "), ""},
		"totals":             {clean + "Total,,1234.5,-3997\n", `line 4, value "Total": the rows from here on`},
		"footnotes":          {clean + "\nMeasured at noon\nSource: gauges\n", "line 5"},
		"NA":                 {with(",,", ",NA,"), `line 3, column "rain", value "NA"`},
		"#N/A":               {with(",,", ",#N/A,"), "read as NULL"},
		"dash":               {with(",,", ", - ,"), "read as NULL"},
		"dots":               {days("25.12.2025", "2.1.2025"), ""},
		"day first":          {days("25/12/2025", "02/01/2025"), ""},
		"month first":        {days("12/25/2025", "1/2/2025"), ""},
		"year first":         {days("2025/12/25", "2025/1/2"), ""},
		"month names":        {days("25 Dec 2025", `"January 2, 2025"`), ""},
		"some ISO":           {days("2025-12-25", "02-JAN-2025"), ""},
		"short years":        {days("25.12.25", "02.01.25"), "two digits"},
		"JSON":               {lines, ""},
		"JSON gzip":          {gzipped(lines), ""},
		"JSON marked":        {"\ufeff" + strings.ReplaceAll(lines, "\n", "\r\n"), ""},
		"JSON UTF-16":        {encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), lines), ""},
		"JSON NA":            {strings.Replace(lines, "null", `"N/A"`, 1), `line 2, column "rain"`},
		"JSON dates":         {strings.NewReplacer("2025-12-25", "25-12-2025", "2025-01-02", "02-01-2025").Replace(lines), ""},
	} {
		t.Run(name, func(t *testing.T) { expect(t, open(t, Options{}, write(t, c.text)...), want, c.note) })
	}
}

func TestValuesAndOptions(t *testing.T) {
	for name, c := range map[string]struct {
		text       string
		options    Options
		want, note string
	}{
		"AM and PM":         {text: "a,b\n12/25/2025 1:05 PM,12:30 am\n1/2/2025 12:00:09 AM,1:00 PM\n", want: "a TIMESTAMP, b TIME; 2025-12-25 13:05:00|00:30:00; 2025-01-02 00:00:09|13:00:00"},
		"stray cell":        {text: "a,b\n1,x\n2,y\n3o,z\n", want: "a VARCHAR, b VARCHAR; 1|x; 2|y; 3o|z", note: `line 4, column "a", value "3o": the column is text`},
		"no such day":       {text: "a\n2025-02-28\n2025-02-30\n", want: "a VARCHAR; 2025-02-28; 2025-02-30", note: "line 3"},
		"mixed marks":       {text: "a;b\n1,5;x\n2.5;y\n3,5;z\n", want: "a VARCHAR, b VARCHAR; 1,5|x; 2.5|y; 3,5|z", note: `value "2.5"`},
		"a list":            {text: "a,b\n\"1,2\",1.5\n3,2\n", want: "a VARCHAR, b DOUBLE; 1,2|1.5; 3|2.0", note: "the column is text"},
		"units":             {text: "a,b\n81%,x\n7.5%,y\n", want: "a VARCHAR, b VARCHAR; 81%|x; 7.5%|y"},
		"lone decimals":     {text: "a\n1,5\n2,25\n", want: "a DOUBLE; 1.5; 2.25"},
		"lakhs":             {text: "a\tb\n12,34,567\tx\n", want: "a BIGINT, b VARCHAR; 1234567|x"},
		"long, with NA":     {text: "a,b\n12345678901234567890123,x\nNA,y\n", want: "a HUGEINT, b VARCHAR; 12345678901234567890123|x; NULL|y", note: "NULL"},
		"long, in JSON":     {text: `{"a":123456789012345678901234}`, want: "a HUGEINT; 123456789012345678901234"},
		"long, fractions":   {text: "a\n9007199254740993\n3.0\n", want: "a DECIMAL(38,1); 9007199254740993.0; 3.0", note: "a DOUBLE would round this"},
		"long decimals":     {text: "a;b\n1.234.567.890,12345678;x\n", want: "a DECIMAL(38,8), b VARCHAR; 1234567890.12345678|x", note: "would round"},
		"early years":       {text: "a,b\n0001-01-01,25/12/0900\n9999-12-31,26/12/2025\n", want: "a DATE, b DATE; 0001-01-01|0900-12-25; 9999-12-31|2025-12-26"},
		"far and fine":      {text: "a\n0001-01-01 00:00:00\n2025-12-25 10:00:00.1234567\n", want: "a VARCHAR; 0001-01-01 00:00:00; 2025-12-25 10:00:00.1234567", note: "no type holds"},
		"addresses":         {text: "a\n10.120.130.140\n192.168.100.200\n", want: "a VARCHAR; 10.120.130.140; 192.168.100.200"},
		"many decimals":     {text: "a\n0.1234567890123456789012345\n", want: "a DECIMAL(38,25); 0.1234567890123456789012345", note: "would round"},
		"dashes":            {text: "a,b\nx,y\n---,---\n", want: "a VARCHAR, b VARCHAR; x|y; ---|---"},
		"a rule":            {text: "a,b\n---,---\nx,1\n", want: "a VARCHAR, b BIGINT; x|1", note: "rules"},
		"copied, no header": {text: "\"x\r\ny\",1\rz,2\r", want: "column0 VARCHAR, column1 BIGINT; x\r\ny|1; z|2", note: "read as data"},
		"printed doubles":   {text: "a\n0.30000000000000004\n1.000000000000000056e-01\n", want: "a DOUBLE; 0.30000000000000004; 0.1"},
		"beyond any type":   {text: "a\n1e999\n1\n", want: "a VARCHAR; 1e999; 1", note: "no type holds both this value"},
		"JSON decimals":     {text: `{"a":9007199254740993}{"a":3.0}`, want: "a DECIMAL(38,1); 9007199254740993.0; 3.0", note: "would round"},
		"nested decimals": {text: `{"a":{"x":[9007199254740993,3.0],"y":1.5,"z":9007199254740993}}`, note: "read as text",
			want: `a STRUCT(x VARCHAR[], y DOUBLE, z BIGINT); {'x': [9007199254740993, 3.0], 'y': 1.5, 'z': 9007199254740993}`},
		"JSON mixed":        {text: `{"a":"x"}{"a":0.1234567890123456789}`, want: `a JSON; "x"; "0.1234567890123456789"`},
		"JSON blank":        {text: `{"a":""}{"a":1e3}`, want: "a DOUBLE; NULL; 1000.0"},
		"names, not NaN":    {text: "a,b\nNan,Infinity\n", want: "a VARCHAR, b VARCHAR; Nan|Infinity"},
		"nested times":      {text: `{"a":["2025-12-25T10:00:00.123456789"]}`, want: "a VARCHAR[]; ['2025-12-25T10:00:00.123456789']"},
		"nanoseconds":       {text: "a,b\n2025-12-25 10:00:00.1234567,10:00:00.1234560\n", want: "a TIMESTAMP_NS, b TIME; 2025-12-25 10:00:00.1234567|10:00:00.123456"},
		"some offsets":      {text: "a\n2025-12-25 10:00Z\n2025-12-25 10:00\n", want: "a VARCHAR; 2025-12-25 10:00Z; 2025-12-25 10:00", note: "no offset"},
		"not booleans":      {text: "sex,country\nF,NO\nF,NO\n", want: "sex VARCHAR, country VARCHAR; F|NO; F|NO"},
		"versions":          {text: "a\n1.2.10\n1.3.11\n", want: "a VARCHAR; 1.2.10; 1.3.11"},
		"hexadecimal":       {text: "a\n0x01\n0x1\n", want: "a VARCHAR; 0x01; 0x1"},
		"quoted words":      {text: "a,b\n'x',1\ny,2\n", want: "a VARCHAR, b BIGINT; 'x'|1; y|2"},
		"spaced column":     {text: "a,b\n1, x\n2, y\n3, z\n", want: "a BIGINT, b VARCHAR; 1| x; 2| y; 3| z"},
		"one sum by chance": {text: "a,b,c\nShell,120,1\nBP,95,0\nTotal,88,1\n", want: "a VARCHAR, b BIGINT, c BIGINT; Shell|120|1; BP|95|0; Total|88|1", note: "was kept"},
		"sparse last row":   {text: "a,b\nOslo,1\n\nNew York,\n", want: "a VARCHAR, b BIGINT; Oslo|1; New York|NULL"},
		"lists":             {"a,b\n\"1,2\",x\n\"3,10\",y\n", Options{Decimal: "."}, "a VARCHAR, b VARCHAR; 1,2|x; 3,10|y", "the column is text"},
		"not lists":         {"a,b\n\"1,2\",x\n\"3,10\",y\n", Options{Decimal: ","}, "a DOUBLE, b VARCHAR; 1.2|x; 3.1|y", ""},
		"Polish":            {encoded(charmap.Windows1250, "miasto\nŁódź\n"), Options{Encoding: "windows-1250"}, "miasto VARCHAR; Łódź", ""},
		"JSON encoding":     {encoded(charmap.Windows1252, `{"a":"é"}`), Options{Encoding: "latin1"}, "a VARCHAR; é", ""},
		"mark over flag":    {"\ufeffa\né\n", Options{Encoding: "latin1"}, "a VARCHAR; é", ""},
		"unmarked UTF-16":   {encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), "a\né\n"), Options{Encoding: "utf-16be"}, "a VARCHAR; é", ""},
		"order shown":       {text: "a,b\n03/04/2025,25/04/2025\n", want: "a DATE, b DATE; 2025-04-03|2025-04-25", note: "order of another column's"},
		"no header":         {text: "1,x\n2,y\n", want: "column0 BIGINT, column1 VARCHAR; 1|x; 2|y", note: "read as data"},
		"a firm, last":      {text: "a,b\nBP,1\nEni,2\nTotal,7\n", want: "a VARCHAR, b BIGINT; BP|1; Eni|2; Total|7", note: "was kept"},
		"index column":      {text: ",a\n0,x\n1,y\n", want: "column0 BIGINT, a VARCHAR; 0|x; 1|y"},
		"apostrophes":       {text: "a,b\n't Zand,1\nboys',2\n", want: "a VARCHAR, b BIGINT; 't Zand|1; boys'|2"},
		"some times":        {text: "a\n2025-12-25\n2025-12-25 10:00\n", want: "a TIMESTAMP; 2025-12-25 00:00:00; 2025-12-25 10:00:00"},
		"lines in cells":    {text: "\"a\nb\",c\r\n\"x\r\ny\",2\r\n", want: "a\nb VARCHAR, c BIGINT; x\r\ny|2"},
		"named units":       {text: "a,b\n5.0 min,x\n7 min,y\n", want: "a VARCHAR, b VARCHAR; 5.0 min|x; 7 min|y"},
		"day numbers":       {text: "date\n45000\n", want: "date BIGINT; 45000"},
		"nested dates":      {text: `{"a":{"DATE,":"25-12-25"}}`, want: `a STRUCT("DATE," VARCHAR); {'DATE,': 25-12-25}`},
		"lone backslash":    {text: `a,b` + "\n" + `"x\"y","C:\data"`, want: `a VARCHAR, b VARCHAR; x"y|C:\data`},
		"hex and decimal":   {text: "a\n0x1F\n1.5\n", want: "a VARCHAR; 0x1F; 1.5", note: "the column is text"},
		"bzip2":             {text: "\x42\x5a\x68\x39\x31\x41\x59\x26\x53\x59\xbf\x87\x40\x7f\x00\x00\x03\x59\x00\x00\x10\x00\x04\x30\x00\x30\x00\x20\x00\x30\xc0\x08\x69\xb2\x88\x23\x27\x8b\xb9\x22\x9c\x28\x48\x5f\xc3\xa0\x3f\x80", want: "a BIGINT, b BIGINT; 1|2"},
		"date format":       {"a\n03/04/2025\n", Options{DateFormat: "%m/%d/%Y"}, "a DATE; 2025-03-04", ""},
		"unknown format":    {"a,b\n20250304,17\n", Options{DateFormat: "%Y%m%d"}, "a DATE, b BIGINT; 2025-03-04|17", ""},
		"decimal comma":     {"a;b\n1.234;1,234\n", Options{Decimal: ","}, "a BIGINT, b DOUBLE; 1234|1.234", ""},
		"decimal point":     {"a;b\n1.234;1,234\n", Options{Decimal: "."}, "a DOUBLE, b BIGINT; 1.234|1234", ""},
		"header":            {"a,2024\nx,1\n", Options{Header: new(true)}, "a VARCHAR, 2024 BIGINT; x|1", ""},
		"header off":        {"a\nb\n", Options{Header: new(false)}, "column0 VARCHAR; a; b", ""},
		"skip":              {"\"x,y\na,b\n1,2\n3,4\n", Options{SkipRows: new(1), SkipFooter: new(1)}, "a BIGINT, b BIGINT; 1|2", ""},
		"keep totals":       {"a,b\nx,1\ny,2\nTotal,3\n", Options{SkipFooter: new(0)}, "a VARCHAR, b BIGINT; x|1; y|2; Total|3", ""},
		"pad rows":          {"a,b\n1,2\n3\n4,5\n", Options{PadRows: true}, "a BIGINT, b BIGINT; 1|2; 3|NULL; 4|5", ""},
		"null":              {"a,b\n-999,?\n1,x\n", Options{Null: []string{"-999", "?"}}, "a BIGINT, b VARCHAR; NULL|NULL; 1|x", ""},
		"delimiter":         {"a:b\n\"1:2\n", Options{Delimiter: ":", Quote: "none"}, "a VARCHAR, b BIGINT; \"1|2", ""},
		"encoding":          {encoded(japanese.ShiftJIS, "市,n\n東京,1\n"), Options{Encoding: "shift_jis"}, "市 VARCHAR, n BIGINT; 東京|1", ""},
		"accents":           {"É,é\n1,2\n", Options{ColumnTypes: map[string]string{"é": "text"}}, "É BIGINT, é VARCHAR; 1|2", ""},
		"types": {"a;b;c\n1,10;007;NA\n", Options{ColumnTypes: map[string]string{"A": "numeric(9,2)", "b": "int", "c": "text"}},
			"a DECIMAL(9,2), b INTEGER, c VARCHAR; 1.10|7|NA", ""},
	} {
		t.Run(name, func(t *testing.T) { expect(t, open(t, c.options, write(t, c.text)...), c.want, c.note) })
	}
}

func TestAFirstRowOfWordsIsData(t *testing.T) {
	got, err := show(t.Context(), open(t, Options{}, write(t, "a,b,c\nunknown,n/a,tbd\n1,2,3\n4,5,6\n")...).SQL)
	if want := "a VARCHAR, b BIGINT, c VARCHAR; unknown|NULL|tbd; 1|2|3; 4|5|6"; got != want {
		t.Errorf("got %s (%v), want %s", got, err, want)
	}
}

func TestErrorsNameThePlaceAndTheOption(t *testing.T) {
	packed := gzipped(strings.Repeat("1,2\n", 1000))
	for name, c := range map[string]struct {
		text    string
		options Options
		want    Note // whose Cause is a part of the cause
	}{
		"date order":     {text: "a,b\nx,01/01/2025\ny,03/04/2025\n", want: Note{Line: 3, Column: "b", Value: "03/04/2025", Cause: "day first or month first", Option: OptionDateFormat}},
		"year order":     {text: "a\n25-12-24\n", want: Note{Line: 2, Column: "a", Value: "25-12-24", Cause: "day first or year first", Option: OptionDateFormat}},
		"mixed orders":   {text: "a\n25/12/2025\n12/26/2025\n", want: Note{Line: 3, Column: "a", Value: "12/26/2025", Cause: "different orders", Option: OptionDateFormat}},
		"wrong format":   {"a\n25/12/2025\n", Options{DateFormat: "%m/%d/%Y"}, Note{Line: 2, Column: "a", Value: "25/12/2025", Cause: "another than the format has", Option: OptionDateFormat}},
		"1.234":          {text: "a;b\nx;1.234\n", want: Note{Line: 2, Column: "b", Value: "1.234", Cause: "decimals or thousands", Option: OptionDecimal}},
		"1,234":          {text: "a,b\nx,\"1,234\"\n", want: Note{Line: 2, Column: "b", Value: "1,234", Cause: "decimals or thousands", Option: OptionDecimal}},
		"short row":      {text: "a,b,c\n\"x\ny\",2,3\n4,5\n6,7,8\n", want: Note{Line: 4, Value: "4", Cause: "has 2 fields", Option: OptionPadRows}},
		"cut short":      {text: "a,b\nxx,2\nyy,3\nz", want: Note{Line: 4, Value: "z", Cause: "has 1 field,", Option: OptionPadRows}},
		"no comment":     {text: "a,b\n#1,2\n#2\n", want: Note{Line: 3, Value: "#2", Cause: "has 1 field,", Option: OptionPadRows}},
		"long row":       {text: "a,b\n1,2\n3,4,5\n6,7\n", want: Note{Line: 3, Value: "3", Cause: "has 3 fields", Option: OptionDelimiter}},
		"short header":   {text: "a,b\nx,y,z\nu,v,w\n", want: Note{Line: 2, Value: "x", Cause: "has 3 fields", Option: OptionDelimiter}},
		"open quote":     {text: "a,b\n1,\"x\n2,y\n", want: Note{Line: 2, Value: `"x`, Cause: "not closed", Option: OptionQuote}},
		"two encodings":  {text: "a\né\n\xe9\n", want: Note{Line: 3, Value: "\xe9", Cause: "not UTF-8", Option: OptionEncoding}},
		"Polish":         {text: encoded(charmap.Windows1250, "a\nŁ\n"), want: Note{Line: 2, Value: "\xa3", Cause: "not UTF-8", Option: OptionEncoding}},
		"JSON bytes":     {text: "{\"a\":1}\n{\"a\":\"\xe9\"}", want: Note{Line: 2, Value: "{\"a\":\"\xe9\"}", Cause: "not UTF-8", Option: OptionEncoding}},
		"wrong encoding": {"a\n\x81\n", Options{Encoding: "shift_jis"}, Note{Line: 2, Value: "\ufffd", Cause: "its encoding lacks", Option: OptionEncoding}},
		"unmarked":       {text: encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "a,b\n1,2\n"), want: Note{Cause: "not UTF-8 text", Option: OptionEncoding}},
		"lists":          {text: "a,b\nx,\"1,2\"\ny,\"3,10\"\n", want: Note{Line: 2, Column: "b", Value: "1,2", Cause: "or a list", Option: OptionDecimal}},
		"lone lists":     {text: "a\n\"1,2\"\n", want: Note{Line: 2, Column: "a", Value: "1,2", Cause: "or a list", Option: OptionDecimal}},
		"century":        {text: "a\n25/12/55\n", want: Note{Line: 2, Column: "a", Value: "25/12/55", Cause: "1900s or the 2000s", Option: OptionDateFormat}},
		"totals":         {text: "a,b\nx,1\ny,2\nTotal,3\n", want: Note{Line: 4, Value: "Total", Cause: "may be data", Option: OptionSkipFooter}},
		"some totals":    {text: "a,b,c\nx,1,4\ny,2,6\nTotal,3,5\n", want: Note{Line: 4, Value: "Total", Cause: "may be data", Option: OptionSkipFooter}},
		"footnote":       {text: "a,b\nx,1\n\nAcme and Sons,\n", want: Note{Line: 4, Value: "Acme and Sons", Cause: "may be data", Option: OptionSkipFooter}},
		"title":          {text: "name,\nAnn,Oslo\nBob,Rome\n", want: Note{Line: 1, Value: "name", Cause: "may be a title", Option: OptionSkipRows}},
		"given type":     {"a\n1\nx\n", Options{ColumnTypes: map[string]string{"a": "INT"}}, Note{Line: 3, Column: "a", Value: "x", Cause: "INTEGER", Option: OptionNull}},
		"no column":      {"a\n1\n", Options{ColumnTypes: map[string]string{"b": "INT"}}, Note{Column: "b", Cause: "no such column", Option: OptionColumnType}},
		"empty":          {text: "", want: Note{Cause: "empty"}},
		"blank":          {text: "\ufeff\n \n", want: Note{Cause: "empty"}},
		"junk":           {text: "\x7fELF\x02\x01\x01\x00\x00\x00", want: Note{Cause: "not UTF-8 text", Option: OptionEncoding}},
		"workbook":       {text: "PK\x03\x04", want: Note{Cause: "save it as CSV"}},
		"cut gzip":       {text: packed[:len(packed)-9], want: Note{Cause: "cut short"}},
		"many columns":   {text: strings.Repeat("a,", maxColumns), want: Note{Line: 1, Cause: "limit of 16384"}},
		"cut JSON":       {text: "{\"a\":1}\n\n{\"a\":", want: Note{Line: 3, Cause: "cut short", Option: OptionFormat}},
		"open array":     {text: "[{\"a\":1}", want: Note{Line: 1, Cause: "not closed", Option: OptionFormat}},
		"twin keys":      {text: `{"a":1}{"A":2}`, want: Note{Line: 1, Column: "A", Cause: "only in case"}},
		"no object":      {text: "{\"a\":1}\n2\n", want: Note{Line: 2, Cause: "object", Option: OptionFormat}},
	} {
		t.Run(name, func(t *testing.T) {
			paths := write(t, c.text)
			_, err := Open(t.Context(), query, paths, c.options)
			got, ok := errors.AsType[*Error](err)
			if !ok || !strings.Contains(got.Cause, c.want.Cause) {
				t.Fatalf("got %v, want %q", err, c.want.Cause)
			}
			if c.want.File, c.want.Cause, c.want.Advice = paths[0], got.Cause, got.Advice; got.Note != c.want {
				t.Errorf("got  %#v\nwant %#v", got.Note, c.want)
			}
		})
	}
}

func TestBadOptionsAreRefused(t *testing.T) {
	for want, options := range map[Option]Options{
		OptionFormat: {Format: "xml"}, OptionEncoding: {Encoding: "morse"}, OptionDelimiter: {Delimiter: "::"},
		OptionDecimal: {Decimal: ";"}, OptionSkipRows: {SkipRows: new(-1)}, OptionDateFormat: {DateFormat: "%Q"},
		OptionColumnType: {ColumnTypes: map[string]string{"a": "INT), (1"}},
	} {
		_, err := Open(t.Context(), query, write(t, "a\n1\n"), options)
		if got, ok := errors.AsType[*Error](err); !ok || got.Option != want {
			t.Errorf("%s: got %v", want, err)
		}
	}
}

func TestNotesNameFlagsAndQuoteTheInput(t *testing.T) {
	n := Note{"f.csv", 2, "a", "\x1b[2J", "it is odd", OptionNull, "to it"}
	const want = `"f.csv", line 2, column "a", value "\x1b[2J": it is odd; set --null to it`
	if got := n.Naming(func(o Option) string { return "--" + string(o) }); got != want {
		t.Errorf("got %s", got)
	}
}

func TestSeveralFiles(t *testing.T) {
	table := open(t, Options{}, write(t, "a,b\n1,03/04/2025\n", "a,b\r\n2,04/05/2025\r\n", "B;a;\r\n25/04/2025;2,5;\r\n", gzipped("a,b\n"))...)
	expect(t, table, "a DOUBLE, b DATE; 1.0|2025-04-03; 2.0|2025-05-04; 2.5|2025-04-25", "")
	table = open(t, Options{}, write(t, `{"a":1}`, gzipped(`[{"b":"x","a":1.5}]`))...)
	expect(t, table, "a DOUBLE, b VARCHAR; 1.0|NULL; 1.5|x", "")
	for _, second := range []string{"a,c\n1,2\n", "a\n1\n", "a,b,c\n1,2,3\n", `{"a":1,"b":2}`} {
		paths := write(t, "a,b\n1,2\n", second)
		_, err := Open(t.Context(), query, paths, Options{})
		if got, ok := errors.AsType[*Error](err); !ok || got.File != paths[1] {
			t.Errorf("with %q: got %v", second, err)
		}
	}
}

func TestFoldersAreColumns(t *testing.T) {
	for _, texts := range [][2]string{{"a\n1\n", "a\r2\r"}, {`{"a":1}`, `{"a":2}`}} {
		var paths []string
		for i, folder := range []string{"y=2025/m=01/d=2025-01-02/z=a%20'b", "y=NULL/m=12/d=2025-01-03/z=1"} {
			paths = append(paths, filepath.Join(t.TempDir(), folder, "part"))
			must(0, os.MkdirAll(filepath.Dir(paths[i]), 0o700))
			must(0, os.WriteFile(paths[i], []byte(texts[i]), 0o600))
		}
		expect(t, open(t, Options{}, paths...), "a BIGINT, d DATE, m VARCHAR, y BIGINT, z VARCHAR; 1|2025-01-02|01|2025|a 'b; 2|2025-01-03|12|NULL|1", "")
	}
}

func TestFoldersAreReadAsDuckDBReadsThem(t *testing.T) {
	for _, folders := range [][2]string{
		{"k=", "k=x"}, {"k=", "k=1"}, {"k=NULL", "k=x"}, {"k=null", "k=x"}, {"k=__HIVE_DEFAULT_PARTITION__", "k=x"}, {"k=NULL", "k=null"}, {"k=", "k="},
		{"k=%4EULL", "k=x"}, {"k=2025-01-02 03%3A04%3A05", "k=2025-01-03"}, {"k=2025-1-2", "k=2025-01-03"}, {"k=-1", "k=1.5"}, {"é=1", "é=2"}, {"a=5", "a=6"}, {"k=1/k=2", "k=3/k=4"},
		{"A=x", "A=y"}, {"k=1/j=2", "k=3"}, {"k=1", "other"}, {"k=0x1F", "k=2"}, {"k=%31", "k=2"}, {"k=a+b%", "k=%zz%41"}, {"k=[a]*", "k=[a]b"}, {`x\k=1`, `x\k=2`},
	} {
		var paths []string
		for _, folder := range folders {
			path := filepath.Join(t.TempDir(), folder, "part")
			must(0, os.MkdirAll(filepath.Dir(path), 0o700))
			must(0, os.WriteFile(path, []byte("a,É\n1,2\n"), 0o600))
			paths = append(paths, path)
		}
		note := ""
		if strings.EqualFold(folders[0][:2], "a=") {
			note = "the file's own are left out"
		}
		expect(t, open(t, Options{}, paths...), must(show(t.Context(), "FROM read_csv(["+literals(each.Of(paths, sqltext.ExactPath))+"])")), note)
	}
}

func TestOddPathsAndNamesStayText(t *testing.T) {
	dir := t.TempDir()
	must(0, os.WriteFile(filepath.Join(dir, "x1"), []byte("wrong\n"), 0o600))
	for _, name := range []string{"x*", "x?", "x[1]", `it's "x"`, `x\*`, "x.gz"} {
		path := filepath.Join(dir, name)
		must(0, os.WriteFile(path, []byte("\"a\"\"') --\",%s\n1,NA\n2,3\n"), 0o600))
		expect(t, open(t, Options{}, path), `a"') -- BIGINT, %s BIGINT; 1|NULL; 2|3`, "NULL")
	}
}

func TestStreamsLeaveNothingBehind(t *testing.T) {
	options := Options{TempDir: t.TempDir()}
	table := must(Read(t.Context(), query, "standard input", strings.NewReader(gzipped("Title\na;b\n1,5;x\n")), options))
	expect(t, table, "a DOUBLE, b VARCHAR; 1.5|x", `"standard input", line 1`)
	must(0, table.Close())
	if _, err := Read(t.Context(), query, "standard input", strings.NewReader("a\n03/04/2025\n"), options); err == nil {
		t.Error("an ambiguous date was read")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Read(ctx, query, "standard input", strings.NewReader("a\n"), options); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled: got %v", err)
	}
	if _, err := Open(t.Context(), query, []string{filepath.Join(options.TempDir, "absent")}, options); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent: got %v", err)
	}
	if left := must(os.ReadDir(options.TempDir)); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestLongRows(t *testing.T) {
	table := open(t, Options{}, write(t, "a,b\n1,"+strings.Repeat("x", 3<<20)+"\n")...)
	if got := must(query(t.Context(), "SELECT CAST(length(b) AS VARCHAR) FROM ("+table.SQL+")")); got[0][0] != fmt.Sprint(3<<20) {
		t.Errorf("the length is %v", got)
	}
	_, err := Open(t.Context(), query, write(t, "a,b\n1,"+strings.Repeat("x", maxRowBytes)), Options{})
	if err == nil || !strings.Contains(err.Error(), "line 2: the row is longer than the limit") {
		t.Errorf("got %v", err)
	}
}
