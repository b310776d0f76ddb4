package plan

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
)

// Definition is a function written out in simpler operators, which is how a device evaluates it.
// Its bounds, the integer types that it needs and the checks that it can do without all follow from
// theirs. The host never sees one: it calls DuckDB's own function.
type Definition struct {
	Body *Expr
	// Strict says that the function is NULL whenever an operand is, whatever Body gives. An
	// operand's error always counts.
	Strict bool

	bounds  Bounds
	mayFail bool
}

// The operators that occur only in definitions. Arithmetic there takes any exact values as the
// integers that hold them.
const (
	// Fixed is an integer Value that belongs to the function, so a kernel may have it in its source.
	Fixed Op = "fixed"
	// FloorQuotient and FloorRemainder divide by a positive Fixed, rounding down.
	FloorQuotient  Op = "floor quotient"
	FloorRemainder Op = "floor remainder"
	// Assume is its first operand, which lies between the other two.
	Assume Op = "assume"
	// Guard is its first operand, but fails with the message Name where its second is true.
	Guard Op = "guard"
	// Native calls the kernels' function Name, which never fails.
	Native Op = "native"
)

// definer writes out a call. Whether it does so, or returns the zero term, must not depend on the
// operands' bounds.
type definer func(e *Expr, args []term) term

// functions holds DuckDB's functions that a device evaluates, by their usual names.
var functions = map[string]definer{
	"abs": absolute, "sign": sign, "sqrt": squareRoot, "least": extreme(Less), "greatest": extreme(Greater),
	"round": rounding(term.nearest, "round_away"), "trunc": rounding(term.over, "round_to_zero"),
	"floor": rounding(term.floor, "round_down"), "ceil": rounding(term.ceiling, "round_up"),
	"isnan": classify("is_nan", nil), "isinf": classify("is_infinite", term.infinite),
	"isfinite": classify("is_finite", func(x term) term { return test(Not, x.infinite()) }),

	"year": datePart(term.year), "month": datePart(term.month), "day": datePart(term.day),
	"quarter": datePart(term.quarter), "dayofyear": datePart(term.dayOfYear),
	"dayofweek": datePart(term.dayOfWeek), "isodow": datePart(term.isoDay),
	"week": datePart(term.week), "isoyear": datePart(term.isoYear), "yearweek": datePart(term.yearWeek),
	"decade": datePart(years(10)), "century": datePart(ordinalYears(100)), "millennium": datePart(ordinalYears(1000)),
	"era": datePart(term.era), "last_day": datePart(term.lastDay),
	"hour": timePart(0, microsPerHour), "minute": timePart(microsPerHour, microsPerMinute),
	"second": timePart(microsPerMinute, microsPerSecond), "millisecond": timePart(microsPerMinute, 1000),
	"microsecond": timePart(microsPerMinute, 1),
	"epoch":       epoch, "epoch_ms": epochIn(1e3), "epoch_us": epochIn(1e6), "epoch_ns": epochIn(1e9),
	"date_trunc": dateTrunc, "date_diff": dateDiff, "make_date": makeDate,

	"like_escape": like, "not_like_escape": negated(like), "~~*": ilike, "!~~*": negated(ilike),
	"starts_with": search("starts_with"), "ends_with": search("ends_with"), "contains": search("contains"),
	"length": measure("characters", Varchar), "strlen": measure("size_of", Varchar), "octet_length": measure("size_of", Blob),
}

var synonyms = map[string]string{
	"@": "abs", "ceiling": "ceil", "dayofmonth": "day", "weekday": "dayofweek", "weekofyear": "week",
	"datetrunc": "date_trunc", "datediff": "date_diff", "~~": "like_escape", "!~~": "not_like_escape",
	"prefix": "starts_with", "^@": "starts_with", "suffix": "ends_with",
	"len": "length", "char_length": "length", "character_length": "length",
}

func (e *Expr) definer() definer {
	switch {
	case e.Op == Call && synonyms[e.Name] != "":
		return functions[synonyms[e.Name]]
	case e.Op == Call:
		return functions[e.Name]
	case e.Op == Shift:
		return shift
	case e.Op == Elapsed:
		return elapsed
	case e.Op == Bucket:
		return bucket
	case e.Op == Pile:
		return pile
	case e.Op == Sketch:
		return sketch
	case e.Op == Magnitude:
		return magnitude
	case e.Op == Local:
		return localTime
	case e.Op == Steps:
		return steps
	case (e.Op == Cast || e.Op == TryCast) && e.Args[0].Type.Infinity() != 0:
		return castTime
	}
	return nil
}

// Define returns the definition of this node for operands within some bounds, or nil if it is an
// operator that needs none or a function that has none.
func (e *Expr) Define(args []Bounds) *Definition {
	define := e.definer()
	if define == nil || !e.Type.Portable() || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !arg.Type.Portable() }) {
		return nil
	}
	terms := make([]term, len(args))
	for i, bounds := range args {
		terms[i] = term{expr: e.Args[i], Bounds: bounds}
	}
	body := define(e, terms)
	if body.expr == nil {
		return nil
	}
	strict := !body.skipsNulls
	if e.Type.Exact() && body.expr.Type != e.Type {
		body = body.as(e.Type)
	}
	d := &Definition{Body: body.expr, Strict: strict, bounds: body.Bounds, mayFail: body.mayFail}
	d.bounds.Nullable = body.Nullable || d.Strict && slices.ContainsFunc(args, func(b Bounds) bool { return b.Nullable })
	return d
}

// defined reports whether the node has a definition.
func (e *Expr) defined() bool {
	return e.Define(each.Of(e.Args, func(arg *Expr) Bounds { return arg.Type.Bounds() })) != nil
}
