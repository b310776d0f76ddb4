package textfile

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// isNumbers reports whether a column's values are numbers, and not codes such as 007 or +4930123.
func (c *column) isNumbers() bool {
	return c.values > 0 && slices.ContainsFunc(c.profiles[:comma+1], func(p profile) bool { return p.alive() && p.has(amount) && !p.has(leadingZero|plus) })
}

// shows reports whether a column's own values settle that its decimal mark is this one.
func (c *column) shows(mark spelling) bool {
	return c.isNumbers() && !c.is(comma-mark) && (mark == point || c.profiles[comma].has(unlikeAList) || c.want != "")
}

// chooseMark returns the spelling of a column's numbers, which may be one that they do not all have.
//
// The usual mark is the comma between semicolons, and otherwise the point. A write takes the other only
// for a column that shows it, and never reads 1.200 as 1200 where the point is usual. So what a cell
// means does not change with the rest of the day's file.
func (s *survey) chooseMark(c *column) (spelling, error) {
	shown := func(mark spelling) bool {
		return slices.ContainsFunc(s.columns, func(d *column) bool { return d.shows(mark) })
	}
	ambiguous := func(at Note, cause string) (spelling, error) {
		return 0, at.because("%s", cause).set(OptionDecimal, `to the decimal mark, "." or ","`).fail()
	}
	const eitherWay = "the mark may be for decimals or thousands"
	usual, write, asPoint := spelling(count(s.delimiter == ';')), s.target != nil, &c.profiles[point]
	switch {
	case c.has(bare):
		return point, nil
	case s.Decimal != "":
		return spelling(count(s.Decimal == ",")), nil
	case !c.is(comma), c.is(point) && !asPoint.has(particular):
		return point, nil
	case c.shows(comma) && write && usual == point && asPoint.has(particular) && strings.Contains(asPoint.first[particular].Value, "."):
		return ambiguous(asPoint.first[particular], eitherWay)
	case c.shows(comma):
		return comma, nil
	case s.sampled && (usual == comma || !shown(point) || asPoint.has(respelt)): // the other columns' other rows have a say
		return 0, errDoubt
	case !c.is(point) && c.want == "" && !shown(point) && !shown(comma):
		return ambiguous(asPoint.miss, "the value may be a number with a decimal comma, or a list")
	case !c.is(point):
		return spelling(count(c.want != "" || !shown(point))), nil
	case usual == point && !asPoint.has(respelt) && (shown(point) || !shown(comma)):
		return point, nil
	}
	if mark := spelling(count(shown(comma))); shown(mark) && !shown(comma-mark) && (mark == usual || !write && s.delimiter != ',') {
		if !c.profiles[mark].has(fraction) {
			s.note(asPoint.first[particular].because("the mark was taken for thousands, as other columns suggest").set(OptionDecimal, "to overrule that"))
		}
		return mark, nil
	}
	return ambiguous(asPoint.first[particular], eitherWay+", and no other value tells which")
}

var (
	orderNames   = map[spelling]string{dayFirst: "day first", monthFirst: "month first", yearFirst: "year first"}
	orderFormats = map[spelling]string{dayFirst: "'%d/%m/%Y'", monthFirst: "'%m/%d/%Y'", yearFirst: "'%y/%m/%d'"}
	firstField   = regexp.MustCompile(`%-?(?:(d)|([mbB])|([yY]))`)
)

// orders returns those that all of a column's dates can have, if any depend on one. Two digits at the
// start are taken for a year only if nothing else fits, or hyphens follow.
func (c *column) orders() (possible []spelling) {
	for o := dayFirst; o <= yearFirst; o++ {
		if p := &c.profiles[o]; p.alive() && p.has(particular) && (o != yearFirst || possible == nil || p.has(hyphenated)) {
			possible = append(possible, o)
		}
	}
	return possible
}

// chooseOrder returns the spelling of a column's dates: by the options, by its own values, or like the
// other columns'.
func (s *survey) chooseOrder(c *column) (spelling, error) {
	possible := c.orders()
	if possible == nil {
		return dayFirst, nil
	}
	if m := firstField.FindStringSubmatch(s.DateFormat); m != nil {
		o := dayFirst + spelling(slices.IndexFunc(m[1:], func(field string) bool { return field != "" }))
		if c.is(o) {
			return o, nil
		}
		// A column whose order is plain may differ from a format that is meant for another.
		if len(possible) > 1 || !slices.ContainsFunc(s.columns, func(d *column) bool { return slices.Contains(d.orders(), o) }) {
			return 0, c.profiles[o].miss.because("the date is not %s, as %s has it", orderNames[o], s.DateFormat).set(OptionDateFormat, "to the file's format").fail()
		}
	}
	p := &c.profiles[possible[0]]
	switch twoWays := !slices.Contains(possible, yearFirst); {
	case len(possible) == 1, twoWays && p.has(dotted): // nobody writes the month first with dots
		return possible[0], nil
	case s.sampled:
		return 0, errDoubt
	case twoWays && !p.has(lopsided):
		return dayFirst, nil
	}
	var shown []spelling
	for _, d := range s.columns {
		if own := d.orders(); len(own) == 1 && !slices.Contains(shown, own[0]) {
			shown = append(shown, own[0])
		}
	}
	at := cmp.Or(p.first[lopsided], p.first[particular])
	if len(shown) == 1 && slices.Contains(possible, shown[0]) {
		s.note(at.because("the dates were read %s, like another column's", orderNames[shown[0]]).set(OptionDateFormat, "to overrule that"))
		return shown[0], nil
	}
	var names, formats []string
	for _, o := range possible {
		names, formats = append(names, orderNames[o]), append(formats, orderFormats[o])
	}
	return 0, at.because("the dates may be %s, and none tells which", strings.Join(names, " or ")).
		set(OptionDateFormat, "to "+strings.Join(formats, " or ")).fail()
}
