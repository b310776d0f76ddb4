package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/ducksplit/ducksplit/trickle"
)

// reword has the library's errors speak of commands and flags.
func reword(err error) error {
	if stale, ok := errors.AsType[*trickle.StaleError](err); ok {
		return fmt.Errorf("table %s: %w as --freshness", strings.TrimPrefix(stale.Step, stepPrefix), stale.Err)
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
	case errors.Is(err, trickle.ErrStale):
		own.Err = fmt.Errorf("%w as --freshness", own.Err)
	case errors.Is(err, trickle.ErrType):
		own.Err = fmt.Errorf("%w\nA SELECT can cast a column, and --column-type NAME=TYPE says how to read one of a text file.", own.Err) //nolint:staticcheck,revive // a sentence for the user
	}
	if own == *failed {
		return err
	}
	return &own
}
