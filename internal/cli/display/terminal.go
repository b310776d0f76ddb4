package display

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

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
