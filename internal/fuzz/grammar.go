package main

import (
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
)

// grammar holds the forms of an expression of each class, one to a line. In a form,
//
//	<int>    is an expression of a class, and <.int> a column of it
//	<num>    is of any numeric class, and <any> of any class
//	<T>      is of the form's own class, or in a condition of any one class
//	$        is a literal from the last column's values, which differs from query to query
//	{a|b}    is a choice that the shape makes
//	«a¦b»    is a choice that each query makes, and so must not change the kernel
var grammar = map[class][]string{
	"bool": forms(`
		(<.T> {=|<>|<|<=|>|>=} $)
		(<.T> {<>|<|>=|IS DISTINCT FROM|IS NOT DISTINCT FROM} $)
		(<.any> {|NOT }BETWEEN $ AND $)
		(<.any> {|NOT }IN ($, ${||, NULL|, $, $, $, $, $, $, $, $}))
		(<num> {=|<>|<|<=|>|>=|IS DISTINCT FROM} <num>)
		(<num> {<|>=|<>} «1¦2¦3¦5¦10¦-1»)
		(<T> {=|<>|<|<=|>|>=|IS NOT DISTINCT FROM} <T>)
		(<date> {<|>=|=} <stamp>)
		(<any> IS {|NOT }NULL)
		(<bool> {AND|OR} <bool>)
		(<bool> OR <bool>)
		(NOT <bool>)
		(<bool> IS {|NOT }{TRUE|FALSE})
		<num>::BOOLEAN
		(<text> {|NOT }LIKE {'a%'|'%b'|'%1%'|'_'|'a_%'|'%a%b%'|'%'|''|'__%é'|'a%0_'|'%_b'|'_本%'|'ab'})
		(<text> LIKE {'a!%%'|'%!_%'|'a!!'} ESCAPE '!')
		{prefix|suffix|contains|starts_with|ends_with}(<text>, «'a'¦'b'¦'ab'¦'é'¦'00'¦'1'¦'a key of 13 b'»)
		{prefix|suffix|contains}(<text>, {''|<.text>})
		(<.text> {|NOT }ILIKE '{a%|%B|É%|%A_B%|%KEY%|_}')
		({left|right}(<.text>, {1|2|9}) {=|<} {split_part(<.text>, '{ |a|b1|é}', {1|2|-1})|substr(<.text>, 2{|, 3})|{l|r|}trim(<.text>{|, 'a0'})})
		regexp_matches(<.text>, '{^a|[0-9]5|b+|^.?.?\z}')
		{isnan|isfinite|isinf}(<.float>)`),
	"int": forms(`
		(<int> {+|-|*|//|%} <int>)
		(<int> {+|-|*|//|%} {1|2|7|-1|-3|100|65536|4294967296})
		(<int>::{BIGINT|HUGEINT} {+|-|*} <int>)
		({-|abs|round|sign}(<int>))
		round(<int>, {-1|-2|1})
		{CAST|TRY_CAST|TRY_CAST}({<num>|<num>|<bool>} AS {TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT|UTINYINT|USMALLINT|UINTEGER|UBIGINT})
		(<date> - <date>)
		{year|month|day|quarter|dayofweek|isodow|dayofyear|week|isoyear|decade|century}({<date>|<stamp>})
		{hour|minute|second|millisecond|microsecond}({<stamp>|<stamp>|<date>})
		extract({year|month|day|dow|doy|hour} FROM {<date>|<stamp>})
		{length|strlen}(<text>)
		{ascii(<.text>)|strpos(<.text>, 'b')|TRY_CAST(<.text> AS INTEGER)}`),
	"dec": forms(`
		(<dec> {+|-|*|%} {<dec>|<int>})
		(<dec> {+|-|*} {1|0.5|0.001|-2.25})
		(1 - <dec>)
		({-|abs|round|floor|ceil|trunc}(<dec>))
		round(<dec>, {0|1|2|-1|12})
		{CAST|TRY_CAST}(<num> AS DECIMAL({4,1|9,2|18,0|18,6|30,4|38,20}))`),
	"float": forms(`
		(<float> {+|-|*|/|//|%} <num>)
		(<num> / <num>)
		(<float> {+|*|/} «0.1e0¦2.5e0¦-3e0¦1e-3»)
		({-|abs|round|floor|ceil|trunc}(<float>))
		round(<float>, {1|2|-1})
		{CAST|TRY_CAST}(<num> AS {FLOAT|DOUBLE})
		{epoch(<.stamp>)|sqrt(abs(<.num>))|TRY_CAST(<.text> AS DOUBLE)}`),
	"date": forms(`
		(<date> {+|-} {«1¦30¦365¦1000»|<int>::INTEGER})
		{CAST|TRY_CAST}(<stamp> AS DATE)
		{last_day(<.date>)|TRY_CAST(<.text> AS DATE)}`),
	"stamp": forms(`
		date_trunc('{year|quarter|month|week|day|hour|minute|second|millisecond|decade}', {<date>|<stamp>})
		({<date>|<stamp>} {+|-} INTERVAL {1|13|90} {YEAR|MONTH|DAY|HOUR|SECOND})
		(<stamp> + INTERVAL '1 month -2 days 3 microseconds')
		{CAST|TRY_CAST}(<date> AS TIMESTAMP)`),
	"text": forms(`
		{lower|upper|trim|reverse|md5}(<.text>)
		{substr(<.text>, {1|2|-3}, {1|4})|left(<.text>, 2)|replace(<.text>, 'a', 'é')|concat(<.text>, '!')}
		regexp_extract(<.text>, '[0-9].')
		strftime({<.date>|<.stamp>}, '{%Y-%m|%a|%H}')
		<.any>::VARCHAR
		CASE WHEN <bool> THEN 'yes' {ELSE 'no' |ELSE <.text> |}END`),
}

// anyClass holds the forms that every class has.
var anyClass = forms(`
	CASE WHEN <bool> THEN <T> {|ELSE <T> |WHEN <bool> THEN <T> ELSE <T> }END
	{coalesce|coalesce|least|greatest|nullif}({<T>, <T>|<.T>, $})
	{coalesce|least|greatest}(<T>, <T>, <T>)`)

func forms(lines string) []string {
	return each.Of(strings.Split(strings.TrimSpace(lines), "\n"), strings.TrimSpace)
}

var (
	choicePattern  = regexp.MustCompile(`\{[^{}]*\}`)
	operandPattern = regexp.MustCompile(`<\.?[a-zA-Z]+>|\$|«`)
	holePattern    = regexp.MustCompile(`«[^»]*»`)
)

// generator makes expressions over a schema. They may not bind, or have a value in every row.
type generator struct {
	*rand.Rand
	schema
	holes, references int
	// With joins, the schema has the columns of all the tables so far. These are the first's, and each one's positions.
	own       []column
	positions []string
}

func (g *generator) narrow(c class) class {
	switch c {
	case "num":
		return pick[class](g.Rand, "int", "int", "dec", "float")
	case "any":
		return pick(g.Rand, g.columns...).class
	}
	return c
}

func (g *generator) column(c class) column {
	if c == "int" && chance(g.Rand, 15) {
		name := position
		if g.hive && chance(g.Rand, 70) {
			name = partition
		}
		return column{name: name, sqlType: sqlType{name: "INTEGER", nth: "%s"}, count: 4}
	}
	return pick(g.Rand, slices.DeleteFunc(slices.Clone(g.columns), func(col column) bool { return col.class != c })...)
}

// expr returns an expression of a class, with operators nested up to a depth.
func (g *generator) expr(c class, depth int) string {
	if c = g.narrow(c); c == "bool" && depth >= 0 && chance(g.Rand, 85) {
		return g.expand(pick(g.Rand, grammar[c]...), g.narrow("any"), depth)
	}
	switch {
	case depth <= 0 || c == "other":
		return g.column(c).name
	case chance(g.Rand, 20):
		return g.expand(pick(g.Rand, anyClass...), c, depth)
	}
	return g.expand(pick(g.Rand, grammar[c]...), c, depth)
}

// choose makes the shape's choices in a form, and then replaces some words, which come in pairs.
func (g *generator) choose(form string, words ...string) string {
	for choicePattern.MatchString(form) {
		form = choicePattern.ReplaceAllStringFunc(form, func(choices string) string {
			return pick(g.Rand, strings.Split(choices[1:len(choices)-1], "|")...)
		})
	}
	return strings.NewReplacer(words...).Replace(form)
}

func (g *generator) expand(form string, own class, depth int) string {
	var last column
	return operandPattern.ReplaceAllStringFunc(g.choose(form), func(operand string) string {
		name, plain := strings.CutPrefix(strings.Trim(operand, "<>"), ".")
		c := class(name)
		switch name {
		case "$":
			return g.literal(last)
		case "«":
			return g.opening()
		case "T":
			c = own
		}
		if plain {
			last = g.column(g.narrow(c))
			return last.name
		}
		return g.expr(c, depth-1-g.IntN(2))
	})
}

// opening starts a hole with a number of its own, so that no two are always filled alike.
func (g *generator) opening() string {
	g.holes++
	return fmt.Sprintf("«%d¦", g.holes)
}

func (g *generator) hole(choices []string) string {
	return g.opening() + strings.Join(choices, "¦") + "»"
}

// literal returns a hole for a column's values. A wild value is fixed, as it may widen the kernel.
func (g *generator) literal(c column) string {
	choices := c.tame
	if c.values == nil {
		choices = each.Of(make([]int, 12), func(int) string { return fmt.Sprintf(c.nth, fmt.Sprint(g.IntN(c.count+1)%max(c.room, 4), "::BIGINT")) })
	} else if chance(g.Rand, 30) {
		choices = []string{pick(g.Rand, c.values...)}
	}
	return fmt.Sprintf("(%s)::%s", g.hole(choices), c.sqlType.name)
}

// fill makes a query's choices. They depend on the hole and the salt alone, so an expression is the
// same wherever it is repeated.
func fill(sql string, salt uint64) string {
	return holePattern.ReplaceAllStringFunc(sql, func(hole string) string {
		parts := strings.Split(strings.Trim(hole, "«»"), "¦")
		hash := fnv.New64a()
		hash.Write([]byte(parts[0]))
		return pick(rand.New(rand.NewPCG(salt, hash.Sum64())), parts[1:]...)
	})
}
