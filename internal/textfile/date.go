package textfile

import (
	"cmp"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strings"
)

const maxDateShapes = 4096

// dateProfile is what a column's dates and times have shown.
type dateProfile struct {
	shapes       map[*dateShape]struct{}
	numeric      sighting         // dates whose order is open
	numericShape *dateShape       // the first one's
	against      [orders]sighting // those that cannot be in an order
	differs      sighting         // those whose first two fields differ
	seen         [2]uint64        // the values of their first and last fields
	shortYear    sighting
	zoned, local sighting
	timed, loose bool // some have a time; some are not ISO 8601
}

// add reports whether the value is a real date or time.
func (p *dateProfile) add(d *dateShape, value string, at *Note) bool {
	hour, minute, second := d.time[0].in(value), d.time[1].in(value), d.time[2].in(value)
	if minute > 59 || second > 59 || hour > 23 && (!d.iso || hour+minute+second > 24) || d.meridiem && (hour < 1 || hour > 12) {
		return false
	}
	var exists [orders]bool
	for o := range orders {
		exists[o] = d.fields[0].to == 0 || d.exists(value, o)
	}
	if exists == [orders]bool{} || len(p.shapes) > maxDateShapes {
		return false
	}
	if _, known := p.shapes[d]; !known {
		if p.shapes == nil {
			p.shapes = map[*dateShape]struct{}{}
		}
		p.shapes[d] = struct{}{}
	}
	if d.numeric {
		p.numeric.add(at)
		p.numericShape = cmp.Or(p.numericShape, d)
		for o := range orders {
			if !exists[o] {
				p.against[o].add(at)
			}
		}
		if d.fields[0].in(value) != d.fields[1].in(value) {
			p.differs.add(at)
		}
		p.seen[0], p.seen[1] = p.seen[0]|1<<(d.fields[0].in(value)%64), p.seen[1]|1<<(d.fields[2].in(value)%64)
	}
	if d.shortYear {
		p.shortYear.add(at)
	}
	if d.zoned {
		p.zoned.add(at)
	} else {
		p.local.add(at)
	}
	p.timed, p.loose = p.timed || d.timed, p.loose || !d.iso
	return true
}

// possible returns the orders that all the numeric dates can have. Two digits are taken for a year
// at the start only if nothing else fits, or hyphens follow, or they vary less than the last two.
func (p *dateProfile) possible() (possible []order) {
	for o := range orders {
		if p.against[o].count == 0 && (o != yearFirst || possible == nil || p.numericShape.separator == "-" ||
			bits.OnesCount64(p.seen[0]) < bits.OnesCount64(p.seen[1]) && possible[0] == dayFirst) {
			possible = append(possible, o)
		}
	}
	return possible
}

// formats returns those for strptime, in the order to try them, of the dates that a cast cannot read.
func (p *dateProfile) formats(o order) (formats []string) {
	for d := range p.shapes {
		if d.numeric {
			formats = append(formats, d.formats[o])
		} else if !d.iso {
			formats = append(formats, cmp.Or(d.formats[:]...))
		}
	}
	// %Y would take a year of two digits for one in the first century, so %y is tried first.
	slices.SortFunc(formats, func(a, b string) int {
		return cmp.Or(strings.Count(b, "%y")-strings.Count(a, "%y"), strings.Compare(a, b))
	})
	return slices.Compact(formats)
}

var dateSpecifier = regexp.MustCompile(`%-?[dmbByY]`)

// orderOf returns the order of a strptime format's fields.
func orderOf(format string) order {
	switch first := dateSpecifier.FindString(format); {
	case strings.HasSuffix(first, "d"):
		return dayFirst
	case strings.ContainsAny(first, "yY"):
		return yearFirst
	}
	return monthFirst
}

// chooseOrder decides how a column's numeric dates are read: by the options, by its own values, or like
// the other columns'.
func (s *survey) chooseOrder(c *column) (order, error) {
	p := &c.dates
	if p.numeric.count == 0 {
		return dayFirst, nil
	}
	if s.DateFormat != "" {
		o := orderOf(s.DateFormat)
		if p.against[o].count == 0 {
			return o, nil
		}
		// A column whose order is plain may differ from a format that is meant for another.
		suits := func(d *column) bool { return d.is(date) && d.dates.numeric.count > 0 && d.dates.against[o].count == 0 }
		if len(p.possible()) != 1 || !slices.ContainsFunc(s.columns, suits) {
			return 0, p.against[o].first.because("the date is not %s, as %s has it", orderNames[o], s.DateFormat).set(OptionDateFormat, "to the file's format").fail()
		}
	}
	possible := p.possible()
	switch {
	case len(possible) == 0:
		day, month := p.against[monthFirst].first, p.against[dayFirst].first
		return 0, day.because("the dates are in different orders: this one is not month first, and %q on line %d of %q is not day first",
			month.Value, month.Line, month.File).set(OptionColumnType, "to VARCHAR, or mend the file").fail()
	case len(possible) == 1, p.differs.count == 0 && !s.sampled && !slices.Contains(possible, yearFirst):
		return possible[0], nil
	case p.numericShape.separator[0] == '.' && possible[0] == dayFirst && !slices.Contains(possible, yearFirst):
		return dayFirst, nil // nobody writes the month first with dots
	}
	var shown []order
	for _, d := range s.columns {
		if d.is(date) && d.dates.numeric.count > 0 && len(d.dates.possible()) == 1 {
			shown = append(shown, d.dates.possible()[0])
		}
	}
	at := cmp.Or(p.differs.first, p.numeric.first)
	if shown = slices.Compact(shown); len(shown) == 1 && slices.Contains(possible, shown[0]) {
		s.note(at.because("the dates were read %s, like another column's", orderNames[shown[0]]).set(OptionDateFormat, "to overrule that"))
		return shown[0], nil
	}
	var names, formats []string
	for _, o := range possible {
		names, formats = append(names, orderNames[o]), append(formats, "'"+p.numericShape.formats[o]+"'")
	}
	return 0, s.doubt(at.because("the dates may be %s, and none tells which", strings.Join(names, " or ")).
		set(OptionDateFormat, "to "+strings.Join(formats, " or ")).fail())
}

// readDates types a column of dates or of times.
func (s *survey) readDates(c *column) error {
	p := &c.dates
	o, err := s.chooseOrder(c)
	if err != nil {
		return err
	}
	typ, pattern := "DATE", isoDate
	switch {
	case c.is(clock):
		typ, pattern = "TIME", isoClock
	case p.zoned.count > 0:
		typ, pattern = "TIMESTAMP WITH TIME ZONE", isoDate+`[T ]`+isoClock+isoZone
		if p.local.count > 0 {
			pattern = isoDate + `([T ]` + isoClock + isoZone + `?)?`
			s.note(p.local.first.because("this has no offset, as others have, and was read in DuckDB's time zone"))
		}
	case p.timed:
		typ, pattern = "TIMESTAMP", isoDate+`([T ]`+isoClock+`)?`
	}
	if c.typ = cmp.Or(c.typ, typ); p.shortYear.count > 0 {
		s.note(p.shortYear.first.because("years of two digits were read as 1969 to 2068"))
	}
	if !p.loose && !s.sampled {
		s.convertBy(c, nil)
		return nil
	}
	formats := p.formats(o)
	s.convertBy(c, func(text string) string {
		iso := matches(text, pattern)
		if typ == "DATE" {
			iso = text + " LIKE '____-__-__'"
		}
		if formats == nil {
			return s.checked(c, text, iso, cast(text, c.typ))
		}
		parsed := fmt.Sprintf("strptime(%s, [%s])", text, literals(formats))
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", iso, cast(text, c.typ),
			s.checked(c, text, "year("+parsed+") >= 1000", cast(parsed, c.typ)))
	})
	return nil
}
