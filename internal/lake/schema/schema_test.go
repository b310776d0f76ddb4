package schema

import (
	"database/sql"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
)

func newScratch(t *testing.T) *duck.Scratch {
	db, err := catalog.Open(catalog.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	scratch, err := db.NewScratch(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(scratch.Close)
	return scratch
}

// evaluator returns a function by which DuckDB gives the text of an expression of x.
func evaluator(t *testing.T, scratch *duck.Scratch) func(expr, x string) (string, error) {
	return func(expr, x string) (string, error) {
		rows, err := scratch.Texts(t.Context(), fmt.Sprintf("SELECT CAST(%s AS VARCHAR) FROM (SELECT %s AS x)", expr, x))
		if err != nil {
			return "", err
		}
		return rows[0][0].String, nil
	}
}

func TestTypesOfFields(t *testing.T) {
	nested := func(name, child string) duck.Field {
		return duck.Field{Type: name, Children: []duck.Field{{Name: "a b", Type: child}}}
	}
	for _, c := range []struct {
		field duck.Field
		want  string // empty for a refusal
	}{
		{duck.Field{Type: "UTINYINT"}, "UTINYINT"}, {duck.Field{Type: "HUGEINT"}, "DECIMAL(38,0)"}, {duck.Field{Type: "ENUM"}, "VARCHAR"},
		{nested("LIST", "DECIMAL(9,2)"), "DECIMAL(9,2)[]"}, {nested("STRUCT", "DATE"), `STRUCT("a b" DATE)`},
		{duck.Field{Type: "TIMETZ"}, ""}, {duck.Field{Type: "BIT"}, ""}, {nested("LIST", "INTERVAL"), ""},
	} {
		if got, err := TypeOf(c.field); (err != nil) != (c.want == "") || err == nil && got.SQL() != c.want {
			t.Errorf("%+v is stored as %s: %v", c.field, got.SQL(), err)
		}
	}
}

func TestConversionChangesNoValue(t *testing.T) {
	scope := newScratch(t).NewScope()
	defer scope.Close()
	evaluate := evaluator(t, scope.Scratch)
	for _, c := range []struct{ from, value, to, want string }{
		{"BIGINT", "127", "int8", "127"},
		{"BIGINT", "128", "int8", "cannot hold"},
		{"INTEGER", "-1", "uint64", "cannot hold"},
		{"DOUBLE", "1.5", "int64", "cannot hold"},
		{"BIGINT", "9007199254740993", "float64", "cannot hold"},
		{"VARCHAR", "2024-02-29", "date", "2024-02-29"},
		{"VARCHAR", "2024-02-29 10:00", "date", "cannot hold"},
		{"VARCHAR", "7", "int64", "incompatible"},
		{"INTERVAL", "25 hours", "interval", "Parquet keeps neither"},
	} {
		var mistyped atomic.Bool
		note := scope.Notify(func(int) { mistyped.Store(true) })
		got, err := evaluate(Column{Name: "c", Type: Type{Name: c.to}}.Convert("x", duck.Field{Type: c.from}, note), fmt.Sprintf("CAST('%s' AS %s)", c.value, c.from))
		refused := c.want != c.value
		if refused != (err != nil) || !strings.Contains(fmt.Sprint(got, err), c.want) || mistyped.Load() != (c.want == "incompatible") {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

// The hashes are the examples in the appendix of Iceberg's specification, whose transform DuckLake has taken.
func TestBucketsAreMurmur3(t *testing.T) {
	const buckets = 1<<31 - 1
	evaluate := evaluator(t, newScratch(t))
	for _, c := range []struct {
		kind, value string
		hash        int32
	}{
		{"int32", "34", 2017239379}, {"date", "DATE '2017-11-16'", -653330422}, {"timestamp", "TIMESTAMP '2017-11-16 22:31:08'", -2047944441},
		{"varchar", "'iceberg'", 1210000089}, {"blob", `BLOB '\x00\x01\x02\x03'`, -188683207},
	} {
		key := PartitionKey{Column: 1, Name: "x", Transform: fmt.Sprintf("bucket(%d)", buckets)}
		expr, err := key.Text([]Column{{ID: 1, Name: "x", Type: Type{Name: c.kind}}})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := evaluate(expr, c.value); err != nil || got != fmt.Sprint(c.hash&buckets) {
			t.Errorf("%s is in bucket %s, not %d: %v", c.value, got, c.hash&buckets, err)
		}
	}
}

func TestPartitionFolders(t *testing.T) {
	p := Partitioning{Keys: []PartitionKey{{1, "a b", "identity"}, {2, "born", "year"}, {3, "died", "year"}}}
	if got := p.Folder([]sql.NullString{{String: "../x", Valid: true}, {String: "1900", Valid: true}, {}}); got != "a%20b=..%2Fx/year=1900/year_died=__HIVE_DEFAULT_PARTITION__/" {
		t.Error(got)
	}
	if got := p.Folder([]sql.NullString{{String: strings.Repeat("x", 255), Valid: true}, {}, {}}); got != "" {
		t.Errorf("a name that no file system takes gives %s", got)
	}
}

func TestBoundsAreExactOrAbsent(t *testing.T) {
	for _, c := range []struct{ kind, values, want string }{
		{"int64", "9|10|-2", "-2 10"},
		{"varchar", "9|10", "10 9"},
		{"decimal(38,0)", "9007199254740993|9007199254740992", "9007199254740992 9007199254740993"},
		{"float64", "1e3|nan|-inf", "-inf 1e3"},
		{"date", "2020-01-01|0044-03-15 (BC)", " "},
		{"varchar", "a|" + strings.Repeat("z", longestBound+1), " "},
		{"blob", "a", " "},
	} {
		kind, rows := Type{Name: c.kind}, [][]sql.NullString{{{}}}
		for value := range strings.SplitSeq(c.values, "|") {
			rows = append(rows, []sql.NullString{{String: value, Valid: true}})
		}
		s := StatsOfTexts(kind, rows, 0)
		if s.Min.String+" "+s.Max.String != c.want || s.Known(kind) != (c.want != " ") || s.Nulls != 1 || s.NaN != kind.IsFloat() {
			t.Errorf("%s %.40s: %+v", c.kind, c.values, s)
		}
	}
}
