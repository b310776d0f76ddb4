package textfile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// misfit is what the SQL over a sample evaluates for a row or a value that is unlike the sample.
const misfit = "error('a row of the text is unlike those at its start')"

// spellGivenTypes has DuckDB spell the types in the options.
func (s *survey) spellGivenTypes(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(s.ColumnTypes)) {
		rows, err := s.table.query(ctx, "SELECT typeof("+cast("NULL", s.ColumnTypes[name])+")")
		if err != nil {
			return &Error{Note{Column: name}.because("%s is not a type", s.ColumnTypes[name]).set(OptionColumnType, "to one of DuckDB's"), err}
		}
		s.given.Columns = append(s.given.Columns, Column{name, rows[0][0]})
	}
	return nil
}

// convertAll gives each column its type, and the SQL for its values.
func (s *survey) convertAll(ctx context.Context) error {
	for _, given := range s.given.Columns {
		if s.columnNamed(given.Name) == nil {
			at := Note{File: s.files[0].name, Column: given.Name, Cause: "there is no such column"}
			return at.set(OptionColumnType, "for one that there is, such as "+excerpt(s.columns[0].name)).fail()
		}
	}
	for _, c := range s.columns {
		err := s.convertFormatted(ctx, c)
		if err == nil && c.sqlType == "" {
			err = cmp.Or(s.checkSpelling(c), s.convert(c))
		}
		if err != nil {
			return err
		}
		if s.note(c.guess); c.has(marker) && c.sqlType != varchar && !c.native {
			s.note(c.first[marker].because("this marks a missing value, and was read as NULL").set(OptionColumnType, "to VARCHAR to keep it"))
		}
	}
	return nil
}

func (s *survey) convert(c *column) error {
	switch wanted := cellTypeOf(c.want); {
	case c.want == varchar, c.want == "" && c.typ.name == "":
		s.keepText(c)
	case c.want != "" && (wanted.kind == "" || c.values == 0):
		check := "TRY_" + cast(c.field, c.want) + " IS NOT NULL"
		if c.values == 0 {
			check = "false"
		} else if strings.ContainsAny(c.want, "[(") && !c.given { // a cast would round the numbers in a list
			check = fmt.Sprintf("replace(%s, ' ', '') = replace(%s, ' ', '')", cast("TRY_"+cast(c.field, c.want), varchar), c.field)
		}
		s.convertChecked(c, c.want, c.field, check)
	case c.typ.name == "":
		at := c.cause.because("the column is %s, which cannot hold this value as it is", c.want)
		return &Error{at.set(c.remedy()), ErrMisfit}
	default:
		// The scan fails on a cell that the type would alter, or that calls for a note which has not been given.
		cell := CellReader{spelling: c.spelling, refused: c.typ.refuses | (marker|negativeZero|shortYear|eitherCentury)&^c.seen, scale: c.typ.scale}.call(c.field)
		if c.sqlType = c.typ.name; c.has(zoned) && !strings.Contains(c.sqlType, "Z") { // a type without a zone gets the time in UTC, on any machine
			cell = fmt.Sprintf([]string{"make_timestamp(epoch_us(CAST(%s AS TIMESTAMPTZ)))", "make_timestamp_ns(epoch_ns(CAST(%s AS TIMESTAMPTZ_NS)))"}[count(c.typ.scale > 6)], cell)
		}
		if c.value = cast(cell, c.sqlType); c.has(shortYear) {
			s.note(c.first[shortYear].because("years of two digits were read as 1969 to 2068"))
		} else if c.sqlType != c.want && c.has(inexact) && c.has(fraction) {
			s.note(c.first[inexact].because("a DOUBLE would round this, so the column is %s", c.sqlType).set(OptionColumnType, "for another"))
		}
	}
	return nil
}

// remedy returns the option that helps when a column's type will not hold a cell.
func (c *column) remedy() (Option, string) {
	switch {
	case c.spelling == text:
		return OptionNull, "to it if it marks a missing value"
	case c.has(zoned) && c.has(local):
		return OptionColumnType, "to TIMESTAMPTZ to read times with no offset in the session's time zone"
	case c.has(leadingZero | inexact):
		return OptionColumnType, "to " + cmp.Or(c.want, "DOUBLE") + " if it may lose leading zeros or be rounded"
	}
	return OptionColumnType, "to a type that holds it"
}

// keepText leaves a column's cells as they are, with a note if most are not text. Over a sample it checks that an empty column
// stays so. It has a check in any case, since DuckDB moves no filter past an expression that may call error. So
// every value of a column in use is checked, whichever rows a query keeps.
func (s *survey) keepText(c *column) {
	if c.sqlType, c.value = varchar, c.field; s.sampled {
		c.value = fmt.Sprintf("CASE WHEN strlen(%s) %s 0 THEN %s ELSE %[1]s END", c.field, []string{"<", ">"}[count(c.values == 0 && c.want == "")], misfit)
	}
	words := slices.DeleteFunc(slices.Clone(c.examples), func(at Note) bool { kind := kindOf(at.Value); return kind != "" && kind != truths })
	if c.want == "" && c.values > 0 && 2*len(words) <= len(c.examples) && !c.has(leadingZero|plus|code|quoted) {
		s.note(append(words, c.cause)[0].because("the column is text, since no type holds both this value and the others").set(c.remedy()))
	}
}

// convertChecked has DuckDB parse a column's cells, and fail on one for which a condition does not hold.
func (s *survey) convertChecked(c *column, typ, value, check string) {
	message := "read " + Note{File: s.files[0].name, Column: c.name}.because("the column is %s, which cannot hold this value as it is: ", typ).String()
	c.sqlType, c.value = typ, fmt.Sprintf("CASE WHEN coalesce(lower(trim(%s)), '') IN ('', %s) THEN NULL WHEN %s THEN %s ELSE error(%s || left(%[1]s, 60)) END",
		c.field, literals(markers), check, cast(value, typ), literal(message))
}

// convertFormatted reads a column with Options.DateFormat, if its first value has that format and none that we know.
func (s *survey) convertFormatted(ctx context.Context, c *column) error {
	if s.DateFormat == "" || c.native || c.values == 0 || s.value.parse(mixedOrders, trim(c.examples[0].Value)) || c.want != "" && cellTypeOf(c.want).kind != dates {
		return nil
	}
	parsed := func(text string) string { return fmt.Sprintf("try_strptime(%s, %s)", text, literal(s.DateFormat)) }
	rows, err := s.table.query(ctx, fmt.Sprintf("SELECT typeof(d) FROM (SELECT %s AS d) WHERE year(d) >= 1000", parsed(literal(c.examples[0].Value))))
	if err != nil {
		return &Error{Note{Value: s.DateFormat, Cause: "not a valid option"}.set(OptionDateFormat, "to a format of strptime's"), err}
	}
	if len(rows) > 0 {
		typ, value := cmp.Or(c.want, []string{"DATE", rows[0][0]}[count(strings.ContainsAny(s.DateFormat, "HIcXT"))]), parsed(c.field)
		s.convertChecked(c, typ, value, cast(value, typ)+" = "+value)
	}
	return nil
}
