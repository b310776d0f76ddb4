package trickle

import (
	"context"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/diff"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Merge makes a merge table hold the input, which is its whole state, and stores only the rows that
// differ. A new key is an insert, other values are an update, and a missing key is a delete. It
// refuses a file without rows, and an input that lacks a column, unless the options allow them.
func (r *Run) Merge(ctx context.Context, table string, in Input, opts WriteOptions) (Result, error) {
	return r.write(ctx, merging, table, opts, func(w *write) error {
		s, err := w.describe(ctx, in)
		if err != nil {
			return err
		}
		key, err := w.growKeyed(ctx, s)
		if err != nil {
			return err
		}
		if err := w.declareSoftDelete(s, key); err != nil {
			return err
		}
		if err := w.checkColumns(s); err != nil {
			return err
		}
		state, _ := w.convert(s, w.Columns)
		if at := schema.FindID(w.Columns, w.Policy.Flag); at >= 0 {
			state = fmt.Sprintf("SELECT * REPLACE (coalesce(%[1]s, false) AS %[1]s) FROM (%s)", w.Columns[at].Ref(), state)
		}
		doubted, err := w.doubtedFlags(ctx, key)
		if err == nil {
			err = w.merge(ctx, "("+state+")", key)
		}
		if err != nil {
			return err
		}
		return w.checkUnpurged(ctx, doubted)
	})
}

// merge reads the new state once. The diff takes out the rows that are as they were, and a join by
// key sorts the rest into inserts, updates and deletes.
func (w *write) merge(ctx context.Context, state string, key []schema.Column) error {
	old, count, err := w.Rows(ctx, w.scope, nil)
	if err != nil {
		return err
	}
	if w.Blind = false; count == 0 {
		held, err := w.run.txn.Scope.Hold(ctx, "FROM "+state)
		if err != nil {
			return err
		}
		rows := batchOf(held, w.Columns)
		w.insert(rows)
		return w.checkInput(ctx, rows, key)
	}
	compared := "hash(" + schema.Refs(key) + "), " + schema.Refs(w.Columns)
	for _, c := range w.Columns {
		if len(c.Type.Fields) > 0 {
			compared += ", create_sort_key(" + c.Ref() + ", 'ASC NULLS LAST')"
		}
	}
	left, err := diff.Rows(ctx, w.scope, "SELECT "+compared+" FROM "+state, "SELECT "+compared+", source, pos, row_id FROM "+old)
	if err != nil {
		return err
	}
	fresh, stale := left.Fresh, left.Old
	state = fmt.Sprintf("(SELECT %s FROM %s t(%[1]s))", schema.Refs(w.Columns), fresh.From)
	old = fmt.Sprintf("(SELECT c%d AS source, c%d AS pos, c%d AS row_id, %s FROM %s t(%[4]s))",
		len(fresh.Fields), len(fresh.Fields)+1, len(fresh.Fields)+2, schema.Refs(w.Columns), stale.From)
	var paired int64
	if fresh.Count > 0 {
		if paired, err = w.mergeFresh(ctx, state, left, old, key); err != nil {
			return err
		}
	}
	if paired == stale.Count {
		return nil
	}
	vanished := fmt.Sprintf("FROM %s o ANTI JOIN %s n ON %s", old, state, equalKeys(key))
	flag := flagOf(w.Table)
	if flag == nil {
		w.Deleted, err = w.Remove(ctx, "SELECT source, pos "+vanished)
		return err
	}
	flagged, err := w.run.txn.Scope.Hold(ctx, fmt.Sprintf("SELECT * REPLACE (true AS %[1]s) %s WHERE %[1]s IS NOT TRUE", flag.Ref(), vanished))
	if err == nil {
		w.Deleted, err = w.apply(ctx, flagged)
	}
	return err
}

// mergeFresh makes the inserts and updates among the rows that the diff has left. It returns the
// number of old rows whose keys are among them.
func (w *write) mergeFresh(ctx context.Context, state string, left diff.Result, old string, key []schema.Column) (paired int64, err error) {
	count := left.Fresh.Count
	if err := w.checkKeys(ctx, state, key, "the input", inputRemedy); err != nil {
		return 0, err
	}
	returned := "false"
	if flag := flagOf(w.Table); flag != nil {
		returned = fmt.Sprintf("o.%s AND NOT n.%[1]s", flag.Ref())
	}
	changes, err := w.run.txn.Scope.Hold(ctx, fmt.Sprintf("SELECT o.source, o.pos, o.row_id, n.*, %s FROM %s n LEFT JOIN %s o ON %s WHERE o.pos IS NULL OR NOT %s",
		returned, state, old, equalKeys(key), schema.Same("o", "n", schema.Without(w.Columns, key))))
	if err != nil || changes.Count == 0 {
		return count, err
	}
	err = w.scope.Pairs(ctx, fmt.Sprintf("SELECT count(*) - count(c0), count(*) FILTER (c%d) FROM %s", len(changes.Fields)-1, changes.From),
		func(inserted, returned int64) {
			paired, w.Inserted, w.Updated = count-inserted, inserted+returned, changes.Count-inserted-returned
		})
	if err == nil && paired < count && !left.Apart {
		// A key that looks new may be that of a row which the diff took out.
		inserts := batch{from: fmt.Sprintf("(FROM %s t(source, pos, row_id, %s) WHERE pos IS NULL)", changes.From, schema.Refs(w.Columns)), count: count - paired}
		err = w.checkNew(ctx, inserts, key, "occurs more than once in the input; "+inputRemedy)
	}
	if err == nil {
		_, err = w.apply(ctx, changes)
	}
	return paired, err
}
