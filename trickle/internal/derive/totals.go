package derive

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/trickle/internal/exact"
)

// summand is a call of an aggregate, taken apart. Its name is empty if its state cannot take back a row.
type summand struct {
	name      string
	arguments []*expr
	filter    *expr
}

// synonyms has the other names of the aggregates that totals keeps.
var synonyms = map[string]string{"mean": "avg", "variance": "var_samp", "stddev": "stddev_samp", "count_star": "count", "countif": "count_if"}

func (b *builder) summandOf(call sqlparse.Node) (s summand) {
	name := cmp.Or(synonyms[nameOf(call)], nameOf(call))
	if _, known := exact.Find(name); !known && name != "count" && name != "count_if" || call.Flag("distinct") || call.Flag("export_state") {
		return s
	}
	for _, argument := range call.List("arguments") {
		s.arguments = append(s.arguments, b.newExpr(argument.Child("expression")))
	}
	if s.name = name; call.Child("filter") != nil {
		s.filter = b.newExpr(call.Child("filter"))
	}
	return s
}

// totals keeps aggregates whose states add: counts, and sums that are never rounded. A change becomes a partial, with a
// row for each group and weight, and that is added to the stored state. A group ends when its count is zero.
type totals struct {
	*grouped
	// Each of the layers computes columns from the one before, and the first from the input.
	layers [3][]item
	// parts are the partial's aggregates. It is grouped by the second layer too, which has the buckets of doubles.
	parts []item
	// sums follow the operator's columns in the state. The first counts the rows.
	sums []item
	// results has the value of each call, given the sums.
	results []func(exact.Function) string
}

// item is a column, with the SQL that gives it.
type item struct{ id, sql string }

func (i item) String() string { return i.sql + " AS " + i.id }

func idsOfItems(items []item) []string { return each.Of(items, func(i item) string { return i.id }) }

// intern adds a column to some, unless it is among them, and returns its id.
func intern(b *builder, items *[]item, sql string) string {
	at := slices.IndexFunc(*items, func(i item) bool { return i.sql == sql })
	if at < 0 {
		at, *items = len(*items), append(*items, item{b.newID(), sql})
	}
	return (*items)[at].id
}

// newTotals returns nil unless all the calls have such states.
func newTotals(b *builder, g *grouped, input string) (*totals, error) {
	var firsts []string
	for _, call := range g.calls {
		s := g.summands[call.id]
		if s.name == "" {
			return nil, nil
		}
		firsts = append(firsts, plus(each.Of(s.arguments, (*expr).String), "NULL")[0])
	}
	fields, err := b.Scope.Describe(b.ctx, selectFrom(firsts, input))
	if err != nil {
		return nil, err
	}
	t, without := &totals{grouped: g}, g.state
	t.count(b, "*")
	for i, call := range g.calls {
		result := t.add(b, g.summands[call.id], fields[i].Type, g.state.types[len(g.keys)+i])
		if result == nil {
			g.state = without
			return nil, nil
		}
		t.results = append(t.results, result)
	}
	return t, nil
}

// add gives the state the sums that a call needs, whose first argument and whose result have some types.
// It returns nil if there are none such.
func (t *totals) add(b *builder, s summand, argumentType, resultType string) func(exact.Function) string {
	values := each.Of(s.arguments, (*expr).String)
	var conditions []string
	if s.filter != nil {
		conditions = append(conditions, s.filter.sql)
	}
	if len(values) == 2 {
		conditions = append(conditions, values[0]+" IS NOT NULL", values[1]+" IS NOT NULL")
	}
	argument := func(value string) string {
		if conditions != nil {
			value = "CASE WHEN " + strings.Join(conditions, " AND ") + " THEN " + value + " END"
		}
		return intern(b, &t.layers[0], value)
	}
	unless := func(count string, least int64, value func(exact.Function) string) func(exact.Function) string {
		return func(f exact.Function) string {
			return fmt.Sprintf("CASE WHEN %s >= %d THEN %s END", count, least, value(f))
		}
	}
	if s.name == "count" {
		count := t.sums[0].id
		if len(values)+len(conditions) > 0 {
			count = t.count(b, argument(plus(values, "1")[0]))
		}
		return func(exact.Function) string { return count }
	}
	if s.name == "count_if" {
		s.name, values[0], argumentType = "sum", "CAST(CAST("+values[0]+" AS BOOLEAN) AS INTEGER)", "INTEGER"
	}
	sumType := exactSumType(argumentType)
	if sumType != "" && (s.name == "sum" || s.name == "avg") {
		x := argument(values[0])
		count, sum := t.count(b, x), t.sum(b, sumType, exact.Part{Aggregate: "sum(" + x + ")"})
		if s.name == "sum" {
			return unless(count, 1, func(exact.Function) string { return sum })
		}
		return unless(count, 1, func(f exact.Function) string { return f.Mean(count, sum) })
	}
	if resultType != "DOUBLE" {
		return nil
	}
	var factors []exact.Factor
	var count string
	for _, value := range values {
		x := argument("CAST(" + value + " AS DOUBLE)")
		bucket := intern(b, &t.layers[1], exact.Bucket(x))
		factors, count = append(factors, exact.Factor{Bucket: bucket, Mantissa: intern(b, &t.layers[2], exact.Mantissa(x, bucket))}), t.count(b, x)
	}
	statistic, _ := exact.Find(s.name)
	sums := each.Of(statistic.Sums, func(arguments []int) string {
		return t.sum(b, "VARCHAR", exact.Parts(each.Of(arguments, func(i int) exact.Factor { return factors[i] })...)...)
	})
	return unless(count, statistic.Least, func(f exact.Function) string { return f.Statistic(s.name, count, sums) })
}

// exactSumType returns the type that holds a sum of integers or decimals, or nothing for other values.
func exactSumType(sqlType string) string {
	if _, scale, isDecimal := strings.Cut(sqlType, ","); isDecimal {
		return "DECIMAL(38," + scale
	}
	if strings.HasSuffix(sqlType, "INT") && sqlType != "UHUGEINT" || strings.HasSuffix(sqlType, "INTEGER") {
		return "DECIMAL(38,0)"
	}
	return ""
}

func (t *totals) count(b *builder, counted string) string {
	return t.sum(b, "BIGINT", exact.Part{Aggregate: "count(" + counted + ")"})
}

// sum gives the state a column, unless it has it, and returns its id. One of text is as in the package exact.
func (t *totals) sum(b *builder, sqlType string, parts ...exact.Part) string {
	terms := each.Of(parts, func(p exact.Part) string {
		signed := intern(b, &t.parts, p.Aggregate) + " * " + weight
		if p.Ending == "" {
			return "CAST(" + signed + " AS " + sqlType + ")"
		}
		return "(" + signed + ") || " + p.Ending
	})
	if sqlType == "VARCHAR" {
		terms[0] = "concat_ws(' ', " + list(terms) + ")"
	}
	id := intern(b, &t.sums, terms[0])
	if !slices.Contains(t.state.ids, id) {
		_ = t.state.add(id, duck.Field{Type: sqlType}) // a lake stores all three types
	}
	return id
}

// partial aggregates rows, or with signed a Z-set.
func (t *totals) partial(from string, signed bool) string {
	keys := t.keys
	if signed {
		keys = plus(keys, weight)
	}
	carried := keys
	for _, layer := range t.layers {
		if len(layer) > 0 {
			from, carried = selectFrom(plus(carried, each.Of(layer, item.String)...), from), plus(carried, idsOfItems(layer)...)
		}
	}
	keys = plus(keys, idsOfItems(t.layers[1])...)
	return selectFrom(plus(keys, each.Of(t.parts, item.String)...), from+groupClause(keys))
}

// added returns the aggregates that add up the state's sums.
func (t *totals) added(f exact.Function) []string {
	return each.Of(t.sums, func(s item) string {
		if sqlType := t.state.types[slices.Index(t.state.ids, s.id)]; sqlType != "VARCHAR" {
			return fmt.Sprintf("CAST(coalesce(sum(%s), 0) AS %s) AS %[1]s", s.id, sqlType)
		}
		return f.Total(s.id) + " AS " + s.id
	})
}

// finished returns a row of the state table, given its keys and sums.
func (t *totals) finished(f exact.Function) []string {
	results := each.Of(t.results, func(result func(exact.Function) string) string { return result(f) })
	return t.state.storing(slices.Concat(t.keys, results, idsOfItems(t.sums)))
}

func (t *totals) recompute(e *evaluation, input string) heldRows {
	partial := weighted([]string{"*"}, "1", e.split(t.partial(input, false)))
	terms := selectFrom(plus(t.keys, each.Of(t.sums, item.String)...), partial)
	return e.hold(t.state.ids, selectFrom(t.finished(e.Exact), selectFrom(plus(t.keys, t.added(e.Exact)...), terms+groupClause(t.keys))))
}

// fewGroups is the size of a state up to which it is quicker to group all of it with a change than to look groups up.
const fewGroups = 2048

// change adds a Z-set to the state, and returns the operator's own change.
func (t *totals) change(e *evaluation, zset string) []string {
	s, sums := &t.state, idsOfItems(t.sums)
	terms, old := selectFrom(plus(t.keys, each.Of(t.sums, item.String)...), t.partial(zset, true)), s.stored(e)
	if e.size(t.grouped) > fewGroups || e.AlwaysHint {
		h := e.hold(plus(t.keys, sums...), terms)
		terms, old = h.from, e.among(old, h, t.keys, e.large(t.grouped))
	}
	was := func(id string) string { return id + "_was" }
	outputs := slices.Concat(each.Of(address, func(c string) string { return fmt.Sprintf("max(%s) AS %[1]s", c) }), t.keys, t.added(e.Exact),
		each.Of(s.ids, func(id string) string {
			return fmt.Sprintf("any_value(CASE WHEN t.pos IS NOT NULL THEN t.%s END) AS %s", id, was(id))
		}))
	groups := selectFrom(outputs, "("+old+" UNION ALL BY NAME "+terms+") t"+groupClause(t.keys)+" HAVING count(*) > count(t.pos)")
	alive := sums[0] + " > 0"
	if len(t.keys) == 0 {
		alive = "true"
	}
	differs := strings.Join(each.Of(sums, func(id string) string { return id + " <> " + was(id) }), " OR ")
	former := each.Of(t.columns(), was)
	changes := e.hold(slices.Concat(address, s.ids, []string{"alive"}, former), selectFrom(slices.Concat(address, t.finished(e.Exact), []string{alive}, former),
		fmt.Sprintf("%s WHERE CASE WHEN pos IS NULL THEN %s ELSE %s END", groups, alive, differs)))
	if e.apply(e.States[s.number], changes); changes.Count == 0 {
		return nil
	}
	formerly := each.Of(t.columns(), func(id string) string { return was(id) + " AS " + id })
	return []string{weighted(formerly, "-1", changes.from+" WHERE pos IS NOT NULL"), weighted(s.loading(t.columns()), "1", changes.from+" WHERE alive")}
}
