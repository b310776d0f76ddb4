package trickle

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

const booleanType = "boolean"

// flagOf returns a table's soft-delete column, or nil if it has none.
func flagOf(t *lake.Table) *schema.Column {
	if at := schema.FindID(t.Columns, t.Policy.Flag); at >= 0 && t.Policy.SoftDelete {
		return &t.Columns[at]
	}
	return nil
}

// declareSoftDelete has the table remember what a merge says of soft deletes. It may add their column.
func (w *write) declareSoftDelete(s incoming, key []schema.Column) error {
	if w.opts.SoftDelete != "" {
		return w.startSoftDelete(w.opts.SoftDelete, key)
	}
	if w.Policy.Flag == lake.UnknownFlag {
		// Such a column is what startSoftDelete adds, but another client may have added it too.
		at := slices.IndexFunc(w.Columns, func(c schema.Column) bool {
			return c.Type.Name == booleanType && c.Initial != nil && *c.Initial == "false"
		})
		switch {
		case at < 0:
			w.Policy.Flag = 0
		case w.opts.NoSoftDelete:
			w.Policy.Flag = w.Columns[at].ID
		default:
			return doubt(w.Columns[at])
		}
	}
	w.Policy.SoftDelete = w.Policy.SoftDelete && !w.opts.NoSoftDelete
	if at := schema.FindID(w.Columns, w.Policy.Flag); at < 0 || !w.Policy.SoftDelete && s.find(w.Columns[at]) >= 0 {
		w.Policy.Flag, w.Policy.SoftDelete = 0, false
	}
	return nil
}

func (w *write) startSoftDelete(name string, key []schema.Column) error {
	if flag := flagOf(w.Table); flag != nil && !sqltext.SameName(flag.Name, name) {
		return fmt.Errorf("%w: the table's is %s, not %s", ErrSoftDelete, flag.Name, name)
	}
	if schema.Find(w.Columns, name) < 0 {
		if err := w.AddColumn(schema.Column{Name: name, Type: schema.Type{Name: booleanType}, Initial: new("false")}); err != nil {
			return err
		}
	}
	c := w.Columns[schema.Find(w.Columns, name)]
	if c.Type.Name != booleanType || schema.Find(key, name) >= 0 {
		return fmt.Errorf("%w: %s must be BOOLEAN, and not part of the key", ErrSoftDelete, name)
	}
	w.Policy.Flag, w.Policy.SoftDelete = c.ID, true
	return nil
}

func doubt(c schema.Column) error {
	return fmt.Errorf("%w: %s may mark soft deletes, which the table's last writer did not record; "+
		"name it with SoftDelete to keep the marked rows, or use NoSoftDelete", ErrSoftDelete, c.Name)
}

// doubtedFlags returns the columns that may be marking rows as deleted, if neither the catalog nor the
// write says whether one does.
func (w *write) doubtedFlags(ctx context.Context, key []schema.Column) ([]schema.Column, error) {
	if w.Stored == nil || w.Stored.Policy.Flag != lake.UnknownFlag || w.Policy.Flag != 0 || w.opts.NoSoftDelete {
		return nil, nil
	}
	return w.everTrue(ctx, slices.DeleteFunc(schema.Without(w.columns, key), func(c schema.Column) bool { return c.Type.Name != booleanType }))
}

// checkUnpurged refuses a merge that has deleted rows and left none marked by a doubted column, as
// one does that should have had soft deletes.
func (w *write) checkUnpurged(ctx context.Context, doubted []schema.Column) error {
	if w.Deleted == 0 {
		return nil
	}
	still, err := w.everTrue(ctx, doubted)
	if purged := schema.Without(doubted, still); err == nil && len(purged) > 0 {
		return doubt(purged[0])
	}
	return err
}

// everTrue returns those of some BOOLEAN columns that are true in a row.
func (w *write) everTrue(ctx context.Context, columns []schema.Column) (found []schema.Column, err error) {
	if len(columns) == 0 {
		return nil, nil
	}
	rows, _, err := w.Rows(ctx, w.scope, nil)
	if err != nil {
		return nil, err
	}
	tests := each.Of(columns, func(c schema.Column) string { return "CAST(bool_or(" + c.Ref() + ") AS VARCHAR)" })
	texts, err := w.scope.Texts(ctx, "SELECT "+sqltext.Commas(tests)+" FROM "+rows)
	if err != nil {
		return nil, err
	}
	for i, c := range columns {
		if texts[0][i].String == "true" {
			found = append(found, c)
		}
	}
	return found, nil
}
