package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/peterh/liner"

	"github.com/ducksplit/ducksplit/internal/cli/display"
)

var errAbandoned = errors.New("the line was abandoned")

// editor reads the lines that are typed at the shell. They can be edited and recalled if standard
// output is a terminal with room for that.
type editor struct {
	liner   *liner.State // nil without editing
	plain   *bufio.Reader
	history string // a path, or empty
	// arriving is to get the line that is being read.
	arriving chan typedLine
}

type typedLine struct {
	text string
	err  error
}

func openEditor() *editor {
	const leastColumns = 20
	if !display.CanRedraw(os.Stdout) || display.Columns(os.Stdout) < leastColumns || !liner.TerminalSupported() {
		return &editor{plain: bufio.NewReader(os.Stdin)}
	}
	e := &editor{liner: liner.NewLiner(), history: historyPath()}
	e.liner.SetCtrlCAborts(true)
	e.liner.SetMultiLineMode(true)
	// Without a completer, the tabs in pasted SQL would be dropped.
	e.liner.SetWordCompleter(func(line string, at int) (string, []string, string) {
		return string([]rune(line)[:at]), []string{"\t"}, string([]rune(line)[at:])
	})
	if text, err := os.ReadFile(e.history); err == nil {
		for line := range strings.Lines(string(text)) {
			e.liner.AppendHistory(strings.TrimSuffix(line, "\n"))
		}
	}
	return e
}

// close puts the terminal back as it was.
func (e *editor) close() {
	if e.liner != nil {
		_ = e.liner.Close() // the terminal may have gone
	}
}

// read returns a line. Its error is errAbandoned after Ctrl-C, and io.EOF after Ctrl-D.
func (e *editor) read(ctx context.Context, prompt string, interrupts <-chan struct{}) (string, error) {
	if e.liner == nil || e.arriving != nil { // Ctrl-C may be a signal until the editor has set the terminal up
		fmt.Fprint(os.Stderr, prompt)
	}
	if e.arriving == nil {
		arriving := make(chan typedLine, 1)
		e.arriving = arriving
		go func() { arriving <- e.await(prompt) }()
	}
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case <-interrupts:
		fmt.Fprintln(os.Stderr)
		return "", errAbandoned
	case line := <-e.arriving:
		if e.arriving = nil; errors.Is(line.err, io.EOF) {
			fmt.Fprintln(os.Stderr)
		}
		return line.text, line.err
	}
}

func (e *editor) await(prompt string) (line typedLine) {
	if e.liner == nil {
		line.text, line.err = e.plain.ReadString('\n')
		return typedLine{strings.TrimSuffix(line.text, "\n"), line.err}
	}
	if line.text, line.err = e.liner.Prompt(prompt); errors.Is(line.err, liner.ErrPromptAborted) {
		line.err = errAbandoned
	}
	return line
}

// remember adds what was typed to the history: as one line, unless a comment or a quote might end at
// a line's end or cross it.
func (e *editor) remember(lines []string) {
	if e.liner == nil {
		return
	}
	if !slices.ContainsFunc(lines[:len(lines)-1], func(line string) bool {
		return strings.Contains(line, "--") || strings.ContainsAny(line, `\$`) || strings.Count(line, "'")%2+strings.Count(line, `"`)%2 > 0
	}) {
		lines = []string{strings.Join(lines, " ")}
	}
	for _, line := range lines {
		e.liner.AppendHistory(line)
	}
	keepInHistory(e.history, lines)
}
