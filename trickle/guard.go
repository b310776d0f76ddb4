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

// DeleteLimit is the most rows that a write may remove: Rows, plus Percent of those that the table has.
// A soft delete counts, and so does a row that retention lets go. For Replace, a row counts unless the input has an equal one.
type DeleteLimit struct {
	Rows    int64
	Percent float64
}

func (l DeleteLimit) valid() bool { return l.Rows >= 0 && l.Percent >= 0 && l.Percent <= 100 }

// countBefore counts the rows of which a limit is a percentage. Those that are marked as deleted are not among them.
func (w *write) countBefore(ctx context.Context) error {
	if w.opts.MaxDeletes == nil || w.opts.MaxDeletes.Percent == 0 || w.Columns == nil {
		return nil
	}
	rows, count, err := w.Rows(ctx, w.scope, nil)
	if w.had = count; err != nil || flagOf(w.Table) == nil {
		return err
	}
	w.had, err = w.count(ctx, fmt.Sprintf("%s WHERE %s IS NOT TRUE", rows, flagOf(w.Table).Ref()))
	return err
}

func (w *write) count(ctx context.Context, from string) (count int64, err error) {
	err = w.scope.Pairs(ctx, "SELECT count(*), 0::BIGINT FROM "+from, func(rows, _ int64) { count = rows })
	return count, err
}

// countKept counts the old rows that a replacement has too, in the columns that both have.
func (w *write) countKept(ctx context.Context, old string, fresh batch) (err error) {
	if w.opts.MaxDeletes == nil || w.Stored == nil {
		return nil
	}
	var before, after []string
	for _, c := range w.Stored.Columns {
		if at := schema.Heir(c, w.Stored.Columns, w.Columns); at >= 0 {
			heir := w.Columns[at]
			before = append(before, heir.Type.Exact(fmt.Sprintf("TRY_CAST(%s AS %s)", c.Ref(), heir.Type.SQL())))
			after = append(after, heir.Type.Exact(heir.Ref()))
		}
	}
	if before != nil {
		w.kept, err = w.count(ctx, fmt.Sprintf("(SELECT %s FROM %s INTERSECT ALL SELECT %s FROM %s)", sqltext.Commas(before), old, sqltext.Commas(after), fresh.from))
	}
	return err
}

// checkDeletes holds the write to its limit.
func (w *write) checkDeletes() error {
	limit, removed := w.opts.MaxDeletes, w.Deleted-w.kept
	if limit == nil {
		return nil
	}
	if most := limit.Rows + int64(limit.Percent*float64(w.had)/100); removed > most {
		return fmt.Errorf("%w: it would remove %d, and at most %d may go; check the input, or raise MaxDeletes", ErrTooManyDeletes, removed, most)
	}
	return nil
}
