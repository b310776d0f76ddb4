package plan

import (
	"cmp"
	"slices"
	"strings"
)

// unit is a part that date_trunc and date_diff take. It is a length of time or of the calendar.
type unit struct {
	names  string
	micros int64
	// number counts the units up to a day, and start finds the first day of its unit.
	number, start func(term) term
}

func unitOfMonths(names string, count int64) unit {
	return unit{
		names:  names,
		number: func(x term) term { return x.months().over(fixed(count)) },
		start:  func(x term) term { return x.months().floor(fixed(count)).times(fixed(count)).firstDay() },
	}
}

func unitOfYears(names string, count int64) unit {
	return unit{names: names, number: years(count), start: func(x term) term { return years(count)(x).times(fixed(12 * count)).firstDay() }}
}

// unitNamed returns the unit that a constant names, in any case of ASCII.
func unitNamed(part term) (unit, bool) {
	same := func(x term) term { return x }
	units := []unit{
		unitOfYears("millennium millennia millenniums mil mils", 1000), unitOfYears("century centuries cent c", 100),
		unitOfYears("decade decades dec decs", 10), unitOfYears("year years yr yrs y", 1),
		{names: "isoyear", number: term.isoYear, start: func(x term) term { return x.isoYear().times(fixed(12)).firstDay().add(3).monday() }},
		unitOfMonths("quarter quarters", 3), unitOfMonths("month months mon mons", 1),
		{names: "week weeks w weekofyear yearweek", start: term.monday},
		{names: "day days d dayofmonth dow dayofweek weekday isodow doy dayofyear", number: same, start: same},
		{names: "hour hours hr hrs h", micros: microsPerHour}, {names: "minute minutes min mins m", micros: microsPerMinute},
		{names: "second seconds sec secs s epoch", micros: microsPerSecond},
		{names: "millisecond milliseconds msecond mseconds msec msecs ms", micros: 1000},
		{names: "microsecond microseconds usecond useconds usec usecs us", micros: 1},
	}
	name, _ := part.constant()
	for _, u := range units {
		if slices.ContainsFunc(strings.Fields(u.names), func(known string) bool {
			return len(known) == len(name.Text) && strings.EqualFold(known, name.Text)
		}) {
			return u, true
		}
	}
	return unit{}, false
}

func dateTrunc(e *Expr, args []term) term {
	u, known := unitNamed(args[0])
	x := args[1]
	switch {
	case !known || !x.expr.Type.temporal() || e.Type.Kind != Timestamp:
		return term{}
	case u.micros == 0:
		return u.start(x.days()).midnight().keepingInfinity(x, e.Type)
	case x.kind() == Date:
		return x.midnight().keepingInfinity(x, e.Type)
	}
	return x.floor(fixed(u.micros)).times(fixed(u.micros)).within(e.Type.Bounds(), timestampOutOfRange).keepingInfinity(x, e.Type)
}

// Granule returns a number of which each finite value of an exact expression is a multiple.
func (e *Expr) Granule() int64 {
	switch {
	case e.Op == Bucket:
		return gcd(e.Args[1].Value.Int.Int64(), bucketOrigin)
	case e.Type.Kind != Timestamp:
	case e.Op == Cast && e.Args[0].Type.Kind == Date:
		return microsPerDay
	case e.calls(2, "date_trunc", "datetrunc"):
		if u, known := unitNamed(term{expr: e.Args[0]}); known {
			return cmp.Or(u.micros, microsPerDay)
		}
	}
	return 1
}

// dateDiff counts the boundaries between two times, except that it counts whole weeks.
func dateDiff(e *Expr, args []term) term {
	u, known := unitNamed(args[0])
	from, to := args[1], args[2]
	if !known || !from.expr.Type.temporal() {
		return term{}
	}
	var count term
	switch {
	case u.micros >= microsPerSecond && from.kind() == Date:
		count = to.minus(from).times(fixed(microsPerDay / u.micros))
	case u.micros > 0:
		count = to.micros().floor(fixed(u.micros)).minus(from.micros().floor(fixed(u.micros)))
	case u.number == nil:
		count = to.days().minus(from.days()).over(fixed(7))
	default:
		count = u.number(to.days()).minus(u.number(from.days()))
	}
	return count.fitting(e.Type, "subtraction").nullIf(test(Or, from.infinite(), to.infinite()))
}
