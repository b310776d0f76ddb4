package trickle

import (
	"context"
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Delete removes the rows that have the input's keys. It ignores the input's other columns. On a
// table with soft deletes too, the rows go for good.
func (r *Run) Delete(ctx context.Context, table string, keys Input, opts WriteOptions) (Result, error) {
	return r.write(ctx, deleting, table, opts, func(w *write) error {
		s, err := w.hold(ctx, keys)
		if err != nil {
			return err
		}
		key, isNew, err := w.findKey(s)
		if err != nil {
			return err
		}
		rows, err := w.converted(ctx, s, key)
		if err != nil {
			return err
		}
		old, _, err := w.candidates(ctx, rows, key)
		if err == nil {
			w.Deleted, err = w.Remove(ctx, fmt.Sprintf("SELECT source, pos FROM %s o SEMI JOIN %s n ON %s", old, rows.from, schema.Same("o", "n", key)))
		}
		// A key that only picks rows to delete must not become the one that later upserts match by.
		if err != nil || !isNew || w.Key() != nil {
			return err
		}
		// Deleting is how a table gets rid of repeated keys, so those that are left only keep it keyless.
		if err = w.adopt(ctx, key); errors.Is(err, ErrKey) {
			return nil
		}
		w.claim(Merge)
		return err
	})
}
