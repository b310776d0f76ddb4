package textfile

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const varchar = "VARCHAR"

// applyGivenTypes gives columns the types in the options, as DuckDB spells them.
func (s *survey) applyGivenTypes(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(s.ColumnTypes)) {
		at, c := Note{File: s.files[0].name, Column: name}, s.columnNamed(name)
		if c == nil {
			return at.because("there is no such column").set(OptionColumnType, "for one that there is, such as "+excerpt(s.columns[0].name)).fail()
		}
		rows, err := s.query(ctx, "SELECT typeof("+cast("NULL", s.ColumnTypes[name])+")")
		if err != nil {
			return &Error{at.because("%s is not a type", s.ColumnTypes[name]).set(OptionColumnType, "to one of DuckDB's"), err}
		}
		c.typ, c.given = rows[0][0], true
	}
	return nil
}

// chooseTypes decides how each column of a delimited table is read.
func (s *survey) chooseTypes(ctx context.Context) error {
	if err := s.applyGivenTypes(ctx); err != nil {
		return err
	}
	shown := s.shownMarks()
	var unknown []*column
	for _, c := range s.columns {
		if err := s.chooseType(ctx, c, shown); err != nil {
			return err
		}
		if c.typ == "" {
			unknown = append(unknown, c)
		}
	}
	if err := s.askSniffer(ctx, unknown); err != nil {
		return err
	}
	for _, c := range unknown {
		if c.typ == "" {
			s.readText(c)
		}
	}
	return nil
}

// chooseType leaves the type empty if the profile finds none.
func (s *survey) chooseType(ctx context.Context, c *column, shown [marks]bool) error {
	if c.typ == varchar {
		return nil
	}
	if formatted, err := s.readFormatted(ctx, c); formatted || err != nil {
		return err
	}
	switch most, stray := c.commonest(); {
	case c.is(number) && (c.given || !c.isCode()):
		return s.readNumbers(c, shown)
	case c.is(date), c.is(clock):
		return s.readDates(c)
	case c.given && c.byKind[most].count > 0 && !c.is(most) && most != boolean && (isInteger(c.typ) || c.typ == "DOUBLE" || c.typ == "DATE"):
		return stray.because("this is not a %s", c.typ).set(OptionNull, "to it if it marks a missing value").fail()
	case c.given:
		s.convertBy(c, func(text string) string { return cast(text, c.typ) })
	case c.is(boolean):
		c.typ = "BOOLEAN"
		s.convertBy(c, nil)
	case c.cells == 0 && c.marked.count > 0:
		return s.doubt(nil)
	}
	return nil
}

// readFormatted reads a column with Options.DateFormat, if that is a spelling which the profile does
// not know and the column's first values have it.
func (s *survey) readFormatted(ctx context.Context, c *column) (bool, error) {
	if s.DateFormat == "" || c.cells == 0 || c.is(date) || c.is(clock) || c.typ != "" && c.typ != "DATE" && !strings.HasPrefix(c.typ, "TIMESTAMP") {
		return false, nil
	}
	format := literal(s.DateFormat)
	rows, err := s.query(ctx, fmt.Sprintf("SELECT CAST(count(*) FILTER (year(d) >= 1000) AS VARCHAR), any_value(typeof(d)) "+
		"FROM (SELECT try_strptime(unnest(%s), %s) AS d)", list(c.examples), format))
	if err != nil {
		return false, &Error{Note{Value: s.DateFormat, Cause: "not a valid option"}.set(OptionDateFormat, "to a format of strptime's"), err}
	}
	if rows[0][0] != fmt.Sprint(len(c.examples)) || c.byKind[date].count > 0 {
		return false, nil
	}
	if c.typ == "" {
		if c.typ = rows[0][1]; !strings.ContainsAny(s.DateFormat, "HIcXT") {
			c.typ = "DATE"
		}
	}
	s.convertBy(c, func(text string) string {
		parsed := fmt.Sprintf("try_strptime(%s, %s)", text, format)
		return s.refusing(c, text, parsed+" IS NOT NULL", cast(parsed, c.typ))
	})
	return true, nil
}

// askSniffer types the columns that DuckDB knows a spelling for and the profile does not, such as 0x1F.
func (s *survey) askSniffer(ctx context.Context, unknown []*column) error {
	unknown = slices.DeleteFunc(slices.Clone(unknown), func(c *column) bool {
		return c.wordy || c.cells == 0 || c.units > 0 || c.is(number) && c.numbers.nonFinite < c.cells || c.dates.loose || len(c.markers) > 0
	})
	types := map[*column]string{}
	for _, f := range s.files {
		if len(unknown) == 0 {
			break
		}
		size := sampleRows
		if !s.sampled {
			size = -1
		}
		// With the ISO formats, 'auto', it cannot guess at the order of a date.
		rows, err := s.query(ctx, fmt.Sprintf("SELECT column_type FROM (DESCRIBE FROM read_csv(%s, %s, sample_size = %d, dateformat = 'auto', timestampformat = 'auto'))",
			paths(f), s.readerOptions(f), size))
		if err != nil || len(rows) != len(f.fields) {
			return ctx.Err() // text loses nothing, and any fault will be met when it is read
		}
		unknown = slices.DeleteFunc(unknown, func(c *column) bool {
			i := slices.Index(f.fields, slices.Index(s.columns, c))
			// It takes 0x1F and 1.5 for a DOUBLE, which then cannot be read.
			prefixed := strings.ContainsAny(c.byKind[other].first.Value, "xXbB")
			if i < 0 || rows[i][0] == varchar || prefixed && rows[i][0] == "DOUBLE" || types[c] != "" && types[c] != rows[i][0] {
				return true
			}
			types[c] = rows[i][0]
			return false
		})
	}
	for _, c := range unknown {
		if c.typ = types[c]; s.sampled {
			return errDoubt // there is no pattern to check the other rows with
		}
	}
	return nil
}

// readText makes a column text, and notes if it was nearly something else.
func (s *survey) readText(c *column) {
	c.typ = varchar
	most, stray := c.commonest()
	switch n := c.byKind[most].count; {
	case c.units > 0 && c.units == c.byKind[other].count:
		s.note(c.byKind[other].first.because("the numbers carry a unit, so the column is text"))
	case n < c.cells && 2*n >= c.cells && !c.numbers.zero && (most != boolean || n > 9*(c.cells-n)):
		s.note(stray.because("the column is text because of values like this (%d) among its %s (%d)", c.cells-n, kindNames[most], n).
			set(OptionNull, "to this one if it marks a missing value"))
	case c.padded.count > 0 && !strings.Contains(trim(c.padded.first.Value), " "):
		s.note(c.padded.first.because("the spaces around some values were kept"))
	}
}

// leaveAsText makes a column text because of a stray cell, which is an error if its type is given.
func (s *survey) leaveAsText(c *column, stray Note) error {
	if c.typ != "" {
		return stray.fail()
	}
	c.typ = varchar
	stray.Cause += ", so the column is text"
	s.note(stray)
	return nil
}

// convertBy sets how a column's text is converted, once padding and missing values are dealt with.
// A nil conversion is DuckDB's own.
func (s *survey) convertBy(c *column, convert func(text string) string) {
	if c.marked.count > 0 {
		s.note(c.marked.first.because("this marks a missing value, and was read as NULL").set(OptionColumnType, "to VARCHAR to keep it"))
	}
	if convert == nil {
		if !c.given && c.padded.count+len(c.markers) == 0 {
			return
		}
		convert = func(text string) string { return cast(text, c.typ) }
	}
	c.convert = func(text string) string {
		if c.padded.count > 0 {
			text = fmt.Sprintf("trim(%s, %s)", text, literal(padding))
		}
		if len(c.markers) == 0 {
			return convert(text)
		}
		return fmt.Sprintf("CASE WHEN %s IN (%s) THEN NULL ELSE %s END", text, literals(c.markers), convert(text))
	}
}
