package source

import (
	"bytes"
	"math/big"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/ducksplit/ducksplit/internal/plan"
)

func TestHints(t *testing.T) {
	path := copyTo(t, openDuckDB(t), `SELECT i AS up, -i / 2 AS down, printf('%05d', i // 1000) AS text, i % 7 AS cycle, hash(i) AS noise,
		if(i < 2048, NULL, i) AS late, 1 AS same FROM range(8192) t(i)`, ", ROW_GROUP_SIZE 2048")
	table, err := Open(t.Context(), []Fragment{ParquetFile{Path: path, Constants: []Constant{{"k", plan.Type{Kind: plan.Int64}, plan.Value{Int: big.NewInt(3)}}}}})
	if err != nil {
		t.Fatal(err)
	}
	type hints struct{ repetitive, sorted bool }
	for name, want := range map[string]hints{
		"up": {false, true}, "down": {false, true}, "text": {true, true}, "cycle": {true, false}, "noise": {},
		"late": {false, true}, "same": {true, false}, "k": {true, true}, "absent": {},
	} {
		if got := (hints{table.Repetitive(name), table.Sorted(name)}); got != want {
			t.Errorf("%s: got %+v, want %+v", name, got, want)
		}
	}

	type row struct {
		A int64 `parquet:"a,dict"`
		B int64 `parquet:"b,dict"`
	}
	rows := make([]row, 5000)
	for i := range rows {
		rows[i] = row{int64(i), int64(i / 1000)}
	}
	var file bytes.Buffer
	sorting := parquet.SortingWriterConfig(parquet.SortingColumns(parquet.Ascending("b")))
	if err := parquet.Write(&file, rows, sorting, parquet.DictionaryMaxBytes(900), parquet.PageBufferSize(700)); err != nil {
		t.Fatal(err)
	}
	table = mustOpen(t, save(t, file.Bytes()))
	if table.Repetitive("a") || table.Sorted("a") || !table.Repetitive("b") || !table.Sorted("b") {
		t.Error("a falls back from its dictionary, and only b is declared sorted")
	}
}

func TestTextStatisticsRejectRowGroups(t *testing.T) {
	table := mustOpen(t, copyTo(t, openDuckDB(t), "SELECT ['a', 'c', 'c', 'c', 'd', 'é'][i // 1024 + 1] AS v FROM range(6144) t(i)", ", ROW_GROUP_SIZE 2048"))
	text := plan.Type{Kind: plan.Varchar}
	test := func(op plan.Op, literals ...string) *plan.Expr {
		e := plan.Test(op, plan.FromScan.Ref(0, text))
		for _, literal := range literals {
			e.Args = append(e.Args, &plan.Expr{Op: plan.Constant, Type: text, Value: plan.Value{Text: literal}})
		}
		return e
	}
	for condition, want := range map[*plan.Expr][3]bool{
		test(plan.Equal, "b"): {false, true, true}, test(plan.NotEqual, "c"): {false, true, false},
		test(plan.Greater, "z"): {true, true, false}, test(plan.Less, "c"): {false, true, true},
		test(plan.In, "", "cc"): {true, true, true}, test(plan.IsNull): {},
		plan.Test(plan.Or, test(plan.Equal, "a"), test(plan.Equal, "e")): {false, true, false},
	} {
		for group := range want {
			for _, trusted := range []bool{true, false} {
				got := plan.NewTextTest(condition).Rejects(nil, func(int) plan.TextBounds { return table.GroupText(group, "v", trusted) })
				if got != (want[group] && trusted) {
					t.Errorf("%s of %d operands, row group %d, trusted %v: rejected is %v", condition.Op, len(condition.Args), group, trusted, got)
				}
			}
		}
	}
}
