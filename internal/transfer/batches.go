package transfer

import (
	"fmt"
	"sort"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/split"
)

// ExposeBatches returns a SELECT of all the batches' columns, under their Names and with the types that
// DuckDB gives Arrow data. Any number of statements may use it, until end is called or the batches
// are released, and those already scanning then finish. A column that DuckDB cannot import is a
// BLOB, and an error only for a statement that reads it.
func ExposeBatches(db *duck.DB, b *source.Batches) (query string, end func()) {
	columns, items := make([]int, len(b.Names())), make([]string, len(b.Names()))
	for i, name := range b.Names() {
		columns[i], items[i] = i, "f."+sqltext.ColumnName(i+1)+" AS "+sqltext.Name(name)
	}
	from, end := ExposeColumns(db, b, columns, split.Range{Rows: b.Rows()})
	return fmt.Sprintf("SELECT %s FROM %s f", sqltext.Commas(items), from), end
}

// batchTable is some rows and columns of Arrow batches. It owns nothing of DuckDB's: each statement
// imports the types that it needs.
type batchTable struct {
	db      *duck.DB
	batches *source.Batches
	columns []int
	rows    split.Range
}

// ExposeColumns returns a FROM clause for some rows and columns, and the function that withdraws it. Its c0 is
// each row's position, which is also what DuckDB scans to count rows, and c1 and on are those columns.
func ExposeColumns(db *duck.DB, b *source.Batches, columns []int, rows split.Range) (from string, end func()) {
	return db.ExposeTable(&batchTable{db, b, columns, rows})
}

func (b *batchTable) Bind(info duckdb.BindInfo) {
	add := func(i int, t duckdb.LogicalType) {
		duckdb.BindAddResultColumn(info, sqltext.ColumnName(i), t)
		duckdb.DestroyLogicalType(&t)
	}
	add(0, duckdb.CreateLogicalType(duckdb.TypeBigInt))
	for i, column := range b.columns {
		t, err := b.db.ImportedType(b.batches.Schema().Field(column))
		if err != nil {
			t = duckdb.CreateLogicalType(duckdb.TypeBlob)
		}
		add(i+1, t)
	}
	duckdb.BindSetCardinality(info, duckdb.IdxT(b.rows.Rows), true)
}

// batchScan is one scan of a batchTable. It holds a reference to the batches.
type batchScan struct {
	*batchTable
	// outputs has the importer of each column that is scanned, and nil for the position.
	outputs []*duck.ArrowImporter
	// fields has the positions of those columns in the batches.
	fields []int
	// Threads take the spans from next to end in order, so that one alone keeps the rows' order.
	next atomic.Int64
	end  int
	// counting selects any rows of a span.
	counting func() duckdb.SelectionVector
	cleanUp  []func()
}

func (b *batchTable) Start(info duckdb.InitInfo) (duck.Scan, error) {
	// A thread pays for itself only over a good many rows.
	const rowsPerThread = 1 << 15
	if err := b.batches.Retain(); err != nil {
		return nil, err
	}
	s := &batchScan{batchTable: b, cleanUp: []func(){b.batches.Release}}
	s.outputs = make([]*duck.ArrowImporter, duckdb.InitGetColumnCount(info))
	s.fields = make([]int, len(s.outputs))
	for i := range s.outputs {
		scanned := int(duckdb.InitGetColumnIndex(info, duckdb.IdxT(i)))
		if scanned < 1 || scanned > len(s.columns) {
			continue
		}
		column := s.columns[scanned-1]
		importer, err := s.db.NewArrowImporter(s.batches.Schema().Field(column))
		if err != nil {
			s.Close()
			return nil, fmt.Errorf("DuckDB cannot read the Arrow column %q: %w", s.batches.Names()[column], err)
		}
		s.fields[i], s.outputs[i], s.cleanUp = column, importer, append(s.cleanUp, importer.Close)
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
	return s, nil
}

func (s *batchScan) Close() {
	for _, clean := range s.cleanUp {
		clean()
	}
}

// scanThread is one thread's place in a span.
type scanThread struct {
	scan    *batchScan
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

func (t *scanThread) Close() {
	for i := range t.columns {
		if c := &t.columns[i]; c.data != nil {
			c.data.Release()
			duckdb.DestroyDataChunk(&c.whole)
		}
	}
	t.columns = nil
}

func (s *batchScan) NewThread() duck.ScanThread { return &scanThread{scan: s} }

// advance gives a thread the next span, if there is one.
func (s *batchScan) advance(t *scanThread) (err error) {
	t.Close()
	index := int(s.next.Add(1) - 1)
	if index >= s.end {
		return nil
	}
	span := s.batches.Spans()[index]
	t.first, t.columns = span.First, make([]spanColumn, len(s.outputs))
	t.at, t.end = int(max(s.rows.First-span.First, 0)), int(min(s.rows.End()-span.First, int64(span.Rows)))
	for i, importer := range s.outputs {
		if importer == nil {
			continue
		}
		c := &t.columns[i]
		if c.data, err = s.batches.Slice(s.fields[i], index); err != nil {
			return err
		}
		if dictionaryEntries(c.data) > int(duckdb.VectorSize()) {
			if c.whole, err = importer.Convert(c.data, 0, span.Rows); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *scanThread) Fill(output duckdb.DataChunk) error {
	s := t.scan
	if t.at == t.end {
		if err := s.advance(t); err != nil || t.columns == nil {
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
			chunk, err := s.outputs[i].Convert(c.data, t.at, rows)
			if err != nil {
				return err
			}
			duck.Share(output, i, chunk, 0)
			duckdb.DestroyDataChunk(&chunk)
		}
	}
	t.at += rows
	duckdb.DataChunkSetSize(output, duckdb.IdxT(rows))
	return nil
}

// dictionaryEntries counts the entries of all dictionaries within an array.
func dictionaryEntries(data arrow.ArrayData) (n int) {
	if data.DataType().ID() == arrow.DICTIONARY {
		return data.Dictionary().Len()
	}
	for _, child := range data.Children() {
		n += dictionaryEntries(child)
	}
	return n
}
