// Package backend says what a processor must do to run kernels. Packages cuda and cpu implement it.
package backend

import (
	"context"
	"errors"

	"github.com/ducksplit/ducksplit/kernels"
)

// Address is a location in a back end's memory.
type Address uint64

// Alignment is the boundary, in bytes, on which allocations and copied arrays start. An array that
// is read in place keeps its own alignment.
const Alignment = 256

// Backend is a processor that runs kernels: a GPU, or the host's cores. It knows nothing of
// queries. Its methods are safe for concurrent use, from any goroutine.
//
// Errors wrap ErrUnavailable, ErrNoRoom or ErrFault.
type Backend interface {
	// Name is the engine's name in reports: "cuda" or "cpu".
	Name() string
	// Target selects the skeletons that the back end compiles.
	Target() kernels.Target
	// Start readies the processor, which takes a GPU a good fraction of a second. It comes before
	// the methods below, and is cheap once it has succeeded.
	Start() (Info, error)
	// Load compiles a translation unit, or finds it in the cache. The module lives until Release or Close.
	// When ctx ends Load returns at once, and the compilation goes on for a later call's sake.
	Load(ctx context.Context, source string) (Module, error)
	// Prepare reports whether Load would not have to compile the source. Otherwise it may have that done in the background.
	Prepare(source string, urgency Urgency) bool
	// Alloc returns memory with undefined contents, which every queue may use.
	Alloc(bytes int) (Address, error)
	// Free releases memory that no queue has unfinished work on.
	Free(at Address) error
	// Queue returns an idle queue, which the caller closes.
	Queue() (Queue, error)
	// Close waits for compilations, and releases modules and pooled buffers.
	Close() error
}

// Pooling is a back end that keeps freed memory of the host's for later allocations.
type Pooling interface {
	// LimitPool sets the most bytes that are kept, and gives the rest back to the system.
	LimitPool(bytes int64) error
	// Pooled returns the bytes that are kept now.
	Pooled() int64
}

// Viewing is a back end whose memory is the host's.
type Viewing interface {
	// View returns some bytes where they lie. They last until they are freed.
	View(at Address, bytes int) []byte
}

// The ways in which a device fails.
var (
	// ErrUnavailable means that the device is absent, cannot start or cannot compile a kernel.
	ErrUnavailable = errors.New("device unavailable")
	// ErrNoRoom means that the device's memory, or the cap on it, is too small.
	ErrNoRoom = errors.New("out of device memory")
	// ErrFault means that the device failed at work, which leaves that work invalid.
	ErrFault = errors.New("device fault")
)

// Info describes a started back end.
type Info struct {
	// Description names the processor and the compiler, for people.
	Description string
	// Identity changes whenever the processor, its driver or the compiler does.
	Identity string
	// Memory is the number of bytes that were free when the back end started.
	Memory int64
}

// Module is a loaded translation unit.
type Module interface {
	// Kernel finds an entry point by name.
	Kernel(name string) (Kernel, error)
	// Release lets the back end unload the module, on whose kernels no queue has unfinished work.
	Release()
}

// Kernel is a back end's handle for an entry point.
type Kernel uintptr

// Queue runs work in the order given, and possibly after the call that gives it has returned.
// Queues run independently of each other. One goroutine at a time uses a queue.
type Queue interface {
	// Upload makes arrays readable by kernels, and appends the address of each to addresses.
	// room has UploadSize(arrays) bytes; a back end that reads host memory in place ignores it.
	// The arrays stay unchanged, and the addresses valid, until the next Upload or Close.
	Upload(room Address, arrays [][]byte, addresses []Address) ([]Address, error)
	// Zero clears a multiple of eight bytes.
	Zero(at Address, bytes int) error
	// Copy copies between allocations.
	Copy(to, from Address, bytes int) error
	// Launch runs a kernel whose two parameters are structs of 64-bit words: by value on a GPU,
	// by pointer on the host. Kernels loop over their input, so threads is only the most that
	// would be of use. The words may be changed once Launch returns.
	Launch(kernel Kernel, threads int, args, frame []uint64) error
	// Read waits for all earlier work, then fills to from the back end's memory.
	Read(to []byte, from Address) error
	// Wait waits for all earlier work.
	Wait() error
	// Close waits for all earlier work, and gives the queue back.
	Close() error
}

// UploadSize returns the room that Queue.Upload needs: each array starts on a boundary.
func UploadSize(arrays [][]byte) int {
	size := 0
	for _, array := range arrays {
		size += Aligned(len(array))
	}
	return size
}

// Aligned rounds a size up to a multiple of Alignment.
func Aligned(bytes int) int { return (bytes + Alignment - 1) &^ (Alignment - 1) }

// Finding is the state of one thing that a back end needs, for a person who sets a machine up.
type Finding struct {
	Name string `json:"name"`
	OK   bool   `json:"ok"`
	// Detail says what was found, or what is wrong.
	Detail string `json:"detail"`
	// Fix says how to put it right.
	Fix string `json:"fix,omitempty"`
}

// Borrow returns a back end that is someone else's to close, so that it outlives a device made of it.
func Borrow(b Backend) Backend { return borrowed{b} }

type borrowed struct{ Backend }

func (borrowed) Close() error { return nil }

// Pinning is a Queue that uploads some of the host's memory without first copying it.
type Pinning interface {
	// Pinned returns so many bytes of that, which last until the next call or Close, or nil if it has too few for now.
	Pinned(size int) ([]byte, error)
}

// Urgency says how Prepare has a source compiled.
type Urgency int

// The urgencies.
const (
	// NotYet starts no compiler.
	NotYet Urgency = iota
	// WhenIdle takes, as far as can be, only the time that other work leaves.
	WhenIdle
	// Urgent compiles beside other work.
	Urgent
)
