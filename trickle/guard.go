package trickle

import (
	"context"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// checkRows refuses a file without rows as a whole table, since a failed export looks just so.
func (w *write) checkRows(ctx context.Context, s incoming) error {
	if !s.isFile || w.opts.AllowEmpty || w.verb != merging && w.verb != replacing || s.held.Count > 0 {
		return nil
	}
	first, err := w.scope.Texts(ctx, "SELECT '' FROM "+s.from+" LIMIT 1")
	if err != nil || len(first) > 0 {
		return err
	}
	return fmt.Errorf("%w, and would leave the table empty; if that is meant, use AllowEmpty", ErrEmpty)
}

// checkColumns refuses an input whose lack of a column looks like a mistake. A merge would wipe that
// column. Other writes may leave columns out, but one that also brings a new column has probably
// renamed it, unless it is an upsert whose columns a query or a program has picked.
func (w *write) checkColumns(s incoming) error {
	lacking := slices.DeleteFunc(slices.Clone(w.columns), func(c schema.Column) bool { return s.find(c) >= 0 || c.ID == w.Policy.Flag })
	added := slices.DeleteFunc(schema.Without(w.Columns, w.columns), func(c schema.Column) bool { return c.ID == w.Policy.Flag })
	suspect := w.verb == merging || len(added) > 0 && (w.verb == appending || s.isFile)
	if len(lacking) == 0 || !suspect || w.opts.AllowMissingColumns {
		return nil
	}
	problem, outcome := "the input lacks "+sqltext.Commas(schema.Names(lacking)), "in the new rows"
	if len(added) > 0 {
		problem += fmt.Sprintf(", and has the new %s, which may be a renaming", sqltext.Commas(schema.Names(added)))
	}
	if w.verb == merging {
		outcome = "in every row"
	}
	if w.verb == merging && w.Stored != nil && w.Stored.Policy.Flag == lake.UnknownFlag && flagOf(w.Table) == nil &&
		slices.ContainsFunc(lacking, func(c schema.Column) bool { return c.Type.Name == booleanType }) {
		problem += "; if it marks soft deletes, name it with SoftDelete"
	}
	return fmt.Errorf("%w: %s; give the input the table's columns, or use AllowMissingColumns to store NULL %s", ErrMissingColumn, problem, outcome)
}
