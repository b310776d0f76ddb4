package trickle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Replace makes a plain table hold exactly the input: its rows, in their order, and its columns. If
// the table has those rows already, in any order, nothing changes.
func (r *Run) Replace(ctx context.Context, table string, in Input, opts WriteOptions) (Result, error) {
	return r.write(ctx, replacing, table, opts, func(w *write) error {
		s, err := w.hold(ctx, in)
		if err != nil {
			return err
		}
		if w.run.altered[w.Draft] {
			return errors.New("the run has altered or restored it, which a replacement would undo; commit that first")
		}
		w.Reset()
		w.claim(Plain)
		w.Blind = false
		var had int64
		var old string
		if w.Stored != nil {
			if old, had, err = w.Rows(ctx, w.scope, nil); err != nil {
				return err
			}
		}
		if err := w.reshape(s); err != nil {
			return err
		}
		rows, err := w.converted(ctx, s, w.Columns)
		if err != nil {
			return err
		}
		if !w.Altered() && had == rows.count {
			more, err := w.scope.Texts(ctx, fmt.Sprintf("SELECT '' FROM (SELECT %s FROM %s EXCEPT ALL SELECT %[1]s FROM %[3]s) LIMIT 1",
				schema.ExactRefs(w.Columns), rows.from, old))
			if err != nil || len(more) == 0 {
				w.columns = w.Columns
				return err
			}
		}
		if err := w.countKept(ctx, old, rows); err != nil {
			return err
		}
		w.Clear()
		w.insert(rows)
		w.Republish, w.Policy.Key, w.Result.Changed, w.Deleted = true, nil, true, had
		return nil
	})
}

// reshape gives the table the input's columns. One whose type is too narrow takes the input's.
func (w *write) reshape(s incoming) error {
	w.Columns = slices.DeleteFunc(w.Columns, func(c schema.Column) bool { return s.find(c) < 0 })
	for i, c := range w.Columns {
		f := s.fields[s.find(c)]
		t, err := schema.TypeOf(f)
		if err == nil && f.Type != "NULL" && !c.Type.Includes(t) && (t.Accepts(c.Type) && c.Type.Accepts(t) || t.Name == c.Type.Name) {
			w.Retype(i, t)
		}
	}
	return w.grow(s)
}

// reorders reports whether a draft's rows are as they were, and are to be clustered another way.
func reorders(d *lake.Draft) bool {
	return !d.Changed() && len(d.Policy.Layout.Cluster) > 0 && d.Policy.Layout.String() != d.Stored.Policy.Layout.String()
}
