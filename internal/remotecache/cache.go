// Package remotecache gives remote objects local paths, so that any reader of files, such as
// DuckDB, can use them.
//
// s3://bucket/key stands at ROOT/s3:/bucket/key, which keeps its hive partitions. A Parquet object's
// proxy file is sparse: only the ranges that are read are fetched, all of one version, into a bounded
// cache. Any other is a copy. A new version of an object replaces its proxy file by a new file.
package remotecache

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sparsefile"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// Cache is a temporary folder of proxy files. It is safe for concurrent use.
type Cache struct {
	// Store reaches the objects themselves.
	Store *storage.Store
	// ownsStore is set if Close closes it.
	ownsStore bool

	root  string // ends in a slash, and is made with the first proxy file
	cache *rangeCache

	mu      sync.Mutex // covers objects, and the folder's entries
	objects map[string]*object
}

// New returns an empty cache. With a nil store it has one of its own.
func New(store *storage.Store) *Cache {
	root, _ := filepath.Abs(filepath.Join(os.TempDir(), "ducksplit-"+rand.Text())) // making it reports any failure
	m := &Cache{Store: cmp.Or(store, new(storage.Store)), ownsStore: store == nil, root: root + "/", objects: map[string]*object{}}
	m.cache = newRangeCache(m.Store)
	return m
}

// Close ends the fetches that are under way, and removes the proxy files.
func (m *Cache) Close() error {
	m.Abandon()
	m.cache.fetches.Wait()
	m.drop(func(*object) bool { return true })
	if err := os.RemoveAll(m.root); err != nil || !m.ownsStore {
		return err
	}
	return m.Store.Close()
}

// Local returns the place in the cache of a URL, or of a glob of them.
func (m *Cache) Local(url string) string { return m.root + strings.Replace(url, "://", ":/", 1) }

// Object returns what a file stands for, if it is a proxy file.
func (m *Cache) Object(local string) (storage.Object, bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if o := m.objects[m.Unmask(local)]; o != nil {
		return o.Object, true
	}
	return storage.Object{}, false
}

// Unmask returns a text with URLs in the place of the cache's paths.
func (m *Cache) Unmask(text string) string {
	parts := strings.Split(text, m.root)
	for i := 1; i < len(parts); i++ {
		parts[i] = strings.Replace(parts[i], ":/", "://", 1)
	}
	return strings.Join(parts, "")
}

// Cause returns why the last read has failed of a proxy file that a message names, or nil. DuckDB
// learns only that it did.
func (m *Cache) Cause(message string) error {
	if !strings.Contains(message, m.root) {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for url, o := range m.objects {
		if failure := o.failure.Load(); failure != nil && strings.Contains(message, m.Local(url)) {
			return *failure
		}
	}
	// A proxy file that was released while DuckDB had it open has taken its record with it. Such a read
	// brings only a mark that is no longer known, and DuckDB passes on no errno, so its words are all there is.
	if strings.Contains(message, "Could not read from file") && strings.Contains(message, "Input/output error") {
		return fmt.Errorf("%s: it was deleted or replaced meanwhile: %w", m.Unmask(message), fs.ErrNotExist)
	}
	return nil
}

// Restart says that a new statement begins, whose reads the last one's do not foretell.
func (m *Cache) Restart() { m.cache.restart() }

// Abandon fails the fetches that are under way, and all later ones. A read of a proxy file takes no
// context, so this is how work that has been cancelled stops waiting for a store.
func (m *Cache) Abandon() { m.cache.cancel() }

// Pin returns the local path of a Parquet object that is never written again. It asks the store only
// the first time, and after a read has failed.
func (m *Cache) Pin(ctx context.Context, url string) (string, error) {
	m.mu.Lock()
	o := m.objects[url]
	m.mu.Unlock()
	if o != nil && o.failure.Load() == nil {
		return m.Local(url), nil
	}
	found, err := m.Store.Stat(ctx, url)
	if err != nil {
		return "", err
	}
	return m.Proxy(ctx, found)
}

// Proxy returns the local path of one version of a Parquet object, and starts to fetch its footer.
// Reading it fails with storage.ErrChanged if the object is no longer of that version.
func (m *Cache) Proxy(ctx context.Context, version storage.Object) (string, error) {
	o, err := m.place(ctx, version, true)
	if err == nil && o.release != nil {
		m.cache.foresee(o, o.tail())
	}
	return m.Local(version.Path), err
}

// Forget drops the proxy file of an object, if there is one.
func (m *Cache) Forget(url string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.remove(url)
}

// place makes sure of the proxy file for a version of an object.
func (m *Cache) place(ctx context.Context, version storage.Object, parquet bool) (*object, error) {
	current := func() *object {
		// Where a store gives no ETag, nothing shows that an object is as it was.
		if o := m.objects[version.Path]; o != nil && o.Version != "" && o.Version == version.Version && o.Size == version.Size {
			o.failure.Store(nil)
			return o
		}
		return nil
	}
	m.mu.Lock()
	o := current()
	m.mu.Unlock()
	if o != nil {
		return o, nil
	}
	local := m.Local(version.Path)
	if filepath.Clean(local) != local {
		return nil, fmt.Errorf(`%s cannot be read, since its key has a part that is empty, "." or "..": rename it`, version.Path)
	}
	o = &object{Object: version, cache: m.cache}
	draft := m.root + rand.Text()
	defer os.Remove(draft)
	err := cmp.Or(m.Store.Connect(ctx, o.Path), os.MkdirAll(m.root, 0o700)) // only then are sparse files possible
	if err == nil && parquet && sparsefile.Possible(o.Size) {
		o.release, err = sparsefile.Create(draft, o.Size, o)
	} else if err == nil {
		err = m.download(ctx, version, draft)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if first := current(); first != nil {
		o.close()
		return first, nil
	}
	if err == nil {
		err = cmp.Or(os.MkdirAll(filepath.Dir(local), 0o700), os.Rename(draft, local))
	}
	if err != nil {
		o.close()
		m.remove(o.Path)
		return nil, err
	}
	if old := m.objects[o.Path]; old != nil {
		old.close()
	}
	m.objects[o.Path] = o
	return o, nil
}

// download copies a version of an object to a file, several ranges at a time.
func (m *Cache) download(ctx context.Context, o storage.Object, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	pieces := int((o.Size + pieceBytes - 1) / pieceBytes)
	err = each.InParallel(ctx, pieces, storage.Requests, func(ctx context.Context, i int) error {
		start := int64(i) * pieceBytes
		data, err := m.cache.fetch(ctx, o, span{start, min(start+pieceBytes, o.Size)})
		if err == nil {
			_, err = file.WriteAt(data, start)
		}
		return err
	})
	return errors.Join(err, file.Close())
}

func (m *Cache) drop(gone func(*object) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for url, o := range m.objects {
		if gone(o) {
			m.remove(url)
		}
	}
}

// remove takes away a proxy file, and the folders that it leaves empty. The caller holds mu.
func (m *Cache) remove(url string) {
	if o := m.objects[url]; o != nil {
		delete(m.objects, url)
		for path := m.Local(url); len(path) > len(m.root) && os.Remove(path) == nil; {
			path = filepath.Dir(path)
		}
		o.close()
	}
}
