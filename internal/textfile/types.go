package textfile

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

const (
	varchar       = "VARCHAR"
	decimalDigits = 38
	anyScale      = 1 << 20
	ifMissing     = "to it if it marks a missing value"
)

var (
	exactType = regexp.MustCompile(`^(?:U?(?:TINY|SMALL|BIG|HUGE)INT|U?INTEGER|BIGNUM|DECIMAL\(\d+,(\d+)\))$`)
	// scales holds the digits that the other types of numbers and times keep after the point.
	scales = map[string]int{
		"DOUBLE": anyScale, "FLOAT": anyScale, "DATE": 0, "TIME": 6, "TIME_NS": 9, "TIMESTAMP_S": 0, "TIMESTAMP_MS": 3, "TIMESTAMP": 6,
		"TIMESTAMP_NS": 9, "TIMESTAMPTZ": 6, "TIMESTAMP WITH TIME ZONE": 6, "TIMESTAMPTZ_NS": 9, "BOOLEAN": 0,
	}
)

// spellingsOf returns those that a type's values may have, if they are ours to parse, and its scale.
func spellingsOf(typ string) ([]spelling, int) {
	scale, known := scales[typ]
	switch exact := exactType.FindStringSubmatch(typ); {
	case exact != nil:
		scale, _ = strconv.Atoi(exact[1])
		return []spelling{point, comma}, scale
	case !known:
		return nil, 0
	case scale == anyScale:
		return []spelling{point, comma}, scale
	case typ == "BOOLEAN":
		return []spelling{boolean}, 0
	case typ == "TIME" || typ == "TIME_NS":
		return []spelling{clock}, scale
	}
	return []spelling{dayFirst, monthFirst, yearFirst}, scale
}

// chooseTypes gives each column its type, and the SQL for its values.
func (s *survey) chooseTypes(ctx context.Context) error {
	for _, given := range s.given {
		if s.columnNamed(given.Name) == nil {
			at := Note{File: s.files[0].name, Column: given.Name, Cause: "there is no such column"}
			return at.set(OptionColumnType, "for one that there is, such as "+excerpt(s.columns[0].name)).fail()
		}
	}
	for _, c := range s.columns {
		err := s.readFormatted(ctx, c)
		switch {
		case err != nil, c.typ != "":
		case c.want != "":
			err = s.readWanted(ctx, c)
		default:
			err = s.detect(ctx, c)
		}
		if err != nil {
			return err
		}
		if c.has(marker) && c.typ != varchar && !c.native {
			s.note(c.first[marker].because("this marks a missing value, and was read as NULL").set(OptionColumnType, "to VARCHAR to keep it"))
		}
	}
	return nil
}

// chooseSpelling returns the one of some sister spellings that a column has, or the one that it comes nearest to.
func (s *survey) chooseSpelling(c *column, sisters ...spelling) (sp spelling, err error) {
	sp = slices.MaxFunc(sisters, func(a, b spelling) int { return c.profiles[a].fits - c.profiles[b].fits })
	day, month := &c.profiles[dayFirst], &c.profiles[monthFirst]
	switch {
	case sp <= comma && c.is(sisters...):
		return s.chooseMark(c)
	case sp.isDate() && c.is(sisters...):
		if sp, err = s.chooseOrder(c); err == nil && c.profiles[sp].has(eitherCentury) && s.DateFormat == "" {
			err = c.profiles[sp].first[eitherCentury].because("the year may be of the 1900s or the 2000s").
				set(OptionDateFormat, "to the file's, with %y, to read 1969 to 2068").fail()
		}
	case sp.isDate() && c.values > 0 && !c.has(notADate):
		err = month.miss.because("the dates are in different orders: this one is not month first, and %q on line %d of %q is not day first",
			day.miss.Value, day.miss.Line, day.miss.File).set(OptionColumnType, "to VARCHAR, or mend the file").fail()
	}
	return sp, err
}

// readAs has a column's cells parsed in a spelling, and cast. Over a sample, that fails on any cell with
// a trait that might have led to another choice.
func (s *survey) readAs(c *column, sp spelling, typ string) {
	p, text := &c.profiles[sp], c.field
	_, scale := spellingsOf(typ)
	if s.sampled || c.has(marker|padded|quoted) || p.has(respelt) {
		text = CellReader{spelling: sp, allowed: p.seen | c.seen&marker | amount | unlikeAList | lopsided | farYear.when(scale < 9) | afterMidnight.when(typ != "DATE"), scale: scale}.call(text)
	}
	if c.typ = typ; p.has(zoned) && !strings.Contains(typ, "Z") { // a type without a zone gets the time in UTC, on any machine
		text = fmt.Sprintf([]string{"make_timestamp(epoch_us(%s))", "make_timestamp_ns(epoch_ns(%s))"}[count(scale > 6)],
			cast(text, []string{"TIMESTAMPTZ", "TIMESTAMPTZ_NS"}[count(scale > 6)]))
	}
	if c.value = cast(text, typ); p.has(shortYear) {
		s.note(p.first[shortYear].because("years of two digits were read as 1969 to 2068"))
	}
}

// readText keeps a column's cells as they are. Over a sample it checks that an empty column stays so.
// It has a check in any case, since DuckDB moves no filter past an expression that may call error. So
// every value of a column in use is checked, whichever rows a query keeps.
func (s *survey) readText(c *column) {
	if c.typ, c.value = varchar, c.field; s.sampled {
		c.value = fmt.Sprintf("CASE WHEN strlen(%s) %s 0 THEN %s ELSE %[1]s END", c.field, []string{"<", ">"}[count(c.values == 0 && c.want == "")], misfit)
	}
}

// outOfRange returns one of a profile's numbers that a type cannot hold, if there is any.
func (s *survey) outOfRange(ctx context.Context, p *profile, typ string) (Note, error) {
	for _, e := range p.extremes {
		if e.size > 0 {
			if rows, err := s.query(ctx, "SELECT '' WHERE TRY_"+cast(literal(string(e.text)), typ)+" IS NULL"); err != nil || len(rows) > 0 {
				return e.at, err
			}
		}
	}
	return Note{}, nil
}

var (
	dateName = regexp.MustCompile(`(?i)(^|[ _])(date|datum)$`)
	withUnit = regexp.MustCompile(`^-?([$€£¥] ?-?[\d.,]+|[\d.,]+([ \x{a0}]?([%$€£]|°[CF]?)|[ \x{a0}][a-zA-Z/]{1,4}))$`)
)

// detect gives a column the type that holds all its values, which is text if no other does.
func (s *survey) detect(ctx context.Context, c *column) error {
	c.want = ""
	best := spelling(0)
	for sp := range spellings {
		if c.profiles[sp].fits > c.profiles[best].fits {
			best = sp
		}
	}
	sisters, _ := spellingsOf([spellings]string{"DOUBLE", "DOUBLE", "DATE", "DATE", "DATE", "TIME", "BOOLEAN"}[best])
	inQuotes := c.has(quoted) && !c.has(bare) // JSON has its own spelling of numbers and booleans
	if best <= comma && (inQuotes || c.is(best) && !c.isNumbers()) || best == boolean && inQuotes {
		s.readText(c)
		return s.doubtIf(!c.profiles[best].has(leadingZero | plus))
	}
	sp, err := s.chooseSpelling(c, sisters...)
	p, typ, why := &c.profiles[sp], "", Note{}
	switch {
	case err != nil:
		return err
	case c.values == 0:
		err = s.doubtIf(c.has(marker))
	case !c.is(sp):
		if 2*p.fits >= c.values && !p.has(leadingZero) && (sp != boolean || p.fits > 9*p.misses) || c.is(sisters...) {
			why = p.miss.because("the column is text because of values like this (%d) among its %s (%d)", p.misses, kindNames[sp], p.fits).set(OptionNull, ifMissing)
		} else if withUnit.MatchString(c.example.Value) {
			why = c.example.because("the numbers carry a unit, so the column is text")
		} else if c.has(padded) && !strings.Contains(trim(c.first[padded].Value), " ") {
			why = c.first[padded].because("the spaces around some values were kept")
		}
	case sp <= comma:
		typ, why, err = s.numberType(ctx, c, p)
	case sp == boolean && !p.has(terse) && (p.has(trueOrFalse) || p.has(yes) && p.has(no)): // F alone is a sex, and NO a country
		typ = "BOOLEAN"
	case sp == boolean:
		err = s.doubtIf(!p.has(terse))
	case p.has(zoned) && p.has(local):
		why = p.first[local].because("this has no offset, as others have, so the column is text").set(OptionColumnType, "to TIMESTAMPTZ to read it in the session's time zone")
	case p.deepest.size > 6 && p.has(farYear):
		why = p.deepest.at.because("no type holds both these nanoseconds and the year of %q, so the column is text", p.first[farYear].Value)
	case sp == clock:
		typ = []string{"TIME", "TIME_NS"}[count(p.deepest.size > 6)]
	case p.has(zoned):
		typ = []string{"TIMESTAMP WITH TIME ZONE", "TIMESTAMPTZ_NS"}[count(p.deepest.size > 6)]
	default:
		typ = []string{"DATE", "TIMESTAMP", "TIMESTAMP_NS"}[count(p.has(timed))+count(p.deepest.size > 6)]
	}
	if s.readText(c); typ != "" {
		s.readAs(c, sp, typ)
	}
	if why.Cause != "" {
		s.note(why)
	}
	return err
}

// numberType returns the type that holds all of a profile's numbers, if one does, and any note on it.
func (s *survey) numberType(ctx context.Context, c *column, p *profile) (typ string, why Note, err error) {
	scale := max(p.deepest.size, 1)
	switch {
	case !p.has(fraction):
		if len(c.example.Value) == 5 && dateName.MatchString(c.name) {
			why = c.example.because("these may be a spreadsheet's days since 1899-12-30, and were read as integers")
		}
		for _, typ := range []string{"BIGINT", "HUGEINT"} {
			if at, err := s.outOfRange(ctx, p, typ); at.Line == 0 {
				return typ, why, err
			}
		}
		return "BIGNUM", why, nil
	case !p.has(inexact):
		return "DOUBLE", why, nil
	case p.whole+scale > decimalDigits || p.has(notFinite):
		why = p.first[inexact].because("no type of number holds this and the other values exactly, so the column is text")
		return "", why.set(OptionColumnType, "to DOUBLE to round them"), nil
	}
	typ = fmt.Sprintf("DECIMAL(%d,%d)", decimalDigits, scale)
	return typ, p.first[inexact].because("a DOUBLE would round this, so the column is %s", typ).set(OptionColumnType, "for another"), nil
}
