package trickle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// AddColumn adds a column of a SQL type to a table of any kind. It is NULL in the present rows, and
// none is rewritten. A retry may add it again.
func (r *Run) AddColumn(ctx context.Context, table, name, sqlType string) (Result, error) {
	return r.write(ctx, adding, table, WriteOptions{}, func(w *write) error {
		if err := w.open(ctx); err != nil {
			return err
		}
		t, err := w.parseType(ctx, name, sqlType)
		if err != nil {
			return err
		}
		if at := schema.Find(w.Columns, name); at >= 0 && (r.undone[w.Draft] || r.lapsed != nil) && w.Columns[at].Type.SQL() == t.SQL() {
			return nil
		}
		return w.AddColumn(schema.Column{Name: name, Type: t})
	})
}

func (w *write) parseType(ctx context.Context, column, sqlType string) (t schema.Type, err error) {
	query := "SELECT CAST(NULL AS\n" + sqlType + "\n)"
	if tokens := slices.Collect(sqlparse.Lex(query)); sqlparse.Closing(tokens) != len(tokens)-1 {
		return t, fmt.Errorf("column %s: %s is not a type", column, sqlType)
	}
	fields, err := w.scope.Describe(ctx, query)
	if err != nil {
		return t, err
	}
	if t, err = schema.TypeOf(fields[0]); err != nil {
		err = fmt.Errorf("column %s: %w", column, err)
	}
	return t, err
}

// errStep refuses a change that a retry could not undo.
var errStep = errors.New("a step's run can be retried, and this cannot; use a run without a Step")

// alter makes a change to the definition of a table.
func (r *Run) alter(ctx context.Context, verb, table string, change func(*write) error) (Result, error) {
	return r.write(ctx, verb, table, WriteOptions{}, func(w *write) error {
		if r.last != nil {
			return errStep
		}
		if err := w.open(ctx); err != nil {
			return err
		}
		w.Blind, r.altered[w.Draft] = false, true
		return change(w)
	})
}

// column returns the position of the column that has a name.
func (w *write) column(name string) (int, error) {
	at := schema.Find(w.Columns, name)
	if at < 0 {
		return at, fmt.Errorf("column %s was %w; the table has %s", name, ErrNotFound, sqltext.Commas(schema.Names(w.Columns)))
	}
	return at, nil
}

// RenameColumn gives a column another name, and rewrites no row. The key, the clustering and the
// partitioning follow it. Like the other alterations below, it needs a run without a Step.
func (r *Run) RenameColumn(ctx context.Context, table, column, name string) (Result, error) {
	return r.alter(ctx, altering, table, func(w *write) error {
		at, err := w.column(column)
		if err != nil {
			return err
		}
		w.Result.Changed = w.Columns[at].Name != name
		return w.RenameColumn(at, name)
	})
}

// DropColumn removes a column, and rewrites no row. Earlier snapshots keep it.
func (r *Run) DropColumn(ctx context.Context, table, column string) (Result, error) {
	return r.alter(ctx, altering, table, func(w *write) error {
		at, err := w.column(column)
		switch flag := flagOf(w.Table); {
		case err != nil:
			return err
		case len(w.Columns) == 1:
			return fmt.Errorf("%s is its only column; drop the table instead", column)
		case schema.Find(w.Key(), column) >= 0 && Kind(w.Policy.Kind) != Plain:
			return fmt.Errorf("%w: %s is part of the key; change that first", ErrKey, column)
		case flag != nil && flag.ID == w.Columns[at].ID:
			return fmt.Errorf("%w: %s marks soft deletes, so its deleted rows would come back; first merge once, and use NoSoftDelete", ErrSoftDelete, column)
		}
		w.Columns = slices.Delete(w.Columns, at, at+1)
		w.carryPolicy(w.columns)
		return nil
	})
}

// SetType changes a column's type. An integer is widened in the catalog alone. Any other change rewrites
// the table, whose rows keep their ids. It fails with ErrType on a value that the new type would alter.
func (r *Run) SetType(ctx context.Context, table, column, sqlType string) (Result, error) {
	return r.alter(ctx, altering, table, func(w *write) error {
		at, err := w.column(column)
		if err != nil {
			return err
		}
		t, err := w.parseType(ctx, column, sqlType)
		if err != nil || t.Name == w.Columns[at].Type.Name && t.SQL() == w.Columns[at].Type.SQL() {
			return err
		}
		if flag := flagOf(w.Table); flag != nil && flag.ID == w.Columns[at].ID {
			return fmt.Errorf("%w: %s marks soft deletes, and must be BOOLEAN", ErrSoftDelete, column)
		}
		if w.Result.Changed = true; w.Widens(at, t) {
			w.Columns[at].Type = t
			return nil
		}
		return w.convertColumn(ctx, at, t)
	})
}

// convertColumn writes every row again, with a new column in the place of one.
func (w *write) convertColumn(ctx context.Context, at int, t schema.Type) error {
	rows, _, err := w.Rows(ctx, w.scope, nil)
	if err != nil {
		return err
	}
	old := w.Columns[at]
	w.Retype(at, t)
	values := each.Of(w.Columns, schema.Column.Ref)
	values[at] = w.Columns[at].Recast(old, w.scope.Notify(func(int) { w.mistyped.Store(true) }))
	held, err := w.run.txn.Scope.Hold(ctx, "SELECT row_id, "+sqltext.Commas(values)+" FROM "+rows)
	if failure, ok := errors.AsType[*duck.Error](err); ok && w.mistyped.Load() {
		return errors.New(strings.TrimPrefix(duck.Headline(failure), "Invalid Input Error: "))
	} else if err != nil {
		return err
	}
	w.Convert = w.Convert || w.Added()+w.Removed() == 0
	w.Clear()
	w.Add("FROM "+held.From, held.Count, nil)
	w.carryPolicy(w.columns)
	w.Refill, w.Order = true, w.Layout()
	if key := w.Key(); schema.FindID(key, w.Columns[at].ID) >= 0 { // texts that differ may be one number
		return w.adopt(ctx, key)
	}
	return nil
}

// carryPolicy has what the table remembers of some earlier columns follow them to its present ones.
func (w *write) carryPolicy(before []schema.Column) {
	p := &w.Policy
	key := schema.Carry(p.Key, before, w.Columns)
	if len(key) < len(p.Key) {
		key = nil
	}
	p.Key, p.Layout = key, p.Layout.Carry(before, w.Columns)
	if flag := schema.WithIDs(w.Columns, schema.Carry([]int64{p.Flag}, before, w.Columns)); flag != nil && flag[0].Type.Name == booleanType {
		p.Flag = flag[0].ID
	} else if p.Flag > 0 {
		p.Flag, p.SoftDelete = 0, false
	}
}

// SetKey gives a table another key, which must be unique in its rows and never NULL. No columns take the
// key from a table that is not a merge table. Consumers get a full delta.
func (r *Run) SetKey(ctx context.Context, table string, columns ...string) (Result, error) {
	return r.alter(ctx, altering, table, func(w *write) error {
		key, err := w.keyColumns(columns)
		switch flag := flagOf(w.Table); {
		case err != nil || slices.Equal(schema.IDs(key), w.Policy.Key):
			return err
		case key == nil && Kind(w.Policy.Kind) == Merge:
			return fmt.Errorf("%w: a merge table needs one", ErrKey)
		case key == nil:
			w.Policy.Key = nil
		case flag != nil && schema.FindID(key, flag.ID) >= 0:
			return fmt.Errorf("%w: %s marks soft deletes", ErrKey, flag.Name)
		default:
			err = w.adopt(ctx, key)
		}
		w.Redefine, w.Republish, w.Result.Changed = true, true, true
		return err
	})
}

// RenameTable gives a table another name in its schema. Its history, its key and its consumers follow it.
func (r *Run) RenameTable(ctx context.Context, table, name string) (Result, error) {
	return r.alter(ctx, renaming, table, func(w *write) error {
		old := w.Name
		err := cmp.Or(checkSuffix(name), w.checkRename(ctx))
		if err == nil {
			err = w.Rename(name)
		}
		w.Result.Changed = w.Name != old
		return err
	})
}

// Drop removes a table, and counts its rows as deleted. Earlier snapshots keep it until they expire, so
// [Run.Restore] can bring it back.
func (r *Run) Drop(ctx context.Context, table string) (Result, error) {
	return r.alter(ctx, dropping, table, func(w *write) (err error) {
		if err := cmp.Or(w.checkUnread(ctx), w.dropDerivation(ctx)); err != nil {
			return err
		}
		// The count is a courtesy: a table whose files are damaged can be dropped too.
		if _, rows, err := w.Rows(ctx, w.scope, nil); err == nil {
			w.Deleted = rows
		}
		w.Drop()
		w.Result.Changed = true
		return nil
	})
}
