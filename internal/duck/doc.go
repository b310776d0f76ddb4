// Package duck holds DuckDB's C handles: a database, its connections and their results.
//
//   - A [DB] has a session, which runs the caller's own statements, and workers for all others.
//   - [Rows] is a result in DuckDB's own chunks. [DB.Expose] lets a later statement read it without a copy.
//   - A [Scope] owns what the SQL of a caller refers to, such as [Held] rows.
//   - A [Table] or a [Scalar] is Go code that SQL can call.
//
// Every call into DuckDB that its bindings lack, and every call back from it, is in this package or below
// it. An [Error] gets its causes here too, so callers need only errors.Is.
package duck
