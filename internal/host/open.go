package host

import (
	"context"
	"slices"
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

// Names returns all that may be a table's name in a piece of SQL, without quotes. paths are the
// strings among them that follow FROM or JOIN and may name files that Open reads, unless the SQL
// also refers to such a table by the stem that DuckDB would call it.
func Names(sql string) (names, paths []string) {
	before := ""
	for t := range lex(sql) {
		if names = append(names, t.unquoted()); t.text[0] == '\'' && isPath(t.unquoted()) && among(before, "FROM", "JOIN") {
			paths = append(paths, t.unquoted())
		}
		before = t.text
	}
	return names, slices.DeleteFunc(paths, func(path string) bool {
		for i, name := range names[1:] {
			if name == "." && sameName(names[i], stem(path)) {
				return true
			}
		}
		return false
	})
}
