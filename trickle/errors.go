package trickle

import (
	"errors"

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
	// ErrStale refuses a run whose freshness is older than that of its step's last.
	ErrStale = errors.New("stale freshness")
)

var errEnded = errors.New("the run has ended")
