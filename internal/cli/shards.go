package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/outfile"
	"github.com/ducksplit/ducksplit/internal/shard"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// ReadPlan reads the plan in a file or an object.
func ReadPlan(ctx context.Context, path string) (*ducksplit.Plan, error) {
	var store storage.Store
	defer store.Close()
	data, err := load(ctx, &store, path)
	if err != nil {
		return nil, err
	}
	plan, err := ducksplit.ReadPlan(data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return plan, nil
}

// load also reads a pipe, and standard input for "-".
func load(ctx context.Context, store *storage.Store, path string) (data []byte, err error) {
	switch {
	case path == "-":
		data, err = io.ReadAll(os.Stdin)
	case storage.IsRemote(path):
		data, err = store.ReadFile(ctx, path)
	default:
		data, err = os.ReadFile(path)
	}
	if err != nil {
		return nil, err
	}
	return outfile.Expand(path, data)
}

// ReadPartials reads the partials in some files or objects. A folder stands for all its files.
func ReadPartials(ctx context.Context, args []string) ([]*ducksplit.Partial, error) {
	var store storage.Store
	defer store.Close()
	var paths []string
	for _, arg := range args {
		if info, err := os.Stat(arg); (err != nil || !info.IsDir()) && !strings.HasSuffix(arg, "/") {
			paths = append(paths, arg)
			continue
		}
		files, err := store.List(ctx, arg)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if !strings.HasPrefix(filepath.Base(file.Path), ".") { // as one is while it is written
				paths = append(paths, file.Path)
			}
		}
	}
	return shard.ReadPartials(ctx, paths, func(ctx context.Context, path string) ([]byte, error) { return load(ctx, &store, path) })
}
