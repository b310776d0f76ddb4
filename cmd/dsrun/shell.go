package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
)

// shell runs the statements that are typed at a terminal. An error or Ctrl-C ends only the statement.
func (r *runner) shell(ctx context.Context) error {
	interrupts, restore := cli.Interrupts(ctx)
	defer restore()
	r.cmd.PrintErrln("End a statement with a semicolon. Ctrl-C cancels it, Ctrl-D leaves, and .help lists the commands.")
	names := &completer{ctx: ctx, backend: r.backend}
	editor := openEditor(names.complete)
	defer editor.close()
	for pending := []string(nil); ; {
		prompt := "dsrun> "
		if len(pending) > 0 {
			prompt = "  ...> "
		}
		line, err := editor.read(ctx, prompt, interrupts)
		switch {
		case errors.Is(err, errAbandoned):
			pending = nil
			continue
		case errors.Is(err, io.EOF), len(pending) == 0 && slices.Contains([]string{"quit", "exit"}, strings.Trim(line, " .;")):
			return nil
		case err != nil:
			return err
		case len(pending) == 0 && strings.TrimSpace(line) == "":
			continue
		}
		if pending = append(pending, line); len(pending) > 1 && !strings.Contains(line, ";") && !strings.Contains(line, "*/") {
			continue // it cannot have ended, and a long one is not looked through for each line
		}
		text := strings.Join(pending, "\n")
		commands := cli.Commands(text)
		if _, terminated := ducksplit.Statements(text); !terminated && !isDotCommand(commands[len(commands)-1]) {
			continue
		}
		editor.remember(pending)
		if err := r.typed(ctx, commands, interrupts); errors.Is(err, errQuit) {
			return nil
		} else if err != nil {
			return err
		}
		pending = nil
		names.forget()
	}
}

// typed runs statements until they end or are interrupted. It returns an error only if the shell
// cannot go on.
func (r *runner) typed(ctx context.Context, statements []string, interrupts <-chan struct{}) error {
	running, cancel := context.WithCancel(ctx)
	defer cancel()
	done := make(chan error)
	go func() { done <- r.script(running, statements, false) }()
	select {
	case <-interrupts:
		cancel()
		<-done
		r.cmd.PrintErrln("\ninterrupted")
	case err := <-done:
		if ctx.Err() != nil || errors.Is(err, syscall.EPIPE) || errors.Is(err, errQuit) {
			return err
		}
		if err != nil {
			cli.PrintError(r.cmd, err)
		}
	}
	return nil
}
