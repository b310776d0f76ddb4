package cli

import (
	"context"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"
)

// grace is how long a command has to return after a signal, before the process ends without it.
const grace = 500 * time.Millisecond

// process handles a program's signals and its exit. It travels in the commands' context.
type process struct {
	// scratch takes all temporary files, so that none outlives work that an exit cuts short, such as
	// a compilation. It is empty if no folder could be made.
	scratch string
	// interrupts, if set, takes SIGINT in place of the program.
	interrupts atomic.Pointer[chan struct{}]
	// stop, if set, is closed by the next signal, which then does not end the program.
	stop atomic.Pointer[chan struct{}]
}

type processKey struct{}

// signalError is the cause of a context that a signal has ended.
type signalError struct{ signal syscall.Signal }

func (e signalError) Error() string { return e.signal.String() }

func startProcess() (*process, context.Context) {
	// With SIGPIPE caught, a write to a closed pipe is an error, and deferred tidying still runs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	p := &process{}
	if folder, err := os.MkdirTemp("", "ducksplit-"); err == nil {
		p.scratch, _ = folder, os.Setenv("TMPDIR", folder) // the name and the value are valid
	}
	ctx, cancel := context.WithCancelCause(context.WithValue(context.Background(), processKey{}, p))
	go p.watch(signals, cancel)
	return p, ctx
}

func (p *process) watch(signals <-chan os.Signal, cancel context.CancelCauseFunc) {
	for s := range signals {
		if stop := p.stop.Swap(nil); stop != nil {
			close(*stop)
			continue
		}
		if interrupts := p.interrupts.Load(); s == syscall.SIGINT && interrupts != nil {
			select {
			case *interrupts <- struct{}{}:
			default:
			}
			continue
		}
		cancel(signalError{s.(syscall.Signal)})
		time.Sleep(grace)
		p.exitBy(s.(syscall.Signal))
	}
}

func (p *process) exit(status int) {
	os.RemoveAll(p.scratch)
	os.Exit(status)
}

// exitBy ends the process by a signal, which is how a calling shell knows to stop its own script.
func (p *process) exitBy(s syscall.Signal) {
	os.RemoveAll(p.scratch)
	signal.Reset(s)
	if syscall.Kill(os.Getpid(), s) == nil {
		time.Sleep(100 * time.Millisecond) // another thread may be the one to take it
	}
	os.Exit(statusSignalled + int(s))
}

// Interrupts sends Ctrl-C to a channel, in place of ending the program, until restore is called. It
// is for shells. ctx must come from Main.
func Interrupts(ctx context.Context) (interrupts <-chan struct{}, restore func()) {
	p, channel := ctx.Value(processKey{}).(*process), make(chan struct{}, 1)
	p.interrupts.Store(&channel)
	return channel, func() { p.interrupts.Store(nil) }
}

// StopRequested returns a channel that the first signal closes, in place of ending the program. A second one ends it
// as usual. It is for servers. ctx must come from Main.
func StopRequested(ctx context.Context) <-chan struct{} {
	stop := make(chan struct{})
	ctx.Value(processKey{}).(*process).stop.Store(&stop)
	return stop
}
