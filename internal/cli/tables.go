package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// TableFlags are the flags of the commands that open an engine: its tables, and its arms.
type TableFlags struct {
	tables []namedPath
	lake   ducksplit.LakeOptions
	at     *Moment
	Engine *ducksplit.Options
	Query  ducksplit.QueryOptions
}

type namedPath struct{ name, path string }

// AddTableFlags adds them.
func AddTableFlags(flags *pflag.FlagSet) *TableFlags {
	s := &TableFlags{}
	flags.SortFlags = false
	flags.Var(Value(&s.tables, "NAME=PATH", s.withTable), "table", "a file, glob or folder as a table, or standard input for -; repeatable")
	flags.Var(Value(&s.lake.Folder, "LAKE", ParsePath), "lake", "a lake's folder, whose tables the SQL sees by name")
	flags.Var(Value(&s.at, "SNAPSHOT|TIME", ParseMoment), "at", "see the lake as it was then")
	CatalogFlag(flags, &s.lake.Catalog)
	s.Engine = EngineFlags(flags)
	s.Engine.DetachCompiler = true
	ShareFlag(flags, &s.Query.Share, "give the device exactly this leading fraction of the rows")
	flags.BoolVar(&s.Query.Strict, "strict", false, "refuse a query that cannot be split")
	TextFlags(flags, &s.Engine.Text)
	return s
}

// CatalogFlag adds --catalog.
func CatalogFlag(flags *pflag.FlagSet, catalog *string) {
	flags.Var(Value(catalog, "URL", ParseWord), "catalog", "the lake's catalog, as postgres://USER@HOST/DATABASE, sqlite:PATH or duckdb:PATH (default catalog.sqlite in its folder)")
}

func (s *TableFlags) withTable(text string) ([]namedPath, error) {
	name, path, _ := strings.Cut(text, "=")
	if name = strings.TrimSpace(name); name == "" || path == "" {
		return nil, errors.New("use NAME=PATH")
	}
	if slices.ContainsFunc(s.tables, func(t namedPath) bool { return sqltext.SameName(t.name, name) }) {
		return nil, fmt.Errorf("the table %s is given twice; for several files use a glob or a folder", name)
	}
	if path == "-" && s.readsTable() {
		return nil, errors.New("standard input holds only one table")
	}
	return append(s.tables, namedPath{name, path}), nil
}

// readsTable reports whether standard input is a table.
func (s *TableFlags) readsTable() bool {
	return slices.ContainsFunc(s.tables, func(t namedPath) bool { return t.path == "-" })
}

// HasTables reports whether the flags name a table or a lake.
func (s *TableFlags) HasTables() bool { return len(s.tables) > 0 || s.lake.Folder != "" }

// Check tests the flags against each other.
func (s *TableFlags) Check() error {
	switch {
	case s.readsTable() && display.IsTerminal(os.Stdin):
		return errors.New("standard input is a terminal: pipe the table in, or give its path")
	case s.lake.Folder == "" && (s.at != nil || s.lake.Catalog != ""):
		return errors.New("--at and --catalog are for a --lake")
	case s.Engine.Device == ducksplit.None && s.Query.Share != nil && *s.Query.Share > 0:
		return errors.New("a positive --share needs a device, and --device is none")
	}
	return nil
}

// WithEngine calls use with an engine that has the tables.
func (s *TableFlags) WithEngine(ctx context.Context, use func(*ducksplit.Engine) error) error {
	if s.Engine.Lake = s.lake; s.at != nil && s.at.Time.IsZero() {
		s.Engine.Lake.Snapshot = &s.at.Snapshot
	} else if s.at != nil {
		s.Engine.Lake.Time = s.at.Time
	}
	return WithEngine(ctx, *s.Engine, func(engine *ducksplit.Engine) error {
		for _, table := range s.tables {
			var err error
			if table.path == "-" {
				err = engine.RegisterReader(ctx, table.name, os.Stdin, s.Engine.Text)
			} else {
				err = engine.Register(ctx, table.name, table.path)
			}
			if err != nil {
				return err
			}
		}
		return use(engine)
	})
}
