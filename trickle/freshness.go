package trickle

import (
	"context"
	"fmt"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// freshnessAfter returns the freshness of a run that was given one, or the zero time. last is its
// step's record, or nil if it has no step.
func (l *Lake) freshnessAfter(ctx context.Context, last *lake.Step, given time.Time) (time.Time, error) {
	freshness := given
	if given.IsZero() {
		freshness = time.Now()
	}
	freshness = freshness.UTC().Truncate(time.Microsecond)
	ran, limit := last != nil && last.Ran(), lake.FreshnessLimit()
	switch {
	case ran && !given.IsZero() && freshness.Equal(last.Freshness):
		return freshness, nil
	case freshness.After(limit):
		return freshness, fmt.Errorf("%w: %s is more than a day from now; use the time of the data", ErrFuture, freshness.Format(time.RFC3339Nano))
	case !ran:
		return freshness, nil
	}
	floor, remedy := last.Freshness, "is before its last run's, %s; use that or a later one"
	if floor.After(limit) {
		var err error
		if floor, err = l.lastCredible(ctx, last.Name, limit); err != nil {
			return freshness, err
		}
		remedy = "is not after an earlier run's, %s; use a later one"
	}
	switch {
	case freshness.After(floor):
		return freshness, nil
	case given.IsZero():
		return floor.Add(time.Microsecond), nil
	}
	return freshness, &StaleError{last.Name, fmt.Errorf("%w: %s "+remedy, ErrStale, freshness.Format(time.RFC3339Nano), floor.Format(time.RFC3339Nano))}
}

// lastCredible returns the latest freshness among a step's snapshots that is within a limit. It stands
// in for a last run's that is beyond it, which would otherwise keep every true one out.
func (l *Lake) lastCredible(ctx context.Context, step string, limit time.Time) (last time.Time, err error) {
	snapshots, err := l.Snapshots(ctx, "")
	for _, s := range snapshots {
		if s.Step == step && s.Freshness.After(last) && !s.Freshness.After(limit) {
			last = s.Freshness
		}
	}
	return last, err
}
