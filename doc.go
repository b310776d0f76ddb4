// Package ducksplit answers heavy aggregations by running one SQL query on a device and on DuckDB
// at once. The answer is DuckDB's: the same column names, types and values.
//
// Open an [Engine], register Parquet, Arrow, CSV or JSON as tables, and query them. A query goes this way:
//
//  1. DuckDB parses and binds it. A filter, with either aggregates or an ORDER BY and LIMIT, over
//     a table becomes a plan, also inside a view, a CTE or a subquery. A query with joins becomes
//     several, which run in turn. DuckDB runs anything else, and the [Report] says why.
//  2. The plan's merge rule is checked before any row is read.
//  3. The device takes rows from the front of the table, in generated kernels, and DuckDB takes
//     them from the back, until they meet.
//  4. DuckDB folds the two partials and finishes the query. The [Result] gives Arrow record batches.
//
// The device is an NVIDIA GPU where there is one, and otherwise the host's own cores running the
// same row program. Both are found at run time, so one binary serves every machine.
//
// Importing the package also registers the database/sql driver "ducksplit", which [NewConnector]
// describes. [Options.Lake] adds the tables that package trickle writes. [Engine.Plan],
// [Engine.Partial] and [Engine.Combine] spread a query over several machines.
package ducksplit
