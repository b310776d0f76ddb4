package trickle

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Upsert inserts the input's rows, or updates those that have their keys. An updated row keeps its
// values in the columns that the input lacks. A new table becomes a merge table.
func (r *Run) Upsert(ctx context.Context, table string, in Input, opts WriteOptions) (Result, error) {
	return r.write(ctx, upserting, table, opts, func(w *write) error {
		s, err := w.hold(ctx, in)
		if err != nil {
			return err
		}
		key, err := w.openKeyed(ctx, s, Merge, Plain)
		if err != nil {
			return err
		}
		given := slices.DeleteFunc(slices.Clone(w.Columns), func(c lake.Column) bool { return s.find(c) < 0 })
		rows, err := w.converted(ctx, s, given)
		if err == nil {
			err = w.checkInput(ctx, rows, key)
		}
		if err != nil {
			return err
		}
		old, count, err := w.candidates(ctx, rows, key)
		if err != nil {
			return err
		}
		if count == 0 && len(given) == len(w.Columns) {
			w.insert(rows)
			return nil
		}
		values := each.Of(w.Columns, func(c lake.Column) string {
			if s.find(c) >= 0 {
				return "n." + c.Ref()
			}
			return fmt.Sprintf("CASE WHEN o.pos IS NULL THEN %s ELSE o.%s END", absent(c), c.Ref())
		})
		changes, err := r.txn.Scope.Hold(ctx, fmt.Sprintf("SELECT o.source, o.pos, o.row_id, %s FROM %s n LEFT JOIN %s o ON %s WHERE o.pos IS NULL OR NOT %s",
			sqltext.Commas(values), rows.from, old, equalKeys(key), lake.Same("o", "n", without(given, key))))
		if err == nil {
			w.Updated, err = w.apply(ctx, changes)
			w.Inserted = changes.Count - w.Updated
		}
		return err
	})
}
