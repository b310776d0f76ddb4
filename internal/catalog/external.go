package catalog

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"

	client "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Alterations counts the statements that an external database's other connections have run.
type Alterations struct {
	// All may have changed a setting or the catalog. Macros are those among them that may have made a macro or a type.
	All, Macros int64
}

// Invalidate has the session forget what other connections may have changed since the last call. Until there are
// any alterations, the database is taken to be new, and to have the default settings.
func (db *DB) Invalidate(ctx context.Context, now Alterations) error {
	return db.WithSession(ctx, func(s *Session) error {
		if now == s.alterations {
			return nil
		}
		if now.Macros != s.alterations.Macros {
			s.makings++
		}
		s.alterations = now
		return s.alter(ctx)
	})
}

// stateSQL describes all that can make a query mean one thing on a connection, and another on the
// next: settings, variables and temporary objects. The threads vary while the arms race.
const stateSQL = `SELECT CAST(hash(list(list_value(name, value) ORDER BY name)) AS VARCHAR) FROM (
	SELECT name, value FROM system.main.duckdb_settings() WHERE name NOT IN ('threads', 'worker_threads')
	UNION ALL SELECT name, '' FROM system.main.duckdb_variables()
	UNION ALL SELECT table_name, '' FROM system.main.duckdb_tables() WHERE temporary
	UNION ALL SELECT view_name, '' FROM system.main.duckdb_views() WHERE temporary AND NOT internal
	UNION ALL SELECT type_name, '' FROM system.main.duckdb_types() WHERE database_name = 'temp' AND NOT internal
	UNION ALL SELECT sequence_name, '' FROM system.main.duckdb_sequences() WHERE temporary
	UNION ALL SELECT function_name, '' FROM system.main.duckdb_functions() WHERE database_name = 'temp' AND NOT internal
	UNION ALL SELECT current_database(), current_schema())`

// Alike reports whether a query means the same in the session as on another connection. It does
// not within a transaction, whose number lasts from one statement to the next.
func (db *DB) Alike(ctx context.Context, other *client.Conn) (bool, error) {
	var answers [3]string
	for i, sql := range []string{stateSQL, "SELECT txid_current()", "SELECT txid_current()"} {
		rows, err := other.QueryContext(ctx, sql, nil)
		if err != nil {
			return false, err
		}
		row := make([]driver.Value, 1)
		if err := errors.Join(rows.Next(row), rows.Close()); err != nil {
			return false, err
		}
		answers[i] = fmt.Sprint(row[0])
	}
	own, err := InSession(ctx, db, func(s *Session) (string, error) { return s.Text(ctx, stateSQL) })
	return own == answers[0] && answers[1] != answers[2], err
}

// Views returns the folded names of the views.
func (db *DB) Views(ctx context.Context) (map[string]bool, error) {
	return InSession(ctx, db, func(s *Session) (map[string]bool, error) {
		rows, err := s.Texts(ctx, "SELECT view_name FROM system.main.duckdb_views() WHERE NOT internal")
		views := map[string]bool{}
		for _, row := range rows {
			views[sqltext.Fold(row[0])] = true
		}
		return views, err
	})
}
