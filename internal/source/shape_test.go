package source

import (
	"bytes"
	"fmt"
	"math"
	"testing"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"
)

func describe(s Shape) string {
	return fmt.Sprintf("%v..%v width %d narrow %t base %d nullable %t", s.Min, s.Max, s.Width, s.Narrow, s.Base, s.Nullable)
}

func between(low, high int32, nulls int64) statistics {
	return statistics{Min: little(low), Max: little(high), Nulls: thrift.New(nulls)}
}

func TestStatistics(t *testing.T) {
	const whole = "-2147483648..2147483647 width 4 narrow false base 0 nullable "
	integer := optional(element(format.Int32))
	old := statistics{OldMin: little[int32](-1), OldMax: little[int32](5)}
	for _, test := range []struct {
		name    string
		element format.SchemaElement
		groups  []statistics // of one row each
		want    string
	}{
		{"one byte", integer, []statistics{between(-5, 9, 0), between(7, 250, 0)}, "-5..250 width 1 narrow true base -5 nullable false"},
		{"two bytes", integer, []statistics{between(-5, 251, 0)}, "-5..251 width 2 narrow true base -5 nullable false"},
		{"no saving", integer, []statistics{between(0, 65536, 0)}, "0..65536 width 4 narrow false base 0 nullable false"},
		{"no null count", integer, []statistics{{Min: little[int32](1), Max: little[int32](2)}}, "1..2 width 1 narrow true base 1 nullable true"},
		{"a group without", integer, []statistics{between(1, 2, 0), {}, between(1, 2, 0)}, whole + "true"},
		{"a group of NULLs", integer, []statistics{between(1, 2, 0), {Nulls: thrift.New[int64](1)}}, "1..2 width 1 narrow true base 1 nullable true"},
		{"only NULLs", integer, []statistics{{Nulls: thrift.New[int64](1)}}, "0..0 width 1 narrow true base 0 nullable true"},
		{"reversed", integer, []statistics{between(2, 1, 0)}, whole + "false"},
		{"truncated", element(format.Int32), []statistics{{Min: []byte{1}, Max: []byte{2}}}, whole + "false"},
		{"beyond the type", element(format.Int32, deprecated.Int8), []statistics{between(0, 200, 0)}, "-128..127 width 1 narrow false base 0 nullable false"},
		{"deprecated", element(format.Int32), []statistics{old}, "-1..5 width 1 narrow true base -1 nullable false"},
		{"deprecated and unsigned", element(format.Int32, deprecated.Uint32), []statistics{{OldMin: little[int32](1), OldMax: little[int32](5)}},
			"0..4294967295 width 4 narrow false base 0 nullable false"},
		{"deprecated arrays", decimal(format.FixedLenByteArray, 4, 3), []statistics{{OldMin: []byte{0, 0, 0, 1}, OldMax: []byte{0, 0, 0, 5}}},
			"-999..999 width 2 narrow false base 0 nullable false"},
		{"unsigned", element(format.Int32, deprecated.Uint32), []statistics{between(-2, -1, 0)}, "4294967294..4294967295 width 1 narrow true base 4294967294 nullable false"},
		{"beyond an int64", element(format.Int64, deprecated.Uint64), []statistics{{Min: little[int64](-2), Max: little[int64](-1)}},
			"18446744073709551614..18446744073709551615 width 8 narrow false base 0 nullable false"},
		{"milliseconds", element(format.Int64, deprecated.TimestampMillis), []statistics{{Min: little[int64](-1), Max: little[int64](2)}},
			"-1000..2000 width 2 narrow true base -1000 nullable false"},
		{"a wide decimal", decimal(format.ByteArray, 0, 38), []statistics{{Min: []byte{0x80}, Max: []byte{1, 0, 0, 0, 0}}},
			"-128..4294967296 width 8 narrow true base -128 nullable false"},
		{"floats", element(format.Float), []statistics{between(1, 2, 0)}, "<nil>..<nil> width 4 narrow false base 0 nullable false"},
	} {
		var chunks []chunk
		for _, s := range test.groups {
			chunks = append(chunks, chunk{pages: []page{{count: 1}}, statistics: s})
		}
		if got := describe(mustShape(t, mustOpen(t, craft(t, test.element, chunks...)), "v", true)); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, got, test.want)
		}
	}
}

func TestGroupShape(t *testing.T) {
	table := mustOpen(t, craft(t, optional(element(format.Int32)),
		chunk{pages: []page{withLevels(plainPage[int32](3, 4), 1, 1)}, statistics: between(3, 4, 0)},
		chunk{pages: []page{withLevels(plainPage[int32](900), 0, 1)}, statistics: between(900, 900, 1)},
		chunk{pages: []page{withLevels(plainPage[int32](), 0)}, statistics: statistics{Nulls: thrift.New[int64](1)}}))
	whole := mustShape(t, table, "v", true)
	for group, want := range []struct{ shape, values string }{
		{"3..4 width 2 narrow true base 3 nullable false", "[[3 4]]"},
		{"900..900 width 2 narrow true base 3 nullable true", "[[NULL 900]]"},
		{"3..900 width 2 narrow true base 3 nullable true", "[[NULL]]"},
	} {
		shape := table.GroupShape(group, whole)
		r := table.NewReader([]Shape{shape}, 10)
		values, err := readRange(t, r, table.RowGroups()[group].First, table.RowGroups()[group].Rows)
		if r.Close(); err != nil || describe(shape) != want.shape || fmt.Sprint(values) != want.values {
			t.Errorf("group %d: got %s, %v and %v, want %v", group, describe(shape), values, err, want)
		}
	}
}

func TestValuesAreVerified(t *testing.T) {
	integer := element(format.Int32)
	dictionary := dictionaryOf(plainPage[int32](1, 2, 1000))
	for name, test := range map[string]struct {
		element format.SchemaElement
		pages   []page
		want    error
	}{
		"above":                  {integer, []page{plainPage[int32](1, 3)}, ErrStatistics},
		"below":                  {integer, []page{plainPage[int32](0, 1)}, ErrStatistics},
		"the same low byte":      {integer, []page{plainPage[int32](257)}, ErrStatistics},
		"a NULL":                 {optional(integer), []page{withLevels(plainPage[int32](1), 1, 0)}, ErrStatistics},
		"a used entry":           {integer, []page{dictionary, codePage(0, 2)}, ErrStatistics},
		"an unused entry":        {integer, []page{dictionary, codePage(1, 0)}, nil},
		"an entry beyond a type": {element(format.Int32, deprecated.Int8), []page{dictionary, codePage(2)}, ErrUnsupported},
		"a negative unsigned":    {element(format.Int32, deprecated.Uint16), []page{plainPage[int32](-1)}, ErrUnsupported},
		"too many digits":        {decimal(format.Int32, 0, 2), []page{plainPage[int32](100)}, ErrUnsupported},
		"too many bytes":         {decimal(format.ByteArray, 0, 38), []page{arrayPage("\x00\x80" + string(make([]byte, 15)))}, ErrUnsupported},
		"too many milliseconds":  {element(format.Int64, deprecated.TimestampMillis), []page{plainPage[int64](math.MaxInt64/1000 + 1)}, ErrUnsupported},
	} {
		t.Run(name, func(t *testing.T) {
			path := craft(t, test.element, chunk{pages: test.pages, statistics: between(1, 2, 0)})
			table := mustOpen(t, path)
			values, err := readAll(t, table, mustShape(t, table, "v", true))
			if test.want != nil {
				wantError(t, err, test.want, path, `column "v"`, "row group 0")
			} else if err != nil || fmt.Sprint(values) != "[[2 1]]" {
				t.Fatalf("got %v and %v, want 2 and 1", values, err)
			}
			if _, err = readAll(t, table, mustShape(t, table, "v", false)); test.want == ErrUnsupported { //nolint:errorlint // not a returned error
				wantError(t, err, ErrUnsupported)
			} else if err != nil {
				t.Errorf("without statistics: %v", err)
			}
		})
	}
}

func TestRefusedColumns(t *testing.T) {
	db := openDuckDB(t)
	first := copyTo(t, db, "SELECT 1 AS n, 1 AS lone, [1] AS list, TIMETZ '01:02:03+00' AS zoned, 1::DECIMAL(5,1) AS d", "")
	second := copyTo(t, db, "SELECT 1::BIGINT AS n, 1::DECIMAL(5,2) AS d", "")
	repeated := element(format.Int32)
	repeated.RepetitionType.Set(format.Repeated)
	for _, test := range []struct {
		name, reason string
		paths        []string
	}{
		{"lone", "no such column", []string{first, second}},
		{"n", "BIGINT, but INTEGER in " + first, []string{first, second}},
		{"d", "DECIMAL(5,2), but DECIMAL(5,1)", []string{first, second}},
		{"list", "nested", []string{first}},
		{"zoned", "TIME ZONE", []string{first}},
		{"v", "repeated", []string{craft(t, repeated)}},
		{"v", "precision 39", []string{craft(t, decimal(format.ByteArray, 0, 39))}},
		{"v", "LZO", []string{craft(t, element(format.Int32), chunk{pages: []page{{count: 1}}, codec: format.LZO})}},
		{"v", "encoding", []string{craft(t, element(format.Double), one(page{count: 1, encoding: format.ALP}))}},
	} {
		_, err := mustOpen(t, test.paths...).Shape(test.name, true)
		wantError(t, err, ErrUnsupported, test.paths[len(test.paths)-1], `"`+test.name+`"`, test.reason)
	}
}

func TestNamesThatClash(t *testing.T) {
	db := openDuckDB(t)
	path := copyTo(t, db, `SELECT 1 AS name, 2 AS zzzz, 3 AS name_1, 4 AS "é", 5 AS "É"`, "")
	overwrite(t, path, bytes.ReplaceAll(load(t, path), []byte("zzzz"), []byte("NAME")))
	wantNoRefusal(t, db, path) // by DuckDB's names: name, NAME_1 and name_1_1
	for _, name := range []string{"NAME", "name_1"} {
		_, err := mustOpen(t, path).Shape(name, true)
		wantError(t, err, ErrUnsupported, "ambiguous")
	}
}
