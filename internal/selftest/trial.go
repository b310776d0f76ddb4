package selftest

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"

	"github.com/ducksplit/ducksplit/device"
	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/internal/exec"
	"github.com/ducksplit/ducksplit/kernels"
)

// trialRows fills several blocks, and ends in the middle of a warp.
const trialRows = 9001

const passed = "passed\n"

// Trial is the quick check that a back end must pass before it takes a user's rows. A pass, or a
// wrong answer, is remembered for that processor, driver, compiler and version of the kernels. Any
// other failure may not last, so it holds only for this Trial.
type Trial struct {
	backend backend.Backend
	folder  string
	logger  *slog.Logger

	start sync.Once
	done  chan struct{}
	err   error // set before done is closed
}

// NewTrial returns a trial that has not begun. An empty folder remembers nothing.
func NewTrial(processor backend.Backend, folder string, logger *slog.Logger) *Trial {
	return &Trial{backend: processor, folder: folder, logger: logger, done: make(chan struct{})}
}

// Wait returns the trial's outcome, beginning it if need be. It goes on if ctx ends first, so that
// a run of short queries still gets it done.
func (t *Trial) Wait(ctx context.Context) error {
	t.start.Do(func() {
		go func() {
			defer close(t.done)
			if t.err = t.run(); t.err != nil {
				t.logger.Error("the "+t.backend.Name()+" device is off", "cause", t.err.Error())
			}
		}()
	})
	select {
	case <-t.done:
		return t.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Failure returns why the back end is of no use, if that is known by now.
func (t *Trial) Failure() error {
	select {
	case <-t.done:
		if t.err != nil {
			return t.err
		}
		_, err := t.backend.Start() // it may have had a fault since
		return err
	default:
		return nil
	}
}

// Close waits for a trial that has begun.
func (t *Trial) Close() {
	t.start.Do(func() {
		t.err = fmt.Errorf("%w: it is closed", backend.ErrUnavailable)
		close(t.done)
	})
	<-t.done
}

func (t *Trial) run() error {
	info, err := t.backend.Start()
	if err != nil {
		return err
	}
	record := filepath.Join(t.folder, fmt.Sprintf("%x.selftest", sha256.Sum256([]byte(info.Identity+kernels.Digest()))))
	wrong := func(what string) error {
		return fmt.Errorf("%w: %s gave a wrong answer in its self-test (%s); delete %s to try again", backend.ErrUnavailable, info.Description, what, record)
	}
	if verdict, err := os.ReadFile(record); t.folder != "" && err == nil && len(verdict) > 0 {
		if string(verdict) == passed {
			return nil
		}
		return wrong(string(verdict))
	}

	var failure error
	err = Check(context.Background(), t.backend, Options{Cases: quickCases(), Sizes: []int64{trialRows}}, func(o Outcome) bool {
		if o.Err != nil {
			failure = fmt.Errorf("%s: %w", o.Case.Name, o.Err)
		}
		return o.Err == nil
	})
	switch err = cmp.Or(failure, err); {
	case err == nil:
		t.remember(record, passed)
		return nil
	case errors.Is(err, exec.ErrMismatch) || errors.Is(err, device.ErrValue):
		t.remember(record, err.Error())
		return wrong(err.Error())
	}
	return fmt.Errorf("%w: its self-test failed: %s", backend.ErrUnavailable, err.Error())
}

// remember does its best: without the record, the next process merely runs the trial again.
func (t *Trial) remember(record, verdict string) {
	if t.folder == "" {
		return
	}
	draft := fmt.Sprint(record, ".", os.Getpid())
	if os.WriteFile(draft, []byte(verdict), 0o600) != nil || os.Rename(draft, record) != nil {
		_ = os.Remove(draft)
	}
}
