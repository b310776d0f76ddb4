package host

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/storage"
)

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// isPath reports whether a name that no table has may stand for files that the arms can read.
func isPath(name string) bool {
	if f := formatByName(name); f != unknownFormat {
		return f == parquetFormat || !strings.Contains(name, "://")
	}
	return strings.ContainsAny(name, "./") && isFolder(name) || name == "/dev/stdin"
}

// mayBePath is isPath for local paths and for URLs.
func mayBePath(name string) bool { return isPath(name) || storage.Served(name) }

// stem returns the name that DuckDB gives a table that is a file.
func stem(path string) string {
	name, _, _ := strings.Cut(filepath.Base(path), ".")
	return name
}

// pattern returns the glob for a Parquet file, glob or folder.
func pattern(path string) string {
	if isFolder(path) {
		return sqltext.ExactPath(strings.TrimRight(path, "/")) + "/**/*.parquet"
	}
	return path
}

// errNoFile is os.ErrNotExist for a path that matches nothing, as against a file that has gone while it was opened.
var errNoFile = fmt.Errorf("%w", os.ErrNotExist)

// files expands paths as DuckDB does, which gives the order of a table's rows.
func (s *session) files(ctx context.Context, paths []string) ([]string, error) {
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && sqltext.ExactPath(path) == path {
			files = append(files, path)
			continue
		}
		matches, err := s.texts(ctx, "SELECT file FROM system.main.glob("+sqltext.Text(pattern(path))+")")
		if err != nil {
			return nil, err
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("no Parquet, Arrow or text file at %s: %w", path, errNoFile)
		}
		for _, match := range matches {
			files = append(files, match[0])
		}
	}
	return files, nil
}
