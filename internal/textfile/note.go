package textfile

import (
	"errors"
	"fmt"
	"strings"
)

// Note is a remark on a place in the input. What does not apply is zero.
type Note struct {
	File   string
	Line   int // from 1
	Column string
	Value  string
	Cause  string
	Option Option // settles or overrules it
	Advice string // follows the option's name: "to . or ,"
}

func (n Note) String() string { return n.Naming(func(o Option) string { return string(o) }) }

// Naming words the note with the caller's name for its option, such as a flag. Text from the input
// is quoted, so that no control character reaches a terminal.
func (n Note) Naming(name func(Option) string) string {
	var place []string
	if n.File != "" {
		place = append(place, fmt.Sprintf("%q", n.File))
	}
	if n.Line > 0 {
		place = append(place, fmt.Sprintf("line %d", n.Line))
	}
	if n.Column != "" {
		place = append(place, "column "+excerpt(n.Column))
	}
	if n.Value != "" {
		place = append(place, "value "+excerpt(n.Value))
	}
	text := n.Cause
	if place != nil {
		text = strings.Join(place, ", ") + ": " + text
	}
	if n.Option != "" {
		text += "; set " + name(n.Option) + " " + n.Advice
	}
	return text
}

func excerpt(text string) string {
	if short := fmt.Sprintf("%.60q", text); short != fmt.Sprintf("%q", text) {
		return short + "..."
	}
	return fmt.Sprintf("%q", text)
}

func (n Note) because(format string, args ...any) Note {
	n.Cause = fmt.Sprintf(format, args...)
	return n
}

func (n Note) set(option Option, advice string) Note {
	n.Option, n.Advice = option, advice
	return n
}

func (in input) at(line int) Note { return Note{File: in.name, Line: line} }

func (in input) row(r record) Note { return Note{File: in.name, Line: r.line, Value: r.lead()} }

// failed describes a failure, unless it has been.
func (in input) failed(doing string, err error) error {
	if _, described := errors.AsType[*Error](err); described || err == nil {
		return err
	}
	return &Error{in.at(0).because("%s: %v", doing, err), err}
}

func (in input) damaged(err error) error {
	return in.failed("it is cut short or damaged, and must be fetched or saved again", err)
}

func (n Note) fail() error { return &Error{Note: n} }

// ErrMisfit is in the error for a value that its column's given type cannot hold.
var ErrMisfit = errors.New("a value does not fit its column's type")

// Error is a Note on why the input cannot be read.
type Error struct {
	Note
	Err error // the underlying failure, if any
}

func (e *Error) Error() string { return "read " + e.String() }
func (e *Error) Unwrap() error { return e.Err }
