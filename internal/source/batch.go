// Package source holds the column batch, and reads a table of Parquet files and Arrow record
// batches as ordered chunks of such batches.
//
// Each form of table implements [Fragment]: [ParquetFile], [Batches], [TextCopy] and [LakeFile]. A [Table]
// is fragments in order, each cut into row groups, and is all that a scan sees. A fragment has each column
// from one origin: the pages of a file (parquetColumn), Arrow arrays (arrowColumn) or a constant. What the
// origins know of their values adds up to the column's Shape, for which kernels are compiled. A Reader
// then fills batches in that shape, with a cursor for each column, and verifies every value against it.
package source

// Batch is a number of rows, held by column.
type Batch struct {
	// First is the position in the table of the batch's first row, if its rows are consecutive.
	First   int64
	Rows    int
	Columns []Column
}

// Results is what a function gives for each row of a batch.
type Results struct {
	// Column has Valid. Text has an entry for each row, and no Data.
	Column
	// Failed holds 1 for each row for which the function fails, and Failure is the error of one.
	Failed  []byte
	Failure string
}
