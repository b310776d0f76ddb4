package trickle

import (
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
)

// Errors for errors.Is.
var (
	// ErrConflict says that another writer changed what a run relied on. Nothing of the run was
	// committed, and it can be made again.
	ErrConflict = catalogdb.ErrConflict
	// ErrNotFound says that a lake, table, snapshot or step does not exist.
	ErrNotFound = catalogdb.ErrNotFound
	// ErrVersion refuses a catalog of a version that this release does not know.
	ErrVersion = catalogdb.ErrVersion
	// ErrKind refuses a write that is not for the table's kind.
	ErrKind = errors.New("wrong kind of table")
	// ErrKey refuses a key that is missing, is not the table's, holds NULL or is repeated.
	ErrKey = errors.New("bad key")
	// ErrNoKey is the ErrKey of a write that names no key, to a table that has none.
	ErrNoKey = fmt.Errorf("%w: the table has none yet; name its columns", ErrKey)
	// ErrType refuses an input whose column is of a type that the table's cannot take.
	ErrType = errors.New("incompatible type")
	// ErrStale refuses a run whose freshness is older than that of its step's last.
	ErrStale = errors.New("stale freshness")
	// ErrFuture refuses a run whose freshness is more than a day from now.
	ErrFuture = errors.New("future freshness")
	// ErrRetry refuses a run that would take the place of another, under RunOptions.ReplayOnly.
	ErrRetry = errors.New("a different write has the same freshness")
	// ErrEmpty refuses a file without rows as a whole table, unless WriteOptions.AllowEmpty is set.
	ErrEmpty = errors.New("the input has no rows")
	// ErrMissingColumn refuses an input that lacks a column, unless WriteOptions.AllowMissingColumns is set.
	ErrMissingColumn = errors.New("missing column")
	// ErrTooManyDeletes refuses a write that would remove more rows than WriteOptions.MaxDeletes allows.
	ErrTooManyDeletes = errors.New("too many deleted rows")
	// ErrUnread refuses to move a consumer past changes that it has not been given.
	ErrUnread = errors.New("unread changes")
	// ErrSoftDelete refuses a soft-delete column that is unfit, is not the table's, or is in doubt.
	ErrSoftDelete = errors.New("bad soft-delete column")
)

// WriteError says which write has failed.
type WriteError struct {
	// Op is the words before the table's name in the message: "replace", "append to", "merge into",
	// "upsert into", "delete from", "update", "add a column to", "alter", "drop" or "restore".
	Op string
	// Table is the name that the write was given.
	Table string
	// Err is the cause.
	Err error
}

func (e *WriteError) Error() string { return fmt.Sprintf("%s %s: %v", e.Op, e.Table, e.Err) }

// Unwrap returns the cause.
func (e *WriteError) Unwrap() error { return e.Err }

// typeError is an ErrType with the message of its cause.
type typeError struct{ error }

func (e typeError) Unwrap() []error { return []error{ErrType, e.error} }

// KindError is the ErrKind of a write.
type KindError struct {
	// Kind is the table's.
	Kind Kind
}

func (e *KindError) Error() string {
	return fmt.Sprintf("%v: its kind is %s, and a table keeps to one; use %s, or another table", ErrKind, e.Kind,
		map[Kind]string{Plain: "replace, upsert, delete or update", Append: "append", Merge: "merge, upsert, delete or update"}[e.Kind])
}

// Unwrap returns ErrKind.
func (e *KindError) Unwrap() error { return ErrKind }

// StaleError says which step has refused to start a run.
type StaleError struct {
	// Step is the step's name.
	Step string
	// Err is an ErrStale that gives both freshnesses.
	Err error
}

func (e *StaleError) Error() string { return fmt.Sprintf("step %s: %v", e.Step, e.Err) }

// Unwrap returns Err.
func (e *StaleError) Unwrap() error { return e.Err }

var errEnded = errors.New("the run has ended")
