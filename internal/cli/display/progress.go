package display

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// quietTime spares short work a flicker.
	quietTime     = 500 * time.Millisecond
	redrawTime    = 100 * time.Millisecond
	progressCells = 20
)

// Progress is a line on standard error that shows how far long work has got, and for how long it has
// run. It shows nothing unless that is a terminal. It is safe for concurrent use.
type Progress struct {
	stop, stopped chan struct{}

	mu          sync.Mutex
	done, total int64
	step        string
}

// StartProgress starts the clock. The caller calls Stop before it prints anything.
func StartProgress() *Progress {
	p := &Progress{stop: make(chan struct{}), stopped: make(chan struct{})}
	if CanRedraw(os.Stderr) {
		go p.draw(time.Now())
	} else {
		close(p.stopped)
	}
	return p
}

// Show sets what is being done, and how much of it. A total of 0 is unknown.
func (p *Progress) Show(step string, done, total int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.step, p.done, p.total = step, done, total
}

// Stop erases the line.
func (p *Progress) Stop() {
	close(p.stop)
	<-p.stopped
}

func (p *Progress) draw(start time.Time) {
	defer close(p.stopped)
	for wait := quietTime; ; wait = redrawTime {
		select {
		case <-time.After(wait):
			// Wrapping is off meanwhile, or a narrow terminal would scroll.
			fmt.Fprintf(os.Stderr, EraseLine+"\x1b[?7l%s\x1b[?7h", p.text(time.Since(start)))
		case <-p.stop:
			if wait == redrawTime {
				fmt.Fprint(os.Stderr, EraseLine)
			}
			return
		}
	}
}

func (p *Progress) text(elapsed time.Duration) string {
	p.mu.Lock()
	defer p.mu.Unlock()
	text := fmt.Sprintf("%.1f s %s", elapsed.Seconds(), Escape(p.step))
	if p.total <= 0 {
		return text
	}
	fraction := min(float64(p.done)/float64(p.total), 1)
	filled := int(fraction * progressCells)
	return fmt.Sprintf("%s%s %3d%% %s", strings.Repeat("█", filled), strings.Repeat("░", progressCells-filled), int(100*fraction), text)
}

// IsTerminal reports whether a file is a terminal.
func IsTerminal(file *os.File) bool {
	_, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	return err == nil
}

// Columns returns the width of a terminal. It is 0 for one that does not say, and for other files.
func Columns(file *os.File) int {
	size, err := unix.IoctlGetWinsize(int(file.Fd()), unix.TIOCGWINSZ)
	if err != nil {
		return 0
	}
	return int(size.Col)
}

// CanRedraw reports whether a file is a terminal that takes escape sequences.
func CanRedraw(file *os.File) bool { return IsTerminal(file) && os.Getenv("TERM") != "dumb" }

// EraseLine is the sequence that empties the line of such a terminal.
const EraseLine = "\r\x1b[K"

// Paint returns text in an ANSI colour, if the file is a terminal and NO_COLOR does not forbid it.
func Paint(file *os.File, colour int, text string) string {
	if text == "" || !CanRedraw(file) || os.Getenv("NO_COLOR") != "" {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[m", colour, text)
}
