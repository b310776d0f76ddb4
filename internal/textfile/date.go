package textfile

import (
	"cmp"
	"fmt"
	"math/bits"
	"regexp"
	"slices"
	"strings"
	"time"
)

// order is the order of a date's three fields.
type order int

const (
	dayFirst order = iota
	monthFirst
	yearFirst
	orders
)

var (
	orderNames = [orders]string{"day first", "month first", "year first"}
	// fieldsOf gives the positions of the year, the month and the day.
	fieldsOf = [orders][3]int{{2, 1, 0}, {2, 0, 1}, {0, 1, 2}}
)

const (
	isoDate  = `\d{4}-\d\d-\d\d`
	isoClock = `\d\d?:\d\d(:\d\d(\.\d+)?)?`
	isoZone  = `(Z| UTC|[-+]\d\d(:?\d\d)?)`
)

var (
	datePattern  = anchored(`(\d{1,4}|[A-Za-z]{3,9})([-/]|\.? |\.)(\d\d?|[A-Za-z]{3,9})([-/]|[.,]? |\.)(\d{1,4})(?:(T|,? )(.+))?`)
	clockPattern = anchored(`(\d\d?):(\d\d)(?::(\d\d)(\.\d+)?)?( ?[AaPp][Mm])?(Z| UTC| ?[-+]\d\d(?::?\d\d)?)?`)
	isoPattern   = anchored(isoDate + `([T ]` + isoClock + isoZone + `?)?|` + isoClock)
)

// span is where a field lies in a value.
type span struct{ from, to int }

func (f span) in(value string) (n int) {
	for _, b := range []byte(value[f.from:f.to]) {
		n = 10*n + int(b-'0')
	}
	return n
}

type dateShape struct {
	formats         [orders]string // for strptime; empty for an order that it cannot have
	fields          [3]span
	month           int // if it is named
	time            [3]span
	iso             bool // a cast reads it
	numeric         bool // its order depends on who wrote it
	shortYear       bool
	separator       string
	timed, meridiem bool
	zoned           bool
}

func dateShapeOf(key string) (kind, dateShape) {
	d := dateShape{iso: isoPattern.MatchString(key)}
	at := datePattern.FindStringSubmatchIndex(key)
	if at == nil {
		format, ok := d.readClock(key, 0)
		if d.formats = [orders]string{format, format, format}; !ok || d.zoned {
			return other, dateShape{}
		}
		return clock, d
	}
	part := func(i int) string { return key[at[2*i]:at[2*i+1]] }
	suffix := ""
	if at[12] >= 0 {
		format, ok := d.readClock(key, at[14])
		if !ok {
			return other, dateShape{}
		}
		suffix = part(6) + format
	}
	texts := [3]string{part(1), part(3), part(5)}
	d.fields, d.separator = [3]span{{at[2], at[3]}, {at[6], at[7]}, {at[10], at[11]}}, part(2)
	for o, f := range fieldsOf {
		year, month, day := texts[f[0]], texts[f[1]], texts[f[2]]
		var specifiers [3]string
		specifiers[f[0]], specifiers[f[1]], specifiers[f[2]] = map[int]string{2: "%y", 4: "%Y"}[len(year)], "%m", "%d"
		if year[0] > '9' || day[0] > '9' || len(day) > 2 || specifiers[f[0]] == "" {
			continue
		}
		if month[0] > '9' {
			if d.month, specifiers[f[1]] = monthNamed(month); d.month == 0 || order(o) == yearFirst && len(year) == 2 {
				continue
			}
		} else if len(month) > 2 || part(2) != part(4) || part(2) == " " {
			continue
		}
		d.formats[o] = specifiers[0] + part(2) + specifiers[1] + part(4) + specifiers[2] + suffix
		d.shortYear, d.numeric = len(year) == 2, d.month == 0 && len(texts[0]) <= 2
	}
	if d.formats == [orders]string{} {
		return other, dateShape{}
	}
	return date, d
}

func monthNamed(name string) (month int, specifier string) {
	for m := time.January; m <= time.December; m++ {
		if strings.EqualFold(name, m.String()[:3]) {
			return int(m), "%b"
		} else if strings.EqualFold(name, m.String()) {
			return int(m), "%B"
		}
	}
	return 0, ""
}

// readClock returns the format of the time of day that ends a value.
func (d *dateShape) readClock(key string, from int) (format string, ok bool) {
	at := clockPattern.FindStringSubmatchIndex(key[from:])
	if at == nil {
		return "", false
	}
	has := func(i int) bool { return at[2*i] >= 0 }
	space := func(i int) string { return strings.Repeat(" ", count(key[from+at[2*i]] == ' ')) }
	for i := range d.time {
		if has(i + 1) {
			d.time[i] = span{from + at[2*i+2], from + at[2*i+3]}
		}
	}
	d.timed, d.meridiem, d.zoned = true, has(5), has(6)
	format = "%H:%M" + strings.Repeat(":%S", count(has(3)))
	if has(4) {
		format += [2]string{".%f", ".%n"}[count(at[9]-at[8] > 7)]
	}
	if d.meridiem {
		format = "%I" + format[2:] + space(5) + "%p"
	}
	if d.zoned {
		format += space(6) + "%z"
	}
	return format, d.iso || !strings.HasSuffix(key, "Z") && !strings.HasSuffix(key, "UTC")
}

// exists reports whether a value is a day of the calendar, in some order.
func (d *dateShape) exists(value string, o order) bool {
	f := fieldsOf[o]
	if d.formats[o] == "" {
		return false
	}
	year, month, day := d.fields[f[0]].in(value), d.month, d.fields[f[2]].in(value)
	if month == 0 {
		month = d.fields[f[1]].in(value)
	}
	return month >= 1 && month <= 12 && day >= 1 && (day <= 28 || day <= time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day())
}

const maxDateShapes = 4096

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

// orderOf returns the order of a strptime format's fields.
func orderOf(format string) order {
	switch first := regexp.MustCompile(`%-?[dmbByY]`).FindString(format); {
	case strings.HasSuffix(first, "d"):
		return dayFirst
	case strings.ContainsAny(first, "yY"):
		return yearFirst
	}
	return monthFirst
}

func (s *survey) chooseOrder(c *column) (order, error) {
	p := &c.dates
	if p.numeric.count == 0 {
		return dayFirst, nil
	}
	if s.DateFormat != "" {
		o := orderOf(s.DateFormat)
		if g := p.against[o]; g.count == 0 {
			return o, nil
		} else if len(p.possible()) != 1 || !slices.ContainsFunc(s.columns, func(d *column) bool {
			return d.is(date) && d.dates.numeric.count > 0 && d.dates.against[o].count == 0
		}) { // else the format is meant for another column
			return 0, g.first.because("the date is not %s, as %s has it", orderNames[o], s.DateFormat).set(OptionDateFormat, "to the file's format").fail()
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
	var formats []string
	for d := range p.shapes {
		if format := cmp.Or(d.formats[:]...); d.numeric {
			formats = append(formats, literal(d.formats[o]))
		} else if !d.iso {
			formats = append(formats, literal(format))
		}
	}
	// %Y would take a year of two digits for one in the first century, so %y is tried first.
	slices.Sort(formats)
	slices.SortStableFunc(formats, func(a, b string) int { return strings.Count(b, "%y") - strings.Count(a, "%y") })
	s.convertBy(c, func(text string) string {
		iso := matches(text, pattern)
		if typ == "DATE" {
			iso = text + " LIKE '____-__-__'"
		}
		if formats == nil {
			return s.checked(c, text, iso, cast(text, c.typ))
		}
		parsed := fmt.Sprintf("strptime(%s, [%s])", text, strings.Join(slices.Compact(slices.Clone(formats)), ", "))
		return fmt.Sprintf("CASE WHEN %s THEN %s ELSE %s END", iso, cast(text, c.typ),
			s.checked(c, text, "year("+parsed+") >= 1000", cast(parsed, c.typ)))
	})
	return nil
}
