package lake

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/mirror"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// NewStore returns the Store for local paths and URLs alike, whose files db can read.
func NewStore(db *host.DB) Store { return anywhere{mirror: db.Mirror()} }

type anywhere struct {
	disk   Disk
	mirror *mirror.Mirror
}

func (s anywhere) Put(ctx context.Context, path string, write func(string) error) error {
	if !storage.IsRemote(path) {
		return s.disk.Put(ctx, path, write)
	}
	folder, err := os.MkdirTemp("", "ducksplit-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(folder)
	local := filepath.Join(folder, "file.parquet")
	if err := write(local); err != nil {
		return err
	}
	file, err := os.Open(local)
	if err != nil {
		return err
	}
	defer file.Close()
	return s.mirror.Store.Write(ctx, path, func(w io.Writer) error {
		_, err := io.Copy(w, file)
		return err
	})
}

func (s anywhere) Get(ctx context.Context, path string) (string, error) {
	if !storage.IsRemote(path) {
		return s.disk.Get(ctx, path)
	}
	return s.mirror.Pin(ctx, path)
}

func (s anywhere) Remove(ctx context.Context, path string) error {
	s.mirror.Forget(path)
	return s.mirror.Store.Remove(ctx, path)
}

func entry(o storage.Object) Entry { return Entry{o.Path, o.Size, o.Modified} }

func (s anywhere) Stat(ctx context.Context, path string) (Entry, error) {
	if !storage.IsRemote(path) {
		return s.disk.Stat(ctx, path)
	}
	o, err := s.mirror.Store.Stat(ctx, path)
	return entry(o), err
}

func (s anywhere) List(ctx context.Context, folder string) ([]Entry, error) {
	if !storage.IsRemote(folder) {
		return s.disk.List(ctx, folder)
	}
	found, err := s.mirror.Store.List(ctx, folder)
	return each.Of(found, entry), err
}

// approach asks for the remote files that some snapshots see, many at a time, so that reading them
// one by one does not wait for each.
func (l *Lake) approach(ctx context.Context, files []*storedFile, snapshots ...int64) error {
	requests, ctx := errgroup.WithContext(ctx)
	requests.SetLimit(storage.Requests)
	ask := func(path string, begin, end int64) {
		if storage.IsRemote(path) && slices.ContainsFunc(snapshots, func(s int64) bool { return begin <= s && s < end }) {
			requests.Go(func() error {
				_, err := l.store.Get(ctx, path)
				return err
			})
		}
	}
	for _, f := range files {
		ask(f.Path, f.begin, f.end)
		for _, d := range f.deleteFiles {
			ask(d.path, d.begin, d.end)
		}
	}
	return requests.Wait()
}
