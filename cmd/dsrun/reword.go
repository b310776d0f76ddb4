package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ducksplit/ducksplit/trickle"
)

var asFlags = strings.NewReplacer("use AllowEmpty", "use --allow-empty", "use AllowMissingColumns", "use --allow-missing-columns",
	"with SoftDelete", "with --soft-delete", "use NoSoftDelete", "use --no-soft-delete", "raise MaxDeletes", "raise --max-deletes")

// reword has the library's errors speak of commands and flags.
func reword(err error) error {
	if stale, ok := errors.AsType[*trickle.StaleError](err); ok {
		return fmt.Errorf("table %s: %w as --freshness", strings.TrimPrefix(stale.Step, stepPrefix), stale.Err)
	}
	switch {
	case errors.Is(err, trickle.ErrFuture):
		return fmt.Errorf("%w as --freshness", err)
	case errors.Is(err, trickle.ErrRetry):
		return fmt.Errorf("%w; give a later --freshness to add this write, or --retry to have it take the place of that one", err)
	}
	failed, ok := errors.AsType[*trickle.WriteError](err)
	if !ok {
		return err
	}
	own := *failed
	if own.Op == "replace" {
		own.Op = "write"
	}
	switch kind, _ := errors.AsType[*trickle.KindError](err); {
	case kind != nil && kind.Kind == trickle.Plain:
		own.Err = fmt.Errorf("%w: its kind is plain, and a table keeps to one; use write, upsert, delete or update, or another table", trickle.ErrKind)
	case errors.Is(err, trickle.ErrNoKey):
		own.Err = fmt.Errorf("%w with --pk", own.Err)
	case errors.Is(err, trickle.ErrEmpty), errors.Is(err, trickle.ErrMissingColumn), errors.Is(err, trickle.ErrSoftDelete), errors.Is(err, trickle.ErrTooManyDeletes):
		own.Err = errors.New(asFlags.Replace(own.Err.Error()))
	case errors.Is(err, trickle.ErrStale):
		own.Err = fmt.Errorf("%w as --freshness", own.Err)
	case errors.Is(err, trickle.ErrType) && own.Op != "alter":
		own.Err = fmt.Errorf("%w\nA SELECT can cast a column, and --column-type NAME=TYPE says how to read one of a text file.", own.Err) //nolint:staticcheck,revive // a sentence for the user
	}
	if own == *failed {
		return err
	}
	return &own
}
