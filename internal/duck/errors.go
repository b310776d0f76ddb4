package duck

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/remotecache"
)

var (
	// ErrClosed is returned for work given to a DB after Close.
	ErrClosed = errors.New("the engine is closed")
	// ErrOccupied says that an external database cannot take an engine.
	ErrOccupied = errors.New("the database has no room for an engine")
)

// The causes of an Error, for errors.Is. One Error may have several.
var (
	// ErrValue is an expression that has no value for some row.
	ErrValue = errors.New("an expression has no value")
	// ErrInput is what DuckDB has read: a value, a file, or types that disagree.
	ErrInput = errors.New("the input does not suit the statement")
	// ErrQuery is any failure that would come again on every machine.
	ErrQuery = errors.New("the statement cannot succeed")
	// ErrPermission is a setting that keeps DuckDB from something.
	ErrPermission = errors.New("a setting forbids it")
	// ErrAborted is an earlier failure within the caller's transaction.
	ErrAborted = errors.New("the transaction has been aborted")
	// ErrStatistics is a value outside its file's statistics.
	ErrStatistics = errors.New("a file's statistics are false")
	// ErrPartitions is files whose hive partitions have different keys.
	ErrPartitions = errors.New("the files' partitions differ")

	errUnknownName = errors.New("the catalog lacks a name")
)

// wordings are for the causes that DuckDB tells only in words: its types of error are too coarse for them, or
// they come from a failure to prepare, which has no type. A test holds each to the linked DuckDB.
var wordings = map[error]string{
	ErrInput:       "cast", // which it advises wherever types disagree
	ErrAborted:     "transaction is aborted",
	ErrStatistics:  "statistics in your data source are corrupt",
	ErrPartitions:  "Hive partition mismatch",
	errUnknownName: "Catalog Error",
}

// Error is an error that DuckDB reported.
type Error struct {
	Message string
	causes  []error
}

func newError(message string, kind duckdb.ErrorType) *Error {
	e := &Error{Message: message}
	switch kind {
	case duckdb.ErrorTypeOutOfRange, duckdb.ErrorTypeConversion, duckdb.ErrorTypeInvalidInput:
		e.causes = []error{ErrQuery, ErrValue, ErrInput}
	case duckdb.ErrorTypePermission:
		e.causes = []error{ErrQuery, ErrPermission}
	case duckdb.ErrorTypeErrorIO:
		e.causes = []error{ErrInput}
	case duckdb.ErrorTypeOutOfMemory, duckdb.ErrorTypeNetwork, duckdb.ErrorTypeHTTP, duckdb.ErrorTypeInterrupt, duckdb.ErrorTypeFatal:
	default:
		e.causes = []error{ErrQuery}
	}
	for cause, wording := range wordings {
		if strings.Contains(withoutExcerpt(message), wording) {
			e.causes = append(e.causes, cause)
		}
	}
	return e
}

func (e *Error) Error() string { return e.Message }

// Is reports whether the error has a cause.
func (e *Error) Is(cause error) bool { return slices.Contains(e.causes, cause) }

// Headline returns the first line of an error.
func Headline(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// Unquoted drops DuckDB's excerpt of the statement from an error, for SQL that is not the caller's.
func Unquoted(err error) error {
	if e, ok := errors.AsType[*Error](err); ok {
		e.Message = withoutExcerpt(e.Message)
	}
	return err
}

func withoutExcerpt(message string) string {
	message, _, _ = strings.Cut(message, "\n\nLINE ")
	return message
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
