package main

import (
	"context"
	"errors"
	"fmt"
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
	engine *ducksplit.Options
	query  ducksplit.QueryOptions
}

type namedPath struct{ name, path string }

func addSessionFlags(flags *pflag.FlagSet) *sessionFlags {
	s := &sessionFlags{}
	flags.SortFlags = false
	flags.VarP(cli.Value(&s.file, "FILE", parsePath), "file", "f", "read the SQL from a file, or from standard input for -")
	flags.Var(cli.Value(&s.tables, "NAME=PATH", s.withTable), "table", "a Parquet file, glob or folder as a table; repeatable")
	s.engine = cli.EngineFlags(flags)
	flags.Var(cli.Value(&s.query.Share, "F", cli.ParseShare), "share", "give the device exactly this leading fraction of the rows")
	flags.BoolVar(&s.query.Strict, "strict", false, "refuse a query that cannot be split")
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
	return append(s.tables, namedPath{name, path}), nil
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
	case s.engine.Device == ducksplit.None && s.query.Share != nil && *s.query.Share > 0:
		return errors.New("a positive --share needs a device, and --device is none")
	}
	return nil
}

// withEngine calls use with an engine that has the tables.
func (s *sessionFlags) withEngine(ctx context.Context, use func(*ducksplit.Engine) error) error {
	return cli.WithEngine(ctx, *s.engine, func(engine *ducksplit.Engine) error {
		for _, table := range s.tables {
			if err := engine.Register(ctx, table.name, table.path); err != nil {
				return err
			}
		}
		return use(engine)
	})
}
