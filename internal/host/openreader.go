package host

import (
	"context"
	"io"
)

// OpenReader is Open for the Parquet, Arrow or text in a stream, which messages call by a name.
func (s *Scope) OpenReader(ctx context.Context, name string, r io.Reader) (string, error) {
	options := s.db.opts.Text
	options.Whole = true
	d, err := s.db.openStream(ctx, name, r, options)
	if err != nil {
		return "", err
	}
	s.Defer(d.close)
	return d.sql, nil
}
