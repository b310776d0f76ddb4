package catalog

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/storage"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

type format int

const (
	unknownFormat format = iota
	parquetFormat
	arrowFormat
	textFormat
)

func formatByName(path string) format {
	switch strings.ToLower(filepath.Ext(path)) {
	case ".parquet", ".pq":
		return parquetFormat
	case ".arrow", ".arrows", ".feather", ".ipc":
		return arrowFormat
	}
	if textfile.Named(path) {
		return textFormat
	}
	return unknownFormat
}

// formatByContent goes by the first bytes, and then by the name, so that a damaged file is not
// taken for text.
func formatByContent(name string, r *bufio.Reader) format {
	switch head, _ := r.Peek(6); { // a failure to read comes again, to the reader of the format
	case bytes.HasPrefix(head, []byte("PAR1")) && (len(head) < 5 || head[4] < ' ' && !bytes.ContainsAny(head[4:5], "\t\r\n")):
		return parquetFormat
	case bytes.Equal(head, []byte("ARROW1")) || bytes.HasPrefix(head, []byte("\xff\xff\xff\xff")):
		return arrowFormat
	}
	return cmp.Or(formatByName(name), textFormat)
}

// folderFormats are those that a folder's table may have. It has the first of which there is a file.
var folderFormats = []format{parquetFormat, arrowFormat, textFormat}

// formatInFolder returns the format of a file that is found in a folder. Markers and hidden files have none.
func formatInFolder(path string) format {
	switch name := filepath.Base(path); {
	case filepath.Ext(name) == ".parquet":
		return parquetFormat
	case strings.HasPrefix(name, ".") || strings.HasPrefix(name, "_") || formatByName(name) == parquetFormat:
		return unknownFormat
	}
	return formatByName(path)
}

// folderFiles returns the files in a folder and below it that are of its format: Parquet if there is
// any, which needs no list, else Arrow, else text.
func folderFiles(folder string) (format, []string, error) {
	found := map[format][]string{}
	err := filepath.WalkDir(strings.TrimRight(folder, "/")+"/", func(path string, entry fs.DirEntry, err error) error {
		if f := formatInFolder(path); err == nil && !entry.IsDir() {
			if found[f] = append(found[f], path); f == parquetFormat {
				return fs.SkipAll
			}
		}
		return err
	})
	for _, f := range folderFormats {
		if files := found[f]; files != nil {
			slices.Sort(files)
			return f, files, err
		}
	}
	return parquetFormat, nil, nil // DuckDB's glob also follows links to folders
}

// list returns the format of what is at a path, and unless that is Parquet its files.
func (s *Session) list(ctx context.Context, path string) (format, []string, error) {
	switch {
	case isFolder(path):
		return folderFiles(path)
	case strings.Contains(path, "://") || formatByName(path) == parquetFormat:
		return parquetFormat, nil, nil
	}
	files := []string{path}
	if _, err := os.Stat(path); err != nil {
		if files, err = s.files(ctx, files); err != nil {
			return unknownFormat, nil, err
		}
	}
	file, err := os.Open(files[0])
	if err != nil {
		return unknownFormat, nil, err
	}
	defer file.Close()
	return formatByContent(files[0], bufio.NewReader(file)), files, nil
}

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
		matches, err := s.glob(ctx, Pattern(path))
		if err != nil {
			return nil, err
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("no Parquet, Arrow or text file at %s: %w", path, errNoFile)
		}
		files = append(files, matches...)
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
