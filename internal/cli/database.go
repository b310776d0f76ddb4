package cli

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// DatabaseFile is a DuckDB file in which a session makes and finds its tables. The zero value is none.
type DatabaseFile struct {
	Path     string
	ReadOnly bool
}

// IsDatabaseFile tells such a file's name from SQL.
func IsDatabaseFile(arg string) bool {
	if !slices.Contains([]string{".duckdb", ".ddb", ".db"}, strings.ToLower(filepath.Ext(arg))) {
		return false
	}
	_, err := os.Stat(arg)
	return err == nil || !strings.ContainsAny(arg, " \t\n")
}

// name is the one that DuckDB would give the database, unless that is taken.
func (d DatabaseFile) name() string {
	name := sqlparse.Stem(d.Path)
	if sqlparse.Among(name, "", "memory", "temp", "system", "main") {
		name += "_db"
	}
	return sqltext.Name(name)
}

// Open attaches the file, and makes it the session's default database. Registered tables and a lake's stay in view.
func (d DatabaseFile) Open(ctx context.Context, engine *ducksplit.Engine) error {
	if d.Path == "" {
		return nil
	}
	_, missing := os.Stat(d.Path)
	attach := fmt.Sprintf("ATTACH %s AS %s (TYPE duckdb, READ_ONLY %t)", sqltext.Text(d.Path), d.name(), d.ReadOnly)
	if err := runAll(ctx, engine, attach, "SET search_path = "+sqltext.Text(d.name()+".main,memory.main")); err != nil {
		return fmt.Errorf("open %s: %w", d.Path, err)
	}
	if errors.Is(missing, fs.ErrNotExist) {
		fmt.Fprintf(os.Stderr, "note: made the new database %q\n", d.Path)
	}
	return nil
}

// Close detaches the file.
func (d DatabaseFile) Close(ctx context.Context, engine *ducksplit.Engine) error {
	if d.Path == "" {
		return nil
	}
	return runAll(ctx, engine, "USE memory", "DETACH DATABASE IF EXISTS "+d.name())
}

func runAll(ctx context.Context, engine *ducksplit.Engine, statements ...string) error {
	for _, sql := range statements {
		result, err := engine.Query(ctx, sql, ducksplit.QueryOptions{})
		if err != nil {
			return err
		}
		result.Release()
	}
	return nil
}
