package catalogdb

import (
	"database/sql"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/mattn/go-sqlite3"

	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// dialect is all that differs between the databases that can hold a catalog. Other catalog SQL is
// standard, with ? for parameters.
type dialect interface {
	// open takes a file's path, or a server's address.
	open(address string) (*sql.DB, error)
	// Remote reports whether the database is a server.
	Remote() bool
	// tune returns the statement that a writer runs once, outside a transaction, or nothing.
	tune() string
	// beginRead starts a transaction that sees one state.
	beginRead() string
	// beginWrite starts a transaction that keeps other writers out, once it has run lock, if any.
	beginWrite() string
	lock() string
	// busy reports whether a statement failed only for a lock that another holds.
	busy(err error) bool
	// overtaken reports whether a transaction has lost to another when it was under way, going by
	// the failure of a statement.
	overtaken(err error, statement string) bool
	// spell returns a statement as the driver takes it.
	spell(query string) string
	// countTables counts the tables and indexes that have the name given as its parameter.
	countTables() string
	// indexed reports whether the catalog gains from indexes, and keyIndex defines one for a key.
	indexed() bool
	KeyIndex(column string) string
	// Bytewise follows a text that is to be ordered by its bytes.
	Bytewise() string
	// holds reports whether a table can have these columns, and these rows in the form of Inlined.
	holds(columns []schema.Column, rows [][]sql.NullString) bool
	// Declare returns the type of a catalog column for values of a type.
	Declare(t schema.Type) string
	// Parameter takes a value of a type from its text, which is given as bytes if the type is binary.
	Parameter(t schema.Type) string
	binary(t schema.Type) bool
	// Text reads a column of a type in that same form.
	Text(column string, t schema.Type) string
}

var schemeName = regexp.MustCompile(`^\w+$`)

// locate returns the dialect that a catalog's URL names, and what that opens.
func locate(catalog string) (dialect, string, error) {
	catalog = strings.TrimPrefix(catalog, "ducklake:")
	scheme, path, found := strings.Cut(catalog, ":")
	switch {
	case (scheme == "postgres" || scheme == "postgresql") && strings.HasPrefix(path, "//"):
		return postgres{}, catalog, nil
	case scheme == "postgres" && path != "":
		return postgres{}, path, nil
	case !found:
		scheme, path = strings.TrimPrefix(filepath.Ext(scheme), "."), scheme
	}
	d := map[string]dialect{"sqlite": sqlite{}, "duckdb": duckDB{}, "ducklake": duckDB{}}[scheme]
	if path = strings.TrimPrefix(path, "//"); d == nil || path == "" || storage.IsRemote(path) {
		if !found || !schemeName.MatchString(scheme) { // any other part may be of a password
			scheme = "…"
		}
		return nil, "", fmt.Errorf("unknown kind of catalog %q: use postgres://USER@HOST/DATABASE, or sqlite:PATH or duckdb:PATH for a local file", scheme)
	}
	path, err := filepath.Abs(path)
	return d, path, err
}

// IsReadOnly reports whether a write has failed because its user may only read the catalog.
func IsReadOnly(err error) bool {
	const insufficientPrivilege, readOnlyTransaction = "42501", "25006"
	e, ok := errors.AsType[sqlite3.Error](err)
	return ok && e.Code == sqlite3.ErrReadonly || sqlState(err) == insufficientPrivilege || sqlState(err) == readOnlyTransaction
}

// Inlinable reports whether a catalog table can have these columns beside its own, and these rows.
func (c *DB) Inlinable(columns []schema.Column, rows [][]sql.NullString) bool {
	prefix := ""
	if c.Version() == Version11 {
		prefix = "_ducklake_"
	}
	return c.holds(columns, rows) && !slices.ContainsFunc([]string{"row_id", "begin_snapshot", "end_snapshot"}, func(own string) bool { return schema.Find(columns, prefix+own) >= 0 })
}

// Argument returns the text of a value as the parameter for its type takes it.
func (c *DB) Argument(t schema.Type, text string) any {
	if c.binary(t) {
		return append([]byte{}, text...)
	}
	return text
}
