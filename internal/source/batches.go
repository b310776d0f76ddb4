package source

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
)

const (
	// groupRows is the most rows in a row group of batches: a larger batch is cut evenly.
	groupRows = 1 << 17
	// smallBatch is the size below which batches share a row group, and are copied to be read.
	smallBatch = 1 << 14
	// maxArrowRows keeps a false length, which a column of NULLs cannot contradict, from making
	// row groups without end.
	maxArrowRows = 1 << 38
)

// Batches is Arrow record batches of one schema, as a Fragment. Their memory is used in place, so it
// must not change. A column is validated and measured when it is first used. It is safe for
// concurrent use.
//
// Batches count references. They start with one, and a Reader or a scan by DuckDB holds another
// while it works. After the last Release, whatever would read them fails with ErrChanged.
type Batches struct {
	name    string
	schema  *arrow.Schema
	names   []string
	records []arrow.RecordBatch // those with rows
	rows    int64
	spans   []Span
	groups  []spanGroup
	columns []*arrowColumn

	references atomic.Int64
	// file is nil unless the batches are those of a file, and free then gives its memory back.
	file *identity
	free func()
}

// Span is rows that lie in one record batch and one row group.
type Span struct {
	First  int64 // among all of the Batches' rows
	Rows   int
	record int
	offset int // in the record
}

// spanGroup is the row group of spans[from:to].
type spanGroup struct {
	RowGroup
	from, to int
}

// NewBatches retains the records, which must all have the schema. Errors call them by the name.
func NewBatches(name string, schema *arrow.Schema, records []arrow.RecordBatch) (*Batches, error) {
	b := &Batches{name: name, schema: schema}
	if err := b.adopt(records); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return b, nil
}

func (b *Batches) adopt(records []arrow.RecordBatch) error {
	if b.schema == nil || b.schema.NumFields() == 0 {
		return errors.New("an Arrow table needs a schema with at least one column")
	}
	fields := b.schema.Fields()
	for i, record := range records {
		if err := conforms(record, fields); err != nil {
			return fmt.Errorf("record batch %d: %w", i, err)
		}
		if record.NumRows() > maxArrowRows-b.rows {
			return fmt.Errorf("record batch %d brings the rows to more than %d", i, maxArrowRows)
		}
		if record.NumRows() > 0 {
			b.add(record)
		}
	}
	for _, record := range b.records {
		record.Retain()
	}
	for i, field := range fields {
		if b.names = append(b.names, field.Name); field.Name == "" { // as DuckDB names it
			b.names[i] = "v" + strconv.Itoa(i)
		}
		b.columns = append(b.columns, newArrowColumn(b, i, field))
	}
	b.names = distinctNames(b.names)
	b.references.Store(1)
	return nil
}

func conforms(record arrow.RecordBatch, fields []arrow.Field) error {
	switch {
	case record == nil:
		return errors.New("it is nil")
	case int(record.NumCols()) != len(fields) || len(record.Columns()) != len(fields):
		return fmt.Errorf("it has %d columns, and the schema %d", len(record.Columns()), len(fields))
	}
	for i, field := range fields {
		column := record.Column(i)
		if record.ColumnName(i) != field.Name || !arrow.TypeEqual(column.DataType(), field.Type) {
			return fmt.Errorf("it has column %q of %s where the schema has %q of %s", record.ColumnName(i), column.DataType(), field.Name, field.Type)
		}
		if record.NumRows() < 0 || int64(column.Len()) < record.NumRows() {
			return fmt.Errorf("it has %d rows, and its column %q %d", record.NumRows(), field.Name, column.Len())
		}
	}
	return nil
}

func (b *Batches) add(record arrow.RecordBatch) {
	rows := int(record.NumRows())
	pieces := (rows + groupRows - 1) / groupRows
	// Whole bytes of a bitmap are the quickest to read.
	size := ((rows+pieces-1)/pieces + 63) &^ 63
	for offset := 0; offset < rows; offset += size {
		span := Span{First: b.rows, Rows: min(size, rows-offset), record: len(b.records), offset: offset}
		last := len(b.groups) - 1
		if last < 0 || max(span.Rows, b.spans[len(b.spans)-1].Rows) >= smallBatch || b.groups[last].Rows+int64(span.Rows) > groupRows {
			b.groups, last = append(b.groups, spanGroup{RowGroup{First: b.rows}, len(b.spans), 0}), last+1
		}
		b.spans, b.rows = append(b.spans, span), b.rows+int64(span.Rows)
		b.groups[last].Rows, b.groups[last].to = b.rows-b.groups[last].First, len(b.spans)
	}
	b.records = append(b.records, record)
}

// Schema returns the batches' schema.
func (b *Batches) Schema() *arrow.Schema { return b.schema }

// Names returns the names of the columns in SQL, where none is empty or repeats.
func (b *Batches) Names() []string { return b.names }

// Rows returns the number of rows.
func (b *Batches) Rows() int64 { return b.rows }

// Spans returns all the rows, in order.
func (b *Batches) Spans() []Span { return b.spans }

// Slice returns a column of one of Spans, validated. The caller holds a reference to the batches,
// and releases the result.
func (b *Batches) Slice(column, span int) (arrow.ArrayData, error) {
	c := b.columns[column]
	if err := c.validate(span); err != nil {
		return nil, b.failure(b.names[column], nil, err)
	}
	return c.slice(span), nil
}

// Retain adds a reference, or fails with ErrChanged if the last one has gone.
func (b *Batches) Retain() error {
	for {
		n := b.references.Load()
		if n <= 0 {
			return b.errReleased()
		}
		if b.references.CompareAndSwap(n, n+1) {
			return nil
		}
	}
}

// Release drops a reference. The last releases the records.
func (b *Batches) Release() {
	if b.references.Add(-1) != 0 {
		return
	}
	for _, record := range b.records {
		record.Release()
	}
	for _, c := range b.columns {
		c.dictionaries.Clear()
	}
	if b.records = nil; b.free != nil {
		b.free()
	}
}

// Changed returns an ErrChanged if the batches are released, or their file is not what it was.
func (b *Batches) Changed() error {
	switch {
	case b.references.Load() <= 0:
		return b.errReleased()
	case b.file != nil:
		return b.file.Changed()
	}
	return nil
}

var errReleased = &refusal{ErrChanged, "the table has been replaced or dropped"}

func (b *Batches) errReleased() error { return classifyArrow(b.name, errReleased) }

// Name returns what errors call the batches.
func (b *Batches) Name() string { return b.name }

func (b *Batches) open() (File, store, error) {
	return File{Path: b.name, Batches: b, Columns: b.names}, b, nil
}

func (b *Batches) rowGroups() []layout.Group {
	groups := make([]layout.Group, len(b.groups))
	for i, g := range b.groups {
		groups[i] = layout.Group{Ordinal: i, Rows: g.Rows}
	}
	return groups
}

func (b *Batches) hold(bool) (io.ReaderAt, func(), error) { return nil, b.Release, b.Retain() }

func (b *Batches) failure(column string, _ *group, cause error) error {
	return classifyArrow(fmt.Sprintf("%s, column %q", b.name, column), cause)
}

func (b *Batches) column(name string) (origin, error) {
	i := indexOf(b.names, name)
	if i < 0 {
		return nil, unsupported("there is no such column")
	}
	if c := b.columns[i]; !c.sqlType.Portable() {
		return nil, unsupported("its type is %s", b.schema.Field(i).Type)
	}
	return b.columns[i], nil
}
