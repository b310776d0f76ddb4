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
)

// SessionFlags are the flags of the commands that take SQL: its source, its parameters, its database, and TableFlags.
type SessionFlags struct {
	*TableFlags
	file     string
	Params   Params
	Database DatabaseFile
}

// AddSessionFlags adds them.
func AddSessionFlags(flags *pflag.FlagSet) *SessionFlags {
	s := &SessionFlags{Params: Params{}}
	flags.VarP(Value(&s.file, "FILE", ParsePath), "file", "f", "read the SQL from a file, or from standard input for -")
	flags.Var(Value(&s.Params, "[NAME=]VALUE", s.Params.with), "param", "the value of $NAME, or of the next ?; repeatable")
	flags.Var(Value(&s.Database.Path, "FILE", ParsePath), "database", "a DuckDB file whose tables the SQL sees, and in which it makes new ones")
	flags.BoolVar(&s.Database.ReadOnly, "readonly", false, "only read the --database")
	s.TableFlags = AddTableFlags(flags)
	return s
}

// Commands is Script with the shell's commands, such as .mode, among the statements.
func (s *SessionFlags) Commands(args []string) ([]string, error) {
	text, err := readScript(args, s.file)
	if err != nil {
		return nil, err
	}
	script := Commands(text)
	if slices.ContainsFunc(script, func(command string) bool { return strings.HasPrefix(command, ".read") }) {
		return script, nil // that file may use the parameters
	}
	return script, s.Params.checkUsed(script)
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
	case s.Database.ReadOnly && s.Database.Path == "":
		return errors.New("--readonly is for a --database")
	}
	return s.TableFlags.Check()
}

// WithEngine calls use with an engine that has the tables and the database.
func (s *SessionFlags) WithEngine(ctx context.Context, use func(*ducksplit.Engine) error) error {
	return s.TableFlags.WithEngine(ctx, func(engine *ducksplit.Engine) error {
		if err := s.Database.Open(ctx, engine); err != nil {
			return err
		}
		return use(engine)
	})
}
