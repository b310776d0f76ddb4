package lake

import (
	"context"
	"errors"
	"io/fs"
	"math/rand/v2"
	"strings"
	"time"
)

// UntilSettled calls try again, up to a limit, each time that it conflicts or is outrun. It waits for a
// random part of a time that grows, so that writers fall out of step.
func (l *Lake) UntilSettled(ctx context.Context, try func() error) error {
	const mostTries, longestWait = 100, 250 * time.Millisecond
	for tries, wait := 1, 4*time.Millisecond; ; tries, wait = tries+1, min(2*wait, longestWait) {
		err := try()
		if !errors.Is(err, ErrConflict) && !l.outrun(ctx, err) || tries == mostTries {
			return err
		}
		select {
		case <-time.After(rand.N(wait)):
		case <-ctx.Done():
			return errors.Join(ctx.Err(), err)
		}
	}
}

// outrun reports whether work failed only because maintenance had let go of what it was reading, so
// that it would succeed on the latest snapshot.
func (l *Lake) outrun(ctx context.Context, failure error) (gone bool) {
	if failure == nil || errors.Is(failure, errExpired) {
		return failure != nil
	}
	// DuckDB's errors are text.
	message := failure.Error()
	name := fileName.FindString(message)
	if name == "" || !errors.Is(failure, fs.ErrNotExist) && !strings.Contains(message, "No files found") && !strings.Contains(message, "No such file") {
		return false
	}
	if age, err := l.Setting(ctx, nil, DeleteOlderThan); err != nil || age == "" {
		return false
	}
	return l.catalog.read(ctx, func(t *tx) { gone = !t.names(dataFiles, deleteFiles)[name] }) == nil && gone
}
