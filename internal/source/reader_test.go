package source

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/each"
)

func allShapes(t testing.TB, table *Table) []Shape {
	var shapes []Shape
	for _, name := range table.Files()[0].Columns {
		shapes = append(shapes, mustShape(t, table, name, true))
	}
	return shapes
}

// eachBatch reads a whole table.
func eachBatch(table *Table, r *Reader, visit func(*Batch)) error {
	for r.Range(0, table.Rows()); ; {
		batch, err := r.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		visit(batch)
	}
}

func mustScan(t *testing.T, table *Table, shapes []Shape, chunkRows int, visit func(*Batch)) {
	t.Helper()
	r := table.NewReader(shapes, chunkRows)
	defer r.Close()
	if err := eachBatch(table, r, visit); err != nil {
		t.Fatal(err)
	}
}

func TestNoColumns(t *testing.T) {
	table := mustOpen(t, craft(t, element(format.Int32), one(plainPage[int32](1, 2, 3)), one(plainPage[int32](4))))
	var got []string
	mustScan(t, table, nil, 2, func(b *Batch) { got = append(got, fmt.Sprint(*b)) })
	wantValues(t, "batches", got, []string{"{0 2 []}", "{2 1 []}", "{3 1 []}"})
}

func TestDictionaryNumbers(t *testing.T) {
	text := one(dictionaryOf(arrayPage("a", "b")), codePage(0), codePage(1, 1), arrayPage("c"))
	path := craft(t, element(format.ByteArray, deprecated.UTF8), text, text)
	numbers := func(table *Table) (numbers []uint64) {
		mustScan(t, table, allShapes(t, table), 2, func(b *Batch) { numbers = append(numbers, b.Columns[0].Dictionary) })
		return numbers
	}
	table := mustOpen(t, path)
	got, other := numbers(table), numbers(mustOpen(t, path))
	if a, b := got[0], got[3]; a == 0 || b == 0 || a == b || !slices.Equal(got, []uint64{a, a, 0, b, b, 0}) ||
		!slices.Equal(got, numbers(table)) || slices.Contains(other, a) || slices.Contains(other, b) {
		t.Errorf("one table has dictionaries %v, and another %v", got, other)
	}
}

// Shared prefixes let a small page stand for much text.
func TestLongTextEndsBatches(t *testing.T) {
	const rows, length = 150, 1 << 20
	value, offsets := bytes.Repeat([]byte("x"), length), []uint32{0, length}
	first, err := parquet.DeltaLengthByteArray.EncodeByteArray(nil, value, offsets)
	if err != nil {
		t.Fatal(err)
	}
	prefixes, suffixes := slices.Repeat([]int32{length}, rows), make([]int32, rows)
	prefixes[0], suffixes[0] = 0, length
	var data []byte
	for _, lengths := range [][]int32{prefixes, suffixes} {
		encoded, err := parquet.DeltaBinaryPacked.EncodeInt32(nil, lengths)
		if err != nil {
			t.Fatal(err)
		}
		data = append(data, encoded...)
	}
	table := mustOpen(t, craft(t, element(format.ByteArray, deprecated.UTF8), one(
		page{count: 1, encoding: format.DeltaLengthByteArray, data: first},
		page{count: rows, encoding: format.DeltaByteArray, data: append(data, value...)})))
	var sizes []int
	mustScan(t, table, allShapes(t, table), 1000, func(b *Batch) {
		if sizes = append(sizes, b.Rows); bytes.Count(b.Columns[0].Bytes, []byte("x")) != b.Rows*length {
			t.Errorf("the %d rows from row %d have the wrong text", b.Rows, b.First)
		}
	})
	if want := []int{64, 64, 23}; !slices.Equal(sizes, want) {
		t.Errorf("batches have %v rows, want %v", sizes, want)
	}
}

func TestNextDoesNotAllocate(t *testing.T) {
	table := mustOpen(t, everyEncoding(t, 2500, parquet.Compression(&parquet.Snappy), parquet.DictionaryMaxBytes(900)))
	r := table.NewReader(allShapes(t, table), 300)
	defer r.Close()
	allocations := testing.AllocsPerRun(3, func() {
		if err := eachBatch(table, r, func(*Batch) {}); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 {
		t.Errorf("a scan allocates %v times", allocations)
	}
}

func TestConcurrentReaders(t *testing.T) {
	table := mustOpen(t, everyEncoding(t, 1500, parquet.Compression(&parquet.Zstd)))
	want, err := readAll(t, table, allShapes(t, table)...)
	if err != nil {
		t.Fatal(err)
	}
	err = each.InParallel(t.Context(), 8, 4, func(context.Context, int) error {
		got, err := readAll(t, table, allShapes(t, table)...)
		if err == nil && !slices.EqualFunc(got, want, slices.Equal) {
			return errors.New("the values differ from those of a Reader on its own")
		}
		return err
	})
	if err != nil {
		t.Error(err)
	}
}

// The start of the chunk is spoilt after it has been read, so reading it again would fail.
func TestRangesGoOn(t *testing.T) {
	path := craft(t, element(format.Int32), one(plainPage(make([]int32, 9000)...), plainPage[int32](1, 2, 3, 4)))
	table := mustOpen(t, path)
	r := table.NewReader(allShapes(t, table), 100)
	defer r.Close()
	if _, err := readRange(t, r, 8990, 11); err != nil {
		t.Fatal(err)
	}
	data := load(t, path)
	clear(data[:100])
	overwrite(t, path, data)
	for _, row := range []int64{9001, 9003} {
		if got, err := readRange(t, r, row, 1); err != nil || got[0][0] != fmt.Sprint(row-8999) {
			t.Fatalf("row %d is %v, with error %v", row, got, err)
		}
	}
	_, err := readRange(t, r, 0, 1)
	wantError(t, err, ErrChanged, path)
}

func TestGatherLeavesOtherPagesAlone(t *testing.T) {
	broken := page{count: 2, encoding: format.RLEDictionary}
	table := mustOpen(t, craft(t, element(format.Int32), one(plainPage[int32](1, 2), broken, plainPage[int32](5, 6), broken), one(broken)))
	batch, err := table.Gather(t.Context(), []string{"v"}, []int64{1, 4, 4, 5}, 0, nil)
	if err != nil {
		t.Fatal(err)
	}
	wantValues(t, "v", valuesOf(t, &batch.Columns[0], batch.Rows), []string{"2", "5", "5", "6"})
	_, err = table.Gather(t.Context(), []string{"v"}, []int64{1, 8}, 2, nil)
	wantError(t, err, ErrDamaged, "row group 1")
}

func TestGatherFromOneLargeGroup(t *testing.T) {
	const total = 2*gatherRows + 100
	query := fmt.Sprintf("SELECT i, nullif(i %% 9, 4)::VARCHAR AS s FROM range(%d) t(i)", total)
	table := mustOpen(t, copyTo(t, openDuckDB(t), query, ", ROW_GROUP_SIZE 1000000"))
	var rows []int64
	var want [2][]string
	for row := int64(0); row < total; row += 1 + row%2 {
		rows, want[0] = append(rows, row), append(want[0], fmt.Sprint(row))
		want[1] = append(want[1], strings.Replace(fmt.Sprint("'", row%9), "'4", null, 1))
	}
	batch, err := table.Gather(t.Context(), []string{"i", "s"}, rows, 2, nil)
	if err != nil {
		t.Fatal(err)
	}
	for i := range want {
		wantValues(t, "gathered", valuesOf(t, &batch.Columns[i], batch.Rows), want[i])
	}
}

func TestMisuse(t *testing.T) {
	path := craft(t, element(format.Int32), chunk{pages: []page{plainPage[int32](1, 2)}, statistics: between(1, 2, 0)})
	table := mustOpen(t, path)
	shapes := allShapes(t, table)
	tooWide := shapes[0]
	tooWide.Max = big.NewInt(257)
	next := func(shapes []Shape, chunkRows int, first, rows int64) error {
		r := table.NewReader(shapes, chunkRows)
		defer r.Close()
		r.Range(first, rows)
		_, err := r.Next()
		return err
	}
	for reason, err := range map[string]error{
		"2 rows from row 1": next(shapes, 1, 1, 2), "row -1": next(shapes, 1, -1, 1),
		"cannot have 0 rows": next(shapes, 0, 0, 1), "contradicts": next([]Shape{tooWide}, 1, 0, 1),
	} {
		if err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("got error %v, want %q", err, reason)
		}
	}
	for _, rows := range [][]int64{{1, 0}, {-1}, {2}} {
		if _, err := table.Gather(t.Context(), []string{"v"}, rows, 1, nil); err == nil {
			t.Errorf("gathered rows %v", rows)
		}
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := table.Gather(cancelled, []string{"v"}, []int64{0}, 1, nil)
	wantError(t, err, context.Canceled)
	_, err = OpenParquet(cancelled, []string{path})
	wantError(t, err, context.Canceled)
}

func TestChanged(t *testing.T) {
	for name, change := range map[string]func(path string, was fs.FileInfo) error{
		"removed":   func(path string, _ fs.FileInfo) error { return os.Remove(path) },
		"truncated": func(path string, _ fs.FileInfo) error { return os.Truncate(path, 10) },
		"touched": func(path string, was fs.FileInfo) error {
			return os.Chtimes(path, was.ModTime(), was.ModTime().AddDate(0, 0, 1))
		},
		"replaced by its copy": func(path string, was fs.FileInfo) error {
			overwrite(t, path+".new", load(t, path))
			return errors.Join(os.Chtimes(path+".new", was.ModTime(), was.ModTime()), os.Rename(path+".new", path))
		},
	} {
		t.Run(name, func(t *testing.T) {
			path := craft(t, element(format.Int32), one(plainPage[int32](1)))
			table := mustOpen(t, path)
			if err := errors.Join(table.Changed(), change(path, table.fragments[0].store.(*parquetStore).info)); err != nil {
				t.Fatal(err)
			}
			wantError(t, table.Changed(), ErrChanged, path)
			_, err := readAll(t, table, allShapes(t, table)...)
			wantError(t, err, ErrChanged, path)
		})
	}
}
