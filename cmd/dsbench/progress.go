package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/ducksplit/ducksplit/internal/cli"
)

// progress shows steps on standard error: over one another on a terminal, and else a line each.
type progress struct {
	terminal bool
	start    time.Time
}

func newProgress() progress {
	return progress{cli.IsTerminal(os.Stderr) && os.Getenv("TERM") != "dumb", time.Now()}
}

func (p progress) show(done, total int, step string) {
	text := fmt.Sprintf("%d/%d %s %s", done, total, time.Since(p.start).Round(time.Second), step)
	if !p.terminal {
		fmt.Fprintln(os.Stderr, text)
		return
	}
	const width = 20
	filled := width * done / total
	// Wrapping is off meanwhile, or a narrow terminal would scroll.
	fmt.Fprintf(os.Stderr, "\r\x1b[K\x1b[?7l%s%s %s\x1b[?7h", strings.Repeat("█", filled), strings.Repeat("░", width-filled), text)
}

// clear makes way for other output.
func (p progress) clear() {
	if p.terminal {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}
