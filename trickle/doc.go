// Package trickle stores change-tracked tables in a DuckLake, which any DuckDB can attach.
//
// A pipeline step is a [Run]. It reads tables, or only what has changed in them since its last run,
// and writes tables. Its writes and the advance of its read positions commit together:
//
//	_, err := lake.Run(ctx, trickle.RunOptions{Step: "catalogue"}, func(run *trickle.Run) error {
//		result, err := run.Merge(ctx, "product", trickle.File("products.csv"),
//			trickle.WriteOptions{Key: []string{"product_id"}})
//		if !result.Changed {
//			run.Skip()
//		}
//		return err
//	})
//
// [Lake.Derive] defines a table as a query of others, and [Lake.RefreshDerived] keeps it up to date from their changes.
//
// A table keeps to one [Kind]. Every commit that changes a table makes a snapshot, which a [View]
// reads. SQL sees each table by its name, and these relations beside it:
//
//	NAME__base      the compacted part of a merge table
//	NAME__stamped   an append table, with each row's freshness in the column _freshness
//	NAME__zset      once its [Delta] has been asked for: the changed rows, with _weight
//	NAME__upserts   the rows that the change has left
//	NAME__deletes   the keys that it has removed
package trickle
