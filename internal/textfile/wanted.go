package textfile

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// spellGivenTypes has DuckDB spell the types in the options.
func (s *survey) spellGivenTypes(ctx context.Context) error {
	for _, name := range slices.Sorted(maps.Keys(s.ColumnTypes)) {
		rows, err := s.query(ctx, "SELECT typeof("+cast("NULL", s.ColumnTypes[name])+")")
		if err != nil {
			return &Error{Note{Column: name}.because("%s is not a type", s.ColumnTypes[name]).set(OptionColumnType, "to one of DuckDB's"), err}
		}
		s.given = append(s.given, Column{name, rows[0][0]})
	}
	return nil
}

// readWanted reads a column as the type that it must have, if that keeps every value. A type from the
// options may also drop leading zeros, and round to floating point.
func (s *survey) readWanted(ctx context.Context, c *column) error {
	sisters, scale := spellingsOf(c.want)
	switch {
	case c.want == varchar:
		s.readText(c)
		return nil
	case sisters == nil:
		check := "TRY_" + cast(c.field, c.want) + " IS NOT NULL"
		if strings.ContainsAny(c.want, "[(") && !c.given { // a cast would round the numbers in a list
			check = fmt.Sprintf("replace(%s, ' ', '') = replace(%s, ' ', '')", cast("TRY_"+cast(c.field, c.want), varchar), c.field)
		}
		s.readChecked(c, c.want, c.field, check)
		return nil
	}
	sp, err := s.chooseSpelling(c, sisters...)
	if err != nil {
		return err
	}
	p, option, advice := &c.profiles[sp], OptionNull, ifMissing
	at, err := s.outOfRange(ctx, p, c.want)
	switch rounds := scale == anyScale; {
	case err != nil:
		return err
	case !p.alive():
		at = p.miss
	case p.deepest.size > scale:
		at = p.deepest.at
	case scale == 9 && p.has(farYear):
		at = p.first[farYear]
	case c.want == "DATE" && p.has(afterMidnight):
		at = p.first[afterMidnight]
	case sp <= comma && !rounds && p.has(notFinite):
		at = p.first[notFinite]
	case !c.given && p.has(leadingZero):
		at, option, advice = p.first[leadingZero], OptionColumnType, "to "+c.want+" if only its number matters"
	case !c.given && rounds && p.has(inexact|overFloat):
		at, option, advice = cmp.Or(p.first[overFloat], p.first[inexact]), OptionColumnType, "to "+c.want+" to round it"
	case p.has(zoned) && p.has(local) && (!c.given || !strings.Contains(c.want, "Z")):
		at, option, advice = p.first[local], OptionColumnType, "to TIMESTAMPTZ to read times without an offset in the session's time zone"
	}
	if at.Line == 0 {
		s.readAs(c, sp, c.want)
		return nil
	}
	misfit := &Error{at.because("the column is %s, which cannot hold this value as it is", c.want).set(option, advice), ErrMisfit}
	if c.given || !s.target.Retype || !p.alive() {
		return misfit
	}
	if err := s.detect(ctx, c); err != nil || c.typ != varchar {
		return err
	}
	return misfit
}

// readChecked has DuckDB parse a column's cells, and fail on one for which a condition does not hold.
func (s *survey) readChecked(c *column, typ, value, check string) {
	message := "read " + Note{File: s.files[0].name, Column: c.name}.because("the column is %s, which cannot hold this value as it is: ", typ).String()
	c.typ, c.value = typ, fmt.Sprintf("CASE WHEN coalesce(lower(trim(%s)), '') IN ('', %s) THEN NULL WHEN %s THEN %s ELSE error(%s || left(%[1]s, 60)) END",
		c.field, literals(markers), check, cast(value, typ), literal(message))
}

// readFormatted reads a column with Options.DateFormat, if that is a spelling which we do not know and
// the column's first value has it.
func (s *survey) readFormatted(ctx context.Context, c *column) error {
	if s.DateFormat == "" || c.native || c.values == 0 || c.profiles[dayFirst].fits+c.profiles[monthFirst].fits+c.profiles[yearFirst].fits > 0 ||
		c.want != "" && c.want != "DATE" && !strings.HasPrefix(c.want, "TIMESTAMP") {
		return nil
	}
	parsed := func(text string) string { return fmt.Sprintf("try_strptime(%s, %s)", text, literal(s.DateFormat)) }
	rows, err := s.query(ctx, fmt.Sprintf("SELECT typeof(d) FROM (SELECT %s AS d) WHERE year(d) >= 1000", parsed(literal(c.example.Value))))
	if err != nil {
		return &Error{Note{Value: s.DateFormat, Cause: "not a valid option"}.set(OptionDateFormat, "to a format of strptime's"), err}
	}
	if len(rows) > 0 {
		typ, value := rows[0][0], parsed(c.field)
		if c.want != "" {
			typ = c.want
		} else if !strings.ContainsAny(s.DateFormat, "HIcXT") {
			typ = "DATE"
		}
		s.readChecked(c, typ, value, cast(value, typ)+" = "+value)
	}
	return nil
}
