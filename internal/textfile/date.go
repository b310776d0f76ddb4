package textfile

import (
	"strings"
	"time"
)

// Programs agree that a year of two digits is of the 2000s below the first of these, and of the 1900s
// from the second on.
const firstDoubtfulYear, firstOldYear = 50, 69

// cutDigits returns the digits that s starts with, their value, and the rest.
func cutDigits(s string) (digits string, n int, rest string) {
	i := 0
	for ; i < len(s) && i < 10 && isDigit(s[i]); i++ {
		n = 10*n + int(s[i]-'0')
	}
	return s[:i], n, s[i:]
}

// cutMonth is cutDigits for a month's English name, or its first three letters.
func cutMonth(s string) (name string, n int, rest string) {
	rest = strings.TrimLeftFunc(s, func(r rune) bool { return r|0x20 >= 'a' && r|0x20 <= 'z' })
	name = s[:len(s)-len(rest)]
	for m := time.January; m <= time.December; m++ {
		if strings.EqualFold(name, m.String()[:3]) || strings.EqualFold(name, m.String()) {
			return name, int(m), rest
		}
	}
	return "", 0, s
}

func (v *value) appendTwo(before byte, n int) {
	v.text = append(v.text, before, '0'+byte(n/10), '0'+byte(n%10))
}

// parseISO is a quick form of parseDate for most dates and whole seconds as DuckDB prints them.
func (v *value) parseISO(s string) bool {
	const least, most = "1000-00-00 00:00:00", "9999-19-29 29:59:59"
	if len(s) != len(time.DateOnly) && len(s) != len(time.DateTime) {
		return false
	}
	for i := range len(s) {
		if s[i]-least[i] > most[i]-least[i] {
			return false
		}
	}
	two := func(i int) byte { return 10*(s[i]-'0') + s[i+1] - '0' }
	withTime := len(s) > len(time.DateOnly)
	if two(0) < 17 || two(0) > 21 || two(5)-1 >= 12 || two(8)-1 >= 28 || withTime && two(11) >= 24 {
		return false
	}
	v.text, v.traits = append(v.text, s...), local|timed.when(withTime)|afterMidnight.when(withTime && s[10:] != least[10:])
	return true
}

// parseDate reads a date and any time of day. The order applies only if neither a year of four digits at
// the start nor a month's name gives it.
func (v *value) parseDate(s string, order spelling) bool {
	if v.parseISO(s) {
		return true
	}
	if s == "infinity" || s == "-infinity" {
		v.text = append(v.text, s...)
		return true
	}
	var fields, gaps [3]string
	var n [3]int
	named := -1
	for i := range fields {
		if fields[i], n[i], s = cutDigits(s); fields[i] == "" && named < 0 && i < 2 {
			fields[i], n[i], s = cutMonth(s)
			named = i
		}
		gap := 0
		for gap < min(len(s), 2) && strings.IndexByte("-/., ", s[gap]) >= 0 || i == 2 && gap == 0 && strings.HasPrefix(s, "T") {
			gap++
		}
		if gaps[i], s = s[:gap], s[gap:]; fields[i] == "" || gap == 0 && i < 2 {
			return false
		}
	}
	switch {
	case named == 0:
		order = monthFirst
	case len(fields[0]) == 4:
		order = yearFirst
	case named == 1:
		order = dayFirst
	default:
		v.traits |= particular.when(n[0] != n[1] || len(fields[2]) < 4)
	}
	at := [][3]int{{2, 1, 0}, {2, 0, 1}, {0, 1, 2}}[order-dayFirst]
	year, month, day, short := n[at[0]], n[at[1]], n[at[2]], len(fields[at[0]]) == 2
	if short {
		v.traits |= shortYear | eitherCentury.when(year >= firstDoubtfulYear && year < firstOldYear)
		year += 2000 - 100*count(year >= firstOldYear)
	}
	narrow := len(fields[at[1]]) < 2 || len(fields[at[2]]) < 2
	if !short && len(fields[at[0]]) != 4 || month < 1 || month > 12 || len(fields[at[2]]) > 2 || day < 1 ||
		day > 28 && day > time.Date(year, time.Month(month)+1, 0, 0, 0, 0, 0, time.UTC).Day() ||
		named < 0 && (gaps[0] != gaps[1] || gaps[0][0] == ' ' || gaps[0][0] == ',' || gaps[0] == "." && short && narrow) { // 1.2.10 is a version
		return false
	}
	v.traits |= farYear.when(year < 1678 || year > 2261)
	v.text = append(v.text, '0'+byte(year/1000), '0'+byte(year/100%10), '0'+byte(year/10%10), '0'+byte(year%10))
	v.appendTwo('-', month)
	v.appendTwo('-', day)
	if s == "" {
		v.traits |= local
		return gaps[2] == ""
	}
	return (gaps[2] == " " || gaps[2] == "T" || gaps[2] == ", ") && v.parseClock(s)
}

// parseClock reads a time of day, with any AM or PM and any offset.
func (v *value) parseClock(s string) bool {
	var n [3]int
	fields, decimals := 0, ""
	for more := true; more && fields < len(n); fields++ {
		var digits string
		if digits, n[fields], s = cutDigits(s); len(digits) != 2 && (fields > 0 || len(digits) != 1) {
			return false
		}
		if more = strings.HasPrefix(s, ":") && fields < 2; more {
			s = s[1:]
		}
	}
	if fields == 3 && strings.HasPrefix(s, ".") {
		decimals, _, s = cutDigits(s[1:])
	}
	zone := strings.TrimPrefix(s, " ")
	if half := zone[:min(len(zone), 2)]; (strings.EqualFold(half, "am") || strings.EqualFold(half, "pm")) && n[0] >= 1 && n[0] <= 12 {
		n[0], zone = n[0]%12+12*count(half[0]|0x20 == 'p'), strings.TrimPrefix(zone[2:], " ")
	}
	v.scale = len(strings.TrimRight(decimals, "0"))
	v.traits |= timed | afterMidnight.when(n != [3]int{} || v.scale > 0) | zoned.when(zone != "") | local.when(zone == "")
	v.appendTwo(' ', n[0])
	v.appendTwo(':', n[1])
	v.appendTwo(':', n[2])
	if v.scale > 0 {
		v.text = append(append(v.text, '.'), decimals...)
	}
	if zone == "Z" || zone == "UTC" {
		zone = "+00"
	}
	v.text = append(v.text, zone...)
	return fields > 1 && len(decimals) < 10 && n[1] < 60 && n[2] < 60 && (n[0] < 24 || n == [3]int{24} && v.scale == 0) && isOffset(zone)
}

// isOffset accepts nothing at all, +01, +0100 and +01:00.
func isOffset(s string) bool {
	if s == "" {
		return true
	}
	digits, _, rest := cutDigits(strings.Replace(s[1:], ":", "", 1))
	return (s[0] == '+' || s[0] == '-') && rest == "" && (len(digits) == 4 || len(s) == 3 && len(digits) == 2)
}
