package textfile

import (
	"errors"
	"strings"
	"testing"
)

func into(t *testing.T, typ, text string, options Options, retype bool) (string, error) {
	t.Helper()
	options.TempDir = t.TempDir()
	table, err := Open(t.Context(), query, write(t, text), Into(options, &Target{[]Column{{"V", typ}, {"absent", "DATE"}}, retype}))
	if err != nil {
		return "", err
	}
	return show(t.Context(), "SELECT v FROM ("+table.SQL+")")
}

func TestCellsAreParsedAsTheTablesTypes(t *testing.T) {
	for _, c := range []struct{ typ, text, want string }{
		{"DECIMAL(20,8)", "k,v\na,1234567890.12345678\nb,1e-8\nc,NA\n", "1234567890.12345678; 0.00000001; NULL"},
		{"DECIMAL(20,8)", `{"v":1234567890.12345678}{"v":"2.5"}`, "1234567890.12345678; 2.50000000"},
		{"DECIMAL(9,2)", "k,v\na,\"1,2\"\nb,\"3,10\"\n", "1.20; 3.10"},
		{"DECIMAL(9,2)", "k;v\na;1.234,5\nb;(2)\nc;1.200\n", "1234.50; -2.00; 1200.00"},
		{"DECIMAL(9,2)", "k,v\na,1.200\n", "1.20"},
		{"DOUBLE", "k;v\na;1.200\nb;0.5\n", "1.2; 0.5"},
		{"DOUBLE", "k,v\na,1\nb,+2.5\nc,nan\n", "1.0; 2.5; nan"},
		{"FLOAT", "k,v\na,0.1\nb,0.10000000149011612\n", "0.1; 0.1"},
		{"BIGINT", "k,v\na,9007199254740993\nb,3.0\nc,1e3\n", "9007199254740993; 3; 1000"},
		{"BIGINT", "k;v\n1,5;1.200\n", "1200"},
		{"VARCHAR", "k,v\na,1.10\nb,12E3\nc,007\nd,03/04/2025\ne,NA\nf,\"1,2\"\ng,\n", "1.10; 12E3; 007; 03/04/2025; NA; 1,2; NULL"},
		{"VARCHAR", `{"v":1.10}{"v":12E3}{"v":7}{"v":true}{"v":[1]}`, "1.10; 12E3; 7; true; [1]"},
		{"DATE", "k,v\na,\n", "NULL"},
		{"DATE", "k,v\na,25.12.2025\nb,2025-01-02 00:00:00\n", "2025-12-25; 2025-01-02"},
		{"DATE", "k,v\na,infinity\nb,2025-01-02\n", "infinity; 2025-01-02"},
		{"TIMESTAMP", "k,v\na,2025-12-25T10:00:00+02:00\n", "2025-12-25 08:00:00"},
		{"TIMESTAMP_NS", "k,v\na,2025-12-25 10:00:00.123456789\nb,2025-01-02\n", "2025-12-25 10:00:00.123456789; 2025-01-02 00:00:00"},
		{"BOOLEAN", "k,v\na,Y\nb,n\nc,1\n", "true; false; true"},
		{"UUID", "k,v\na,00000000-0000-0000-0000-00000000000A\n", "00000000-0000-0000-0000-00000000000a"},
		{"INTERVAL", "k,v\na,2 days\n", "2 days"},
		{"INTEGER[]", "k,v\na,\"[1,2]\"\n", "[1, 2]"},
		{"BIGINT", "2024,v\n1,2\n", "2"},
	} {
		if got, err := into(t, c.typ, c.text, Options{}, false); err != nil || got != "v "+c.typ+"; "+c.want {
			t.Errorf("%q as %s: got %s (%v), want %s", c.text, c.typ, got, err, c.want)
		}
	}
}

func TestCellsThatATypeWouldChangeAreRefused(t *testing.T) {
	for _, c := range []struct{ typ, fitting, misfit, retyped string }{
		{"DECIMAL(9,2)", "1.25", "1.255", "DOUBLE"},
		{"DECIMAL(9,2)", "1.25", "1e-3", "DOUBLE"},
		{"DECIMAL(4,2)", "1.25", "100", "DOUBLE"},
		{"BIGINT", "1", "1.5", "DOUBLE"},
		{"BIGINT", "1", "007", ""},
		{"BIGINT", "1", "x", ""},
		{"BIGINT", "1", "9223372036854775808", "HUGEINT"},
		{"UTINYINT", "1", "-1", "BIGINT"},
		{"DOUBLE", "1.5", "9007199254740993", "DECIMAL(38,1)"},
		{"FLOAT", "1.5", "16777217", "DOUBLE"},
		{"DATE", "2025-12-25", "2025-12-25 10:00:00", "TIMESTAMP"},
		{"DATE", "2025-12-25", "2025-02-30", ""},
		{"TIMESTAMP", "2025-12-25", "2025-12-25 10:00:00.123456789", "TIMESTAMP_NS"},
		{"TIMESTAMP_S", "2025-12-25", "2025-12-25 10:00:00.5", "TIMESTAMP"},
		{"TIMESTAMP_NS", "2025-12-25", "0001-01-01", "DATE"},
		{"BOOLEAN", "true", "maybe", ""},
	} {
		text := "k,v\n\"a\nb\"," + c.fitting + "\nc," + c.misfit + "\n"
		_, err := into(t, c.typ, text, Options{}, false)
		if got, _ := errors.AsType[*Error](err); !errors.Is(err, ErrMisfit) || got.Line != 4 || got.Column != "v" || got.Value != c.misfit {
			t.Errorf("%s as %s: got %v", c.misfit, c.typ, err)
		}
		if got, err := into(t, c.typ, text, Options{}, true); !strings.HasPrefix(got, "v "+c.retyped+";") && (c.retyped != "" || !errors.Is(err, ErrMisfit)) {
			t.Errorf("%s replacing %s: got %s (%v), want %s", c.misfit, c.typ, got, err, c.retyped)
		}
	}
	for typ, misfit := range map[string]string{"INTEGER[]": "[1.5]", "UUID": "x"} {
		if _, err := into(t, typ, "k,v\na,"+misfit+"\n", Options{}, false); err == nil || !strings.Contains(err.Error(), `column "v": the column is `+typ) {
			t.Errorf("%s as %s: got %v", misfit, typ, err)
		}
	}
	got, err := into(t, "BIGINT", "k,v\na,007\n", Options{ColumnTypes: map[string]string{"v": "BIGINT"}}, false)
	if got != "v BIGINT; 7" {
		t.Errorf("with its type given: got %s (%v)", got, err)
	}
}

// Each of these would mean another number than it does in the file of some other day.
func TestAWriteDoesNotGuessAtThousands(t *testing.T) {
	for _, text := range []string{"k;v\na;1.200\n", "k;v\n0.5;1.200\n", "k\tv\n0,5\t1.200\n", "k\tv\na\t1.200\nb\t0,5\n", "k,v\na,1.200\nb,\"1.200,5\"\n"} {
		_, err := into(t, "DOUBLE", text, Options{}, true)
		if got, ok := errors.AsType[*Error](err); !ok || got.Line != 2 || got.Value != "1.200" || got.Option != OptionDecimal {
			t.Errorf("%q: got %v", text, err)
		}
		if got, err := into(t, "DOUBLE", text, Options{Decimal: ","}, false); !strings.HasPrefix(got, "v DOUBLE; 1200.0") {
			t.Errorf("%q with a decimal comma: got %s (%v)", text, got, err)
		}
	}
}
