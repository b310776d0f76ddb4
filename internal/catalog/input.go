package catalog

import (
	"context"
	"io"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// Input is Parquet, Arrow or text for a statement that cannot be tried twice.
type Input struct {
	// Name is a file, a glob, a folder or a pipe. With a Stream it is only what messages call that.
	Name   string
	Stream io.Reader
	// Target, if not nil, is the table whose types the cells of text are parsed as.
	Target *textfile.Target
}

// OpenInput returns a SELECT of an input's rows, which is good for as long as the scope. Text gets its types from all of them.
func (db *DB) OpenInput(ctx context.Context, s *duck.Scope, in Input) (string, error) {
	options := textfile.Into(db.opts.Text, in.Target)
	if in.Stream != nil {
		d, err := db.openStream(ctx, in.Name, in.Stream, options)
		if err != nil {
			return "", err
		}
		s.Defer(d.close)
		return d.sql, nil
	}
	return InSession(ctx, db, func(session *Session) (string, error) {
		d, err := session.openPath(ctx, in.Name, options)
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

// InputError is a failure to read a statement's input, which DuckDB must not read in its own way.
type InputError struct{ Err error }

func (e InputError) Error() string { return e.Err.Error() }

func (e InputError) Unwrap() error { return e.Err }
