package bind

import (
	"context"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// Describe returns the types of a statement's columns and parameters, or the error that DuckDB finds in it.
func (statement *Statement) Describe(ctx context.Context) (duck.Description, error) {
	return withBinder(ctx, statement.db, func(s binder) (duck.Description, error) {
		var query string
		if statement.Query {
			query = statement.safe
		}
		d, err := catalog.WithPaths(ctx, s.Session, statement.paths, func() (duck.Description, error) {
			return s.Describe(ctx, statement.safe, query, sqlparse.Parameters(statement.text))
		})
		return d, s.inOwnWords(ctx, statement, err)
	})
}
