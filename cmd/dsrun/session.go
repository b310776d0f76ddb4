package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
)

// sessionFlags are the flags of the commands that take SQL: its source, its tables, and its arms.
type sessionFlags struct {
	file   string
	tables []namedPath
	params params
	lake   ducksplit.LakeOptions
	at     *moment
	engine *ducksplit.Options
	query  ducksplit.QueryOptions
}

type namedPath struct{ name, path string }

func addSessionFlags(flags *pflag.FlagSet) *sessionFlags {
	s := &sessionFlags{}
	flags.SortFlags = false
	flags.VarP(cli.Value(&s.file, "FILE", parsePath), "file", "f", "read the SQL from a file, or from standard input for -")
	flags.Var(cli.Value(&s.tables, "NAME=PATH", s.withTable), "table", "a file, glob or folder as a table, or standard input for -; repeatable")
	flags.Var(cli.Value(&s.params, "[NAME=]VALUE", func(text string) (params, error) { return s.params.with(text) }),
		"param", "the value of $NAME, or of the next ?; repeatable")
	flags.Var(cli.Value(&s.lake.Folder, "LAKE", parsePath), "lake", "a lake's folder, whose tables the SQL sees by name")
	flags.Var(cli.Value(&s.at, "SNAPSHOT|TIME", parseMoment), "at", "see the lake as it was then")
	addCatalogFlag(flags, &s.lake.Catalog)
	s.engine = cli.EngineFlags(flags)
	flags.Var(cli.Value(&s.query.Share, "F", cli.ParseShare), "share", "give the device exactly this leading fraction of the rows")
	flags.BoolVar(&s.query.Strict, "strict", false, "refuse a query that cannot be split")
	cli.TextFlags(flags, &s.engine.Text)
	return s
}

// parsePath catches the empty path that an unset shell variable leaves.
func parsePath(text string) (string, error) {
	if text == "" {
		return "", errors.New("the path is empty")
	}
	return text, nil
}

func (s *sessionFlags) withTable(text string) ([]namedPath, error) {
	name, path, _ := strings.Cut(text, "=")
	if name = strings.TrimSpace(name); name == "" || path == "" {
		return nil, errors.New("use NAME=PATH")
	}
	if slices.ContainsFunc(s.tables, func(t namedPath) bool { return strings.EqualFold(t.name, name) }) {
		return nil, fmt.Errorf("the table %s is given twice; for several files use a glob or a folder", name)
	}
	if path == "-" && s.readsTable() {
		return nil, errors.New("standard input holds only one table")
	}
	return append(s.tables, namedPath{name, path}), nil
}

// readsTable reports whether standard input is a table.
func (s *sessionFlags) readsTable() bool {
	return slices.ContainsFunc(s.tables, func(t namedPath) bool { return t.path == "-" })
}

// script returns the statements to run.
func (s *sessionFlags) script(args []string) ([]string, error) {
	script, err := readScript(args, s.file)
	if err != nil {
		return nil, err
	}
	return script, s.params.checkUsed(script)
}

// check is the command's test of its arguments.
func (s *sessionFlags) check(args []string) error {
	switch {
	case len(args) > 1:
		return fmt.Errorf("found %d arguments, and expected one: put the SQL, and any glob, in quotes", len(args))
	case len(args) == 1 && s.file != "":
		return errors.New("give SQL or --file, not both")
	case len(args) == 1 && strings.TrimSpace(args[0]) == "":
		return errors.New("the SQL is empty")
	case s.readsTable() && len(args) == 0 && (s.file == "" || s.file == "-"):
		return errors.New("standard input is a table, so give the SQL as an argument or in a --file")
	case s.readsTable() && cli.IsTerminal(os.Stdin):
		return errors.New("standard input is a terminal: pipe the table in, or give its path")
	case s.lake.Folder == "" && (s.at != nil || s.lake.Catalog != ""):
		return errors.New("--at and --catalog are for a --lake")
	case s.engine.Device == ducksplit.None && s.query.Share != nil && *s.query.Share > 0:
		return errors.New("a positive --share needs a device, and --device is none")
	}
	return nil
}

// withEngine calls use with an engine that has the tables.
func (s *sessionFlags) withEngine(ctx context.Context, use func(*ducksplit.Engine) error) error {
	if s.engine.Lake = s.lake; s.at != nil && s.at.time.IsZero() {
		s.engine.Lake.Snapshot = &s.at.snapshot
	} else if s.at != nil {
		s.engine.Lake.Time = s.at.time
	}
	return cli.WithEngine(ctx, *s.engine, func(engine *ducksplit.Engine) error {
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
