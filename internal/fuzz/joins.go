package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// side is a further table. It has the first one's columns and their recipes, so that keys find partners.
type side struct {
	name string
	rows int
}

func newSides(r *rand.Rand, rows int) []side {
	return []side{
		{"u", pick(r, r.IntN(4), 1+r.IntN(12), 5+r.IntN(40), 5+r.IntN(40))},
		{"w", pick(r, 10+r.IntN(60), 1+rows/2, rows+r.IntN(50), 200+r.IntN(100), 2000+r.IntN(500))},
	}
}

// maxTuples bounds the rows that a query's joins are expected to give.
const maxTuples = 20000

// reference is one use of a table. Its columns have a prefix.
type reference struct {
	prefix, sql string
	rows        int
	columns     []column
}

// refer returns a new reference to some table, or to a subquery with the same columns. It may be grouped by a column.
func (g *generator) refer(key string) reference {
	g.references++
	s := pick(g.Rand, g.sides[0], g.sides[0], g.sides[1], g.sides[1], g.sides[1], side{"t", g.rows})
	ref := reference{prefix: fmt.Sprintf("r%d_", g.references), rows: s.rows}
	for _, c := range g.own {
		c.name = ref.prefix + c.name
		ref.columns = append(ref.columns, c)
	}
	all := "‹" + ref.prefix + "›"
	some := g.hole(each.Of(make([]int, 8), func(int) string { return fmt.Sprint(g.IntN(s.rows + 1)) }))
	filter := position + g.choose(" {<>|<>|>=|<|% 3 <> 1 AND id <>} ") + some
	switch n := g.IntN(100); {
	case n < 35:
		ref.sql = fmt.Sprintf("SELECT %s FROM %s", all, s.name)
	case n < 75:
		ref.sql = fmt.Sprintf("SELECT %s FROM %s WHERE %s", all, s.name, filter)
	case n < 88:
		ref.sql = fmt.Sprintf("SELECT %s FROM %s WHERE %s GROUP BY %s", "‹max"+ref.prefix+"›", s.name, filter, key)
	case n < 94:
		ref.sql = fmt.Sprintf("SELECT %s FROM %s ORDER BY id DESC LIMIT 1 + %s", all, s.name, some)
	default:
		ref.sql = fmt.Sprintf("SELECT %s FROM (FROM %s UNION ALL SELECT * REPLACE (-1 - id AS id) FROM %[2]s WHERE id < 3)", all, s.name)
	}
	ref.sql = "(" + ref.sql + ")"
	return ref
}

// selectionPattern matches what stands for a reference's columns: a function to apply to each, if any, and their prefix.
var selectionPattern = regexp.MustCompile(`‹(max)?(r\d+_)›`)

// selectUsed gives each reference the columns that a query uses, since any other would only add to the time for binding.
func selectUsed(sql string) string {
	return selectionPattern.ReplaceAllStringFunc(sql, func(selection string) string {
		found := selectionPattern.FindStringSubmatch(selection)
		function, prefix := found[1], found[2]
		names := append(regexp.MustCompile(prefix+`[a-z]+_\d`).FindAllString(sql, -1), prefix+position)
		return sqltext.Commas(each.Of(slices.Compact(slices.Sorted(slices.Values(names))), func(name string) string {
			if function == "" {
				return strings.TrimPrefix(name, prefix) + " AS " + name
			}
			return fmt.Sprintf("%s(%s) AS %s", function, strings.TrimPrefix(name, prefix), name)
		}))
	})
}

// link is a reference and the way that it meets the rows so far.
type link struct {
	reference
	// outer and inner are the sides of the first key, and more is what follows that in the condition.
	outer, inner, more string
	// partners is how many of them a row may be expected to have.
	partners int
}

func (l link) on(g *generator) string {
	return fmt.Sprintf("(%s %s %s)%s", l.outer, g.choose("{=|=|=|=|IS NOT DISTINCT FROM}"), l.inner, l.more)
}

// link returns one with no more than so many partners for a row.
func (g *generator) link(most int) link {
	key := pick(g.Rand, g.own...)
	l := link{reference: g.refer(key.name)}
	outer := func(c column) string {
		return pick(g.Rand, slices.DeleteFunc(slices.Clone(g.columns), func(other column) bool { return !strings.HasSuffix(other.name, c.name) })...).name
	}
	l.outer, l.inner, l.partners = outer(key), l.prefix+key.name, 1+l.rows/min(key.count, max(key.nullEvery, 2)*key.count/2+1)
	switch n := g.IntN(100); {
	case n < 20 || l.partners > most:
		l.outer, l.inner, l.partners = pick(g.Rand, g.positions...)+g.choose("{| % 7| // 2| * 1000| - 5}"), l.prefix+position, 1
	case n < 30 && key.class != "other":
		l.outer = g.expr(key.class, g.IntN(2))
	}
	for chance(g.Rand, 22) {
		next := pick(g.Rand, g.own...)
		l.more += g.choose(fmt.Sprintf(" AND {(%s {=|=|IS NOT DISTINCT FROM} %s%s)|id %% 3 = %[2]sid %% 3}", outer(next), l.prefix, next.name))
	}
	if chance(g.Rand, 30) {
		before := g.columns
		g.columns = slices.Concat(before, l.columns)
		l.more += " AND " + pick(g.Rand, g.expr("bool", 1), position+g.choose(" {<>|<|>=} ")+l.prefix+position)
		g.columns = before
	}
	return l
}

// joins returns what follows FROM t, and lets later expressions use the columns that it adds.
func (g *generator) joins(most int) (sql string) {
	g.columns, g.positions = g.own, []string{position}
	tuples := max(g.rows, 1)
	for range min(pick(g.Rand, 0, 1, 1, 1, 1, 2, 2, 3), cmp.Or(most, 3)) {
		l, kind := g.link(maxTuples/tuples), g.choose("{|||||LEFT |LEFT |LEFT |RIGHT |SEMI |ANTI }")
		if sql += fmt.Sprintf(" %sJOIN %s ON %s", kind, l.sql, l.on(g)); kind != "SEMI " && kind != "ANTI " {
			g.columns, g.positions, tuples = slices.Concat(g.columns, l.columns), append(g.positions, l.prefix+position), tuples*l.partners
		}
	}
	return sql
}

// subquery returns a condition that has one.
func (g *generator) subquery() string {
	l := g.link(maxTuples / max(g.rows, 1))
	value := pick(g.Rand, g.own...).name
	return g.choose(pick(g.Rand, forms(`
		({|NOT }EXISTS (FROM @from WHERE @on))
		({|NOT }EXISTS (FROM @from WHERE @on))
		(@outer {|NOT }IN (SELECT @inner FROM @from))
		(@outer {|NOT }IN (SELECT @inner FROM @from WHERE true @more))
		(@value {|NOT }IN (SELECT @other FROM @from WHERE @on))
		(@value {<|>=|<>|=} (SELECT {min|max}(@other) FROM @from{| WHERE @on| WHERE @on}))
		(id % 3 {<|>=|=} (SELECT {count(*)|count(@other)|sum(@id)|count(DISTINCT @other) + 1} FROM @from WHERE @on))
		(@value {<|>=|<>} {ANY|ALL} (SELECT @other FROM @from{| WHERE @on}))`)...), "@from", l.sql, "@on", l.on(g), "@outer", l.outer,
		"@inner", l.inner, "@more", l.more, "@value", value, "@other", l.prefix+value, "@id", l.prefix+position)
}

// joinShape returns a shape with joins, subqueries or both.
func (g *generator) joinShape(most int) query {
	joins := g.joins(most)
	q := g.shape(most)
	if q.joins = joins; q.has(sortKey) { // the order of a join's rows is not defined, so none may tie
		for _, name := range g.positions {
			q.terms = append(q.terms, term{output: output{sql: name}, role: sortKey})
		}
	}
	for n := 0; n == 0 && joins == "" || n < cmp.Or(most, 4)-1 && chance(g.Rand, 25); n++ {
		p := term{output: output{sql: g.subquery()}, role: conjunct}
		switch k := g.IntN(100); {
		case k < 20:
			p.sql = fmt.Sprintf("(%s OR %s)", p.sql, g.expr("bool", 0))
		case k < 45 && q.has(aggregate):
			p.sql, p.role = g.choose("{count|count_if}(@)", "@", p.sql), aggregate
		case k < 45 && q.has(sortKey):
			p.role = shown
		}
		q.terms = append(q.terms, p)
	}
	return q
}
