package catalogdb

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// PostgresDriver is the name under which drivers/postgres registers with database/sql.
const PostgresDriver = "ducksplit-postgres"

// postgres is a catalog in the current schema of a PostgreSQL database, with the types that DuckDB's
// extension gives its columns.
type postgres struct{}

func (postgres) open(address string) (*sql.DB, error) {
	if !slices.Contains(sql.Drivers(), PostgresDriver) {
		return nil, fmt.Errorf("%w: the program must import github.com/ducksplit/ducksplit/drivers/postgres", errors.ErrUnsupported)
	}
	db, err := sql.Open(PostgresDriver, address)
	if err == nil {
		db.SetMaxIdleConns(8)
	}
	return db, err
}

func (postgres) Remote() bool  { return true }
func (postgres) tune() string  { return "" }
func (postgres) indexed() bool { return true }

// postgresSettings keeps the settings of the server, the database and the role from changing how values
// are printed and parsed, and a name from finding a table of another lake further along the search path.
const postgresSettings = `SET LOCAL DateStyle = 'ISO, YMD'; SET LOCAL IntervalStyle = postgres; SET LOCAL TimeZone = UTC;
	SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL standard_conforming_strings = on;
	SELECT set_config('search_path', coalesce(quote_ident(current_schema()), ''), true)`

func (postgres) beginRead() string {
	return "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; " + postgresSettings
}

// A writer that falls silent must not keep the others out for ever, and a commit must be on the server's
// disk before it is acknowledged.
func (postgres) beginWrite() string {
	return `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '5min';
		SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'; ` + postgresSettings
}

// Every client's commit inserts a snapshot, and PostgreSQL locks the table for that. So this lock
// waits for the commits that are under way and holds off the next, whatever their clients know of
// it, and readers pass. Such a client then finds its snapshot's number taken, and tries again.
//
// One that has changed some other row first would deadlock with us. We give way sooner than the
// server looks for that, since it might choose the other to fail.
func (postgres) lock() string {
	return `SET LOCAL lock_timeout = '2s';
		DO $$ BEGIN
			IF to_regclass(quote_ident(current_schema()) || '.ducklake_snapshot') IS NULL THEN
				PERFORM pg_advisory_xact_lock(hashtext('ducksplit'), hashtext(current_schema()));
			ELSE
				LOCK TABLE ducklake_snapshot IN SHARE ROW EXCLUSIVE MODE;
			END IF;
		END $$;
		SET LOCAL lock_timeout = '250ms'`
}

// sqlState returns the code of a server's error.
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if !errors.As(err, &coded) {
		return ""
	}
	return coded.SQLState()
}

func (postgres) busy(err error) bool {
	const lockNotAvailable, deadlockDetected = "55P03", "40P01"
	return sqlState(err) == lockNotAvailable || sqlState(err) == deadlockDetected
}

// Dropping a table takes it also from the transactions that began earlier.
func (p postgres) overtaken(err error, statement string) bool {
	const undefinedTable = "42P01"
	return p.busy(err) || sqlState(err) == undefinedTable && strings.Contains(statement, "ducklake_inlined_")
}

// spell numbers the parameters.
func (postgres) spell(query string) string {
	var spelt strings.Builder
	var quote byte
	count := 0
	for _, c := range []byte(query) {
		switch {
		case c == quote:
			quote = 0
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case quote == 0 && c == '?':
			count++
			spelt.WriteString("$" + strconv.Itoa(count))
			continue
		}
		spelt.WriteByte(c)
	}
	return spelt.String()
}

func (postgres) countTables() string {
	return `SELECT count(*) FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
		WHERE n.nspname = current_schema() AND c.relname = ?`
}

// A tree's entry holds at most a third of a page, and a hash has no such limit.
func (postgres) KeyIndex(column string) string { return "USING hash (" + column + ")" }
func (postgres) Bytewise() string              { return ` COLLATE "C"` }

// A row must fit a page of 8 KiB, in which a value may keep 24 bytes. The extension cannot read
// a time in nanoseconds from any of PostgreSQL's types, and their NaN has no sign.
func (postgres) holds(columns []schema.Column, rows [][]sql.NullString) bool {
	const mostColumns, longestName = 300, 63
	for i, c := range columns {
		if len(c.Name) > longestName || c.Type.Name == "time_ns" || slices.Contains([]string{"tableoid", "xmin", "xmax", "cmin", "cmax", "ctid"}, c.Name) ||
			len(c.Type.Fields) > 0 && slices.ContainsFunc(rows, func(row []sql.NullString) bool { return strings.Contains(row[1+i].String, "\x00") }) {
			return false
		}
	}
	return len(columns) <= mostColumns && !schema.FloatsHold(columns, rows, "-nan")
}

// postgresTypes leaves to VARCHAR the types that PostgreSQL lacks, or has with a narrower range. Text
// is in BYTEA because it may hold a NUL.
var postgresTypes = map[string]string{
	"boolean": "BOOLEAN", "int8": "SMALLINT", "int16": "SMALLINT", "int32": "INTEGER", "int64": "BIGINT",
	"uint8": "INTEGER", "uint16": "INTEGER", "uint32": "BIGINT", "float32": "REAL", "float64": "DOUBLE PRECISION",
	"time": "TIME", "timetz": "TIME WITH TIME ZONE", "interval": "INTERVAL", "uuid": "UUID",
	"varchar": "BYTEA", "json": "BYTEA", "blob": "BYTEA",
}

func (postgres) Declare(t schema.Type) string {
	if t.Native || t.IsDecimal() {
		return t.SQL()
	}
	return cmp.Or(postgresTypes[t.Name], "VARCHAR")
}

func (postgres) Parameter(schema.Type) string { return "?" }
func (p postgres) binary(t schema.Type) bool  { return p.Declare(t) == "BYTEA" }

func (p postgres) Text(column string, t schema.Type) string {
	switch {
	case p.binary(t):
		return column
	case t.Name == "boolean":
		column = "CAST(" + column + " AS INTEGER)"
	case t.IsFloat():
		return "replace(lower(CAST(" + column + " AS TEXT)), 'infinity', 'inf')"
	case t.Name == "interval":
		return fmt.Sprintf(`(12 * extract(year FROM %[1]s) + extract(month FROM %[1]s))::BIGINT || ' months ' || extract(day FROM %[1]s) || ' days ' ||
			(60000000 * (60 * extract(hour FROM %[1]s) + extract(minute FROM %[1]s))::BIGINT + extract(microseconds FROM %[1]s)::BIGINT) || ' microseconds'`, column)
	}
	return "CAST(" + column + " AS TEXT)"
}

// ServerLocation identifies a catalog on its server. One that is restored from a dump has another.
func (t *Tx) ServerLocation() (location string) {
	t.One("SELECT concat_ws('.', current_database(), current_schema(), CAST(to_regclass('ducklake_metadata') AS OID))", nil, &location)
	return location
}
