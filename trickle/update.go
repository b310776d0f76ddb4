package trickle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Update sets columns, each to a SQL expression over the row, in the rows where a condition holds,
// or in all if it is empty. A key's columns cannot be set.
func (r *Run) Update(ctx context.Context, table string, set map[string]string, where string, opts WriteOptions) (Result, error) {
	return r.write(ctx, updating, table, opts, func(w *write) error {
		if err := w.open(ctx); err != nil {
			return err
		}
		if len(set) == 0 {
			return errors.New("there is no column to set")
		}
		where = cmp.Or(where, "true")
		var exprs []string
		var targets []schema.Column
		for _, name := range slices.Sorted(maps.Keys(set)) {
			at, err := w.column(name)
			switch {
			case err != nil:
				return err
			case schema.Find(w.Key(), name) >= 0:
				return fmt.Errorf("%w: %s is part of the key; delete the rows and upsert them instead", ErrKey, name)
			case schema.Find(targets, name) >= 0:
				return fmt.Errorf("column %s is set twice", name)
			}
			c := w.Columns[at]
			// A plain cast would keep a text's collation, under which a change of case is no change.
			exprs, targets = append(exprs, fmt.Sprintf("cast_to_type((\n%s\n), CAST(NULL AS %s))", set[name], c.Type.SQL())), append(targets, c)
		}
		return w.update(ctx, targets, exprs, where)
	})
}

// update gives columns new values.
func (w *write) update(ctx context.Context, targets []schema.Column, exprs []string, where string) error {
	computed, err1 := w.run.qualify(ctx, sqltext.Commas(exprs))
	where, err2 := w.run.qualify(ctx, where)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	with, err := w.run.with(ctx, w.scope, where+"\n"+computed)
	if err != nil {
		return err
	}
	computed, err1 = w.run.travel(ctx, w.scope, computed)
	where, err2 = w.run.travel(ctx, w.scope, where)
	if err := cmp.Or(err1, err2); err != nil {
		return err
	}
	rows, _, err := w.Rows(ctx, w.scope, nil)
	if err != nil {
		return err
	}
	fresh := func(c schema.Column) string { return "new_" + c.Ref() }
	values := each.Of(w.Columns, func(c schema.Column) string {
		if schema.FindID(targets, c.ID) < 0 {
			return c.Ref()
		}
		return fit(c, fresh(c))
	})
	// No table has columns with the prefix of those that carry the address past the caller's SQL.
	const address = "_ducklake_internal_source, _ducklake_internal_pos, _ducklake_internal_id"
	own := sqltext.Commas(each.Of(schema.Names(w.Columns), sqltext.Name))
	changes, err := w.run.txn.Scope.Hold(ctx, fmt.Sprintf(`%sSELECT source, pos, row_id, %s
		FROM (SELECT %s, %s, %s FROM %s %s(%[3]s, %[4]s) WHERE (`+"\n%[8]s\n"+`)) u(source, pos, row_id, %s, %s) WHERE row(%s) IS DISTINCT FROM row(%s)`,
		with, sqltext.Commas(values), address, own, computed, rows, sqltext.Name(w.Name), where,
		schema.Refs(w.Columns), sqltext.Commas(each.Of(targets, fresh)), schema.ExactRefs(targets),
		sqltext.Commas(each.Of(targets, func(c schema.Column) string { return c.Type.Exact(fresh(c)) }))))
	if err != nil {
		return err
	}
	w.Updated, err = w.apply(ctx, changes)
	return err
}
