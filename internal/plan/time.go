package plan

import "math"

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
		if x := args[0]; x.expr.Type.temporal() {
			return of(x.days()).nullIf(x.infinite())
		}
		return term{}
	}
}

// timePart counts the units since the start of a period, or of the day for a period of 0.
func timePart(period, unit int64) definer {
	return func(_ *Expr, args []term) term {
		x := args[0]
		if !x.expr.Type.temporal() && x.kind() != Time {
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
		return bigint.Bounds()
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
			return x.times(fixed(microsPerSecond/perSecond)).within(e.Type.Bounds(), timestampOutOfRange).keepingInfinity(x.as(e.Type), e.Type)
		}
		return term{}
	}
}

// makeDate defines the form that takes days since 1970, which DuckDB does not check.
func makeDate(e *Expr, args []term) term {
	if len(args) != 1 || args[0].kind() != Int32 {
		return term{}
	}
	return args[0].as(e.Type)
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

// shift defines Shift. As in DuckDB, the months come first, and each step must stay in range.
func shift(e *Expr, args []term) term {
	x, fields := args[0], args[1:]
	for i, field := range fields {
		if v, ok := field.constant(); ok && v.Int.Sign() == 0 {
			fields[i] = fixed(0)
		}
	}
	months, days, micros := fields[0], fields[1], fields[2]
	moved := x.micros().within(finiteMicros, timestampOutOfRange)
	if !months.is(0) {
		date := x.days().unless(x.days().times(fixed(microsPerDay)).outside(finiteMicros), timestampOutOfRange)
		moved = date.addMonths(months).within(finiteDays, dateOutOfRange).times(fixed(microsPerDay)).plus(x.timeOfDay())
	}
	return moved.plus(days.times(fixed(microsPerDay))).plus(micros).within(finiteMicros, timestampOutOfRange).keepingInfinity(x, e.Type)
}

func elapsed(e *Expr, args []term) term {
	return args[0].minus(args[1]).within(e.Type.Bounds(), "Conversion Error: the difference of two timestamps is out of range").
		unless(test(Or, args[0].infinite(), args[1].infinite()), "Invalid Input Error: cannot subtract infinite timestamps")
}
