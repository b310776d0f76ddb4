package textfile

import (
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

// dateShape is the shape of a date, a time of day, or both.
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
