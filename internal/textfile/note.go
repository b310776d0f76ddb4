package textfile

import (
	"fmt"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
)

// Option names a field of Options, as a command line would.
type Option string

// The options that a Note can point to.
const (
	OptionFormat     Option = "input-format"
	OptionEncoding   Option = "encoding"
	OptionDelimiter  Option = "delimiter"
	OptionQuote      Option = "quote"
	OptionHeader     Option = "header"
	OptionSkipRows   Option = "skip-rows"
	OptionSkipFooter Option = "skip-footer"
	OptionPadRows    Option = "pad-rows"
	OptionDecimal    Option = "decimal"
	OptionDateFormat Option = "date-format"
	OptionNull       Option = "null"
	OptionColumnType Option = "column-type"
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

func (n Note) fail() error { return &Error{Note: n} }

// Error is a Note on why the input cannot be read.
type Error struct {
	Note
	Err error // the underlying failure, if any
}

func (e *Error) Error() string { return "read " + e.String() }
func (e *Error) Unwrap() error { return e.Err }

func (in input) at(line int) Note { return Note{File: in.name, Line: line} }

func (in input) failed(doing string, err error) error {
	return &Error{in.at(0).because("%s: %v", doing, err), err}
}

// typeName admits nothing that could end a cast.
var typeName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_ ]*(\(\d+(, ?\d+)?\))?(\[\d*\])*$`)

func (o Options) check() error {
	bad := func(option Option, value, advice string) error {
		return Note{Value: value, Cause: "not a valid option"}.set(option, advice).fail()
	}
	character := func(s string) bool { return len(s) == 1 && s[0] > 0 && s[0] < 0x80 && s != "\n" && s != "\r" }
	_, unknown := htmlindex.Get(o.Encoding)
	switch {
	case o.Format != "" && o.Format != CSV && o.Format != TSV && o.Format != JSON:
		return bad(OptionFormat, string(o.Format), "to csv, tsv or json")
	case o.Encoding != "" && unknown != nil:
		return bad(OptionEncoding, o.Encoding, "to a name such as utf-8, utf-16le or windows-1252")
	case o.Delimiter != "" && o.Delimiter != "tab" && o.Delimiter != `\t` && !character(o.Delimiter):
		return bad(OptionDelimiter, o.Delimiter, "to one ASCII character, or tab")
	case o.Quote != "" && o.Quote != "none" && (!character(o.Quote) || o.Quote == o.Delimiter):
		return bad(OptionQuote, o.Quote, "to one ASCII character other than the delimiter, or none")
	case o.Decimal != "" && o.Decimal != "." && o.Decimal != ",":
		return bad(OptionDecimal, o.Decimal, `to "." or ","`)
	case o.DateFormat != "" && !strings.Contains(o.DateFormat, "%"):
		return bad(OptionDateFormat, o.DateFormat, "to a format such as %d/%m/%Y")
	case o.SkipRows != nil && *o.SkipRows < 0:
		return bad(OptionSkipRows, fmt.Sprint(*o.SkipRows), "to 0 or more")
	case o.SkipFooter != nil && (*o.SkipFooter < 0 || *o.SkipFooter > maxFooterRows):
		return bad(OptionSkipFooter, fmt.Sprint(*o.SkipFooter), fmt.Sprintf("to between 0 and %d", maxFooterRows))
	}
	for _, typ := range o.ColumnTypes {
		if !typeName.MatchString(typ) {
			return bad(OptionColumnType, typ, "to a type such as VARCHAR or DECIMAL(18,2)")
		}
	}
	return nil
}
