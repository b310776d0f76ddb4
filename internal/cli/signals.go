package cli

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// grace is how long a command has to tidy up after a signal, before the process ends without it.
const grace = 800 * time.Millisecond

// signalError is the cause of a context that a signal has ended.
type signalError struct{ signal syscall.Signal }

func (e signalError) Error() string { return e.signal.String() }

// exit ends the process by the signal, which is how a calling shell knows to stop its own script.
func (e signalError) exit() {
	signal.Reset(e.signal)
	if self, err := os.FindProcess(os.Getpid()); err == nil && self.Signal(e.signal) == nil {
		time.Sleep(100 * time.Millisecond) // another thread may be the one to take it
	}
	os.Exit(128 + int(e.signal))
}

// interceptor holds what takes SIGINT in place of the program. It travels in the context.
type interceptor = atomic.Pointer[context.CancelFunc]

type interceptorKey struct{}

func watchSignals() context.Context {
	// With SIGPIPE caught, a write to a closed pipe is an error, and deferred tidying still runs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	for _, s := range []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
		if s != syscall.SIGHUP || !signal.Ignored(s) { // nohup ignores it
			signal.Notify(signals, s)
		}
	}
	var intercept interceptor
	ctx, cancel := context.WithCancelCause(context.WithValue(context.Background(), interceptorKey{}, &intercept))
	go func() {
		for s := range signals {
			if interrupt := intercept.Load(); s == syscall.SIGINT && interrupt != nil {
				(*interrupt)()
				continue
			}
			stop := signalError{s.(syscall.Signal)}
			cancel(stop)
			time.Sleep(grace)
			stop.exit()
		}
	}()
	return ctx
}

// Interruptible returns a context that Ctrl-C ends, in place of the program, until the next call.
// It is for shells. ctx must come from Main.
func Interruptible(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	ctx.Value(interceptorKey{}).(*interceptor).Store(&cancel)
	return ctx, cancel
}

// Await returns what call returns, or the context's error as soon as it ends. It is for calls that
// cannot be interrupted, and leaves such a call running.
func Await[T any](ctx context.Context, call func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = call()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}
