package duck

import (
	"cmp"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/remotecache"
)

// RemoteCache returns the local files by which DuckDB and the arms read remote objects.
func (db *DB) RemoteCache() *remotecache.Cache { return db.remote }

// Unmask returns an error that names objects by their URLs, not by their local files.
func (db *DB) Unmask(err error) error {
	if err == nil || db.remote.Unmask(err.Error()) == err.Error() {
		return err
	}
	if cause := db.remote.Cause(err.Error()); cause != nil {
		return cause
	}
	return unmasked{db.remote.Unmask(err.Error()), err}
}

// failure returns DuckDB's error, or the reason why it could not read an object.
func (db *DB) failure(message string, kind duckdb.ErrorType) error {
	return cmp.Or(db.remote.Cause(message), error(newError(db.remote.Unmask(message), kind)))
}

type unmasked struct {
	message string
	cause   error
}

func (u unmasked) Error() string { return u.message }

func (u unmasked) Unwrap() error { return u.cause }
