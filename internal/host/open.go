package host

import (
	"context"
)

// Open returns a SELECT of the rows at a path: a file, a glob, a folder or a pipe. Text is settled
// on all its rows, so a statement over it need not be tried twice.
func (s *Scope) Open(ctx context.Context, path string) (string, error) {
	options := s.db.opts.Text
	options.Whole = true
	return inSession(ctx, s.db, func(session *session) (string, error) {
		d, err := session.openPath(ctx, path, options)
		if err != nil {
			return "", err
		}
		s.Defer(d.close)
		if d.parquet != "" {
			_, err = session.files(ctx, []string{d.parquet})
		}
		return d.sql, err
	})
}

// Resolve returns a query with the paths that it names replaced by readers of their files, so that
// on any connection it reads them as the session would. Every row of their text has been looked at,
// since the caller cannot Mend. Names that the session does not know, and mistakes, are left as they
// are. The query is good until the next statement is bound.
func (db *DB) Resolve(ctx context.Context, sql string) (string, error) {
	for {
		statement, err := db.bindSQL(ctx, sql, nil, false)
		if err != nil {
			return "", err
		}
		statement.Query = false // which is to say that it cannot be tried twice
		if rebind, err := db.Settle(ctx, statement, Use{}); !rebind || err != nil {
			return statement.safe, err
		}
	}
}
