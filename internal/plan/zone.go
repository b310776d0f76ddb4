package plan

import (
	"math/big"
	"slices"
	"strings"
)

// Zone is a table of a time zone's transitions over some range of instants, in microseconds. Its calendar is the Gregorian.
type Zone struct {
	// Offsets has the one at the start, and then that from each of Transitions on.
	Offsets, Transitions []int64
}

// MaxTransitions bounds a Zone, since a kernel compares each row with all of them.
const MaxTransitions = 64

// ZoneRange holds the instants for which a Zone may be asked: from 1970 to 2100.
var ZoneRange = Between(0, 4_102_444_800*microsPerSecond)

// local returns the TIMESTAMP that the zone's clocks show at an instant.
func (z *Zone) local(instant *Expr) *Expr {
	args := []*Expr{instant, number(z.Offsets[0], bigint)}
	for i, at := range z.Transitions {
		args = append(args, number(at, bigint), number(z.Offsets[i+1], bigint))
	}
	return Apply(Local, Type{Kind: Timestamp}, args...)
}

// localTime defines Local.
func localTime(e *Expr, args []term) term {
	instant, offset := args[0].as(bigint), args[1]
	for rest := args[2:]; len(rest) > 0; rest = rest[2:] {
		offset = apply(Case, bigint, test(GreaterEqual, instant, rest[0]), rest[1], offset)
	}
	return instant.plus(offset).as(e.Type)
}

// steps defines Steps.
func steps(_ *Expr, args []term) term { return args[0].floor(fixedBig(args[1].expr.Value.Int)) }

// localParts holds the functions of a TIMESTAMPTZ that are the same function of its local time, with the unit that each looks at.
var localParts = map[string]int64{
	"year": microsPerDay, "quarter": microsPerDay, "month": microsPerDay, "week": microsPerDay, "day": microsPerDay, "dayofweek": microsPerDay,
	"isodow": microsPerDay, "dayofyear": microsPerDay, "isoyear": microsPerDay, "dayname": microsPerDay, "monthname": microsPerDay,
	"hour": microsPerHour, "minute": microsPerMinute, "second": microsPerSecond,
}

// part returns the name among localParts of what a call takes from its last operand, or nothing.
func (e *Expr) part() string {
	name := e.Name
	if e.calls(2, "date_part", "datepart") && e.Args[0].known() && e.Args[0].Type.Kind == Varchar {
		name = strings.ToLower(e.Args[0].Value.Text)
	} else if e.Op != Call || len(e.Args) != 1 {
		return ""
	}
	for _, other := range []string{synonyms[name], map[string]string{"dow": "dayofweek", "doy": "dayofyear"}[name], name} {
		if localParts[other] > 0 {
			return other
		}
	}
	return ""
}

// zoneName returns the zone of AT TIME ZONE, if the node applies that to a column of instants.
func (e *Expr) zoneName() (name string, named bool) {
	if !e.calls(2, "timezone") || !e.Args[0].known() || e.Args[1].Op != ColumnRef || e.Args[1].Type.Kind != TimestampTZ {
		return "", false
	}
	return e.Args[0].Value.Text, e.Args[0].Value.Text != ""
}

// inLocalTime returns an expression of a column of instants with as much as can be in terms of their local time.
func (e *Expr) inLocalTime(zone func(name string) *Zone) *Expr {
	return e.Rewrite(func(e *Expr) *Expr {
		if len(e.Args) == 0 {
			return nil
		}
		instant := e.Args[len(e.Args)-1]
		name, named := e.zoneName()
		casts := e.Op == Cast && e.Type.temporal()
		if instant.Op != ColumnRef || !named && !casts && e.part() == "" || zone(name) == nil {
			return nil
		}
		local := zone(name).local(instant)
		if named || casts {
			return local.As(e.Type)
		}
		return (&Expr{Op: Call, Type: e.Type, Name: e.part(), Args: []*Expr{local}}).Simplify()
	})
}

func gcd(a, b int64) int64 { return new(big.Int).GCD(nil, nil, big.NewInt(a), big.NewInt(b)).Int64() }

// step returns a number such that an expression of one column of times is the same from each multiple of it to the
// next. It is 0 for a constant.
func (e *Expr) step(zone func(name string) *Zone) (step int64) {
	if e.Op == ColumnRef {
		return 1
	}
	for i, arg := range e.Args {
		name, named := arg.zoneName()
		own := e.unitOf(i)
		switch {
		case own == 1 || !named && arg.Op != ColumnRef:
			own = arg.step(zone)
		case !named && (arg.Type.Kind == Timestamp || e.Op == Bucket):
		case zone(name) == nil:
			own = 1
		default:
			for _, micros := range slices.Concat(zone(name).Offsets, zone(name).Transitions) {
				own = gcd(own, micros)
			}
		}
		step = gcd(step, own)
	}
	return step
}

// unitOf returns the finest unit of local time that the node takes from an operand, or 1.
func (e *Expr) unitOf(operand int) int64 {
	for i, other := range e.Args {
		if i != operand && !other.known() {
			return 1
		}
	}
	switch {
	case e.part() != "":
		return localParts[e.part()]
	case e.Op == Cast && e.Type.Kind == Date:
		return microsPerDay
	case e.Op == Bucket:
		return e.Granule()
	case e.calls(2, "strftime"):
		return unitOfFormat(e.Args[1-operand].Value.Text)
	case e.calls(2, "date_trunc", "datetrunc"):
		if u, known := unitNamed(term{expr: e.Args[0]}); known && u.micros > 0 {
			return u.micros
		} else if known {
			return microsPerDay
		}
	case e.calls(2, "time_bucket") && e.Args[0].Value.Span.Months > 0:
		return microsPerDay
	}
	return 1
}

// unitOfFormat returns the finest unit that a format of strftime shows.
func unitOfFormat(format string) int64 {
	unit := int64(microsPerDay)
	for {
		_, rest, found := strings.Cut(format, "%")
		if rest = strings.TrimPrefix(rest, "-"); !found || rest == "" {
			return unit
		}
		switch format = rest[1:]; {
		case strings.ContainsAny(rest[:1], "aAbBdGhjmuUVwWxyY%"):
		case strings.ContainsAny(rest[:1], "HIp"):
			unit = min(unit, microsPerHour)
		case rest[0] == 'M':
			unit = min(unit, microsPerMinute)
		default:
			return 1
		}
	}
}

// bucketOrigin is the Monday, 2000-01-03, from which time_bucket counts in UTC.
const bucketOrigin = 10_959 * microsPerDay

// asBucket turns time_bucket of a constant width without months into a Bucket.
func asBucket(e *Expr) *Expr {
	const mostDays = 1 << 20
	if !e.calls(2, "time_bucket") || !e.Args[0].known() || e.Type.Kind != Timestamp && e.Type.Kind != TimestampTZ {
		return nil
	}
	s := e.Args[0].Value.Span
	if s.Months != 0 || s.Days < 0 || s.Days > mostDays || s.Micros < 0 || s.Micros > mostDays*microsPerDay || (s.Days == 0) == (s.Micros == 0) {
		return nil
	}
	return Apply(Bucket, e.Type, e.Args[1], number(s.Days*microsPerDay+s.Micros, bigint))
}

// bucket defines Bucket.
func bucket(e *Expr, args []term) term {
	x, width := args[0], args[1].expr.Value.Int.Int64()
	origin := bucketOrigin % width
	start := x.add(-origin).floor(fixed(width)).times(fixed(width)).add(origin)
	return start.within(finiteMicros, timestampOutOfRange).keepingInfinity(x, e.Type)
}
