// Package catalog finds the table that a name or a path stands for, in its present version.
//
// Every input, whatever its format, is a [Dataset]. A registered one has a view in DuckDB. A [Session] knows which
// views those are, and follows what the caller's own statements do to names. [Session.Locate] gives a dataset's
// [Origin], which [DB.OpenTable] opens for the arms.
package catalog
