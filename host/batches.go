package host

/*
#include <stdint.h>

void ducksplitBindBatches(void *info);
void ducksplitInitBatches(void *info);
void ducksplitInitThread(void *info);
void ducksplitScanBatches(void *info, void *chunk);
void ducksplitForget(void *data);
*/
import "C"

import (
	"errors"
	"fmt"
	"sort"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/host/internal/flat"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/split"
)

// batchesFunction is the table function through which SQL reads Arrow batches. Its column c0 is each
// row's position, which is also what DuckDB scans to count rows, and c1 and on are those lent.
const batchesFunction = "ducksplit_batches"

// LendBatches returns a SELECT of all the batches' columns, under their Names and with the types that
// DuckDB gives Arrow data. Any number of statements may use it, until end is called or the batches
// are released, and those already scanning then finish. A column that DuckDB cannot import is a
// BLOB, and an error only for a statement that reads it.
func (db *DB) LendBatches(b *source.Batches) (query string, end func()) {
	columns, items := make([]int, len(b.Names())), make([]string, len(b.Names()))
	for i, name := range b.Names() {
		columns[i], items[i] = i, "f."+columnName(i+1)+" AS "+sqltext.Name(name)
	}
	from, end := db.lendColumns(b, columns, split.Range{Rows: b.Rows()})
	return fmt.Sprintf("SELECT %s FROM %s f", sqltext.Commas(items), from), end
}

// batchLoan is some rows and columns of Arrow batches. It owns nothing of DuckDB's: each statement
// imports the types that it needs.
type batchLoan struct {
	db      *DB
	batches *source.Batches
	columns []int
	rows    split.Range
}

// lendColumns returns a FROM clause for some rows and columns, and the function that ends the loan.
func (db *DB) lendColumns(b *source.Batches, columns []int, rows split.Range) (from string, end func()) {
	return db.loans.add(batchesFunction, &loan{batches: &batchLoan{db, b, columns, rows}})
}

func (l *loans) registerBatches(c *conn) error {
	return l.registerFunction(c, batchesFunction, func(function duckdb.TableFunction) {
		duckdb.TableFunctionSupportsProjectionPushdown(function, true)
		duckdb.TableFunctionSetBind(function, C.ducksplitBindBatches)
		duckdb.TableFunctionSetInit(function, C.ducksplitInitBatches)
		duckdb.TableFunctionSetLocalInit(function, C.ducksplitInitThread)
		duckdb.TableFunctionSetFunction(function, C.ducksplitScanBatches)
	})
}

//export ducksplitBindBatches
func ducksplitBindBatches(pointer unsafe.Pointer) {
	info := duckdb.BindInfo{Ptr: pointer}
	lent := boundLoan(info)
	if lent == nil || lent.batches == nil {
		duckdb.BindSetError(info, "the Arrow table has been replaced or dropped")
		return
	}
	l := lent.batches
	add := func(i int, t duckdb.LogicalType) {
		duckdb.BindAddResultColumn(info, columnName(i), t)
		duckdb.DestroyLogicalType(&t)
	}
	add(0, duckdb.CreateLogicalType(duckdb.TypeBigInt))
	for i, column := range l.columns {
		t, err := l.db.importedType(l.batches.Schema().Field(column))
		if err != nil {
			t = duckdb.CreateLogicalType(duckdb.TypeBlob)
		}
		add(i+1, t)
	}
	duckdb.BindSetCardinality(info, duckdb.IdxT(l.rows.Rows), true)
	duckdb.BindSetBindData(info, remember(l), C.ducksplitForget)
}

// batchScan is one scan of a loan. It holds a reference to the batches.
type batchScan struct {
	*batchLoan
	// outputs has the importer of each column that is scanned, and nil for the position.
	outputs []*columnImporter
	// Threads take the spans from next to end in order, so that one alone keeps the rows' order.
	next atomic.Int64
	end  int
	// counting selects any rows of a span.
	counting func() duckdb.SelectionVector
	cleanUp  []func()
}

//export ducksplitInitBatches
func ducksplitInitBatches(pointer unsafe.Pointer) {
	info := duckdb.InitInfo{Ptr: pointer}
	s := &batchScan{batchLoan: recall[batchLoan](duckdb.InitGetBindData(info))}
	if err := s.start(info); err != nil {
		s.forget()
		duckdb.InitSetError(info, err.Error())
		return
	}
	duckdb.InitSetInitData(info, remember(s), C.ducksplitForget)
}

func (s *batchScan) start(info duckdb.InitInfo) error {
	// A thread pays for itself only over a good many rows.
	const rowsPerThread = 1 << 15
	if err := s.batches.Retain(); err != nil {
		return err
	}
	s.cleanUp = append(s.cleanUp, s.batches.Release)
	s.outputs = make([]*columnImporter, duckdb.InitGetColumnCount(info))
	for i := range s.outputs {
		lent := int(duckdb.InitGetColumnIndex(info, duckdb.IdxT(i)))
		if lent < 1 || lent > len(s.columns) {
			continue
		}
		column := s.columns[lent-1]
		importer, err := s.db.newColumnImporter(s.batches.Schema().Field(column))
		if err != nil {
			return fmt.Errorf("DuckDB cannot read the Arrow column %q: %w", s.batches.Names()[column], err)
		}
		importer.column, s.outputs[i], s.cleanUp = column, importer, append(s.cleanUp, importer.close)
	}
	spans, longest := s.batches.Spans(), 0
	first := sort.Search(len(spans), func(i int) bool { return spans[i].First+int64(spans[i].Rows) > s.rows.First })
	for s.end = first; s.end < len(spans) && spans[s.end].First < s.rows.End(); s.end++ {
		longest = max(longest, spans[s.end].Rows)
	}
	s.next.Store(int64(first))
	s.counting = sync.OnceValue(func() duckdb.SelectionVector {
		selection, rows := flat.NewSelection(longest)
		for i := range rows {
			rows[i] = uint32(i)
		}
		s.cleanUp = append(s.cleanUp, func() { duckdb.DestroySelectionVector(&selection) })
		return selection
	})
	duckdb.InitSetMaxThreads(info, duckdb.IdxT(1+s.rows.Rows/rowsPerThread))
	return nil
}

func (s *batchScan) forget() {
	for _, clean := range s.cleanUp {
		clean()
	}
}

// scanThread is one thread's place in a span.
type scanThread struct {
	first   int64 // the span's
	at, end int
	columns []spanColumn
}

// spanColumn is a column of the span. DuckDB converts all of a dictionary each time that it imports
// an array, so one with a large dictionary is imported whole, and copied from there.
type spanColumn struct {
	data  arrow.ArrayData
	whole duckdb.DataChunk
}

//export ducksplitInitThread
func ducksplitInitThread(pointer unsafe.Pointer) {
	duckdb.InitSetInitData(duckdb.InitInfo{Ptr: pointer}, remember(new(scanThread)), C.ducksplitForget)
}

func (t *scanThread) forget() {
	for i := range t.columns {
		if c := &t.columns[i]; c.data != nil {
			c.data.Release()
			duckdb.DestroyDataChunk(&c.whole)
		}
	}
	t.columns = nil
}

//export ducksplitScanBatches
func ducksplitScanBatches(pointer, output unsafe.Pointer) {
	info := duckdb.FunctionInfo{Ptr: pointer}
	s, t := recall[batchScan](duckdb.FunctionGetInitData(info)), recall[scanThread](duckdb.FunctionGetLocalInitData(info))
	if err := s.fill(t, duckdb.DataChunk{Ptr: output}); err != nil && !errors.Is(err, errScanned) {
		duckdb.FunctionSetError(info, err.Error())
	}
}

var errScanned = errors.New("no rows are left")

// advance gives a thread the next span.
func (s *batchScan) advance(t *scanThread) (err error) {
	t.forget()
	index := int(s.next.Add(1) - 1)
	if index >= s.end {
		return errScanned
	}
	span := s.batches.Spans()[index]
	t.first, t.columns = span.First, make([]spanColumn, len(s.outputs))
	t.at, t.end = int(max(s.rows.First-span.First, 0)), int(min(s.rows.End()-span.First, int64(span.Rows)))
	for i, importer := range s.outputs {
		if importer == nil {
			continue
		}
		c := &t.columns[i]
		if c.data, err = s.batches.Slice(importer.column, index); err != nil {
			return err
		}
		if dictionaryEntries(c.data) > int(duckdb.VectorSize()) {
			if c.whole, err = importer.convert(c.data, 0, span.Rows); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *batchScan) fill(t *scanThread, output duckdb.DataChunk) error {
	if t.at == t.end {
		if err := s.advance(t); err != nil {
			return err
		}
	}
	rows := min(t.end-t.at, int(duckdb.VectorSize()))
	for i, c := range t.columns {
		to := duckdb.DataChunkGetVector(output, duckdb.IdxT(i))
		switch {
		case c.data == nil:
			positions := unsafe.Slice((*int64)(duckdb.VectorGetData(to)), rows)
			for row := range positions {
				positions[row] = t.first + int64(t.at+row)
			}
		case c.whole.Ptr != nil:
			duckdb.VectorCopySel(duckdb.DataChunkGetVector(c.whole, 0), to, s.counting(), duckdb.IdxT(t.at+rows), duckdb.IdxT(t.at), 0)
		default:
			chunk, err := s.outputs[i].convert(c.data, t.at, rows)
			if err != nil {
				return err
			}
			share(output, i, chunk, 0)
			duckdb.DestroyDataChunk(&chunk)
		}
	}
	t.at += rows
	duckdb.DataChunkSetSize(output, duckdb.IdxT(rows))
	return nil
}
