// Package host is the host arm: DuckDB computes the partial of a range of a table's rows, or finishes partials.
//
//   - [Arm.Partial] computes a partial, and [Arm.Evaluate] fills a device's look-up tables.
//   - [Arm.Finish] folds the partials of both arms into the query's result.
//   - [Arm.Refold] merges partials into one, as shards need.
//   - [Arm.StateDifference] checks partials against DuckDB alone.
//
// Each is a statement that this package writes from the plan. Partials are [duck.Rows], which the next
// statement reads without a copy.
package host
