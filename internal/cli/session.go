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

// SessionFlags are the flags of the commands that take SQL: its source, its tables, and its arms.
type SessionFlags struct {
	file   string
	tables []namedPath
	Params Params
	lake   ducksplit.LakeOptions
	at     *Moment
	engine *ducksplit.Options
	Query  ducksplit.QueryOptions
}

type namedPath struct{ name, path string }

// AddSessionFlags adds them.
func AddSessionFlags(flags *pflag.FlagSet) *SessionFlags {
	s := &SessionFlags{Params: Params{}}
	flags.SortFlags = false
	flags.VarP(Value(&s.file, "FILE", ParsePath), "file", "f", "read the SQL from a file, or from standard input for -")
	flags.Var(Value(&s.tables, "NAME=PATH", s.withTable), "table", "a file, glob or folder as a table, or standard input for -; repeatable")
	flags.Var(Value(&s.Params, "[NAME=]VALUE", s.Params.with), "param", "the value of $NAME, or of the next ?; repeatable")
	flags.Var(Value(&s.lake.Folder, "LAKE", ParsePath), "lake", "a lake's folder, whose tables the SQL sees by name")
	flags.Var(Value(&s.at, "SNAPSHOT|TIME", ParseMoment), "at", "see the lake as it was then")
	CatalogFlag(flags, &s.lake.Catalog)
	s.engine = EngineFlags(flags)
	s.engine.DetachCompiler = true
	ShareFlag(flags, &s.Query.Share, "give the device exactly this leading fraction of the rows")
	flags.BoolVar(&s.Query.Strict, "strict", false, "refuse a query that cannot be split")
	TextFlags(flags, &s.engine.Text)
	return s
}

// CatalogFlag adds --catalog.
func CatalogFlag(flags *pflag.FlagSet, catalog *string) {
	flags.Var(Value(catalog, "URL", ParseWord), "catalog", "the lake's catalog, as postgres://USER@HOST/DATABASE, sqlite:PATH or duckdb:PATH (default catalog.sqlite in its folder)")
}

func (s *SessionFlags) withTable(text string) ([]namedPath, error) {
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
func (s *SessionFlags) readsTable() bool {
	return slices.ContainsFunc(s.tables, func(t namedPath) bool { return t.path == "-" })
}

// Script returns the statements to run.
func (s *SessionFlags) Script(args []string) ([]string, error) {
	text, err := readScript(args, s.file)
	if err != nil {
		return nil, err
	}
	script, _ := ducksplit.Statements(text)
	return script, s.Params.checkUsed(script)
}

// Interactive reports whether there is no SQL but what may be typed at a terminal.
func (s *SessionFlags) Interactive(args []string) bool {
	return len(args) == 0 && s.file == "" && display.IsTerminal(os.Stdin)
}

// CheckScript is Check for a command that has no shell.
func (s *SessionFlags) CheckScript(args []string) error {
	if s.Interactive(args) {
		return errors.New("give SQL or --file")
	}
	return s.Check(args)
}

// Check is the command's test of its arguments.
func (s *SessionFlags) Check(args []string) error {
	switch {
	case len(args) > 1:
		return fmt.Errorf("found %d arguments, and expected one: put the SQL, and any glob, in quotes", len(args))
	case len(args) == 1 && s.file != "":
		return errors.New("give SQL or --file, not both")
	case len(args) == 1 && strings.TrimSpace(args[0]) == "":
		return errors.New("the SQL is empty")
	case s.readsTable() && len(args) == 0 && (s.file == "" || s.file == "-"):
		return errors.New("standard input is a table, so give the SQL as an argument or in a --file")
	case s.readsTable() && display.IsTerminal(os.Stdin):
		return errors.New("standard input is a terminal: pipe the table in, or give its path")
	case s.lake.Folder == "" && (s.at != nil || s.lake.Catalog != ""):
		return errors.New("--at and --catalog are for a --lake")
	case s.engine.Device == ducksplit.None && s.Query.Share != nil && *s.Query.Share > 0:
		return errors.New("a positive --share needs a device, and --device is none")
	}
	return nil
}

// WithEngine calls use with an engine that has the tables.
func (s *SessionFlags) WithEngine(ctx context.Context, use func(*ducksplit.Engine) error) error {
	if s.engine.Lake = s.lake; s.at != nil && s.at.Time.IsZero() {
		s.engine.Lake.Snapshot = &s.at.Snapshot
	} else if s.at != nil {
		s.engine.Lake.Time = s.at.Time
	}
	return WithEngine(ctx, *s.engine, func(engine *ducksplit.Engine) error {
		for _, table := range s.tables {
			var err error
			if table.path == "-" {
				err = engine.RegisterReader(ctx, table.name, os.Stdin, s.engine.Text)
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
