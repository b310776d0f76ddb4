package fleet

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"go.temporal.io/sdk/temporal"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/shard"
)

// kinds holds the errors that a caller can still tell apart once they have been through Temporal.
var kinds = map[string]error{
	"changed": ducksplit.ErrChanged, "damaged": ducksplit.ErrDamaged, "outside": ducksplit.ErrOutside, "version": ducksplit.ErrVersion,
	"coverage": ducksplit.ErrCoverage, "fault": ducksplit.ErrFault, "no room": ducksplit.ErrNoRoom, "unavailable": ducksplit.ErrUnavailable,
}

// failure returns an activity's error as Temporal is to carry it, and says whether to try again.
func failure(what string, err error) error {
	const mostBytes = 4 << 10
	message, kind := what+": "+err.Error(), "failed"
	for _, name := range slices.Sorted(maps.Keys(kinds)) { // so that an error of two kinds is always given the same
		if errors.Is(err, kinds[name]) {
			kind = name
		}
	}
	return temporal.NewApplicationErrorWithOptions(strings.ToValidUTF8(message[:min(len(message), mostBytes)], "?"), kind,
		temporal.ApplicationErrorOptions{NonRetryable: shard.Lasting(err)})
}

// workerError is such a failure, as the caller gets it.
type workerError struct {
	message string
	kind    error
}

func (e workerError) Error() string { return e.message }
func (e workerError) Unwrap() error { return e.kind }

func fromTemporal(err error) error {
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return workerError{failed.Message(), kinds[failed.Type()]}
	}
	return err
}
