package split

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"
)

// worker is an arm in a run. The results belong to the arm's goroutine until it
// sends the worker back to supervise.
type worker[P any] struct {
	arm    Arm[P]
	claims *Claims

	partial  P
	err      *ArmError
	panicked bool
	late     bool // the caller had cancelled before the arm ended
	elapsed  time.Duration
}

// supervise runs the workers that can get rows, waits for them all, and returns
// the first cause of failure.
func supervise[P any](ctx context.Context, workers []*worker[P]) error {
	// Either arm may cancel the other or take its rows, so all is set up before
	// the first starts.
	var wanted []*worker[P]
	for _, w := range workers {
		c := w.claims
		c.ctx, c.cancel = context.WithCancelCause(ctx)
		defer c.cancel(nil)
		if w.arm.Run != nil && c.free().Rows > 0 && ctx.Err() == nil {
			wanted = append(wanted, w)
		}
	}
	done := make(chan *worker[P], len(wanted))
	for _, w := range wanted {
		go w.run(ctx, done)
	}

	var first, hidden error
	for range wanted {
		switch w := <-done; {
		case w.err == nil:
		case first == nil && !w.late:
			first = w.err
			w.claims.other.cancel(first)
		case w.panicked: // a bug, not an echo of the first cause
			hidden = errors.Join(hidden, w.err)
		}
	}
	// Even if both arms returned partials: one may have cut its work short.
	if first == nil && ctx.Err() != nil {
		first = ctx.Err()
		if cause := context.Cause(ctx); !errors.Is(first, cause) {
			first = fmt.Errorf("%w: %w", first, cause)
		}
	}
	if hidden != nil {
		return errors.Join(first, hidden)
	}
	return first
}

// run calls the arm and reports on done however that ends. caller is the
// context that was given to Run.
func (w *worker[P]) run(caller context.Context, done chan<- *worker[P]) {
	var err error
	start := time.Now()
	w.panicked = true
	defer func() {
		if w.panicked {
			value := recover()
			if value == nil {
				value = errGoexit
			}
			err = &PanicError{Value: value, Stack: debug.Stack()}
		}
		w.elapsed, w.late = time.Since(start), caller.Err() != nil
		dismissed := w.claims.close()
		if excused := dismissed && !w.panicked && errors.Is(err, context.Canceled); err != nil && !excused {
			w.err = &ArmError{Arm: w.arm.Name, Range: w.claims.Held(), Err: err}
		}
		done <- w
	}()
	w.partial, err = w.arm.Run(w.claims.ctx, w.claims)
	w.panicked = false
}
