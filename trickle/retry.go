package trickle

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// A retry starts by undoing its earlier attempts in its drafts, and then goes on as any run does.
// Consolidating the drafts leaves only the difference from what those attempts committed. What other
// writers have done to the same rows in the meantime stands.

// attempted reports whether an earlier attempt changed a table.
func (r *Run) attempted(table *lake.Table) bool {
	return r.lapsed[table.ID] != nil || table.ID >= 0 && slices.ContainsFunc(r.attempts, func(s lake.Snapshot) bool { return s.Modifies(table) })
}

// undoneDraft returns the draft of a table, rid of earlier attempts.
func (r *Run) undoneDraft(ctx context.Context, name string) (*lake.Draft, error) {
	d, err := r.txn.Draft(ctx, name)
	if err != nil || r.undone[d] || !r.attempted(d.Table) {
		return d, err
	}
	r.undone[d], r.layered[d], d.Blind = true, true, false
	if err := r.undo(ctx, d); err != nil {
		r.err = fmt.Errorf("undo the last attempt: %w", err)
		return nil, r.err
	}
	return d, nil
}

func (r *Run) undo(ctx context.Context, d *lake.Draft) error {
	if writes := r.lapsed[d.ID]; writes != nil {
		if Kind(d.Policy.Kind) != Append {
			return fmt.Errorf("%w: what the table held before it has expired; give the whole table again, or use a later freshness", ErrStale)
		}
		_, err := d.RemoveWritten(ctx, writes, nil)
		return err
	}
	before, err := r.lake.At(ctx, d.Stored, r.attempts[0].ID-1)
	if err != nil {
		return err
	}
	if err := r.checkUndoable(ctx, d); err != nil {
		return err
	}
	if before != nil && Kind(d.Policy.Kind) == Plain && len(schema.Without(before.Columns, d.Columns)) > 0 {
		return r.restore(ctx, d, before)
	}
	for _, s := range slices.Backward(r.attempts) {
		if s.Modifies(d.Table) {
			if err := r.revert(ctx, d, s.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkUndoable fails if another writer has put new columns in the place of those that the attempts wrote.
func (r *Run) checkUndoable(ctx context.Context, d *lake.Draft) error {
	left, err := r.lake.At(ctx, d.Stored, r.attempts[len(r.attempts)-1].ID)
	if err != nil || left == nil || len(schema.Without(left.Columns, d.Columns)) == 0 {
		return err
	}
	if Kind(d.Policy.Kind) == Plain || len(schema.Without(d.Columns, left.Columns)) > 0 {
		return fmt.Errorf("%w: the table's columns have been replaced since; use a later freshness", ErrStale)
	}
	return nil
}

// restore brings back a whole plain table, whose columns an attempt has replaced.
func (r *Run) restore(ctx context.Context, d *lake.Draft, before *lake.Table) error {
	rows, count, err := r.lake.Rows(ctx, r.txn.Scope, before)
	if err != nil {
		return err
	}
	d.Clear()
	replaced := d.Columns
	d.Columns, d.Policy.Key, d.Republish = nil, nil, true
	for _, c := range before.Columns {
		if err := d.AddColumn(c); err != nil {
			return err
		}
	}
	d.Policy.Layout = d.Policy.Layout.Carry(replaced, d.Columns)
	d.Add("SELECT NULL, "+schema.Refs(before.Columns)+" FROM "+rows, count, nil)
	return nil
}

// revert takes out the rows that a snapshot brought, where they are still as it left them, and puts
// back those that they replaced and those that it deleted.
func (r *Run) revert(ctx context.Context, d *lake.Draft, snapshot int64) error {
	scope := r.lake.NewScope()
	defer scope.Close()
	then := *d.Stored
	then.Snapshot = snapshot
	came, went, err := r.lake.Difference(ctx, &then, snapshot-1)
	if err != nil {
		return err
	}
	brought := came.SQL(scope)
	rows, _, err := d.Rows(ctx, scope, nil)
	if err != nil {
		return err
	}
	intact, err := scope.Hold(ctx, fmt.Sprintf("SELECT source, pos, row_id FROM %s o SEMI JOIN %s n ON o.row_id = n.row_id AND %s",
		rows, brought, schema.Same("o", "n", d.Columns)))
	if err != nil {
		return err
	}
	// An append table loses rows only to its retention, and to retries.
	if _, err = d.Remove(ctx, "SELECT c0, c1 FROM "+intact.From); err != nil || went.Count() == 0 || Kind(d.Policy.Kind) == Append {
		return err
	}
	if rows, _, err = d.Rows(ctx, scope, nil); err != nil {
		return err
	}
	free := ""
	if key := d.Key(); key != nil {
		free = fmt.Sprintf("ANTI JOIN %s k ON %s", rows, schema.Same("k", "w", key))
	}
	back, err := r.txn.Scope.Hold(ctx, fmt.Sprintf(`SELECT row_id, %s FROM %s w ANTI JOIN %s o ON o.row_id = w.row_id %s
		WHERE row_id IN (SELECT c2 FROM %s) OR row_id NOT IN (SELECT row_id FROM %s) ORDER BY row_id`,
		schema.Refs(d.Columns), went.SQL(scope), rows, free, intact.From, brought))
	d.Add("FROM "+back.From, back.Count, nil)
	return err
}
