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
	table := registered{path: path}
	if s.altered {
		table.definition, err = s.definition(ctx, name)
	}
	s.tables[strings.ToLower(name)] = table
	return err
}

// alter prepares for a statement that may change what a name means.
func (s *session) alter(ctx context.Context) (err error) {
	if s.epoch++; s.altered {
		return nil
	}
	for name, table := range s.tables {
		if table.definition, err = s.definition(ctx, name); err != nil {
			return err
		}
		s.tables[name] = table
	}
	s.altered = true
	return nil
}

// definition describes every table and view of the given name that is on the search path.
func (s *session) definition(ctx context.Context, name string) (string, error) {
	return s.text(ctx, fmt.Sprintf(`SELECT string_agg(concat_ws(' ', catalog, schema, sql), ';' ORDER BY catalog, schema)
		FROM (SELECT database_name, schema_name, view_name, sql FROM system.main.duckdb_views()
			UNION ALL SELECT database_name, schema_name, table_name, sql FROM system.main.duckdb_tables()
		) objects(catalog, schema, name, sql)
		WHERE lower(name) = lower(%s) AND system.main.in_search_path(catalog, schema)`, quoteText(name)))
}

// pathOf returns the Parquet path that a table name stands for, or the empty string.
func (s *session) pathOf(ctx context.Context, name string) (string, error) {
	table, known := s.tables[strings.ToLower(name)]
	if !known {
		// As in DuckDB, a bare word is never a path.
		if folder := strings.ContainsAny(name, "./") && isFolder(name); !folder && !strings.EqualFold(filepath.Ext(name), ".parquet") {
			return "", nil
		}
		table.path = name
	}
	if s.altered {
		if definition, err := s.definition(ctx, name); err != nil || definition != table.definition {
			return "", err
		}
	}
	return table.path, nil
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
		if table, known := s.tables[strings.ToLower(name)]; known {
			name = table.path
		}
		return s.files(ctx, []string{name})
	})
}
