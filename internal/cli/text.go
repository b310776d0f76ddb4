package cli

import (
	"errors"
	"io"
	"maps"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/cli/display"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// TextFlags adds the flags that say how to read CSV, TSV and JSON.
func TextFlags(flags *pflag.FlagSet, opts *ducksplit.TextOptions) {
	add := func(option textfile.Option, value pflag.Value, usage string) *pflag.Flag {
		return flags.VarPF(value, string(option), "", "text input: "+usage)
	}
	word := func(to *string, kind string) pflag.Value {
		return Value(to, kind, func(text string) (string, error) { return text, nil })
	}
	count := func(to **int) pflag.Value {
		return Value(to, "N", func(text string) (*int, error) {
			n, err := ParseCount(text)
			return &n, err
		})
	}
	add(textfile.OptionFormat, Choice(&opts.Format, textfile.CSV, textfile.TSV, textfile.JSON), "its format")
	add(textfile.OptionEncoding, word(&opts.Encoding, "NAME"), "such as utf-8, utf-16le or windows-1252")
	add(textfile.OptionDelimiter, word(&opts.Delimiter, "CHAR"), "a character, or tab")
	add(textfile.OptionQuote, word(&opts.Quote, "CHAR"), "a character, or none")
	add(textfile.OptionHeader, Value(&opts.Header, "bool", func(text string) (*bool, error) {
		header, err := strconv.ParseBool(text)
		if err != nil {
			return nil, errors.New("use true or false")
		}
		return &header, nil
	}), "the first row names the columns; --header=false if it does not").NoOptDefVal = "true"
	add(textfile.OptionSkipRows, count(&opts.SkipRows), "the lines above the header")
	add(textfile.OptionSkipFooter, count(&opts.SkipFooter), "the rows after the data")
	flags.BoolVar(&opts.DuckDB, "duckdb-text", false, "text input: read it just as DuckDB would, with its guesses")
	flags.BoolVar(&opts.PadRows, string(textfile.OptionPadRows), false, "text input: a short row ends in NULLs")
	add(textfile.OptionDecimal, Choice(&opts.Decimal, ".", ","), "the decimal mark")
	add(textfile.OptionDateFormat, word(&opts.DateFormat, "FORMAT"), "such as %d/%m/%Y")
	flags.StringArrayVar(&opts.Null, string(textfile.OptionNull), nil, "text input: a further `WORD` for NULL; repeatable")
	add(textfile.OptionColumnType, Value(&opts.ColumnTypes, "NAME=TYPE", func(text string) (map[string]string, error) {
		at := strings.LastIndex(text, "=")
		if at <= 0 || at == len(text)-1 {
			return nil, errors.New("use NAME=TYPE")
		}
		types := map[string]string{}
		maps.Copy(types, opts.ColumnTypes)
		types[text[:at]] = text[at+1:]
		return types, nil
	}), "a column's SQL type; repeatable")
}

// PrintNote tells what was assumed in reading text.
func PrintNote(to io.Writer, note ducksplit.TextNote) error {
	_, err := io.WriteString(to, "note: "+display.Escape(withFlags(note))+"\n")
	return err
}

// withFlags words a note with its option as a flag.
func withFlags(note ducksplit.TextNote) string {
	return note.Naming(func(option textfile.Option) string { return "--" + string(option) })
}
