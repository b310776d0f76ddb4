package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

func sampleRecord(t testing.TB, allocator memory.Allocator) arrow.RecordBatch {
	schema := arrow.NewSchema([]arrow.Field{
		{Name: "n", Type: arrow.PrimitiveTypes.Int64, Nullable: true}, {Name: "s", Type: arrow.BinaryTypes.String, Nullable: true},
		{Name: "d", Type: &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: arrow.BinaryTypes.String}, Nullable: true},
		{Name: "v", Type: arrow.BinaryTypes.StringView, Nullable: true}, {Name: "b", Type: arrow.FixedWidthTypes.Boolean, Nullable: true},
		{Name: "N", Type: arrow.ListOf(arrow.PrimitiveTypes.Int32), Nullable: true},
	}, nil)
	record, _, err := array.RecordFromJSON(allocator, schema, strings.NewReader(
		`[{"n": 5, "s": "é", "d": "x", "v": "more than twelve bytes", "b": true, "N": [1]}, {}, {"n": -9, "s": "", "d": "y", "v": "z", "b": false}]`))
	if err != nil {
		t.Fatal(err)
	}
	return record
}

// arrowSamples has the sample record twice, in each format and codec.
func arrowSamples(t testing.TB) (files [][]byte) {
	record := sampleRecord(t, memory.DefaultAllocator)
	for _, codec := range []ipc.Option{ipc.WithCompressConcurrency(1), ipc.WithLZ4(), ipc.WithZstd()} {
		var file, stream bytes.Buffer
		f, err := ipc.NewFileWriter(&file, ipc.WithSchema(record.Schema()), codec)
		s := ipc.NewWriter(&stream, ipc.WithSchema(record.Schema()), codec)
		if err = errors.Join(err, f.Write(record), f.Write(record), f.Close(), s.Write(record), s.Write(record), s.Close()); err != nil {
			t.Fatal(err)
		}
		files = append(files, file.Bytes(), stream.Bytes())
	}
	return files
}

func openBatches(t testing.TB, b *Batches) *Table {
	table, err := Open(t.Context(), []Fragment{b})
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestArrowFiles(t *testing.T) {
	want := map[string][]string{
		"n": {"5", null, "-9"}, "s": {"'é", null, "'"}, "d": {"'x", null, "'y"}, "v": {"'more than twelve bytes", null, "'z"}, "b": {"1", null, "0"},
	}
	for i, data := range arrowSamples(t) {
		for _, mode := range []os.FileMode{0o600, 0o400} { // read, and mapped
			path := save(t, data)
			b, err := (*Batches)(nil), os.Chmod(path, mode)
			if err == nil {
				b, err = OpenArrow(t.Context(), path)
			}
			if err != nil {
				t.Fatal(err)
			}
			table := openBatches(t, b)
			for name, values := range want {
				got, err := readAll(t, table, mustShape(t, table, name, true))
				if err != nil {
					t.Fatal(err)
				}
				wantValues(t, fmt.Sprint("column ", name, " of sample ", i), got[0], slices.Concat(values, values))
			}
			_, err = table.Shape("N_1", true)
			wantError(t, err, ErrUnsupported, path, "list")
			if err := errors.Join(table.Changed(), os.Remove(path)); err != nil {
				t.Fatal(err)
			}
			wantError(t, table.Changed(), ErrChanged, path)
			b.Release()
			_, err = readAll(t, table, mustShape(t, table, "n", true))
			wantError(t, err, ErrChanged, path)
		}
		path := save(t, data[:len(data)-20])
		_, err := OpenArrow(t.Context(), path)
		wantError(t, err, ErrDamaged, path, "truncated")
	}
}

func TestCancellationIsNotDamage(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, data := range arrowSamples(t) {
		_, err := ReadArrow(cancelled, "t", data)
		wantError(t, err, context.Canceled)
		_, err = OpenArrow(cancelled, save(t, data))
		wantError(t, err, context.Canceled)
	}
}

func TestReaderKeepsBatches(t *testing.T) {
	allocator := memory.NewCheckedAllocator(memory.NewGoAllocator())
	record := sampleRecord(t, allocator)
	b, err := NewBatches("t", record.Schema(), []arrow.RecordBatch{record})
	if record.Release(); err != nil {
		t.Fatal(err)
	}
	table := openBatches(t, b)
	r := table.NewReader([]Shape{mustShape(t, table, "d", true)}, 1)
	_, err = readRange(t, r, 0, 1)
	b.Release()
	got, later := readRange(t, r, 1, 2)
	if err = errors.Join(err, later); err != nil {
		t.Fatal(err)
	}
	wantValues(t, "after the release", got[0], []string{null, "'y"})
	r.Close()
	allocator.AssertSize(t, 0)
}

func TestArrowIsReadInPlace(t *testing.T) {
	numbers, text := array.NewFloat64Builder(memory.DefaultAllocator), array.NewStringBuilder(memory.DefaultAllocator)
	for i := range smallBatch {
		numbers.Append(float64(i))
		text.Append(fmt.Sprint(i))
	}
	n, s := numbers.NewArray(), text.NewArray()
	schema := arrow.NewSchema([]arrow.Field{{Name: "n", Type: n.DataType()}, {Name: "s", Type: s.DataType()}}, nil)
	b, err := NewBatches("t", schema, []arrow.RecordBatch{array.NewRecordBatch(schema, []arrow.Array{n, s}, smallBatch)})
	if err != nil {
		t.Fatal(err)
	}
	table := openBatches(t, b)
	r := table.NewReader(allShapes(t, table), 100)
	defer r.Close()
	r.Range(7, 100)
	batch, err := r.Next()
	if err != nil || &batch.Columns[0].Data[0] != &n.Data().Buffers()[1].Bytes()[8*7] || &batch.Columns[1].Bytes[0] != &s.Data().Buffers()[2].Bytes()[7] {
		t.Errorf("the columns are copies, or fail: %v", err)
	}
}

// surviveArrow is survive for an IPC file.
func surviveArrow(t *testing.T, data []byte) {
	const name = "sample.arrow"
	check := func(err error) bool {
		if err != nil && (!errors.Is(err, ErrDamaged) && !errors.Is(err, ErrUnsupported) || !strings.Contains(err.Error(), name)) {
			t.Fatalf("unexpected error: %v", err)
		}
		return err == nil
	}
	b, err := ReadArrow(t.Context(), name, data)
	if !check(err) {
		return
	}
	defer b.Release()
	table := openBatches(t, b)
	for _, column := range b.Names() {
		if shape, err := table.Shape(column, true); check(err) {
			r := table.NewReader([]Shape{shape}, 4)
			_, err := readRange(t, r, 0, min(table.Rows(), 1000))
			r.Close()
			check(err)
		}
	}
}

func TestRandomArrowDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(6, 7))
	for sample, good := range arrowSamples(t) {
		var before, after runtime.MemStats
		for range 300 {
			data := damage(random, good)
			runtime.ReadMemStats(&before)
			surviveArrow(t, data)
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 256<<20 {
				t.Fatalf("sample %d: a file of %d bytes took %d", sample, len(data), after.TotalAlloc-before.TotalAlloc)
			}
		}
	}
}

func FuzzArrow(f *testing.F) {
	for _, data := range arrowSamples(f) {
		f.Add(data)
	}
	f.Fuzz(surviveArrow)
}
