package main

import (
	"fmt"
	"slices"
	"strings"
)

// This file makes the shapes that are split only with DuckDB's help, or in steps.

// computed holds forms that the kernels lack. Most have two columns, so that no look-up can serve.
var computed = forms(`
	(<.text> || <.any>::VARCHAR)
	concat_ws('/', <.text>, <.text>)
	regexp_extract(<.text> || <.text>, '[0-9]+')
	(<.text> ILIKE <.text>)
	log10(abs(<.num>::DOUBLE) + abs(<.num>::DOUBLE) + 1)
	(json_object('a', <.text>, 'b', <.int>) ->> '{a|b}')
	[<.T>, <.T>][{1|2}]
	CASE WHEN <bool> THEN lower(<.text>) || <.text> END
	time_bucket(INTERVAL {1|7|90} {SECOND|MINUTE|HOUR|DAY|MONTH}, <.stamp>{|::TIMESTAMPTZ})
	strftime(<.stamp>, '{%Y-%m|%a %H|%M:%S}')`)

func (g *generator) analystKey() output {
	if chance(g.Rand, 35) {
		return output{sql: g.expand(pick(g.Rand, computed...), g.narrow("any"), 1), signless: true}
	}
	return output{sql: g.expr("any", pick(g.Rand, 0, 0, 1)), signless: true}
}

// holistic returns an aggregate that no partial carries. Without ordered, the rows' positions repeat.
func (g *generator) holistic(ordered bool) output {
	call := aggregator("")
	if chance(g.Rand, 20) {
		call = aggregator(g.expr("bool", 1))
	}
	x, number := g.expr("any", pick(g.Rand, 0, 0, 1)), g.expr("num", pick(g.Rand, 0, 0, 1))
	fraction := g.choose("{0|1|0.5|0.25|0.99|0.3e0|[0.1, 0.5, 0.9]}")
	o := output{signless: true}
	switch n := g.IntN(100); {
	case n < 15:
		o.sql = call.of("median", pick(g.Rand, number, number, x))
	case n < 30:
		o.sql = call.of("quantile_cont", number+", "+fraction)
	case n < 45:
		o.sql = call.of("quantile_disc", x+", "+fraction)
	case n < 53 && ordered:
		o.sql = call.of("mode", x)
	case n < 63:
		o.sql = call.of(g.choose("{min|max}"), x+g.choose(", {1|2|5}"))
	case n < 71:
		o.sql = call.of("approx_count_distinct", pick(g.Rand, g.expr("int", 0), g.expr("text", 0)))
	case n < 79:
		text := g.expr("text", 0)
		o.sql = call.of("string_agg", fmt.Sprintf("DISTINCT %s, '; ' ORDER BY %[1]s%s", text, direction(g.Rand)))
	case n < 90:
		o.sql = call.of("count", "DISTINCT "+x)
	default:
		o.sql = call.of(g.choose("{first|last|list}"), fmt.Sprintf("%s ORDER BY %s%s, %[1]s", position, x, direction(g.Rand)))
	}
	if strings.Contains(fraction, "[") || !strings.Contains(o.sql, "quantile") { // it may be a list
		o.sql = fmt.Sprintf("replace(replace(%s::VARCHAR, '-0.0', '0.0'), '-nan', 'nan')", o.sql)
	}
	return o
}

// analystShape is shape for those kinds. Its clauses do not vary.
func (g *generator) analystShape(int) query {
	q := query{aliased: true, fixed: true}
	add := func(count int, role role, next func() output) {
		for range count {
			q.terms = append(q.terms, term{output: next(), role: role})
		}
	}
	kind := g.IntN(100)
	add(pick(g.Rand, 0, 1), conjunct, func() output { return output{sql: g.expr("bool", 1)} })
	add(1, conjunct, func() output { return output{sql: position + " <> " + g.hole([]string{"0", "1", "7", "40"})} })
	if kind < 15 {
		add(1, sortKey, func() output { return output{sql: position} })
		add(2, shown, g.analystKey)
		q.qualify = g.choose("{row_number|rank|dense_rank}() OVER ({|PARTITION BY <key>} ORDER BY <order>) {= 1|<= 2|< 6}", "<key>", g.analystKey().sql,
			"<order>", g.expr("any", 0)+direction(g.Rand)+", "+position)
		return q
	}
	add(pick(g.Rand, 0, 1, 1, 2), groupKey, g.analystKey)
	switch {
	case kind < 30:
		q.from = g.choose("(FROM t WHERE <bool> UNION ALL FROM t) t", "<bool>", g.expr("bool", 1))
	case kind < 45:
		c := pick[class](g.Rand, "text", "int")
		q.from = g.choose("{(SELECT *, unnest(<list>) AS e FROM t) t|t, unnest(<list>) u(e)}", "<list>", fmt.Sprintf("[%s, %s][:%s %% 3]", g.expr(c, 0), g.expr(c, 1), position))
		add(1, pick(g.Rand, groupKey, aggregate), func() output { return output{sql: "e"} })
		if last := &q.terms[len(q.terms)-1]; last.role == aggregate {
			last.sql = g.choose("{count|max|min}({|DISTINCT }e)")
		}
	case kind < 60 && q.has(groupKey):
		q.sets = g.choose("{ROLLUP (%s)|CUBE (%s)|GROUPING SETS ((%s), ())}")
	case kind < 75 && q.has(groupKey):
		add(2, aggregate, func() output {
			return output{sql: g.choose("{rank() OVER (ORDER BY count(*) DESC)|sum(count(*)) OVER ({|ORDER BY count(*) RANGE 2 PRECEDING})|lag(min(<i>)) OVER (ORDER BY min(<i>))}", "<i>", position)}
		})
		q.qualify = g.choose("{|dense_rank() OVER (ORDER BY count(*)) <= 2}")
	}
	add(1+g.IntN(2), aggregate, func() output { return g.holistic(q.from == "" && q.sets == "") })
	add(g.IntN(3), aggregate, func() output {
		return output{sql: g.choose("{count(*)|min(<x>)|max(<x>)|count(<x>)|sum(<i>)}", "<x>", g.analystKey().sql, "<i>", position), signless: true}
	})
	if chance(g.Rand, 40) && kind < 75 { // so that all else is tried with plain aggregates too
		q.terms = slices.DeleteFunc(q.terms, func(p term) bool { return p.role == aggregate && p.signless && p.sql != "count(*)" })
		add(1, aggregate, func() output { return output{sql: "sum(" + position + ")"} })
	}
	return q
}
