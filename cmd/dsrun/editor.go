package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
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

// openEditor returns an editor in which Tab calls complete.
func openEditor(complete liner.WordCompleter) *editor {
	const leastColumns = 20
	if !display.CanRedraw(os.Stdout) || display.Columns(os.Stdout) < leastColumns || !liner.TerminalSupported() {
		return &editor{plain: bufio.NewReader(os.Stdin)}
	}
	e := &editor{liner: newLiner(), history: historyPath()}
	e.liner.SetCtrlCAborts(true)
	e.liner.SetMultiLineMode(true)
	e.liner.SetTabCompletionStyle(liner.TabPrints)
	e.liner.SetWordCompleter(func(line string, at int) (string, []string, string) {
		if head, pasted := strings.CutSuffix(string([]rune(line)[:at]), pasteMark); pasted {
			return head, []string{"\t"}, string([]rune(line)[at:])
		}
		return complete(line, at)
	})
	if text, err := os.ReadFile(e.history); err == nil {
		for line := range strings.Lines(string(text)) {
			e.liner.AppendHistory(strings.TrimSuffix(line, "\n"))
		}
	}
	return e
}

// pasteMark, a character for private use, goes before each tab that has been pasted and not typed.
const pasteMark = "\uF8F0"

// newLiner returns a line editor that gets pasteMarks. Otherwise it would complete at the tabs in pasted SQL, and so change it.
func newLiner() *liner.State {
	keys, marked, err := os.Pipe()
	if err != nil {
		return liner.NewLiner()
	}
	terminal := os.Stdin
	os.Stdin = keys // liner reads what this is now, but sets up the terminal by its descriptor
	defer func() { os.Stdin = terminal }()
	go func() {
		defer marked.Close()
		for burst := make([]byte, 1<<16); ; {
			n, err := terminal.Read(burst)
			if _, failed := marked.WriteString(markPasted(string(burst[:n]))); err != nil || failed != nil {
				return
			}
		}
	}()
	return liner.NewLiner()
}

// markPasted takes a tab for pasted if other text has come after it in the same read.
func markPasted(burst string) string {
	pasted := strings.TrimRight(burst, "\t")
	return strings.ReplaceAll(pasted, "\t", pasteMark+"\t") + burst[len(pasted):]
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

func historyPath() string {
	if path, set := os.LookupEnv("DSRUN_HISTORY"); set {
		return path
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "ducksplit", "history")
}

// secret matches what stays out of the history's file. Many a column is called a key, so that word counts
// only where it names a kind of secret, or in a statement that configures something.
var secret = regexp.MustCompile(`(?is)^ |` + strings.Join([]string{
	`secret|passw|passphrase|pwd|token|credential|crypt|bearer|authorization|signature|connection_string`,
	`(access|account|api|footer|parquet|private|ssl)[_-]?key|key_id`,
	`\b(attach|call|connect|pragma|variable)\b.*key`,
	`(^|;|\*/|\n)\s*set\s+(\w+\s+)?\w*key`,
	`://.*[@?]`, // a URL with a user, or with a query that may sign it
}, "|"))

// keepInHistory adds the lines of what was typed to the history's file, unless they may hold a secret. Appending
// keeps the lines of other shells. A shell is still of use if its history cannot be kept.
func keepInHistory(path string, lines []string) {
	text := strings.Join(lines, "\n") + "\n"
	if path == "" || secret.MatchString(text) || os.MkdirAll(filepath.Dir(path), 0o700) != nil {
		return
	}
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return
	}
	defer file.Close()
	// The file may have been there, and open to others.
	if info, err := file.Stat(); err == nil && (!info.Mode().IsRegular() || info.Mode().Perm()&0o077 == 0 || file.Chmod(0o600) == nil) {
		_, _ = file.WriteString(text)
	}
}
