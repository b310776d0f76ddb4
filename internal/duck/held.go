package duck

import (
	"context"
	"database/sql"
	"slices"
	"strings"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/each"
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

// HeldChunks is the most chunks that are held outside DuckDB's memory limit.
const HeldChunks = 120

// Hold runs a query once and keeps its rows. A small result takes no second statement. A large one
// moves to a table as it arrives, so that DuckDB can spill it to disk.
func (s *Scope) Hold(ctx context.Context, sql string) (Held, error) {
	h, err := s.NewHolder()
	if err == nil {
		start := func(result *duckdb.Result) { h.StartAt(result, 0) }
		err = s.Stream(ctx, sql, start, func(chunk duckdb.DataChunk) error { return h.Add(ctx, chunk) })
	}
	if err != nil {
		return Held{}, err
	}
	return h.Finish(ctx)
}

// Holder gathers chunks into Held rows. Adding them does not touch the scope, so any goroutine may.
type Holder struct {
	scope *Scope
	// rows are those that have not spilled.
	rows  *Rows
	spool *Spool
	held  Held
}

// NewHolder returns a holder whose rows go with the scope.
func (s *Scope) NewHolder() (*Holder, error) {
	rows, err := s.db.NewRows(nil)
	s.Defer(rows.Release)
	return &Holder{scope: s, rows: rows, spool: s.NewSpool()}, err
}

// StartAt takes a result's columns from the given one on, and returns their types.
func (h *Holder) StartAt(result *duckdb.Result, first duckdb.IdxT) []duckdb.LogicalType {
	for i := first; i < duckdb.ColumnCount(result); i++ {
		t := duckdb.ColumnLogicalType(result, i)
		h.rows.Types = append(h.rows.Types, t)
		h.held.Fields = append(h.held.Fields, DescribeField(duckdb.ColumnName(result, i), t))
	}
	return h.rows.Types
}

// Add takes over a chunk.
func (h *Holder) Add(ctx context.Context, chunk duckdb.DataChunk) (err error) {
	if len(h.rows.Chunks) == HeldChunks {
		err = h.spill(ctx)
	}
	h.rows.Append(chunk)
	h.held.Count += int64(duckdb.DataChunkGetSize(chunk))
	return err
}

// Finish returns the rows that have been added.
func (h *Holder) Finish(ctx context.Context) (held Held, err error) {
	if h.spool.Table == "" {
		h.held.From, h.held.rows = h.scope.expose(h.rows), h.rows
	} else {
		h.held.From, err = h.spool.Table, h.spill(ctx)
	}
	return h.held, err
}

func (s *Scope) expose(rows *Rows) string {
	from, end := s.db.Expose(true, rows)
	s.Defer(end)
	return from
}

// spill moves the rows to the end of the spool.
func (h *Holder) spill(ctx context.Context) error {
	defer h.rows.Clear()
	from, end := h.scope.db.Expose(true, h.rows)
	defer end()
	return h.spool.Add(ctx, from)
}

// HoldTexts returns a relation of rows, whose columns c0, c1 and on are BLOBs of the given bytes. They use none
// of the database's memory, and must not keep it open: a registered table may hold them until the database goes.
func (s *Scope) HoldTexts(columns int, texts [][]sql.NullString) string {
	rows := &Rows{Types: each.Of(slices.Repeat([]plan.Type{{Kind: plan.Blob}}, columns), LogicalType)}
	s.Defer(rows.free)
	for size := int(duckdb.VectorSize()); len(texts) > 0; texts = texts[min(size, len(texts)):] {
		some, chunk := texts[:min(size, len(texts))], duckdb.CreateDataChunk(rows.Types)
		for column := range columns {
			vector := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(column))
			cells := unsafe.Slice((*flat.Text)(duckdb.VectorGetData(vector)), len(some))
			for i, row := range some {
				text := []byte(row[column].String)
				if cells[i].Set(text); len(text) > flat.InlineText {
					duckdb.UnsafeVectorAssignStringElementLen(vector, duckdb.IdxT(i), text)
				} else if !row[column].Valid {
					duckdb.VectorEnsureValidityWritable(vector)
					duckdb.ValiditySetRowInvalid(duckdb.VectorGetValidity(vector), duckdb.IdxT(i))
				}
			}
		}
		duckdb.DataChunkSetSize(chunk, duckdb.IdxT(len(some)))
		rows.Append(chunk)
	}
	return s.expose(rows)
}

// mostSpelt is the most rows that Spell takes. Beyond that a statement is quicker.
const mostSpelt = 256

// Spell returns a few rows of common types as text that DuckDB casts back to the same values, and
// nil for any others. Booleans are 0 and 1, and blobs are their bytes. It runs no statement, which
// is a third of the time of a small commit.
func (h Held) Spell() (texts [][]sql.NullString) {
	if h.rows == nil || h.Count > mostSpelt {
		return nil
	}
	types := make([]plan.Type, len(h.Fields))
	for i, f := range h.Fields {
		if types[i] = ParseType(f.Type); f.Type == "TIMESTAMPTZ" {
			types[i].Kind = plan.TimestampTZ
		}
		if !types[i].Portable() {
			return nil
		}
	}
	for values := range h.rows.Values(types...) {
		row := make([]sql.NullString, len(types))
		for column, v := range values {
			if !v.Null {
				if row[column].String, row[column].Valid = spell(v, types[column]); !row[column].Valid {
					return nil
				}
			}
		}
		texts = append(texts, row)
	}
	return texts
}

func spell(v plan.Value, t plan.Type) (text string, ok bool) {
	switch t.Kind {
	case plan.Boolean:
		return v.Int.String(), true
	case plan.Varchar, plan.Blob:
		return v.Text, true
	case plan.Float, plan.Double:
		return strings.ToLower(strings.TrimPrefix(v.Format(t), "+")), true
	case plan.Date, plan.Timestamp, plan.TimestampTZ, plan.TimestampS, plan.TimestampMS, plan.TimestampNS:
		text = v.Format(t)
		return text, text[0] != '-' && text[4] == '-' && text[:4] != "0000"
	}
	return v.Format(t), true
}
