// Package cli is the frame in which a command runs, from its flags to its exit status. It prints through
// package display, and writes files through package outfile.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/cli/outfile"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// The exit statuses.
const (
	statusDone = iota
	statusFailed
	statusUsage
	statusRefused
	// statusSignalled, plus a signal's number, is what shells show for a process that it has ended.
	statusSignalled = 128
)

type usageError struct{ error }

// Usage marks an error as wrong usage.
func Usage(err error) error { return usageError{err} }

// Main runs a program's root command, prints its error, and exits. Commands do their work in RunE;
// any error before that is wrong usage. Their context ends on SIGINT, SIGTERM or SIGHUP. They get a
// temporary folder of their own as os.TempDir, which goes with the process.
func Main(root *cobra.Command) {
	tuneRuntime()
	root.Version, root.SilenceErrors, root.SilenceUsage = version(), true, true
	root.SetArgs(arguments())
	started := false
	prepare(root, func() { started = true })
	p, ctx := startProcess()
	cmd, err := root.ExecuteContextC(ctx)
	if stop, ok := errors.AsType[signalError](context.Cause(ctx)); ok {
		p.exitBy(stop.signal)
	}
	if errors.Is(err, syscall.EPIPE) { // the reader has seen enough
		p.exit(statusSignalled + int(syscall.SIGPIPE))
	}
	if err != nil && !started {
		err = Usage(err)
	}
	status := statusOf(err)
	if status != statusDone {
		PrintError(cmd, err)
	}
	if status == statusUsage {
		cmd.PrintErrf("Run '%s --help' for usage.\n", cmd.CommandPath())
	}
	p.exit(status)
}

// prepare gives every command its completions, and has it call start before its RunE.
func prepare(cmd *cobra.Command, start func()) {
	completeChoices(cmd)
	if run := cmd.RunE; run != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			start()
			return run(cmd, args)
		}
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, start)
	}
}

func statusOf(err error) int {
	switch {
	case err == nil:
		return statusDone
	case errors.As(err, new(usageError)), errors.As(err, new(outfile.EndingError)):
		return statusUsage
	case errors.Is(err, ducksplit.ErrRefused):
		return statusRefused
	}
	return statusFailed
}

// PrintError writes an error to standard error, after the program's name. It may quote an argument
// that was put in the wrong place, but not a password in it.
func PrintError(cmd *cobra.Command, err error) {
	message := strings.TrimSpace(err.Error())
	if text, ok := errors.AsType[*ducksplit.TextError](err); ok {
		message = strings.Replace(message, text.String(), withFlags(text.Note), 1)
	}
	for _, arg := range os.Args[1:] {
		if name, value, _ := strings.Cut(arg, "="); !strings.Contains(name, ":") {
			arg = value // of a flag or a table
		}
		message = strings.ReplaceAll(message, arg, storage.Redact(arg))
	}
	cmd.PrintErrf("%s: %s\n", cmd.Root().Name(), display.EscapeLines(message))
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return fmt.Sprintf("%s (%s)", cmp.Or(build.Main.Version, "(devel)"), build.GoVersion)
	}
	return "unknown"
}

var flagWithValue = regexp.MustCompile(`^--[a-z][a-z-]*=`)

// arguments returns the program's, which may have SQL among them.
func arguments() []string {
	args := slices.Clone(os.Args[1:])
	for i, arg := range args {
		// SQL that opens with a comment is not a flag, though a flag's value may have lines.
		if strings.HasPrefix(arg, "--") && strings.Contains(arg, "\n") && !flagWithValue.MatchString(arg) {
			args[i] = " " + arg
		}
	}
	return args
}
