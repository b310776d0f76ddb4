package bind

import (
	"context"

	"github.com/ducksplit/ducksplit/internal/catalog"
)

// Resolve returns a query with the paths that it names replaced by readers of their files, so that
// on any connection it reads them as the session would. Every row of their text has been looked at,
// since the caller cannot Reinfer. Names that the session does not know, and mistakes, are left as they
// are. The query is good until the next statement is bound.
func Resolve(ctx context.Context, db *catalog.DB, sql string) (string, error) {
	for {
		statement, err := bindSQL(ctx, db, sql, nil, false)
		if err != nil {
			return "", err
		}
		if rebind, err := statement.PrepareText(ctx, catalog.TextUse{Whole: true}); !rebind || err != nil {
			return statement.safe, err
		}
	}
}
