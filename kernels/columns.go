package kernels

// The entry points of ColumnSource.
const (
	Gather = "gather"
	Unpack = "unpack"
)

// ColumnSource returns the translation unit of the kernels that move a column's values about.
func ColumnSource(target Target) string { return prelude(target) + join(target, "columns.h") }

// ColumnArgs mirrors Args in columns.h.
type ColumnArgs struct{ Values, Width, To, Count uint64 }

// ColumnFrame mirrors Frame in columns.h.
type ColumnFrame struct{ Rows, Pieces, PieceCount, Bits, Entries, CodeTable, Damaged uint64 }
