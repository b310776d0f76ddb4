package plan

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// TIMESTAMP WITH TIME ZONE has a date and a time of day only in a session's zone and calendar, so
// the definitions here give it neither.

const (
	secondsPerDay   = 24 * 60 * 60
	microsPerSecond = 1_000_000
	microsPerMinute = 60 * microsPerSecond
	microsPerHour   = 60 * microsPerMinute
	microsPerDay    = 24 * microsPerHour
)

const (
	dateOutOfRange      = "Conversion Error: date out of range"
	timestampOutOfRange = "Conversion Error: timestamp out of range"
)

var (
	finiteDays = Between(1-math.MaxInt32, math.MaxInt32-1)
	// finiteMicros starts at a midnight, because DuckDB makes a timestamp of a day and a time.
	finiteMicros = Between(math.MinInt64/microsPerDay*microsPerDay, math.MaxInt64-1)
)

func (x term) infinite() term {
	infinity := x.expr.Type.Infinity()
	return test(Or, test(Equal, x, fixed(infinity)), test(Equal, x, fixed(-infinity)))
}

// keepingInfinity returns the term, but type t's infinity of the same sign where from is infinite.
func (x term) keepingInfinity(from term, t Type) term {
	for _, sign := range []int64{1, -1} {
		x = choose(test(Equal, from, fixed(sign*from.expr.Type.Infinity())), fixed(sign*t.Infinity()), x)
	}
	return x
}

// days, timeOfDay and micros take a DATE or a TIMESTAMP as finite.
func (x term) days() term {
	if x.kind() == Date {
		return x
	}
	return x.floor(fixed(microsPerDay))
}

func (x term) timeOfDay() term {
	switch x.kind() {
	case Date:
		return fixed(0)
	case Time:
		return x
	}
	return x.mod(fixed(microsPerDay))
}

func (x term) micros() term {
	if x.kind() == Date {
		return x.midnight()
	}
	return x
}

func (x term) midnight() term {
	return x.times(fixed(microsPerDay)).within(finiteMicros, timestampOutOfRange)
}

func datePart(of func(days term) term) definer {
	return func(_ *Expr, args []term) term {
		if x := args[0]; x.expr.Type.Temporal() {
			return of(x.days()).nullIf(x.infinite())
		}
		return term{}
	}
}

// timePart counts the units since the start of a period, or of the day for a period of 0.
func timePart(period, unit int64) definer {
	return func(_ *Expr, args []term) term {
		x := args[0]
		if !x.expr.Type.Temporal() && x.kind() != Time {
			return term{}
		}
		part := x.timeOfDay().floor(fixed(unit))
		if period > 0 {
			part = part.mod(fixed(period / unit))
		}
		if x.kind() == Time {
			return part
		}
		return part.nullIf(x.infinite())
	}
}

func epoch(_ *Expr, args []term) term {
	switch x := args[0]; x.kind() {
	case Date:
		return apply(Cast, double, x.times(fixed(secondsPerDay)).as(bigint)).nullIf(x.infinite())
	case Timestamp:
		return apply(Divide, double, apply(Cast, double, x.as(bigint)), literal(double, Value{Float: microsPerSecond})).nullIf(x.infinite())
	}
	return term{}
}

// ticks counts the units of which a second has perSecond, in a date or any kind of timestamp.
func (x term) ticks(perSecond int64) term {
	switch own := ticksPerSecond[x.kind()]; {
	case x.kind() == Date:
		return x.times(fixed(secondsPerDay * perSecond))
	case own > perSecond:
		return x.nearest(fixed(own / perSecond))
	default:
		return x.times(fixed(perSecond / own))
	}
}

// room returns the ticks that DuckDB allows as a result. Those that it has rounded must still be a
// TIMESTAMP.
func (x term) room(perSecond int64) Bounds {
	if perSecond >= min(ticksPerSecond[x.kind()], microsPerSecond) {
		return limits(bigint)
	}
	most := math.MaxInt64 / (microsPerSecond / perSecond)
	return Between(-most, most)
}

func epochIn(perSecond int64) definer {
	return func(e *Expr, args []term) term {
		switch x := args[0]; {
		case x.expr.Type.Infinity() != 0:
			return x.ticks(perSecond).within(x.room(perSecond), timestampOutOfRange).nullIf(x.infinite())
		case x.kind() == Int64 && e.Type.Kind == Timestamp: // epoch_ms is also its own inverse
			return x.times(fixed(microsPerSecond/perSecond)).within(limits(e.Type), timestampOutOfRange).keepingInfinity(x.as(e.Type), e.Type)
		}
		return term{}
	}
}

func castTime(e *Expr, args []term) term {
	x, to := args[0], e.Type
	checked := func(result, bad term) term {
		if e.Op == TryCast {
			return result.nullIf(bad)
		}
		return result.unless(bad, "Conversion Error: a value of type "+x.expr.Type.String()+" is out of range for "+to.String())
	}
	as := func(t Type) term {
		ticks, room := x.ticks(ticksPerSecond[t.Kind]), x.room(ticksPerSecond[t.Kind])
		return checked(ticks, ticks.outside(room)).assume(t, room)
	}
	switch {
	case x.kind() == TimestampTZ || to.Kind == TimestampTZ:
	case x.kind() == TimestampNS && to.Kind == TimestampS: // which DuckDB lacks
	case to.Kind == Date:
		return as(Type{Kind: Timestamp}).days().keepingInfinity(x, to)
	case to.Kind == Time && x.kind() != Date:
		return checked(as(Type{Kind: Timestamp}).timeOfDay(), x.infinite())
	case to.Kind == Timestamp || to.Infinity() != 0 && (x.kind() != Date || to.Kind == TimestampNS):
		return as(to).keepingInfinity(x, to)
	}
	return term{}
}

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
	case !known || !x.expr.Type.Temporal() || e.Type.Kind != Timestamp:
		return term{}
	case u.micros == 0:
		return u.start(x.days()).midnight().keepingInfinity(x, e.Type)
	case x.kind() == Date:
		return x.midnight().keepingInfinity(x, e.Type)
	}
	return x.floor(fixed(u.micros)).times(fixed(u.micros)).within(limits(e.Type), timestampOutOfRange).keepingInfinity(x, e.Type)
}

// Granule returns a number of which each finite value of an exact expression is a multiple.
func (e *Expr) Granule() int64 {
	switch {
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
	if !known || !from.expr.Type.Temporal() {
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

func shift(e *Expr, args []term) term {
	x, parts := args[0], args[1:]
	for i, part := range parts {
		if v, ok := part.constant(); ok && v.Int.Sign() == 0 {
			parts[i] = fixed(0)
		}
	}
	months, days, micros := parts[0], parts[1], parts[2]
	moved := x.micros().within(finiteMicros, timestampOutOfRange)
	if !months.is(0) {
		date := x.days().unless(x.days().times(fixed(microsPerDay)).outside(finiteMicros), timestampOutOfRange)
		moved = date.addMonths(months).within(finiteDays, dateOutOfRange).times(fixed(microsPerDay)).plus(x.timeOfDay())
	}
	return moved.plus(days.times(fixed(microsPerDay))).plus(micros).within(finiteMicros, timestampOutOfRange).keepingInfinity(x, e.Type)
}

func elapsed(e *Expr, args []term) term {
	return args[0].minus(args[1]).within(limits(e.Type), "Conversion Error: the difference of two timestamps is out of range").
		unless(test(Or, args[0].infinite(), args[1].infinite()), "Invalid Input Error: cannot subtract infinite timestamps")
}
