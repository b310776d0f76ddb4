package bind

import (
	"context"
	"regexp"
	"slices"

	"github.com/ducksplit/ducksplit/internal/catalog"
)

var asksTypes = regexp.MustCompile(`(?i)^\s*(desc|show)\b|\bdescribe\b|typeof\s*\(`)

// Use says what a statement is about to do with the text that it reads.
type Use struct {
	// Split says that its plans must run on the arms, and Again that others may read the text later.
	Split, Again bool
}

// PrepareText readies the text that a statement reads, and reports whether it must then be bound again.
// One that writes, or is in a transaction, cannot be tried twice, so for that no row is left unseen. Nor is one
// for a statement that asks for types.
func (statement *Statement) PrepareText(ctx context.Context, use Use) (rebind bool, err error) {
	if len(statement.texts) == 0 {
		return false, nil
	}
	return withBinder(ctx, statement.db, func(s binder) (bool, error) {
		for _, d := range statement.texts {
			planned := slices.ContainsFunc(append([]*Statement{statement}, statement.Parts...), func(st *Statement) bool {
				return st.Plan != nil && st.dataset == d
			})
			whole := !statement.Query || s.Transacting() || asksTypes.MatchString(statement.text)
			if err := s.PrepareText(ctx, d, catalog.TextUse{Split: use.Split && planned, Again: use.Again, Whole: whole}); err != nil {
				return false, err
			}
		}
		return s.Epoch() != statement.epoch, ctx.Err()
	})
}

// Reinfer looks at every row of the text whose sample may have caused a query's failure. It returns nil
// if the query is worth binding and running again, and otherwise the error to report.
func (statement *Statement) Reinfer(ctx context.Context, failure error) error {
	if len(statement.texts) == 0 || !statement.Query {
		return failure
	}
	return statement.db.WithSession(ctx, func(s *catalog.Session) error { return s.Reinfer(ctx, statement.texts, failure) })
}
