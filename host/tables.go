package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/ducksplit/ducksplit/plan"
)

// registered is a table that the caller has named. A view of that name reads it.
type registered struct {
	path string
	// definition is the view's SQL, by which it is told from anything that replaces it. It is
	// looked up before the session is first altered.
	definition string
}

// Register makes the Parquet files at path, which is a file, a glob or a folder, a table of the
// given name. The path is expanded again for each query.
func (db *DB) Register(ctx context.Context, name, path string) error {
	_, err := inSession(ctx, db, false, func(s *session) (struct{}, error) {
		return struct{}{}, s.register(ctx, name, path)
	})
	if err != nil {
		return fmt.Errorf("table %s: %w", name, err)
	}
	return nil
}

func (s *session) register(ctx context.Context, name, path string) error {
	if name == "" || path == "" {
		return errors.New("a table needs a name and a path")
	}
	if _, err := s.files(ctx, []string{path}); err != nil {
		return err
	}
	err := s.exec(ctx, fmt.Sprintf("CREATE OR REPLACE VIEW memory.main.%s AS SELECT * FROM %s",
		quoteName(name), readParquet([]string{pattern(path)})))
	if err != nil {
		return err
	}
	s.epoch++
	s.tables[foldName(name)] = &registered{path: path}
	if s.altered {
		return s.noteDefinition(ctx, name)
	}
	return nil
}

// alter prepares for a statement that may change what a name means.
func (s *session) alter(ctx context.Context) error {
	if !s.altered {
		s.altered, s.epoch = true, s.epoch+1
		for name := range s.tables {
			if err := s.noteDefinition(context.WithoutCancel(ctx), name); err != nil {
				return err
			}
		}
	}
	s.epoch++
	return nil
}

func (s *session) noteDefinition(ctx context.Context, name string) error {
	views, err := s.meanings(ctx, []string{"memory", "main", name}, nil)
	if len(views) == 1 {
		s.tables[foldName(name)].definition = views[0].sql
	}
	return err
}

// registration returns the registered table that an object is the view of, or nil.
func (s *session) registration(o *object) *registered {
	if table := s.tables[foldName(o.name)]; table != nil && o.in("memory", "main") && o.sql == table.definition {
		return table
	}
	return nil
}

// isPath reports whether a name that no table has stands for files that the arms can read. As in
// DuckDB, a bare word is never a path.
func isPath(name string) bool {
	return strings.EqualFold(filepath.Ext(name), ".parquet") || strings.ContainsAny(name, "./") && isFolder(name)
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

var globEscapes = strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")

// pattern returns the glob for a file, glob or folder.
func pattern(path string) string {
	if isFolder(path) {
		return globEscapes.Replace(strings.TrimRight(path, "/")) + "/**/*.parquet"
	}
	return path
}

// files expands paths as DuckDB does, which gives the order of a table's rows.
func (s *session) files(ctx context.Context, paths []string) ([]string, error) {
	var files []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && globEscapes.Replace(path) == path {
			files = append(files, path)
			continue
		}
		matches, err := s.texts(ctx, "SELECT file FROM system.main.glob("+quoteText(pattern(path))+")")
		if err != nil {
			return nil, err
		}
		if len(matches) == 0 {
			return nil, fmt.Errorf("no Parquet file at %s: %w", path, os.ErrNotExist)
		}
		for _, match := range matches {
			files = append(files, match[0])
		}
	}
	return files, nil
}

// canHaveNaN stops DuckDB from skipping a row group by a maximum that leaves out its NaNs.
const canHaveNaN = "can_have_nan = true"

func readParquet(patterns []string, options ...string) string {
	return fmt.Sprintf("read_parquet([%s], %s)", commas(each(patterns, quoteText)), commas(append(options, canHaveNaN)))
}

// columns returns the columns of a table as DuckDB reads it.
func (s *session) columns(ctx context.Context, paths []string) ([]plan.Column, error) {
	described, err := s.texts(ctx, "DESCRIBE SELECT * FROM "+readParquet(each(paths, pattern)))
	return each(described, func(row []string) plan.Column {
		t := plan.Type{Kind: plan.Decimal}
		if _, err := fmt.Sscanf(row[1], "DECIMAL(%d,%d)", &t.Precision, &t.Scale); err != nil || t.String() != row[1] {
			t = plan.Type{Kind: plan.Kind(row[1])}
		}
		return plan.Column{Name: row[0], Type: t}
	}), err
}

// Files returns the files of a registered table, or those at a path.
func (db *DB) Files(ctx context.Context, name string) ([]string, error) {
	return inSession(ctx, db, false, func(s *session) ([]string, error) {
		if table := s.tables[foldName(name)]; table != nil {
			name = table.path
		}
		return s.files(ctx, []string{name})
	})
}
