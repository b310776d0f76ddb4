package host

import (
	"context"
	"database/sql"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/host/internal/flat"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// Held is rows that statements can read again and again, in order.
type Held struct {
	// From reads the rows. Its columns are c0, c1 and on.
	From   string
	Count  int64
	Fields []Field
	// rows is nil if they have spilled.
	rows *Rows
}

// heldChunks is the most chunks that are held outside DuckDB's memory limit.
const heldChunks = 120

// Hold runs a query once and keeps its rows. A small result takes no second statement. A large one
// moves to a table as it arrives, so that DuckDB can spill it to disk.
func (s *Scope) Hold(ctx context.Context, sql string) (Held, error) {
	h, err := s.newHolder()
	if err == nil {
		err = s.stream(ctx, sql, h.start, func(chunk duckdb.DataChunk) error { return h.add(ctx, chunk) })
	}
	if err != nil {
		return Held{}, err
	}
	return h.finish(ctx)
}

// holder gathers chunks into Held rows. Adding them does not touch the scope, so any goroutine may.
type holder struct {
	scope *Scope
	// rows are those that have not spilled.
	rows  *Rows
	spool *Spool
	held  Held
}

func (s *Scope) newHolder() (*holder, error) {
	rows, err := newRows(s.db)
	s.Defer(rows.Release)
	return &holder{scope: s, rows: rows, spool: s.NewSpool()}, err
}

func (h *holder) start(result *duckdb.Result) { h.startAt(result, 0) }

// startAt takes a result's columns from the given one on.
func (h *holder) startAt(result *duckdb.Result, first duckdb.IdxT) {
	for i := first; i < duckdb.ColumnCount(result); i++ {
		t := duckdb.ColumnLogicalType(result, i)
		h.rows.types = append(h.rows.types, t)
		h.held.Fields = append(h.held.Fields, describeField(duckdb.ColumnName(result, i), t))
	}
}

// add takes over a chunk.
func (h *holder) add(ctx context.Context, chunk duckdb.DataChunk) (err error) {
	if len(h.rows.chunks) == heldChunks {
		err = h.spill(ctx)
	}
	h.rows.chunks = append(h.rows.chunks, chunk)
	rows := int64(duckdb.DataChunkGetSize(chunk))
	h.rows.count, h.held.Count = h.rows.count+rows, h.held.Count+rows
	return err
}

func (h *holder) finish(ctx context.Context) (held Held, err error) {
	if h.spool.Table == "" {
		h.held.From, h.held.rows = h.scope.lend(h.rows), h.rows
	} else {
		h.held.From, err = h.spool.Table, h.spill(ctx)
	}
	return h.held, err
}

func (s *Scope) lend(rows *Rows) string {
	from, end := s.db.loans.lend(true, rows)
	s.Defer(end)
	return from
}

// spill moves the rows to the end of the spool.
func (h *holder) spill(ctx context.Context) error {
	defer h.rows.clear()
	from, end := h.scope.db.loans.lend(true, h.rows)
	defer end()
	return h.spool.Add(ctx, from)
}

// HoldTexts returns a relation of rows, whose columns c0, c1 and on are BLOBs of the given bytes.
func (s *Scope) HoldTexts(columns int, texts [][]sql.NullString) (string, error) {
	rows, err := newRows(s.db)
	if err != nil {
		return "", err
	}
	s.Defer(rows.Release)
	for range columns {
		rows.types = append(rows.types, logicalType(plan.Type{Kind: plan.Blob}))
	}
	rows.count = int64(len(texts))
	for size := int(duckdb.VectorSize()); len(texts) > 0; texts = texts[min(size, len(texts)):] {
		part, chunk := texts[:min(size, len(texts))], duckdb.CreateDataChunk(rows.types)
		for column := range columns {
			vector := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(column))
			cells := unsafe.Slice((*flat.Text)(duckdb.VectorGetData(vector)), len(part))
			for i, row := range part {
				text := []byte(row[column].String)
				if cells[i].Set(text); len(text) > flat.InlineText {
					duckdb.UnsafeVectorAssignStringElementLen(vector, duckdb.IdxT(i), text)
				} else if !row[column].Valid {
					duckdb.VectorEnsureValidityWritable(vector)
					duckdb.ValiditySetRowInvalid(duckdb.VectorGetValidity(vector), duckdb.IdxT(i))
				}
			}
		}
		duckdb.DataChunkSetSize(chunk, duckdb.IdxT(len(part)))
		rows.chunks = append(rows.chunks, chunk)
	}
	return s.lend(rows), nil
}
