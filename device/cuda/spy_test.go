package cuda

import (
	"fmt"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/ducksplit/ducksplit/device/internal/driver"
)

// Results that the product has no name for.
const (
	invalidValue   driver.Result = 1
	illegalAddress driver.Result = 700
)

// releases maps each call that releases something to the call that made it.
var releases = map[string]string{
	"cuDevicePrimaryCtxRelease": "cuDevicePrimaryCtxRetain",
	"cuModuleUnload":            "cuModuleLoadData",
	"cuMemFree":                 "cuMemAlloc",
	"cuMemFreeHost":             "cuMemHostAlloc",
	"cuStreamDestroy":           "cuStreamCreate",
	"cuEventDestroy":            "cuEventCreate",
}

// spy stands between a back end and the driver. It lists the calls, keeps account of what they
// make and release, and fails them on demand.
type spy struct {
	t *testing.T
	// fail gives the result of the call with an index, or Success to let it through. A release or a
	// drain that fails is carried out all the same, so that the driver is fit for the next test.
	fail func(index int, call string) driver.Result

	mu    sync.Mutex
	calls []string
	held  map[string]bool // the call that made a thing, and its handle
}

func watch(t *testing.T, api *driver.API) *spy {
	s := &spy{t: t, held: map[string]bool{}}
	for field, value := range reflect.ValueOf(api).Elem().Fields() {
		if value.Kind() == reflect.Func && field.Name != "GetErrorName" {
			call, original := "cu"+field.Name, reflect.ValueOf(value.Interface())
			value.Set(reflect.MakeFunc(field.Type, func(arguments []reflect.Value) []reflect.Value {
				return []reflect.Value{reflect.ValueOf(s.intercept(call, original, arguments))}
			}))
		}
	}
	return s
}

func (s *spy) intercept(call string, original reflect.Value, arguments []reflect.Value) driver.Result {
	s.mu.Lock()
	defer s.mu.Unlock()
	injected := driver.Success
	if s.fail != nil {
		injected = s.fail(len(s.calls), call)
	}
	s.calls = append(s.calls, call)
	maker, isRelease := releases[call]
	if injected != driver.Success && !isRelease && call != "cuStreamSynchronize" {
		return injected
	}
	result := original.Call(arguments)[0].Interface().(driver.Result)

	thing := func(maker string) string {
		if strings.Contains(maker, "PrimaryCtx") {
			return maker
		}
		return fmt.Sprintf("%s %#x", maker, reflect.Indirect(arguments[0]).Uint())
	}
	if isRelease {
		if !s.held[thing(maker)] {
			s.t.Errorf("%s of what is not held: %s", call, thing(maker))
		}
		delete(s.held, thing(maker))
	}
	for _, maker := range releases {
		if call == maker && result == driver.Success {
			s.held[thing(maker)] = true
		}
	}
	if injected != driver.Success {
		return injected
	}
	return result
}

func (s *spy) count(call string) (n int) {
	for _, made := range s.calls {
		if made == call {
			n++
		}
	}
	return n
}

func (s *spy) wantNothingHeld() {
	s.t.Helper()
	if len(s.held) > 0 {
		s.t.Errorf("leaked %v", s.held)
	}
}
