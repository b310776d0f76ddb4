package split_test

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ducksplit/ducksplit/split"
)

var errBroken = errors.New("broken")

// These tests run in a synctest bubble, where a wait that nothing would end is
// reported as a deadlock and the clock is simulated.

// failing claims 30 rows, lets the other arm get stuck, and then calls fail.
func failing(fail func(*split.Claims) error) body {
	return func(_ context.Context, c *split.Claims) (ranges, error) {
		c.Next(30)
		synctest.Wait()
		return nil, fail(c)
	}
}

// afterCancel claims size rows, if that is any, and calls then once cancelled.
func afterCancel(size int64, then func(*split.Claims) error) body {
	return func(ctx context.Context, c *split.Claims) (ranges, error) {
		c.Next(size)
		<-ctx.Done()
		return nil, then(c)
	}
}

func returning(err error) func(*split.Claims) error {
	return func(*split.Claims) error { return err }
}

func panicking(*split.Claims) error { panic(errBroken) }

func TestFailureCancelsTheOtherArm(t *testing.T) {
	for name, tc := range map[string]struct {
		fail   func(*split.Claims) error
		want   error
		panics bool
	}{
		"error":             {returning(errBroken), errBroken, false},
		"own context error": {returning(context.Canceled), context.Canceled, false},
		"panic":             {panicking, errBroken, true},
		"goexit":            {func(*split.Claims) error { runtime.Goexit(); return nil }, split.ErrGoexit, true},
		"panic in size": {func(c *split.Claims) error {
			c.NextFunc(func(split.Range) int64 { panic(errBroken) })
			return nil
		}, errBroken, true},
	} {
		for culprit, held := range map[string]split.Range{"lead": span(0, 30), "tail": span(70, 100)} {
			t.Run(name+"/"+culprit, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					lead, tail := failing(tc.fail), afterCancel(10, func(c *split.Claims) error {
						if r, ok := c.Next(1); ok {
							t.Errorf("a cancelled arm claimed %v", r)
						}
						time.Sleep(time.Minute)
						return errors.New("interrupted")
					})
					if culprit == "tail" {
						lead, tail = tail, lead
					}
					parts, report, err := run(t.Context(), 100, lead, tail, split.Options{})
					armErr, ok := errors.AsType[*split.ArmError](err)
					if !ok || armErr.Arm != culprit || armErr.Range != held || !errors.Is(err, tc.want) {
						t.Fatalf("got %v", err)
					}
					if text := err.Error(); !strings.HasPrefix(text, `arm "`+culprit+`", rows `+held.String()) || strings.Contains(text, "interrupted") {
						t.Errorf("the message is %q", text)
					}
					p, ok := errors.AsType[*split.PanicError](err)
					if ok != tc.panics || ok && !strings.Contains(string(p.Stack), "failure_test.go") {
						t.Errorf("the panic is %+v", p)
					}
					if parts != nil || len(report.Arms) != 2 || report.Elapsed != time.Minute {
						t.Errorf("got %v, %+v; want no parts, and a report once both arms had returned", parts, report)
					}
				})
			})
		}
	}
}

func TestPanicAfterTheFirstCauseIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		first := errors.New("first")
		_, _, err := run(t.Context(), 100, afterCancel(10, panicking), failing(returning(first)), split.Options{})
		if armErr, ok := errors.AsType[*split.ArmError](err); !ok || !errors.Is(armErr, first) || !errors.Is(err, errBroken) {
			t.Errorf("got %v", err)
		}
	})
}

func TestDismissalExcusesOnlyCancellation(t *testing.T) {
	for want, then := range map[error]func(*split.Claims) error{
		errBroken:        returning(errBroken),
		context.Canceled: func(*split.Claims) error { panic(context.Canceled) },
	} {
		_, _, err := run(t.Context(), 100, afterCancel(0, then), once(100), split.Options{})
		if !errors.Is(err, want) || !strings.HasPrefix(err.Error(), `arm "lead", before it took any rows`) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestCallerCancels(t *testing.T) {
	for name, each := range map[string]body{
		"arms return the context's error": stall(10),
		"arms return their own error":     afterCancel(10, returning(errors.New("interrupted"))),
		"arms hold every row and succeed": afterCancel(50, returning(nil)),
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, errBroken)
			defer cancel()
			parts, report, err := run(ctx, 100, each, each, split.Options{})
			if parts != nil || len(report.Arms) != 2 || !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, errBroken) {
				t.Errorf("%s: got %v, %+v, %v", name, parts, report, err)
			}
		})
	}

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := run(ctx, 100, forbidden(t), forbidden(t), split.Options{}); !errors.Is(err, context.Canceled) {
		t.Errorf("cancelled beforehand: %v", err)
	}
}

func TestBoundaryFollowsSpeed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paced := func(startUp, perClaim time.Duration) body {
			return func(ctx context.Context, c *split.Claims) (ranges, error) {
				time.Sleep(startUp)
				for _, ok := c.Next(10); ok; _, ok = c.Next(10) {
					time.Sleep(perClaim)
				}
				return nil, ctx.Err()
			}
		}
		// The tail claims at 0, 10 and 20; the lead at 15, 17, 19, 21, 23, 25 and 27.
		_, report, err := run(t.Context(), 100, paced(15, 2), paced(0, 10), split.Options{})
		wantHeld(t, report, err, span(0, 70), span(70, 100))
		if report.Elapsed != 30 || report.Arms[0].Elapsed != 29 || report.Arms[1].Elapsed != 30 {
			t.Errorf("got %+v", report)
		}
	})
}
