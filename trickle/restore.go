package trickle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// RestoreOptions configure [Run.Restore].
type RestoreOptions struct {
	// MaxDeletes is as in [WriteOptions].
	MaxDeletes *DeleteLimit
}

// Restore gives a table the rows and columns that it had in a snapshot, and stores only the rows that differ.
// If it did not exist then, those are of the table that had its name, so a dropped table can be brought
// back. It needs a run without a Step.
func (r *Run) Restore(ctx context.Context, table string, snapshot int64, opts RestoreOptions) (Result, error) {
	return r.write(ctx, restoring, table, WriteOptions{MaxDeletes: opts.MaxDeletes}, func(w *write) error {
		if r.last != nil {
			return errStep
		}
		then, err := w.past(ctx, snapshot)
		if err == nil {
			err = w.open(ctx)
		}
		if err != nil {
			return err
		}
		r.altered[w.Draft] = true
		return w.restore(ctx, then)
	})
}

// past returns the write's table as a snapshot has it.
func (w *write) past(ctx context.Context, snapshot int64) (*lake.Table, error) {
	s, err := w.run.lake.Snapshot(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	tables, err := w.run.lake.Tables(ctx, s.ID)
	if err != nil {
		return nil, err
	}
	then, err := lake.Require(tables, w.name)
	if now := lake.Lookup(w.run.txn.Tables, w.name); now != nil {
		if at := slices.IndexFunc(tables, func(t *lake.Table) bool { return t.ID == now.ID }); at >= 0 {
			then, err = tables[at], nil
		}
	}
	if err != nil {
		return nil, fmt.Errorf("in snapshot %d, %w", s.ID, err)
	}
	return then, w.run.lake.Describe(ctx, then)
}

func (w *write) restore(ctx context.Context, then *lake.Table) error {
	isNew := w.Columns == nil
	w.Reshape(then)
	if err := w.restorePolicy(then, isNew); err != nil {
		return err
	}
	rows, _, err := w.run.lake.Rows(ctx, w.scope, then)
	if err != nil {
		return err
	}
	// A row of an append table has its freshness by its id, and the record of an old one may be gone.
	id := "row_id"
	if then.ID != w.ID || Kind(w.Policy.Kind) == Append {
		id = "CAST(NULL AS BIGINT)"
	}
	held, err := w.run.txn.Scope.Hold(ctx, "SELECT "+id+", "+schema.Refs(then.Columns)+" FROM "+rows)
	if err != nil {
		return err
	}
	if key := w.Key(); key != nil && Kind(w.Policy.Kind) == Merge {
		if err := w.checkKeys(ctx, fmt.Sprintf("%s t(row_id, %s)", held.From, schema.Refs(w.Columns)), key, "that snapshot", "change the key first"); err != nil {
			return err
		}
	}
	if rows, _, err = w.Rows(ctx, w.scope, nil); err == nil {
		_, err = w.Remove(ctx, "SELECT source, pos FROM "+rows)
	}
	if err != nil {
		return err
	}
	w.Add("FROM "+held.From, held.Count, nil)
	if w.Updated, err = w.Consolidate(ctx, w.Key()); err != nil {
		return err
	}
	w.Result = Result{w.Draft.Changed(), w.Added() - w.Updated, w.Updated, w.Removed() - w.Updated}
	if w.Refill, w.Order = len(schema.Without(w.Columns, w.columns)) > 0, w.Policy.Layout; Kind(w.Policy.Kind) == Merge {
		w.Order = w.KeyOrder()
	} else if w.Result.Changed && w.Key() != nil {
		return w.recheckKey(ctx)
	}
	return nil
}

// restorePolicy has a table keep its kind, key and layout. One that is made anew takes those of the old one.
func (w *write) restorePolicy(then *lake.Table, isNew bool) error {
	if !isNew {
		key := schema.WithIDs(w.columns, w.Policy.Key)
		if w.carryPolicy(w.columns); key != nil && w.Key() == nil && Kind(w.Policy.Kind) != Plain {
			return fmt.Errorf("%w: that snapshot lacks a column of (%s); change the key first", ErrKey, sqltext.Commas(schema.Names(key)))
		}
		return nil
	}
	w.claim(Kind(then.Policy.Kind))
	heirs := func(ids ...int64) (found []int64) {
		for _, c := range schema.WithIDs(then.Columns, ids) {
			found = append(found, w.Columns[schema.FindID(then.Columns, c.ID)].ID)
		}
		return found
	}
	w.Policy.Key, w.Policy.Layout = heirs(schema.IDs(then.Key())...), then.Policy.Layout.Carry(then.Columns, then.Columns)
	w.Policy.Layout.Cluster = heirs(w.Policy.Layout.Cluster...)
	if flag := flagOf(then); flag != nil {
		w.Policy.Flag, w.Policy.SoftDelete = heirs(flag.ID)[0], true
	}
	_, err := w.Partition(then.PartitionKeys())
	return err
}

// recheckKey has a plain table forget a key that its rows break. An append table's may never have been checked.
func (w *write) recheckKey(ctx context.Context) error {
	if Kind(w.Policy.Kind) == Append {
		return nil
	}
	err := w.adopt(ctx, w.Key())
	if errors.Is(err, ErrKey) {
		w.Policy.Key, w.Republish, err = nil, true, nil
	}
	return err
}
