package cuda

import (
	"cmp"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/driver"
	"github.com/ducksplit/ducksplit/device/internal/support"
)

var errClosed = errors.New("the back end is closed")

// primary is a hold on a GPU's primary context. Every call that needs the context goes through do,
// cleanUp or dismantle, none of which may be nested.
type primary struct {
	gpu
	context driver.Context

	// gate is held shared by each call in progress, so that shut can wait for them.
	gate   sync.RWMutex
	closed bool
	// saved pools the *driver.Context that the driver writes a thread's context to.
	saved sync.Pool
}

func retain(g gpu) (*primary, error) {
	p := &primary{gpu: g}
	if err := p.Check("cuDevicePrimaryCtxRetain", p.DevicePrimaryCtxRetain(&p.context, p.handle)); err != nil {
		return nil, p.classify(backend.ErrUnavailable, p.explain(err))
	}
	return p, nil
}

// do runs work with the context current, unless the GPU is off or the back end closed. Its error
// is of the given class, or backend.ErrNoRoom.
func (p *primary) do(class error, work func() error) error {
	p.gate.RLock()
	defer p.gate.RUnlock()
	if p.closed {
		return support.Classify(class, errClosed)
	}
	if err := p.health.check(); err != nil {
		return support.Classify(class, err)
	}
	return p.classify(class, p.within(work))
}

// cleanUp is dismantle for a back end that may be closed, in which case all is released already.
func (p *primary) cleanUp(release func() error) error {
	p.gate.RLock()
	defer p.gate.RUnlock()
	if p.closed {
		return nil
	}
	return p.dismantle(release)
}

// dismantle runs release with the context current, even on a GPU that is off. There the driver
// repeats the fault, which is no news, and frees what is left when the context's last user goes.
func (p *primary) dismantle(release func() error) error {
	off := p.health.check() != nil
	if err := p.within(release); !off {
		return p.classify(backend.ErrFault, err)
	}
	return nil
}

// shut waits for the calls in progress, and turns away all later ones but dismantle and release.
func (p *primary) shut() {
	p.gate.Lock()
	defer p.gate.Unlock()
	p.closed = true
}

// release gives up the hold.
func (p *primary) release() error {
	err := p.Check("cuDevicePrimaryCtxRelease", p.DevicePrimaryCtxRelease(p.handle))
	if p.health.check() != nil {
		return nil
	}
	return p.classify(backend.ErrFault, err)
}

// within makes the context current on this thread for the length of work.
//
// It replaces the top of the thread's stack of contexts, and puts it back, where one might push
// and pop. That can be repeated without harm, so each step gets a second try: all clean-up, and
// the state of a caller's thread, hang on them.
func (p *primary) within(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	saved, ok := p.saved.Get().(*driver.Context)
	if !ok {
		saved = new(driver.Context)
	}
	defer p.saved.Put(saved)
	if p.CtxGetCurrent(saved) != driver.Success {
		if err := p.Check("cuCtxGetCurrent", p.CtxGetCurrent(saved)); err != nil {
			return err
		}
	}
	if err := p.makeCurrent(p.context); err != nil {
		return err
	}
	return cmp.Or(work(), p.makeCurrent(*saved))
}

func (p *primary) makeCurrent(c driver.Context) error {
	if p.CtxSetCurrent(c) == driver.Success {
		return nil
	}
	return p.Check("cuCtxSetCurrent", p.CtxSetCurrent(c))
}

// classify notes a sticky fault, and gives err its class.
func (p *primary) classify(class, err error) error {
	if err == nil {
		return nil
	}
	p.health.observe(err)
	if errors.Is(err, driver.OutOfMemory) {
		class = backend.ErrNoRoom
	}
	return support.Classify(class, err)
}

// healths maps an ordinal to its *health. It is global because what it mirrors is: a sticky fault
// ruins the GPU's primary context for every user in the process.
var healths sync.Map

// health records whether a GPU has had a sticky fault.
type health struct {
	ordinal int
	fault   atomic.Pointer[error] // the first
}

func healthOf(ordinal int) *health {
	h, _ := healths.LoadOrStore(ordinal, &health{ordinal: ordinal})
	return h.(*health)
}

// observe turns the GPU off if err is sticky.
func (h *health) observe(err error) {
	if result, _ := errors.AsType[driver.Result](err); result.Sticky() {
		h.turnOff(err)
	}
}

func (h *health) turnOff(cause error) {
	err := support.WithFix(fmt.Errorf("GPU %d is off after a fault: %w", h.ordinal, cause),
		"restart the process to use it again")
	h.fault.CompareAndSwap(nil, &err)
}

// check returns why the GPU is off, or nil.
func (h *health) check() error {
	if fault := h.fault.Load(); fault != nil {
		return *fault
	}
	return nil
}
