package main

import (
	"bufio"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli"
)

// shell runs the statements that are typed at a terminal. An error or Ctrl-C ends only the statement.
func (r runner) shell(ctx context.Context) error {
	interrupts, restore := cli.Interrupts(ctx)
	defer restore()
	r.cmd.PrintErrln("End a statement with a semicolon. Ctrl-C cancels it, and Ctrl-D leaves.")
	lines := make(chan string)
	go func() {
		defer close(lines)
		for input := bufio.NewScanner(os.Stdin); input.Scan(); {
			lines <- input.Text()
		}
	}()
	for pending := ""; ; {
		if pending == "" {
			r.cmd.PrintErr("dsrun> ")
		} else {
			r.cmd.PrintErr("  ...> ")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-interrupts:
			pending = ""
			r.cmd.PrintErrln()
		case line, more := <-lines:
			if !more {
				r.cmd.PrintErrln()
				return nil
			}
			if pending == "" && slices.Contains([]string{"quit", "exit"}, strings.Trim(line, " .;")) {
				return nil
			}
			if pending += line + "\n"; len(pending) > len(line)+1 && !strings.Contains(line, ";") && !strings.Contains(line, "*/") {
				continue // it cannot have ended, and a long one is not looked through for each line
			}
			if statements, terminated := ducksplit.Statements(pending); terminated {
				if err := r.typed(ctx, statements, interrupts); err != nil {
					return err
				}
				pending = ""
			}
		}
	}
}

// typed runs statements until they end or are interrupted. It returns an error only if the shell
// cannot go on.
func (r runner) typed(ctx context.Context, statements []string, interrupts <-chan struct{}) error {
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
		if ctx.Err() != nil || errors.Is(err, syscall.EPIPE) {
			return err
		}
		if err != nil {
			cli.PrintError(r.cmd, err)
		}
	}
	return nil
}
