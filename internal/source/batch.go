// Package source holds the column batch, and reads a table of Parquet files and Arrow record
// batches as ordered chunks of such batches.
package source

import (
	"math/big"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// Batch is a number of rows, held by column.
type Batch struct {
	// First is the position in the table of the batch's first row, if its rows are consecutive.
	First   int64
	Rows    int
	Columns []Column
}

// Column is the values of one column of a Batch, laid out as a kernel reads them.
type Column struct {
	Type plan.Type
	// Data holds Width little-endian bytes for each row, aligned to min(Width, 8). They are zero
	// in a NULL row. Otherwise they are
	//   - for text, the unsigned number of the row's entry (Width is 1, 2 or 4);
	//   - in a Narrow column, the unsigned distance of the value from Base;
	//   - else the value as DuckDB holds it (Width is Type.Size()).
	Data   []byte
	Width  int
	Narrow bool
	Base   int64
	// Valid holds 1 for each row with a value and 0 for each NULL. Nil means that none is NULL.
	Valid []byte
	// Text entry i is Bytes[Offsets[i]:Offsets[i+1]]. A text column has at least one entry.
	// Entries may repeat, and need not all be used.
	Offsets []uint32
	Bytes   []byte
	// Dictionary, when not zero, identifies the entries: columns with the same number have the
	// same entries, so work done for each entry carries over between their batches.
	Dictionary uint64
	// Packed, if not nil, stands for Data, which is then empty. See Reader.LeavePacked.
	Packed *Packed
}

// Shape is what holds for a column throughout a table, and so for each chunk that is read with it.
// Kernels are compiled for their columns' shapes.
type Shape struct {
	Name string
	Type plan.Type
	// Nullable columns have Valid in every chunk, and the others in none.
	Nullable bool
	// Min and Max bound the values of an exact type, and are nil for other types.
	Min, Max *big.Int
	// Width, Narrow and Base are those of each chunk's Column. Width is 0 for text, where it
	// varies by chunk. A column is Narrow only if that saves bytes and Min and Max fit an int64.
	Width  int
	Narrow bool
	Base   int64
}
