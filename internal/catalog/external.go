package catalog

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"slices"
	"strings"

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
// next: settings, variables and temporary objects. The threads vary while the arms race, the clock is followed, and the types
// that a PIVOT leaves behind mean nothing to later queries.
const stateSQL = `SELECT CAST(hash(list(list_value(name, value) ORDER BY name)) AS VARCHAR) FROM (
	SELECT name, value FROM system.main.duckdb_settings() WHERE name NOT IN ('threads', 'worker_threads', 'TimeZone', 'Calendar')
	UNION ALL SELECT name, '' FROM system.main.duckdb_variables()
	UNION ALL SELECT table_name, '' FROM system.main.duckdb_tables() WHERE temporary
	UNION ALL SELECT view_name, '' FROM system.main.duckdb_views() WHERE temporary AND NOT internal
	UNION ALL SELECT type_name, '' FROM system.main.duckdb_types() WHERE database_name = 'temp' AND NOT internal AND NOT starts_with(type_name, '__pivot_enum_')
	UNION ALL SELECT sequence_name, '' FROM system.main.duckdb_sequences() WHERE temporary
	UNION ALL SELECT function_name, '' FROM system.main.duckdb_functions() WHERE database_name = 'temp' AND NOT internal
	UNION ALL SELECT current_database(), current_schema())`

// Clock is a connection's time zone and calendar.
type Clock struct{ Zone, Calendar string }

// Alike reports whether a query means the same in the session as on another connection, given that one's clock. It does
// not within a transaction, whose number lasts from one statement to the next. The clock is zero if it is the session's.
func (db *DB) Alike(ctx context.Context, other *client.Conn) (alike bool, clock Clock, err error) {
	questions := []string{stateSQL, "SELECT current_setting('TimeZone')", "SELECT current_setting('Calendar')", "SELECT txid_current()", "SELECT txid_current()"}
	answers := make([]string, len(questions))
	for i, sql := range questions {
		rows, err := other.QueryContext(ctx, sql, nil)
		if err != nil {
			return false, clock, err
		}
		row := make([]driver.Value, 1)
		if err := errors.Join(rows.Next(row), rows.Close()); err != nil {
			return false, clock, err
		}
		answers[i] = fmt.Sprint(row[0])
	}
	own, err := InSession(ctx, db, func(s *Session) ([][]string, error) {
		return s.Texts(ctx, "SELECT ("+strings.Join(questions[:3], "), (")+")")
	})
	if err != nil {
		return false, clock, err
	}
	if !slices.Equal(own[0][1:], answers[1:3]) {
		clock = Clock{answers[1], answers[2]}
	}
	return own[0][0] == answers[0] && answers[3] != answers[4], clock, nil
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
