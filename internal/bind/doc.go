// Package bind turns a statement into plans.
//
// [Bind] makes a [Statement]. One SELECT over one table is bound over a placeholder for that table (plan.go).
// Anything more is searched for inner queries that can be, which are its parts (compose.go). What gets no plan
// stays DuckDB's: [Statement.Around] runs what surrounds the parts, and [Statement.Run] the whole statement.
//
// Shards bind a [Portable] query, in an isolated database.
package bind
