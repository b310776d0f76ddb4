package catalog

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/storage"
)

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// IsPath reports whether a name that no table has may stand for files that the arms can read.
func IsPath(name string) bool {
	if f := formatByName(name); f != unknownFormat {
		return f == parquetFormat || !strings.Contains(name, "://")
	}
	return strings.ContainsAny(name, "./") && isFolder(name) || name == "/dev/stdin"
}

// mayBePath is IsPath for local paths and for URLs.
func mayBePath(name string) bool { return IsPath(name) || storage.Served(name) }

// Pattern returns the glob for a Parquet file, glob or folder.
func Pattern(path string) string {
	if isFolder(path) {
		return sqltext.ExactPath(strings.TrimRight(path, "/")) + "/**/*.parquet"
	}
	return path
}

// errNoFile is os.ErrNotExist for a path that matches nothing, as against a file that has gone while it was opened.
var errNoFile = fmt.Errorf("%w", os.ErrNotExist)

// files expands paths as DuckDB does, which gives the order of a table's rows.
func (s *Session) files(ctx context.Context, paths []string) ([]string, error) {
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && sqltext.ExactPath(path) == path {
			files = append(files, path)
			continue
		}
		matches, err := s.Texts(ctx, "SELECT file FROM system.main.glob("+sqltext.Text(Pattern(path))+")")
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

// Names returns all that may be a table's name in a piece of SQL, without quotes. paths are the
// strings among them that stand for tables and may name files that Open reads, unless the SQL
// also refers to such a table by the stem that DuckDB would call it.
func Names(sql string) (names, paths []string) {
	for t := range sqlparse.Lex(sql) {
		names = append(names, t.Unquoted())
	}
	for _, table := range sqlparse.TableNames(sql) {
		if path := table.Path[0]; table.First.IsString() && !table.ByStem && (IsPath(path) || isFolder(path)) {
			paths = append(paths, path)
		}
	}
	return names, paths
}
