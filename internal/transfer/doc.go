// Package transfer moves rows across the boundary of DuckDB.
//
// [ExposeBatches] shows Arrow batches to SQL, and an [Importer] takes a device's columns. A [Reader] gives a result
// as Arrow or as a file, and refuses a value that the format would change. [Records] and [ImportRecords] carry a
// partial through Arrow bit for bit.
package transfer
