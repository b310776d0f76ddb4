package fleet

import (
	"cmp"
	"context"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/host"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/internal/storage"
)

func put(ctx context.Context, store *storage.Store, path string, data []byte) error {
	return store.Write(ctx, path, func(w io.Writer) error {
		_, err := w.Write(data)
		return cmp.Or(err, ctx.Err())
	})
}

// write stores what has come of a merging. Each file appears whole, under a name that depends only on
// what it covers, so a second attempt at a task replaces the first one's with their equals.
func write(ctx context.Context, store *storage.Store, folder string, m shard.Merging, partials []*ducksplit.Partial) (output, error) {
	out := output{Shards: m.Shards, Partitions: m.Partition.Of * len(partials)}
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(storage.Requests)
	for i, name := range out.names(m.Partition) {
		out.Bytes += int64(len(partials[i].Bytes()))
		writers.Go(func() error { return put(ctx, store, storage.Join(folder, name), partials[i].Bytes()) })
	}
	return out, writers.Wait()
}

// read returns the partials that hold some outputs' groups of a partition.
func read(ctx context.Context, store *storage.Store, folder string, outputs []output, of host.Partition) ([]*ducksplit.Partial, error) {
	var names []string
	for _, o := range outputs {
		names = append(names, o.names(of)...)
	}
	partials := make([]*ducksplit.Partial, len(names))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(storage.Requests)
	for i, name := range names {
		readers.Go(func() error {
			path := storage.Join(folder, name)
			data, err := store.ReadFile(ctx, path)
			if err == nil {
				partials[i], err = ducksplit.ReadPartial(ctx, path, data)
			}
			return err
		})
	}
	return partials, readers.Wait()
}
