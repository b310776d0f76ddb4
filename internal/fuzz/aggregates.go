package main

import (
	"cmp"
	"fmt"
)

// output is a column of a result, and how closely it must be DuckDB's.
type output struct {
	sql string
	// tieBroken, if not empty, is the same with its ties decided by position.
	tieBroken string
	// slack, if not empty, is the aggregate that says how far a floating-point value may be off.
	// It is never less than floor times the value's size.
	slack string
	floor float64
	// rough, if not nil, is an exact sum or mean in floating point, which cannot overflow.
	rough *output
	// signless says that 0.0 and -0.0 are equals, of which either may be chosen.
	signless bool
}

const (
	epsilon = 0x1p-52
	// closeness is the part of its natural scale by which a variance or its like may be off.
	closeness = 1e-9
)

func (g *generator) aggregate() output {
	filter := ""
	if chance(g.Rand, 15) {
		filter = g.expr("bool", 1)
	}
	call := aggregator(filter)
	operand := func(c class) string { return g.expr(c, pick(g.Rand, 0, 0, 1, 1, 2, 3)) }
	n := g.IntN(100)
	if g.sides != nil && n >= 34 && n < 60 { // these go by the order of rows, which a join's do not have
		n -= 34
	}
	switch {
	case n < 8:
		return output{sql: call.of("count", pick(g.Rand, "*", operand("any")))}
	case n < 12:
		return output{sql: call.of("count", "DISTINCT "+operand("any"))}
	case n < 18:
		return output{sql: call.of(g.choose("{bool_and|bool_or|count_if}"), operand("bool"))}
	case n < 34:
		return output{sql: call.of(g.choose("{min|max}"), operand("any")), signless: true}
	case n < 52:
		name, x := g.choose("{first|last|any_value}"), operand("any")
		return output{sql: call.of(name, x), tieBroken: call.of(name, x+" ORDER BY "+position)}
	case n < 60:
		value, by, way := operand("any"), operand("any"), pick(g.Rand, [2]string{"arg_min", "ASC"}, [2]string{"arg_max", "DESC"})
		known := aggregator(fmt.Sprintf("%s AND %s IS NOT NULL AND %s IS NOT NULL", cmp.Or(filter, "true"), value, by))
		// For some types of by, DuckDB keeps the value as a sort key, in which a zero has no sign.
		return output{sql: call.of(way[0], value+", "+by), signless: true, tieBroken: known.of("first", fmt.Sprintf("%s ORDER BY %s %s, %s", value, by, way[1], position))}
	case n < 88:
		c := g.narrow("num")
		name, x := g.choose("{sum|sum|avg}"), operand(c)
		floating := call.total(name, x+"::DOUBLE")
		if c != "float" && name == "avg" { // DuckDB has two ways to round it
			return output{sql: call.of(name, x), rough: &floating, slack: "0e0", floor: 2 * epsilon}
		}
		if c != "float" {
			return output{sql: call.of(name, x), rough: &floating}
		}
		floating.sql = call.of(name, x)
		return floating
	case n < 95:
		return call.spread(g.choose("{var_samp|var_pop|variance}"), g.choose("{|stddev_samp|stddev_pop}"), operand("num"))
	}
	return call.relation(g.choose("{covar_samp|covar_pop|corr|corr}"), operand("num"), operand("num"))
}

// aggregator makes calls with a FILTER condition, unless it is empty.
type aggregator string

func (a aggregator) of(name, arguments string) string {
	if a == "" {
		return fmt.Sprintf("%s(%s)", name, arguments)
	}
	return fmt.Sprintf("%s(%s) FILTER (%s)", name, arguments, a)
}

// total is a floating-point sum or mean. Infinities and NaN add no slack: they decide the answer.
func (a aggregator) total(name, x string) output {
	slack := fmt.Sprintf("%g * %s", epsilon, a.of("sum", fmt.Sprintf("if(isfinite(%s::DOUBLE), abs(%[1]s::DOUBLE), 0)", x)))
	if name == "sum" {
		slack += " * " + a.of("count", x)
	}
	return output{sql: a.of(name, x), slack: slack, floor: epsilon}
}

// scales returns the standard deviation of x, and how far rounding at the size of x may move its
// running mean. A covariance stands in for the variance, since it overflows without an error.
func (a aggregator) scales(x string) (deviation, drift string) {
	return fmt.Sprintf("sqrt(abs(coalesce(%s, 0)))", a.of("covar_samp", x+", "+x)),
		fmt.Sprintf("(%g * %s * sqrt(%s))", 4*epsilon, a.of("max", "abs("+x+"::DOUBLE)"), a.of("count", x))
}

// spread is a standard deviation, if one is named, and otherwise a variance.
func (a aggregator) spread(variance, root, x string) output {
	s, d := a.scales(x)
	if root != "" {
		return output{sql: a.of(root, x), slack: fmt.Sprintf("%g * %s + %s", closeness, s, d), floor: closeness}
	}
	return output{sql: a.of(variance, x), slack: fmt.Sprintf("%g * %s * %[2]s + %s * (2 * %[2]s + %[3]s)", closeness, s, d), floor: closeness}
}

// relation is a covariance or a correlation.
func (a aggregator) relation(name, x, y string) output {
	paired := aggregator(fmt.Sprintf("%s AND %s IS NOT NULL AND %s IS NOT NULL", cmp.Or(a, "true"), x, y))
	sx, dx := paired.scales(x)
	sy, dy := paired.scales(y)
	slack := fmt.Sprintf("%g * %s * %s + %s * %[3]s + %[5]s * (%[2]s + %[4]s)", closeness, sx, sy, dx, dy)
	if name == "corr" { // that of a constant has no slack
		slack = fmt.Sprintf("%g + 2 * (%s / nullif(%s, 0) + %s / nullif(%s, 0))", closeness, dx, sx, dy, sy)
	}
	return output{sql: a.of(name, x+", "+y), slack: slack, floor: closeness}
}
