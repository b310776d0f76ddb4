package derive

import (
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// query builds a SELECT or a UNION. Each column of the result is an id.
func (b *builder) query(n sqlparse.Node, ctes *sqlparse.CTE) (r relation, err error) {
	distinct := n.Kind() == "SET_OPERATION_NODE" && !n.Flag("setop_all")
	for _, m := range n.List("modifiers") {
		switch {
		case m.Kind() != "DISTINCT_MODIFIER":
			return r, unsupported("ORDER BY, LIMIT or OFFSET in a subquery")
		case m.Length("distinct_on_targets") > 0:
			return r, unsupported("DISTINCT ON; write QUALIFY row_number() OVER (PARTITION BY …) = 1")
		}
		distinct = true
	}
	switch ctes = ctes.Within(n); {
	case n.Kind() == "SELECT_NODE":
		r, err = b.selection(n, ctes)
	case n.Text("setop_type") == "UNION":
		r, err = b.union(n, ctes)
	case n.Kind() == "SET_OPERATION_NODE":
		err = unsupported(strings.ReplaceAll(n.Text("setop_type"), "_", " "))
	default:
		err = unsupported("a recursive common table expression")
	}
	if distinct && err == nil {
		r.op = &grouped{input: r.op, keys: merged(r.ids())}
	}
	return r, err
}

func (b *builder) union(n sqlparse.Node, ctes *sqlparse.CTE) (r relation, err error) {
	u := &union{}
	for _, child := range n.List("children") {
		part, err := b.query(child, ctes)
		if err != nil {
			return r, err
		}
		if r.columns == nil {
			r.columns = each.Of(part.columns, func(c named) named { return named{name: c.name, value: refTo(b.newID())} })
		}
		if len(part.columns) != len(r.columns) {
			return r, unsupported("an expression that makes several columns")
		}
		u.branches = append(u.branches, branch{part.op, part.ids()})
	}
	r.op, u.ids = u, r.ids()
	return r, nil
}

// aggregates reports whether a SELECT groups its rows.
func aggregates(n sqlparse.Node) bool {
	calls := func(e sqlparse.Node) bool { return e.Has(sqlparse.IsAggregate) }
	return n.Length("group_sets") > 0 || n.Child("having") != nil || n.Text("aggregate_handling") == "FORCE_AGGREGATES" ||
		slices.ContainsFunc(n.List("select_list"), calls) || calls(n.Child("qualify"))
}

// selection builds the clauses of a SELECT, in the order in which they apply.
func (b *builder) selection(n sqlparse.Node, ctes *sqlparse.CTE) (relation, error) {
	from, err := b.from(n.Child("from_table"), ctes)
	if err != nil {
		return from, err
	}
	scope := &names{columns: from.columns}
	items, err := scope.selectList(n)
	if err != nil {
		return from, err
	}
	op, _, err := b.where(from.op, n.Child("where_clause"), scope, ctes)
	if err != nil {
		return from, err
	}
	// Grouping and windows put the ids of their results into these.
	values := each.Of(items, func(item named) sqlparse.Node { return item.value.Clone() })
	if n.Child("qualify") != nil {
		qualify, err := scope.resolve(n.Child("qualify"))
		if err != nil {
			return from, err
		}
		values = append(values, qualify)
	}
	if aggregates(n) {
		if op, err = b.groupBy(op, n, scope, items, values); err != nil {
			return from, err
		}
	}
	if op, err = b.windows(op, values); err != nil {
		return from, err
	}
	if len(values) > len(items) {
		op = filtered(op, b.newExpr(values[len(items)]))
	}
	p := &project{input: op}
	for i := range items {
		items[i] = named{name: items[i].name, value: refTo(b.output(p, values[i]))}
	}
	return relation{p, items}, nil
}

// output has a projection give a value, and returns its id.
func (b *builder) output(p *project, value sqlparse.Node) string {
	if id := idOf(value); id != "" {
		p.passed = merged(p.passed, []string{id})
		return id
	}
	return b.compute(&p.computed, value)
}

// compute adds a value to some, unless it is among them, and returns its id.
func (b *builder) compute(all *[]computed, value sqlparse.Node) string {
	if at := slices.IndexFunc(*all, func(c computed) bool { return c.node.Matches(value) }); at >= 0 {
		return (*all)[at].id
	}
	c := computed{b.newID(), b.newExpr(value)}
	c.node["alias"], *all = "", append(*all, c)
	return c.id
}

// selectList resolves the outputs of a SELECT, and adds their aliases to the names.
func (s *names) selectList(n sqlparse.Node) (items []named, err error) {
	for _, e := range n.List("select_list") {
		if e.Text("class") == "STAR" {
			expanded, err := s.star(e)
			if err != nil {
				return nil, err
			}
			items = append(items, expanded...)
			continue
		}
		item := named{name: e.Text("alias")}
		if item.value, err = s.resolve(e); err != nil {
			return nil, err
		}
		if path := e.Texts("column_names"); item.name != "" {
			s.aliases = slices.Insert(s.aliases, 0, item) // the last of a name counts
		} else if len(path) > 0 {
			item.name = path[len(path)-1]
		}
		items = append(items, item)
	}
	return items, nil
}

// star expands *, with its EXCLUDE, REPLACE and RENAME.
func (s *names) star(n sqlparse.Node) (items []named, err error) {
	table := n.Text("relation_name")
	for _, c := range s.columns {
		isThis := func(other sqlparse.Node) bool {
			return sqltext.SameName(other.Text("column"), c.name) && (other.Text("table") == "" || sqltext.SameName(other.Text("table"), c.table))
		}
		if findIn([]named{c}, table, c.name) < 0 || slices.ContainsFunc(n.List("qualified_exclude_list"), isThis) ||
			slices.ContainsFunc(n.Texts("exclude_list"), func(name string) bool { return sqltext.SameName(name, c.name) }) {
			continue
		}
		item := c
		for _, entry := range n.List("replace_list") {
			if sqltext.SameName(entry.Text("key"), c.name) {
				if item.value, err = s.resolve(entry.Child("value")); err != nil {
					return nil, err
				}
				s.aliases = append(s.aliases, named{name: c.name, value: item.value})
			}
		}
		for _, entry := range n.List("rename_list") {
			if isThis(entry.Child("key")) {
				item.name = entry.Text("value")
			}
		}
		items = append(items, item)
	}
	if items == nil || n.Flag("columns") || n.Child("expr") != nil {
		return nil, unsupported("COLUMNS, or * of a struct")
	}
	return items, nil
}

// groupKeys returns the expressions of GROUP BY.
func groupKeys(n sqlparse.Node, scope *names, items []named) (keys []sqlparse.Node, err error) {
	if n.Length("group_sets") > 1 {
		return nil, unsupported("ROLLUP, CUBE or GROUPING SETS")
	}
	if n.Text("aggregate_handling") == "FORCE_AGGREGATES" {
		for _, item := range items {
			if !item.value.Has(sqlparse.IsAggregate) && refsOf(item.value) != nil {
				keys = append(keys, item.value)
			}
		}
	}
	for _, e := range n.List("group_expressions") {
		literal := e.Child("literal")
		if at, err := strconv.Atoi(literal.Text("text")); err == nil && literal.Text("kind") == "INTEGER" && at >= 1 && at <= len(items) {
			e = items[at-1].value
		} else if e, err = scope.resolve(e); err != nil {
			return nil, err
		}
		keys = append(keys, e)
	}
	return keys, nil
}

// groupBy builds GROUP BY and HAVING, and makes some values read their results.
func (b *builder) groupBy(op operator, n sqlparse.Node, scope *names, items []named, values []sqlparse.Node) (operator, error) {
	keys, err := groupKeys(n, scope, items)
	if err != nil {
		return nil, err
	}
	input := &project{input: op, passed: op.columns()}
	g := &grouped{input: input}
	for _, key := range keys {
		g.keys = merged(g.keys, []string{b.output(input, key)})
	}
	l := &lifter{builder: b, input: input, g: g}
	for _, value := range values {
		l.lift(value, nil)
	}
	op = g
	if n.Child("having") != nil {
		having, err := scope.resolve(n.Child("having"))
		if err != nil {
			return nil, err
		}
		l.lift(having, scope.shadows(g.keys))
		op = filtered(op, b.newExpr(having))
	}
	if l.ambiguous {
		return nil, unsupported("a name in HAVING that is both an alias and a column within a key; rename the alias")
	}
	g.summands = map[string]summand{}
	for _, call := range g.calls {
		g.summands[call.id] = b.summandOf(call.node)
	}
	if g.keys == nil && g.calls == nil {
		return nil, unsupported("a grouping with neither keys nor aggregates")
	}
	return op, nil
}

// shadows returns, by id, the alias that has the name of each column but some. In HAVING, such a name means the alias.
func (s *names) shadows(except []string) map[string]sqlparse.Node {
	aliases := map[string]sqlparse.Node{}
	for _, c := range s.columns {
		if at, id := findIn(s.aliases, "", c.name), idOf(c.value); at >= 0 && id != "" && !slices.Contains(except, id) {
			aliases[id] = s.aliases[at].value
		}
	}
	return aliases
}

// lifter makes expressions of a grouping's input read its keys and aggregates instead.
type lifter struct {
	*builder
	input *project
	g     *grouped
	// ambiguous is set by an expression that is a key only if a name in it means a column, and not its alias.
	ambiguous bool
}

func (l *lifter) lift(e sqlparse.Node, aliases map[string]sqlparse.Node) {
	key := slices.IndexFunc(l.input.computed, func(c computed) bool { return c.refs != nil && c.node.Matches(e) })
	switch alias := aliases[idOf(e)]; {
	case sqlparse.IsAggregate(e):
		replace(e, refTo(l.compute(&l.g.calls, e)))
	case key >= 0:
		l.ambiguous = l.ambiguous || slices.ContainsFunc(refsOf(e), func(id string) bool { return aliases[id] != nil })
		replace(e, refTo(l.input.computed[key].id))
	case alias != nil:
		replace(e, alias)
		l.lift(e, nil)
	default:
		for _, child := range e.Children() {
			l.lift(child, aliases)
		}
	}
}

// windows builds an operator for each partitioning among some values' window functions, and makes them read its results.
func (b *builder) windows(op operator, values []sqlparse.Node) (operator, error) {
	input := &project{input: op, passed: op.columns()}
	var all []*grouped
	for _, value := range values {
		for _, call := range value.Find(sqlparse.OfClass("WINDOW")) {
			keys := merged(each.Of(call.List("partitions"), func(key sqlparse.Node) string { return b.output(input, key) }))
			if keys == nil {
				return nil, unsupported("a window without PARTITION BY")
			}
			at := slices.IndexFunc(all, func(g *grouped) bool { return len(g.keys) == len(keys) && within(keys, g.keys) })
			if at < 0 {
				at, all = len(all), append(all, &grouped{keys: keys, window: true})
			}
			replace(call, refTo(b.compute(&all[at].calls, call)))
		}
	}
	if all != nil {
		op = input
	}
	for _, g := range all {
		g.input, g.passed, op = op, op.columns(), g
	}
	return op, nil
}
