package textfile

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Format is a kind of text.
type Format string

// The formats. The zero value tells them apart by name and content.
const (
	CSV  Format = "csv" // with any delimiter
	TSV  Format = "tsv"
	JSON Format = "json" // JSON Lines, or an array of objects
)

var textName = regexp.MustCompile(`(?i)\.(csv|tsv|tab|txt|json|jsonl|ndjson)(\.(gz|zst|zstd|bz2))?$`)

// Named reports whether a file's name suggests text.
func Named(path string) bool { return textName.MatchString(path) }

// Options overrule what would be detected. The zero value detects everything.
type Options struct {
	Format      Format
	Encoding    string            // a WHATWG label, such as "utf-16le" or "shift_jis"
	Delimiter   string            // one ASCII character, or "tab"
	Quote       string            // one ASCII character, or "none"
	Header      *bool             // whether the first row names the columns
	SkipRows    *int              // lines above the header
	SkipFooter  *int              // rows after the data, not counting blank ones
	PadRows     bool              // a row with too few fields ends in NULLs
	Decimal     string            // "." or ","
	DateFormat  string            // as for strptime, such as "%d/%m/%Y"
	Null        []string          // further spellings of NULL, in every column
	ColumnTypes map[string]string // DuckDB's types, by column name

	// DuckDB has DuckDB read the text with its own defaults, and goes with no option above but Format.
	DuckDB bool

	Whole   bool   // look at every row at once, for a caller that cannot try again
	TempDir string // for copies; the default is the system's

	target *Target // nil for a query
}

// Target is a table that rows go into. Each cell of one of its columns is parsed as that column's type.
type Target struct {
	Columns []Column
	// Retype has a column of numbers or dates take the type that its cells need, if its own will not do.
	Retype bool
}

// Into returns options that look at every row, for a table or for none.
func Into(o Options, target *Target) Options {
	o.Whole, o.target = true, target
	return o
}

// typeOf returns the type of the table's column of some name, or "".
func (t *Target) typeOf(name string) string {
	if t != nil {
		if at := slices.IndexFunc(t.Columns, func(c Column) bool { return sqltext.SameName(c.Name, name) }); at >= 0 {
			return t.Columns[at].Type
		}
	}
	return ""
}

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
