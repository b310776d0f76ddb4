// Package derive keeps a lake's table equal to a query of other tables, from their changes.
//
// [Parse] finds what a query reads, and [Query.Plan] turns DuckDB's parse of it into a tree of operators, or says why
// it cannot. Every column in the tree has an id of its own, so an expression means the same wherever it is put.
//
// An operator writes SQL for its rows, and for its change. A change is a Z-set: rows with a weight of 1 or -1, which
// may cancel each other. A projection passes on the change of its input, and a join joins it with its other side.
// Aggregates and windows keep their rows in a state table. So what they take back is exactly what they once gave,
// even if computing it again would round differently or break a tie another way.
//
// A [Refresh] runs that SQL on the drafts of one transaction. [Refresh.Advance] applies the change, and
// [Refresh.Recompute] starts from nothing. Its caller commits.
package derive
