package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// role is what a term does in its query.
type role int

const (
	conjunct role = iota
	groupKey
	aggregate
	// A sortKey orders rows, and a shown term is only output with them.
	sortKey
	shown
)

// term is an expression of a query. Any may be left out, and the rest are still a query.
type term struct {
	output
	role role
	// direction follows a sortKey.
	direction string
	// The rest is for the host, and changes from query to query: the term's place in the order of
	// groups (or 0), and formats for conditions on it in HAVING and outside the query.
	rank          int
	having, outer string
}

// query is a statement. Its shape, which decides the kernel, is its terms' expressions and roles
// and whether it ranks or sorts.
type query struct {
	terms             []term
	distinct, aliased bool
	// joins follows FROM t.
	joins, limit string
	// from, unless it is empty, stands for t. sets is a format for the keys in GROUP BY, and qualify a condition.
	from, sets, qualify string
	// fixed says that only the literals vary.
	fixed bool
	// wrapper is a format for the statement around the query, or empty.
	wrapper string
	salt    uint64
}

// view is the wrapper that needs a statement of its own.
const view = "CREATE OR REPLACE VIEW v AS %s"

func direction(r *rand.Rand) string {
	return pick(r, "", " DESC") + pick(r, "", "", " NULLS FIRST", " NULLS LAST")
}

// shape returns a query without the clauses that vary adds.
func (g *generator) shape(most int) query {
	q := query{aliased: chance(g.Rand, 70)}
	add := func(count int, role role, next func() output) {
		for range min(count, cmp.Or(most, count)) {
			q.terms = append(q.terms, term{output: next(), role: role, direction: direction(g.Rand)})
		}
	}
	key := func() output { return output{sql: g.expr("any", pick(g.Rand, 0, 0, 1, 2)), signless: true} }
	switch n := g.IntN(100); {
	case n < 20:
		add(4+g.IntN(7), aggregate, g.aggregate)
	case n < 70:
		add(pick(g.Rand, 1, 1, 2, 2, 3, 5), groupKey, key)
		add(3+g.IntN(6), aggregate, g.aggregate)
	case n < 77:
		q.distinct = true
		add(2+g.IntN(4), groupKey, key)
	default:
		if n < 92 {
			q.limit = " LIMIT 3"
		}
		add(1+g.IntN(4), sortKey, key)
		add(2+g.IntN(5), shown, func() output { return output{sql: g.expr("any", pick(g.Rand, 0, 0, 2))} })
		add(1, shown, func() output { return output{sql: position} })
	}
	add(pick(g.Rand, 0, 1, 1, 2), conjunct, func() output { return output{sql: g.expr("bool", 2)} })
	if q.has(groupKey) && chance(g.Rand, 25) {
		return q // groups have clauses enough to vary without a literal
	}
	add(1, conjunct, func() output {
		rows := each.Of(make([]int, 40), func(int) string { return fmt.Sprint(g.IntN(g.rows + 1)) })
		return output{sql: position + g.choose(" {<>|<>|>=|<} ") + g.hole(rows)}
	})
	return q
}

func (q query) has(roles ...role) bool {
	return slices.ContainsFunc(q.terms, func(p term) bool { return slices.Contains(roles, p.role) })
}

// vary returns the query with other literals, and other clauses for the host.
func (q query) vary(r *rand.Rand, rows int, views bool) query {
	q.terms, q.salt = slices.Clone(q.terms), r.Uint64()
	if q.fixed {
		return q
	}
	grouped := q.has(groupKey)
	ordered := grouped && chance(r, 50)
	if chance(r, 8) {
		q.wrapper = pick(r, "WITH q AS (%s) SELECT * FROM q", "WITH q AS MATERIALIZED (%s) FROM q", "SELECT * FROM (%s) q", "FROM (FROM (%s))")
	}
	if views && chance(r, 30) {
		q.wrapper = view
	}
	if q.limit != "" || grouped && chance(r, 40) {
		q.limit = fmt.Sprint(" LIMIT ", pick(r, 1+r.IntN(5), 1+r.IntN(40), r.IntN(min(2*rows, 3000)+2)))
		if chance(r, 30) {
			q.limit += fmt.Sprint(" OFFSET ", r.IntN(pick(r, 4, rows+2)))
		}
	}
	firstAggregate := slices.IndexFunc(q.terms, func(p term) bool { return p.role == aggregate })
	condition := func() string { return pick(r, "%s IS NOT NULL", "hash(%s) %% 7 <> "+fmt.Sprint(r.IntN(7))) }
	for i := range q.terms {
		p := &q.terms[i]
		if p.role == conjunct || p.slack != "" { // nothing may turn on a value that is not exact
			continue
		}
		if ordered && chance(r, 25) {
			p.rank, p.direction = 1+r.IntN(100), direction(r)
		}
		// HAVING is bound first, so a later aggregate in it would reorder the kernel's states.
		if i <= firstAggregate && chance(r, 15) {
			p.having = condition()
		}
		if q.wrapper != "" && chance(r, 10) {
			p.outer = condition()
		}
	}
	return q
}

// outputs returns the terms that are columns of the result.
func (q query) outputs() []term {
	return slices.DeleteFunc(slices.Clone(q.terms), func(p term) bool { return p.role == conjunct })
}

// ordered reports whether the order of the result's rows is defined.
func (q query) ordered() bool {
	return q.wrapper == "" && (q.has(sortKey) || slices.ContainsFunc(q.terms, func(p term) bool { return p.rank > 0 }))
}

// wording is a way to put a query. Each adds to the one before.
type wording int

const (
	asWritten wording = iota
	// tieBroken orders tied rows by position, and tied groups by their keys.
	tieBroken
	// measured has aggregates decide their ties, and appends the slack of each inexact output.
	measured
	// lenient meets no error in a row that some conjunct rejects, or an outer condition on its key.
	lenient
)

// inner returns the query without its wrapper, and the conditions that the wrapper applies.
func (q query) inner(w wording) (sql string, outer []string) {
	var columns, slacks, where, keys, having, order []string
	ranks := map[string]int{}
	for _, p := range q.terms {
		if p.role == conjunct {
			where = append(where, p.sql)
			continue
		}
		number, e := fmt.Sprint(len(columns)+1), p.sql
		if w >= measured {
			e = cmp.Or(p.tieBroken, e)
		}
		if columns = append(columns, e); q.aliased {
			columns[len(columns)-1] += " AS o" + number
		}
		if p.slack != "" && w >= measured {
			slacks = append(slacks, "("+p.slack+")::DOUBLE")
		}
		if p.role == groupKey {
			keys = append(keys, number)
		}
		if p.role == sortKey || p.rank > 0 {
			order, ranks[number+p.direction] = append(order, number+p.direction), p.rank
		}
		if p.having != "" {
			having = append(having, fmt.Sprintf(p.having, e))
		}
		if p.outer != "" {
			outer = append(outer, fmt.Sprintf(p.outer, "#"+number))
			if w == lenient && p.role == groupKey && q.limit == "" {
				where = append(where, "("+fmt.Sprintf(p.outer, e)+")")
			}
		}
	}
	slices.SortStableFunc(order, func(a, b string) int { return ranks[a] - ranks[b] })
	if w >= tieBroken && q.has(sortKey) {
		order = append(order, position)
	} else if w >= tieBroken && (order != nil || q.limit != "") {
		order = append(order, keys...)
	}
	if w == lenient && where != nil {
		rejects := each.Of(where, func(c string) string { return "TRY(" + c + " IS NOT TRUE)" })
		where = []string{fmt.Sprintf("CASE WHEN %s THEN false ELSE %s END", strings.Join(rejects, " OR "), strings.Join(where, " AND "))}
	}
	if sql = "SELECT "; q.distinct {
		sql, keys = "SELECT DISTINCT ", nil
	}
	if q.sets != "" && keys != nil {
		keys = []string{fmt.Sprintf(q.sets, sqltext.Commas(keys))}
	}
	sql += sqltext.Commas(append(columns, slacks...)) + " FROM " + cmp.Or(q.from, "t") + q.joins + clause("WHERE", where, " AND ") + clause("GROUP BY", keys, ", ") +
		clause("HAVING", having, " AND ") + clause("QUALIFY", slices.DeleteFunc([]string{q.qualify}, func(s string) bool { return s == "" }), "") + clause("ORDER BY", order, ", ") + q.limit
	return selectUsed(fill(sql, q.salt)), outer
}

func clause(keyword string, items []string, separator string) string {
	if len(items) == 0 {
		return ""
	}
	return " " + keyword + " " + strings.Join(items, separator)
}

// statements returns the query, after any statement that must come first.
func (q query) statements(w wording) []string {
	sql, outer := q.inner(w)
	switch where := clause("WHERE", outer, " AND "); q.wrapper {
	case "":
		return []string{sql}
	case view:
		return []string{fmt.Sprintf(view, sql), "FROM v" + where}
	default:
		return []string{fmt.Sprintf(q.wrapper, sql) + where}
	}
}

func (q query) sql(w wording) string { return strings.Join(q.statements(w), "; ") }

// with returns the query with some terms in place of its own, or false if they make none.
func (q query) with(terms ...term) (query, bool) {
	q.terms = terms
	return q, q.has(groupKey, aggregate, sortKey)
}

// bare returns the query without the clauses that only the host applies.
func (q query) bare() query {
	q.terms = each.Of(q.terms, func(p term) term { return term{output: p.output, role: p.role, direction: p.direction} })
	if q.wrapper = ""; !q.has(sortKey) {
		q.limit = ""
	}
	return q
}

// roughly returns the query with its exact sums and means in floating point.
func (q query) roughly() query {
	q.terms = each.Of(q.terms, func(p term) term {
		if p.rough != nil {
			p.output = *p.rough
		}
		return p
	})
	return q
}
