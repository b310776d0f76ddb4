package duck

import (
	"errors"
	"slices"
	"strings"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

var (
	// ErrClosed is returned for work given to a DB after Close.
	ErrClosed = errors.New("the engine is closed")
	// ErrOccupied says that an external database cannot take an engine.
	ErrOccupied = errors.New("the database has no room for an engine")
)

// Error is an error that DuckDB reported.
type Error struct {
	Message string
	kind    duckdb.ErrorType
}

func (e *Error) Error() string { return e.Message }

// BlamesValue reports whether DuckDB has failed on an expression that has no value for some row.
func BlamesValue(err error) bool {
	return isKind(err, duckdb.ErrorTypeOutOfRange, duckdb.ErrorTypeConversion, duckdb.ErrorTypeInvalidInput)
}

// BlamesTransaction reports whether DuckDB has declined a statement because an earlier one has
// failed within the caller's transaction.
func BlamesTransaction(err error) bool { return says(err, "transaction is aborted") }

// BlamesStatistics reports whether DuckDB has failed on finding a value outside a file's statistics.
func BlamesStatistics(err error) bool { return says(err, "statistics in your data source are corrupt") }

// BlamesQuery reports whether DuckDB has failed in a way that it would on any machine.
func BlamesQuery(err error) bool {
	e, reported := errors.AsType[*Error](err)
	return reported && !slices.Contains([]duckdb.ErrorType{
		duckdb.ErrorTypeErrorIO, duckdb.ErrorTypeOutOfMemory, duckdb.ErrorTypeNetwork, duckdb.ErrorTypeHTTP, duckdb.ErrorTypeInterrupt, duckdb.ErrorTypeFatal,
	}, e.kind)
}

// BlamesPermission reports whether a setting has kept DuckDB from something.
func BlamesPermission(err error) bool { return isKind(err, duckdb.ErrorTypePermission) }

// says reports whether an error is DuckDB's, and has a phrase. This is the only test of an error's
// text. It is for causes that DuckDB's kinds are too coarse for, and for a failure to prepare, which has no kind.
func says(err error, phrase string) bool {
	e, reported := errors.AsType[*Error](err)
	return reported && strings.Contains(e.Message, phrase)
}

// Headline returns the first line of an error.
func Headline(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// Unquoted drops DuckDB's excerpt of the statement from an error, for SQL that is not the caller's.
func Unquoted(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.Message, _, _ = strings.Cut(e.Message, "\n\nLINE ")
	}
	return err
}

// takeError frees what a call of DuckDB's has returned for its failure, which may be nil.
func takeError(pointer unsafe.Pointer) error {
	if pointer == nil {
		return nil
	}
	failure := duckdb.ErrorData{Ptr: pointer}
	defer duckdb.DestroyErrorData(&failure)
	return errors.New(duckdb.ErrorDataMessage(failure))
}

// BlamesInput reports whether DuckDB has failed on what it read: a value, a file, or types that disagree. For
// the last it advises a cast, and has no kind of error.
func BlamesInput(err error) bool {
	return BlamesValue(err) || isKind(err, duckdb.ErrorTypeErrorIO) || says(err, "cast")
}

// BlamesPartitions reports whether DuckDB has found that files' hive partitions have different keys.
func BlamesPartitions(err error) bool { return says(err, "Hive partition mismatch") }

// Raised reports whether a statement has failed by calling DuckDB's function error with a phrase.
func Raised(err error, phrase string) bool { return says(err, phrase) }

// blamesName reports whether binding has failed on a name that the catalog lacks.
func blamesName(err error) bool { return says(err, "Catalog Error") }

func isKind(err error, kinds ...duckdb.ErrorType) bool {
	e, reported := errors.AsType[*Error](err)
	return reported && slices.Contains(kinds, e.kind)
}
