package host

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
	// ErrNoGuest says that a database cannot take a guest.
	ErrNoGuest = errors.New("the database has no room for an engine")
	// ErrUnstored is why a plan over text does not run on the arms before Settle has stored the text.
	ErrUnstored = errors.New("DuckDB reads text itself the first time, and it is stored for the arms when it is used again")
)

// Error is an error that DuckDB reported.
type Error struct {
	Message string
	kind    duckdb.ErrorType
}

func (e *Error) Error() string { return e.Message }

// BlamesValue reports whether DuckDB has failed on an expression that has no value for some row.
func BlamesValue(err error) bool {
	e, reported := errors.AsType[*Error](err)
	return reported && (e.kind == duckdb.ErrorTypeOutOfRange || e.kind == duckdb.ErrorTypeConversion || e.kind == duckdb.ErrorTypeInvalidInput)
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

func blamesPermission(err error) bool {
	e, reported := errors.AsType[*Error](err)
	return reported && e.kind == duckdb.ErrorTypePermission
}

// says reports whether an error is DuckDB's, and has a phrase. Its types are too coarse for some causes.
func says(err error, phrase string) bool {
	e, reported := errors.AsType[*Error](err)
	return reported && strings.Contains(e.Message, phrase)
}

// headline returns the first line of an error.
func headline(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// unquoted drops DuckDB's excerpt of the statement from an error, for SQL that is not the caller's.
func unquoted(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.Message, _, _ = strings.Cut(e.Message, "\n\nLINE ")
	}
	return err
}

// inputError is a failure to read a statement's input, which DuckDB must not read in its own way.
type inputError struct{ error }

func (e inputError) Unwrap() error { return e.error }

// takeError frees what a call of DuckDB's has returned for its failure, which may be nil.
func takeError(pointer unsafe.Pointer) error {
	if pointer == nil {
		return nil
	}
	failure := duckdb.ErrorData{Ptr: pointer}
	defer duckdb.DestroyErrorData(&failure)
	return errors.New(duckdb.ErrorDataMessage(failure))
}
