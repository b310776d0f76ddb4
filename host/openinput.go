package host

import (
	"context"
	"io"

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

// OpenInput returns a SELECT of an input's rows. Text is settled on all of them.
func (s *Scope) OpenInput(ctx context.Context, in Input) (string, error) {
	options := textfile.Into(s.db.opts.Text, in.Target)
	if in.Stream != nil {
		d, err := s.db.openStream(ctx, in.Name, in.Stream, options)
		if err != nil {
			return "", err
		}
		s.Defer(d.close)
		return d.sql, nil
	}
	return inSession(ctx, s.db, func(session *session) (string, error) {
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
