package plan

import (
	"math/big"
	"time"
)

// The terms here are days since 1970-01-01 in the proleptic Gregorian calendar, which has a year 0.

// The calendar repeats after 400 years.
const (
	cycleYears  = 400
	cycleMonths = 12 * cycleYears
	cycleDays   = 146_097
)

// The kernels' calendar works in 32 bits, for days and months of up to this size.
const (
	nearDays   = 1 << 28
	nearMonths = 1 << 23
)

// cyclic applies a function of the kernels' calendar, whose result grows by step in each cycle.
func (x term) cyclic(function string, near, cycle, step int64) term {
	if x.Within(big.NewInt(-near), big.NewInt(near)) {
		return native(function, integer, x)
	}
	inCycle := native(function, integer, x.mod(fixed(cycle)))
	if step == 0 {
		return inCycle
	}
	return inCycle.plus(x.floor(fixed(cycle)).times(fixed(step)))
}

// ends returns the first and the last date that the term may be.
func (x term) ends() (first, last time.Time) {
	return time.Unix(x.Min.Int64()*secondsPerDay, 0).UTC(), time.Unix(x.Max.Int64()*secondsPerDay, 0).UTC()
}

func (x term) between(least, greatest int) term {
	return x.assume(whole, Between(int64(least), int64(greatest)))
}

func (x term) year() term {
	first, last := x.ends()
	return x.cyclic("year_of", nearDays, cycleDays, cycleYears).between(first.Year(), last.Year())
}

func monthsOf(date time.Time) int { return 12*date.Year() + int(date.Month()) - 1 }

// months counts from January of the year 0.
func (x term) months() term {
	first, last := x.ends()
	return x.cyclic("months_of", nearDays, cycleDays, cycleMonths).between(monthsOf(first), monthsOf(last))
}

// firstDay is the inverse of months.
func (x term) firstDay() term {
	day := func(months *big.Int) int64 {
		return time.Date(0, time.Month(months.Int64()+1), 1, 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
	}
	return x.cyclic("first_day", nearMonths, cycleMonths, cycleDays).assume(whole, Between(day(x.Min), day(x.Max)))
}

func (x term) month() term {
	month := x.cyclic("month_of", nearDays, cycleDays, 0)
	if first, last := x.ends(); first.Year() == last.Year() {
		return month.between(int(first.Month()), int(last.Month()))
	}
	return month.between(1, 12)
}

func (x term) day() term {
	day := x.cyclic("day_of", nearDays, cycleDays, 0)
	if first, last := x.ends(); monthsOf(first) == monthsOf(last) {
		return day.between(first.Day(), last.Day())
	}
	return day.between(1, 31)
}

func (x term) quarter() term   { return x.month().add(2).floor(fixed(3)) }
func (x term) era() term       { return test(Greater, x.year(), fixed(0)) }
func (x term) newYear() term   { return x.year().times(fixed(12)).firstDay() }
func (x term) dayOfYear() term { return x.minus(x.newYear()).add(1).between(1, 366) }
func (x term) dayOfWeek() term { return x.add(4).mod(fixed(7)) }
func (x term) isoDay() term    { return x.add(3).mod(fixed(7)).add(1) }
func (x term) monday() term    { return x.add(3).floor(fixed(7)).times(fixed(7)).add(-3) }

// An ISO week belongs to the year of its Thursday.
func (x term) isoYear() term { return x.monday().add(3).year() }
func (x term) week() term    { return x.monday().add(3).dayOfYear().add(6).floor(fixed(7)) }

func (x term) yearWeek() term {
	year, week := x.isoYear(), x.week()
	return year.times(fixed(100)).plus(choose(test(LessEqual, year, fixed(0)), week.negated(), week))
}

func (x term) lastDay() term {
	return x.months().add(1).firstDay().add(-1).within(finiteDays, dateOutOfRange)
}

// addMonths keeps the day of the month, or else gives the month's last.
func (x term) addMonths(count term) term {
	month := x.months().plus(count)
	return best(Less, whole, []term{month.firstDay().plus(x.day()), month.add(1).firstDay()}).add(-1)
}

// years counts spans of years from the year 0, in both directions.
func years(span int64) func(term) term {
	return func(x term) term { return x.year().over(fixed(span)) }
}

// ordinalYears numbers spans of years from 1 for the year 1, and from -1 for the year 0.
func ordinalYears(span int64) func(term) term {
	return func(x term) term {
		year, n := x.year(), fixed(span)
		return choose(test(LessEqual, year, fixed(0)), year.over(n).add(-1), year.add(span-1).floor(n))
	}
}
