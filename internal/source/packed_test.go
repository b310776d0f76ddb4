package source_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"path/filepath"
	"testing"

	"github.com/parquet-go/parquet-go"

	"github.com/ducksplit/ducksplit/internal/source"
)

// A packed column must unpack to what an ordinary reader gives, also across pages, and where NULLs
// or short runs end the packing in the middle of a batch.
func TestLeavePacked(t *testing.T) {
	type row struct {
		Random int64   `parquet:"random,dict"`
		Runs   int32   `parquet:"runs,dict"`
		Choppy int32   `parquet:"choppy,dict"`
		Text   string  `parquet:"text,dict"`
		Gaps   *uint64 `parquet:"gaps,dict,optional"`
	}
	r, rows := rand.New(rand.NewPCG(1, 2)), make([]row, 60_000)
	for i := range rows {
		rows[i] = row{r.Int64N(3000) << 40, int32(i / 700), int32(i / max(8, 400-i/100) % 3), "abcdefg"[r.IntN(7):], new(r.Uint64N(9))}
		if i > 30_000 && i%5000 == 0 {
			rows[i].Gaps = nil
		}
	}
	path := filepath.Join(t.TempDir(), "t.parquet")
	if err := parquet.WriteFile(path, rows, parquet.PageBufferSize(8<<10)); err != nil {
		t.Fatal(err)
	}
	table, err := source.OpenParquet(t.Context(), []string{path})
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range table.Files()[0].Columns {
		shape, err := table.Shape(name, true)
		if err != nil {
			t.Fatal(err)
		}
		packedBatches := 0
		for _, chunkRows := range []int{333, 9001, 60_000} {
			plain, packing := table.NewReader([]source.Shape{shape}, chunkRows), table.NewReader([]source.Shape{shape}, chunkRows)
			packing.LeavePacked()
			plain.Range(5, table.Rows()-5)
			packing.Range(5, table.Rows()-5)
			for {
				want, end := plain.Next()
				got, err := packing.Next()
				if errors.Is(end, io.EOF) && errors.Is(err, io.EOF) {
					break
				}
				if err != nil || end != nil {
					t.Fatal(name, err, end)
				}
				column := got.Columns[0]
				if column.Packed != nil {
					packedBatches++
					column.Data = make([]byte, got.Rows*column.Width)
					err = column.Packed.Unpack(column.Data, column.Width)
				}
				if err != nil || !bytes.Equal(column.Data, want.Columns[0].Data) || !bytes.Equal(column.Valid, want.Columns[0].Valid) {
					t.Fatalf("%s differs in the %d rows from %d: %v", name, got.Rows, got.First, err)
				}
			}
			plain.Close()
			packing.Close()
		}
		if packedBatches == 0 {
			t.Errorf("%s is never left packed", name)
		}
	}
}
