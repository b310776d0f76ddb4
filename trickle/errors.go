package trickle

import (
	"errors"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// Errors for errors.Is.
var (
	// ErrConflict says that another writer changed what a run relied on. Nothing of the run was
	// committed, and it can be made again.
	ErrConflict = lake.ErrConflict
	// ErrNotFound says that a lake, table, snapshot or step does not exist.
	ErrNotFound = lake.ErrNotFound
	// ErrVersion refuses a catalog of a version that this release does not know.
	ErrVersion = lake.ErrVersion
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
)

// OpReplace is the Op of a failed Run.Replace.
const OpReplace = replacing

// WriteError says which write has failed.
type WriteError struct {
	// Op is the words before the table's name in the message, such as "merge into".
	Op, Table string
	Err       error
}

func (e *WriteError) Error() string { return fmt.Sprintf("%s %s: %v", e.Op, e.Table, e.Err) }
func (e *WriteError) Unwrap() error { return e.Err }

// Is finds ErrType, which arises within DuckDB.
func (e *WriteError) Is(target error) bool { return target == ErrType && lake.Incompatible(e.Err) }

// KindError is the ErrKind of a write to a table that is of this kind.
type KindError struct{ Kind Kind }

func (e *KindError) Error() string {
	return fmt.Sprintf("%v: its kind is %s, and a table keeps to one; use %s, or another table", ErrKind, e.Kind,
		map[Kind]string{Plain: "replace, upsert, delete or update", Append: "append", Merge: "merge, upsert, delete or update"}[e.Kind])
}
func (e *KindError) Unwrap() error { return ErrKind }

// StaleError says which step has refused to start a run. Err is an ErrStale.
type StaleError struct {
	Step string
	Err  error
}

func (e *StaleError) Error() string { return fmt.Sprintf("step %s: %v", e.Step, e.Err) }
func (e *StaleError) Unwrap() error { return e.Err }

var errEnded = errors.New("the run has ended")
