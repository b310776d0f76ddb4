package source

import (
	"bytes"
	"math/big"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/ducksplit/ducksplit/plan"
)

func TestHints(t *testing.T) {
	path := copyTo(t, openDuckDB(t), `SELECT i AS up, -i / 2 AS down, printf('%05d', i // 1000) AS text, i % 7 AS cycle, hash(i) AS noise,
		if(i < 2048, NULL, i) AS late, 1 AS same FROM range(8192) t(i)`, ", ROW_GROUP_SIZE 2048")
	table, err := Open(t.Context(), []Part{{Path: path, Constants: []Constant{{"k", plan.Type{Kind: plan.Int64}, plan.Value{Int: big.NewInt(3)}}}}})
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
