// Package cache keeps compiled kernels: loaded, while they are in use or recent, and on disk, for later
// processes. What it holds gets executed, so its folder is private and its entries are checksummed.
package cache

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/internal/each"
)

var errClosed = errors.New("the back end is closed")

// maxIdle is how many modules stay loaded that nothing uses. It is as many as there are cached plans. One that has
// gone comes back from the disk.
const maxIdle = 128

// Toolchain turns source into modules of type M. Its functions are called concurrently.
type Toolchain[M any] struct {
	// Identity covers all but the source that decides the code: options, compiler and processor.
	Identity string
	// Compile returns the code for a translation unit.
	Compile func(Task) ([]byte, error)
	// Detaches says that Compile heeds a Task's Output.
	Detaches bool
	// Load makes a module of an entry.
	Load func(Entry) (M, error)
	// Unload releases a module.
	Unload func(M) error
}

// Task is one compilation.
type Task struct {
	Source string
	// Background says that no query is waiting for it, and Idle that it is to take only the time that others leave.
	Background, Idle bool
	// Output, if not empty, is a file that is to appear, whole and synced, with the code. Once Closing is closed,
	// Compile then returns ErrDetached, and leaves the compiler running.
	Output  string
	Closing <-chan struct{}
}

// Entry is the result of one compilation.
type Entry struct {
	// Code is what Compile returned.
	Code []byte
	// Path names a file that starts with Code, and that never holds another source's.
	Path string
}

// Cache hands out one module for each source. It is safe for concurrent use.
type Cache[M any] struct {
	tools     Toolchain[M]
	store     *store
	compilers chan struct{} // one token for each compilation in progress
	running   sync.WaitGroup
	closing   chan struct{}

	mu     sync.Mutex
	builds map[string]*build[M] // by source; nil once closed. A failed build removes itself.
	// idle holds the loaded builds that have no users, the longest unused first.
	idle []*build[M]
	// failure is of unloading those, which Close reports.
	failure error
	// failed holds the keys whose builds have failed.
	failed sync.Map
}

// build is a module that is loaded or on its way. Its result may be read once done is closed.
type build[M any] struct {
	done   chan struct{}
	module M
	err    error

	source string
	// users counts the callers of Load that have not released it, and the goroutine that builds it. The cache's mutex
	// covers it.
	users int
}

// Open returns a cache in the folder that Folder chooses for dir.
func Open[M any](dir string, tools Toolchain[M]) (*Cache[M], error) {
	dir, err := Folder(dir)
	if err != nil {
		return nil, err
	}
	return &Cache[M]{
		tools:     tools,
		store:     &store{dir: dir, limit: maxBytes},
		compilers: make(chan struct{}, each.Cores()),
		builds:    map[string]*build[M]{},
		closing:   make(chan struct{}),
	}, nil
}

// Load returns the module for source, which stays loaded at least until release is called. If ctx ends first it
// returns ctx.Err(), and the work goes on.
func (c *Cache[M]) Load(ctx context.Context, source string) (module M, release func(), err error) {
	b, err := c.begin(Task{Source: source})
	if err != nil {
		return module, nil, err
	}
	select {
	case <-b.done:
		err = b.err
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		c.release(b)
		return module, nil, err
	}
	return b.module, sync.OnceFunc(func() { c.release(b) }), nil
}

// Prepare reports whether Load would not have to compile the source. Otherwise it may have that done in the background.
func (c *Cache[M]) Prepare(source string, urgency backend.Urgency) bool {
	c.mu.Lock()
	b := c.builds[source]
	c.mu.Unlock()
	if b != nil {
		select {
		case <-b.done:
			return true
		default:
		}
	}
	if c.store.has(c.keyOf(source)) {
		return true
	}
	if _, failed := c.failed.Load(c.keyOf(source)); failed { // Load will say why
		return true
	}
	if urgency == backend.NotYet {
		return false
	}
	b, err := c.begin(Task{Source: source, Background: true, Idle: urgency == backend.WhenIdle})
	if err == nil {
		c.release(b)
	}
	return err != nil
}

// release ends one use of a build, and unloads the module that has been idle longest if too many are.
func (c *Cache[M]) release(b *build[M]) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if b.users--; b.users > 0 || c.builds[b.source] != b {
		return
	}
	if c.idle = append(c.idle, b); len(c.idle) > maxIdle {
		oldest := c.idle[0]
		c.idle = slices.Delete(c.idle, 0, 1)
		delete(c.builds, oldest.source)
		c.failure = cmp.Or(c.failure, c.tools.Unload(oldest.module))
	}
}

// begin returns the build of source, which it starts if there is none. The caller releases it.
func (c *Cache[M]) begin(task Task) (*build[M], error) {
	source := task.Source
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.builds == nil {
		return nil, errClosed
	}
	if b := c.builds[source]; b != nil {
		if b.users++; b.users == 1 {
			c.idle = slices.DeleteFunc(c.idle, func(other *build[M]) bool { return other == b })
		}
		return b, nil
	}
	b := &build[M]{done: make(chan struct{}), source: source, users: 2}
	c.builds[source] = b
	c.running.Go(func() {
		defer close(b.done)
		defer c.release(b)
		if b.module, b.err = c.obtain(task); b.err != nil {
			c.failed.Store(c.keyOf(source), nil)
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.builds, source)
		}
	})
	return b, nil
}

func (c *Cache[M]) keyOf(source string) key {
	return sha256.Sum256(fmt.Appendf(nil, "%q%s", c.tools.Identity, source))
}

// obtain loads the stored entry for a source, or else a newly compiled one.
func (c *Cache[M]) obtain(task Task) (module M, err error) {
	k := c.keyOf(task.Source)
	if entry, ok := c.store.get(k); ok {
		module, err = c.tools.Load(entry)
		// Compiling again helps only if another process evicted the entry under the loader.
		if err == nil || exists(entry.Path) {
			return module, err
		}
	}
	code := c.store.adopt(k)
	if len(code) == 0 {
		if code, err = c.compile(k, task); err != nil {
			return module, err
		}
	}
	entry, err := c.store.put(k, code)
	if err != nil {
		return module, err
	}
	c.store.settle(k)
	return c.tools.Load(entry)
}

func (c *Cache[M]) compile(k key, task Task) ([]byte, error) {
	c.compilers <- struct{}{}
	defer func() { <-c.compilers }()
	if task.Background && c.tools.Detaches {
		if task.Output = c.store.detach(k); task.Output != "" {
			task.Closing = c.closing
		}
	}
	return c.tools.Compile(task)
}

// Close waits for the compilations that are not detached, and unloads every module.
func (c *Cache[M]) Close() error {
	c.mu.Lock()
	builds, errs := c.builds, []error{c.failure}
	c.builds, c.idle, c.failure = nil, nil, nil
	c.mu.Unlock()
	if builds != nil {
		close(c.closing)
	}
	c.running.Wait()

	for _, b := range builds {
		if b.err == nil {
			errs = append(errs, c.tools.Unload(b.module))
		}
	}
	return errors.Join(append(errs, c.store.close())...)
}
