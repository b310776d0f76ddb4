// Package cache keeps compiled kernels: loaded, for the life of a back end, and on disk, for later
// processes. What it holds gets executed, so its folder is private and its entries are checksummed.
package cache

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"runtime"
	"sync"
)

var errClosed = errors.New("the back end is closed")

// Toolchain turns source into modules of type M. Its functions are called concurrently.
type Toolchain[M any] struct {
	// Identity covers all but the source that decides the code: options, compiler and processor.
	Identity string
	// Compile returns the code for a translation unit.
	Compile func(source string) ([]byte, error)
	// Load makes a module of an entry.
	Load func(Entry) (M, error)
	// Unload releases a module.
	Unload func(M) error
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

	mu     sync.Mutex
	builds map[string]*build[M] // by source; nil once closed. A failed build removes itself.
}

// build is a module that is loaded or on its way. Its result may be read once done is closed.
type build[M any] struct {
	done   chan struct{}
	module M
	err    error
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
		compilers: make(chan struct{}, runtime.GOMAXPROCS(0)),
		builds:    map[string]*build[M]{},
	}, nil
}

// Load returns the module for source. If ctx ends first it returns ctx.Err(), and the work goes on.
func (c *Cache[M]) Load(ctx context.Context, source string) (module M, err error) {
	b, err := c.begin(source)
	if err != nil {
		return module, err
	}
	select {
	case <-b.done:
		return b.module, b.err
	case <-ctx.Done():
		return module, ctx.Err()
	}
}

// begin returns the build of source, which it starts if there is none.
func (c *Cache[M]) begin(source string) (*build[M], error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.builds == nil {
		return nil, errClosed
	}
	if b := c.builds[source]; b != nil {
		return b, nil
	}
	b := &build[M]{done: make(chan struct{})}
	c.builds[source] = b
	c.running.Go(func() {
		defer close(b.done)
		if b.module, b.err = c.obtain(source); b.err != nil {
			c.mu.Lock()
			defer c.mu.Unlock()
			delete(c.builds, source)
		}
	})
	return b, nil
}

// obtain loads the stored entry for source, or else a newly compiled one.
func (c *Cache[M]) obtain(source string) (module M, err error) {
	k := key(sha256.Sum256(fmt.Appendf(nil, "%q%s", c.tools.Identity, source)))
	if entry, ok := c.store.get(k); ok {
		module, err = c.tools.Load(entry)
		// Compiling again helps only if another process evicted the entry under the loader.
		if err == nil || exists(entry.Path) {
			return module, err
		}
	}
	c.compilers <- struct{}{}
	code, err := c.tools.Compile(source)
	<-c.compilers
	if err != nil {
		return module, err
	}
	entry, err := c.store.put(k, code)
	if err != nil {
		return module, err
	}
	return c.tools.Load(entry)
}

// Close waits for compilations, and unloads every module.
func (c *Cache[M]) Close() error {
	c.mu.Lock()
	builds := c.builds
	c.builds = nil
	c.mu.Unlock()
	c.running.Wait()

	var errs []error
	for _, b := range builds {
		if b.err == nil {
			errs = append(errs, c.tools.Unload(b.module))
		}
	}
	return errors.Join(append(errs, c.store.close())...)
}
