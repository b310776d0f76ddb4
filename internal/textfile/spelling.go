package textfile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// spelling is a way in which a column's cells may be written. A column has the first, of those that it may have,
// in which all its cells are written. So it does not matter where in the file a cell stands.
type spelling int

const (
	text    spelling = iota // none of the others
	onlyYes                 // T alone is an initial, F a sex and NO a country
	onlyNo
	booleans
	terseBooleans
	codes
	unmarked // numbers, by their decimal mark
	eitherMark
	point
	lists
	comma
	unordered // dates, with or without a time of day
	dotted    // nobody writes the month first with dots
	dayOrMonth
	dayOrYear
	dayFirst
	monthFirst
	yearFirst
	mixedOrders
	clock
)

// The kinds of values.
const numbers, dates, times, truths = "numbers", "dates", "times", "booleans"

type parser func(v *value, cell string) bool

func words(list ...string) parser {
	return func(v *value, cell string) bool { v.text = append(v.text, cell...); return among(cell, list) }
}

func number(mark byte, lacks traits) parser {
	return func(v *value, cell string) bool { return v.parseNumber(cell, mark) && v.traits&lacks == 0 }
}

// date takes a date whose order matters only if it has one of some separators.
func date(order spelling, separators string) parser {
	return func(v *value, cell string) bool {
		return v.parseDate(cell, order) && (v.traits&particular == 0 || strings.IndexByte(separators, cell[1+count(isDigit(cell[1]))]) >= 0)
	}
}

// also takes what both parsers do, as the first reads it.
func (p parser) also(other parser) parser {
	return func(v *value, cell string) bool {
		return p(v, cell) && (v.traits&particular == 0 || other(new(value), cell))
	}
}

// spellings has the kind of each one's values, its parser, and why it is in doubt, if it is.
var spellings = [...]struct {
	kind  string
	parse parser
	doubt string
}{
	text:          {"", func(*value, string) bool { return true }, ""},
	onlyYes:       {"", words("t", "yes"), ""},
	onlyNo:        {"", words("f", "no"), ""},
	booleans:      {truths, words("true", "false", "t", "f", "yes", "no"), ""},
	terseBooleans: {truths, words("true", "false", "t", "f", "yes", "no", "y", "n", "1", "0"), ""},
	codes:         {"", func(v *value, cell string) bool { return v.parseNumber(cell, ',') && v.traits&code != 0 }, ""},
	unmarked:      {numbers, number('.', particular), ""},
	eitherMark:    {numbers, number('.', 0).also(number(',', 0)), "the mark may be for decimals or thousands"},
	point:         {numbers, number('.', 0), ""},
	lists:         {numbers, number(',', grouped), "the value may be a number with a decimal comma, or a list"},
	comma:         {numbers, number(',', 0), ""},
	unordered:     {dates, date(dayFirst, ""), ""},
	dotted:        {dates, date(dayFirst, "."), ""},
	dayOrMonth:    {dates, date(dayFirst, "./-").also(date(monthFirst, "./-")), "the dates may be day first or month first, and none tells which"},
	dayOrYear:     {dates, date(dayFirst, "-").also(date(yearFirst, "-")), "the dates may be day first or year first, and none tells which"},
	dayFirst:      {dates, date(dayFirst, "./-"), ""},
	monthFirst:    {dates, date(monthFirst, "./-"), ""},
	yearFirst:     {dates, date(yearFirst, "./-"), ""},
	mixedOrders: {dates, func(v *value, cell string) bool {
		return v.parseDate(cell, dayFirst) || v.parseDate(cell, monthFirst)
	},
		"the dates are in different orders, or in another than the format has"},
	clock: {times, func(v *value, cell string) bool { return v.parseClock(cell) && v.traits&zoned == 0 }, ""},
}

// kindOf returns the kind of a cell's value, or "" for text.
func kindOf(cell string) string {
	var v value
	for _, sp := range []spelling{point, comma, booleans, mixedOrders, yearFirst, clock} {
		if trim(cell) != "" && v.parse(sp, trim(cell)) {
			return spellings[sp].kind
		}
	}
	return ""
}

var firstField = regexp.MustCompile(`%-?(?:(d)|([mbB])|([yY]))`)

// allows reports whether the options, and what is known of a column, leave it a spelling.
func (s *survey) allows(c *column, sp spelling) bool {
	kind, mark := spellings[sp].kind, cmp.Or([]string{".", ""}[count(!c.has(bare))], s.Decimal, c.mark)
	switch order := firstField.FindStringSubmatch(s.DateFormat); {
	case c.want != "" && (kind == "" || kind != cellTypeOf(c.want).kind):
		return false
	case kind == numbers && mark != "":
		return sp == []spelling{point, comma}[count(mark == ",")]
	case kind == dates && order != nil:
		return sp == mixedOrders || sp == dayFirst+spelling(slices.IndexFunc(order[1:], func(field string) bool { return field != "" }))
	}
	return (sp != terseBooleans || c.want != "") && (sp != lists || s.commas && c.want == "")
}

// followOthers gives a column the decimal mark or the order of dates that others show, if its own cells show none.
//
// The usual mark is the comma between semicolons, and otherwise the point. A write takes the other only
// for a column that shows it. So what a cell means does not change with the rest of the day's file.
func (s *survey) followOthers(c *column) error {
	shown := func(sp spelling) bool {
		return slices.ContainsFunc(s.columns, func(d *column) bool { return d.spelling == sp && d.has(particular) && d.mark == "" && d.typ.name != "" })
	}
	delimiter := s.files[0].delimiter
	plain := c.spelling == eitherMark && delimiter != ';' && !c.has(grouped)
	switch {
	case c.spelling != eitherMark && c.spelling != lists && c.spelling != dayOrMonth:
	case plain && (shown(point) || !shown(comma) && !s.sampled):
		c.mark, c.spelling = ".", point
	case s.sampled: // the other columns' other rows have a say
		return errDoubt
	case c.spelling == dayOrMonth && shown(dayFirst) != shown(monthFirst):
		c.spelling = dayFirst + spelling(count(shown(monthFirst)))
		c.guess = c.first[particular].because("the dates were read in the order of another column's").set(OptionDateFormat, "to overrule that")
	case c.spelling != dayOrMonth && shown(point) != shown(comma) && (c.spelling == lists || shown(comma) == (delimiter == ';') || s.target == nil && delimiter != ','):
		c.mark = []string{".", ","}[count(shown(comma))]
		if s.choose(c); c.spelling != text && !c.has(fraction) {
			c.guess = c.first[particular].because("the mark was taken for thousands, as other columns suggest").set(OptionDecimal, "to overrule that")
		}
	}
	return nil
}

// checkSpelling refuses a column whose cells can be read in two ways.
func (s *survey) checkSpelling(c *column) error {
	at, doubt := c.first[particular].set(OptionDateFormat, "to the file's, such as '%d/%m/%Y' or '%m/%d/%Y'"), spellings[c.spelling].doubt
	switch {
	case c.spelling == mixedOrders:
		at = c.cause.set(OptionDateFormat, "to the file's, or mend the file")
	case c.spelling == comma && c.has(pointed) && s.target != nil && s.files[0].delimiter != ';' && s.Decimal == "": // on another day it is a fraction
		at, doubt = c.first[pointed].set(OptionDecimal, `to the decimal mark, "." or ","`), spellings[eitherMark].doubt
	case spellings[c.spelling].kind == numbers:
		at = at.set(OptionDecimal, `to the decimal mark, "." or ","`)
	case doubt == "" && c.has(eitherCentury) && s.DateFormat == "":
		at, doubt = c.first[eitherCentury].set(OptionDateFormat, "to the file's, with %y, to read 1969 to 2068"), "the year may be of the 1900s or the 2000s"
	}
	switch {
	case c.spelling == text || c.want == "" && c.has(leadingZero|plus):
	case s.sampled && (doubt != "" || spellings[c.spelling].kind == ""):
		return errDoubt
	case doubt != "":
		return at.because("%s", doubt).fail()
	}
	return nil
}
