package fleet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/host"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// output refers to the partials of some shards, whose files' names follow from it.
type output struct {
	Shards     shard.Span `json:"shards"`
	Partitions int        `json:"partitions"`
	Bytes      int64      `json:"bytes"`
}

const planName = "plan.json"

func partialName(shards shard.Span, p host.Partition) string {
	return fmt.Sprintf("%d-%d.%d-of-%d.arrow", shards.First, shards.End, p.Index, p.Of)
}

// names returns the files that hold groups of a partition.
func (o output) names(of host.Partition) (names []string) {
	for index := of.Index % max(o.Partitions, 1); index < min(o.Partitions, shard.MaxPartitions); index += max(of.Of, 1) {
		names = append(names, partialName(o.Shards, host.Partition{Index: index, Of: o.Partitions}))
	}
	return names
}

// makePrivate makes a run's local folder, and closes it to those who cannot write there. They can be
// neither its caller nor a worker, and it holds the query's text and rows.
func makePrivate(folder string) error {
	if err := storage.MakeFolder(folder); err != nil {
		return err
	}
	info, err := os.Stat(folder)
	if err != nil {
		return err
	}
	mode := info.Mode()
	for _, class := range []fs.FileMode{0o070, 0o007} {
		if mode&class&0o222 == 0 {
			mode &^= class
		}
	}
	if mode != info.Mode() {
		_ = os.Chmod(folder, mode) // some shared file systems have no modes to set
	}
	return nil
}

func put(ctx context.Context, store *storage.Store, folder, name string, data []byte) error {
	if !storage.IsRemote(folder) {
		if err := makePrivate(folder); err != nil {
			return err
		}
	}
	return store.Write(ctx, storage.Join(folder, name), func(w io.Writer) error {
		_, err := w.Write(data)
		return cmp.Or(err, ctx.Err())
	})
}

// write stores what has come of a merging. Each file appears whole, under a name that depends only on
// what it covers, so a second attempt at a task replaces the first one's with their equals.
func write(ctx context.Context, store *storage.Store, folder string, m shard.Merging, partials []*ducksplit.Partial) (output, error) {
	out := output{Shards: m.Shards, Partitions: m.Partition.Of * len(partials)}
	for _, partial := range partials {
		out.Bytes += int64(len(partial.Bytes()))
	}
	names := out.names(m.Partition)
	return out, each.InParallel(ctx, len(names), storage.Requests, func(ctx context.Context, i int) error {
		return put(ctx, store, folder, names[i], partials[i].Bytes())
	})
}

// read returns the partials that hold some outputs' groups of a partition.
func read(ctx context.Context, store *storage.Store, folder string, outputs []output, of host.Partition) ([]*ducksplit.Partial, error) {
	var paths []string
	for _, o := range outputs {
		for _, name := range o.names(of) {
			paths = append(paths, storage.Join(folder, name))
		}
	}
	return shard.ReadPartials(ctx, paths, store.ReadFile)
}
