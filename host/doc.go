// Package host is all that touches DuckDB. It binds a statement into a plan, computes the partial
// of a range of rows, folds partials into the result, and runs whatever cannot be split.
//
// A query takes these steps:
//
//   - [DB.Bind] makes a [Statement] of it. One SELECT over one table is bound over a stand-in for that
//     table (standin.go). Anything more is searched for inner queries that can be (compose.go).
//   - [DB.OpenTable] opens its [Origin]. Every input, whatever its format, is a dataset (dataset.go).
//   - [DB.Partial] is the host arm, and an [Importer] takes a device's partials. Both give [Rows], which
//     later statements read through a table function, without a copy (loan.go).
//   - [DB.Finish] folds the partials, [DB.Around] runs what surrounds inner queries, and [DB.Run] a
//     statement that has no plan. A [Reader] gives the result as Arrow.
//
// Shards bind a [Portable] query in a database that is [DB.Isolated], and merge with [DB.Refold].
// Writers of tables build their own SQL, and run it in a [Scope]: they hold rows there, sift them
// for changes, and put them in order as a [Slab].
package host
