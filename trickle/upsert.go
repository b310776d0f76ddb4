package trickle

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Upsert inserts the input's rows, or updates those that have their keys. An updated row keeps its
// values in the columns that the input lacks, but loses the mark of a soft delete. A new table becomes
// a merge table.
func (r *Run) Upsert(ctx context.Context, table string, in Input, opts WriteOptions) (Result, error) {
	return r.write(ctx, upserting, table, opts, func(w *write) error {
		s, err := w.hold(ctx, in)
		if err != nil {
			return err
		}
		key, err := w.growKeyed(ctx, s)
		if err == nil {
			err = w.checkColumns(s)
		}
		if err != nil {
			return err
		}
		given := slices.DeleteFunc(slices.Clone(w.Columns), func(c schema.Column) bool { return s.find(c) < 0 })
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
		if count == 0 && len(given) == len(w.Columns) && flagOf(w.Table) == nil {
			w.insert(rows)
			return nil
		}
		return w.upsert(ctx, rows, old, key)
	})
}

// upsert joins a batch with the old rows that may have its keys.
func (w *write) upsert(ctx context.Context, rows batch, old string, key []schema.Column) error {
	values := each.Of(w.Columns, func(c schema.Column) string {
		if schema.FindID(rows.columns, c.ID) >= 0 {
			return "n." + c.Ref()
		}
		return fmt.Sprintf("CASE WHEN o.pos IS NULL THEN %s ELSE o.%s END", absent(c), c.Ref())
	})
	same, returned := schema.Same("o", "n", schema.Without(rows.columns, key)), "false"
	flag := flagOf(w.Table)
	if flag != nil {
		mark := "false"
		if schema.FindID(rows.columns, flag.ID) >= 0 {
			mark = "coalesce(n." + flag.Ref() + ", false)"
		}
		values[schema.FindID(w.Columns, flag.ID)] = mark
		same = fmt.Sprintf("(%s AND o.%s IS NOT DISTINCT FROM %s)", schema.Same("o", "n", schema.Without(rows.columns, append([]schema.Column{*flag}, key...))), flag.Ref(), mark)
		returned = fmt.Sprintf("o.%s AND NOT %s", flag.Ref(), mark)
	}
	changes, err := w.run.txn.Scope.Hold(ctx, fmt.Sprintf("SELECT o.source, o.pos, o.row_id, %s, %s FROM %s n LEFT JOIN %s o ON %s WHERE o.pos IS NULL OR NOT %s",
		sqltext.Commas(values), returned, rows.from, old, equalKeys(key), same))
	if err != nil {
		return err
	}
	if w.Updated, err = w.apply(ctx, changes); err == nil && flag != nil && w.Updated > 0 {
		err = w.scope.Pairs(ctx, fmt.Sprintf("SELECT count(*) FILTER (c%d), 0::BIGINT FROM %s", len(changes.Fields)-1, changes.From),
			func(returned, _ int64) { w.Updated -= returned })
	}
	w.Inserted = changes.Count - w.Updated
	return err
}
