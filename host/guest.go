package host

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"reflect"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	client "github.com/duckdb/duckdb-go/v2"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// A DB may be a guest in a database that duckdb-go has opened, and whose other connections are not
// the DB's. This file has what it takes to answer their queries.

// databaseOf returns a connector's database. duckdb-go has no method for that.
func databaseOf(connector *client.Connector) (duckdb.Database, error) {
	field := reflect.ValueOf(connector).Elem().FieldByName("db")
	if !field.IsValid() || field.Type() != reflect.TypeFor[duckdb.Database]() {
		return duckdb.Database{}, fmt.Errorf("%w: this version of duckdb-go hides it", ErrNoGuest)
	}
	return *(*duckdb.Database)(field.Addr().UnsafePointer()), nil
}

// checkVacant fails if another DB is a guest of the same database, as when a file is opened twice,
// or if its settings cannot be changed.
func (c *conn) checkVacant(ctx context.Context) error {
	if _, err := c.names(ctx, "FROM system.main."+loanFunction+"(0)"); err == nil || !strings.Contains(err.Error(), "Catalog Error") {
		return fmt.Errorf("%w: it has had one since it was opened", ErrNoGuest)
	}
	locked, err := c.text(ctx, "SELECT CAST(current_setting('lock_configuration') AS VARCHAR)")
	if locked == "true" {
		return fmt.Errorf("%w: its configuration is locked", ErrNoGuest)
	}
	return err
}

// Reconsider has the session forget what it knows of the catalog, which other connections may change.
// It lists the macros again, which is slow, only for another count of the alterations that the caller has seen.
func (db *DB) Reconsider(ctx context.Context, alterations int64) error {
	return db.withSession(ctx, func(s *session) error {
		if !s.made.any || s.made.alterations != alterations {
			s.made = made{any: true, alterations: alterations}
		}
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
	own, err := inSession(ctx, db, func(s *session) (string, error) { return s.text(ctx, stateSQL) })
	return own == answers[0] && answers[1] != answers[2], err
}

// Views returns the folded names of the views.
func (db *DB) Views(ctx context.Context) (map[string]bool, error) {
	return inSession(ctx, db, func(s *session) (map[string]bool, error) {
		rows, err := s.texts(ctx, "SELECT view_name FROM system.main.duckdb_views() WHERE NOT internal")
		views := map[string]bool{}
		for _, row := range rows {
			views[sqltext.Fold(row[0])] = true
		}
		return views, err
	})
}
