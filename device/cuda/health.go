package cuda

import (
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/device/internal/driver"
	"github.com/ducksplit/ducksplit/device/internal/support"
)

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
