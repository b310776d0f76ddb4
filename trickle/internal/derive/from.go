package derive

import (
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// relation is an operator, with the names that a query has for its columns.
type relation struct {
	op      operator
	columns []named
}

// ids returns the ids of a SELECT's columns, in order.
func (r relation) ids() []string {
	return each.Of(r.columns, func(c named) string { return idOf(c.value) })
}

// as gives a relation the name of a table, and its first columns other names.
func (r relation) as(table string, aliases []string) relation {
	r.columns = slices.Clone(r.columns)
	for i := range r.columns {
		if r.columns[i].table = table; i < len(aliases) {
			r.columns[i].name = aliases[i]
		}
	}
	return r
}

// mostTables bounds a plan, in which a common table expression is repeated wherever it is read.
const mostTables = 256

// from builds an item of a FROM clause.
func (b *builder) from(n sqlparse.Node, ctes *sqlparse.CTE) (r relation, err error) {
	if b.tables++; b.tables > mostTables {
		return r, unsupported("too many tables")
	}
	alias := n.Text("alias")
	switch n.Kind() {
	case "EMPTY":
		return relation{op: &constant{sql: "SELECT 1"}}, nil
	case "EXPRESSION_LIST", "TABLE_FUNCTION":
		return b.constant(n)
	case "JOIN":
		if alias != "" {
			return r, unsupported("an alias for a join")
		}
		return b.join(n, ctes)
	case "SUBQUERY":
		r, err = b.query(n.Child("subquery").Child("node"), ctes)
	case "BASE_TABLE":
		if path := pathOf(n); alias == "" {
			alias = path[len(path)-1]
		}
		if cte := ctes.Named(n); cte != nil {
			r, err = b.query(cte.Body(), cte.Outer)
			r = r.as("", cte.Definition.Texts("aliases"))
		} else {
			r, err = b.table(n)
		}
	default:
		err = unsupported(strings.ReplaceAll(n.Kind(), "_", " ") + " in FROM")
	}
	return r.as(alias, n.Texts("column_name_alias")), err
}

func (b *builder) table(n sqlparse.Node) (r relation, err error) {
	table := b.Find(pathOf(n))
	if table == nil || n.Child("at_clause") != nil {
		return r, Obstacle("the query reads " + strings.Join(pathOf(n), ".") + ", which is not the present state of a table")
	}
	s := &scan{table: table.ID, stored: table.Columns}
	for _, c := range table.Columns {
		s.ids = append(s.ids, b.newID())
		r.columns = append(r.columns, named{name: c.Name, value: refTo(s.ids[len(s.ids)-1])})
	}
	if table.Policy.Kind == mergeKind { // an append may have skipped the check of its key
		for _, c := range table.Key() {
			s.unique = append(s.unique, idOf(r.columns[findIn(r.columns, "", c.Name)].value))
		}
	}
	r.op = s
	return r, nil
}

// constant builds VALUES, or a call of a table function, that reads no table.
func (b *builder) constant(n sqlparse.Node) (r relation, err error) {
	if n.Has(sqlparse.OfClass("COLUMN_REF", "SUBQUERY")) {
		return r, unsupported("a table function or VALUES that reads columns")
	}
	query := selecting(sqlparse.Node{"class": "STAR", "type": "STAR"})
	query.Set("from_table", n)
	texts, err := printAll(b.ctx, b.DB, []sqlparse.Node{query})
	if err != nil {
		return r, err
	}
	c := &constant{sql: texts[0]}
	fields, err := b.Scope.Describe(b.ctx, c.sql)
	for _, f := range fields {
		c.ids = append(c.ids, b.newID())
		r.columns = append(r.columns, named{table: n.Text("alias"), name: f.Name, value: refTo(c.ids[len(c.ids)-1])})
	}
	r.op = c
	return r, err
}

func (b *builder) join(n sqlparse.Node, ctes *sqlparse.CTE) (relation, error) {
	kind, style := joinKind(n.Text("join_type")), n.Text("ref_type")
	if kind == "OUTER" {
		kind = fullJoin
	}
	if !sqlparse.Among(style, "REGULAR", "CROSS", "NATURAL") {
		return relation{}, unsupported("a join of the kind " + style)
	}
	left, err := b.from(n.Child("left"), ctes)
	if err != nil {
		return left, err
	}
	right, err := b.from(n.Child("right"), ctes)
	if err != nil {
		return right, err
	}
	j := &join{kind: kind, left: left.op, right: right.op}
	switch kind {
	case "RIGHT":
		j.kind, j.left, j.right = leftJoin, right.op, left.op
	case innerJoin, leftJoin, fullJoin, semiJoin, antiJoin:
	default:
		return relation{}, unsupported("a join of the kind " + string(kind))
	}
	scope := &names{columns: slices.Concat(left.columns, right.columns)}
	for _, condition := range conjuncts(n.Child("condition")) {
		if condition, err = scope.resolve(condition); err != nil {
			return relation{}, err
		}
		j.conditions = append(j.conditions, b.newExpr(condition))
	}
	using := n.Texts("using_columns")
	for _, c := range left.columns {
		if style == "NATURAL" && !c.hidden && findIn(right.columns, "", c.name) >= 0 {
			using = append(using, c.name)
		}
	}
	for _, name := range using {
		l, r := findIn(left.columns, "", name), findIn(right.columns, "", name)
		if l < 0 || r < 0 {
			return relation{}, unsupported("a column of USING, " + name + ", that is named by its expression")
		}
		j.conditions = append(j.conditions, b.newExpr(comparison("COMPARE_EQUAL", left.columns[l].value, right.columns[r].value)))
		right.columns[r].hidden = true
		left.columns = shareColumn(left.columns, l, right.columns[r].value, kind)
	}
	if kind == semiJoin || kind == antiJoin {
		right.columns = nil
	}
	return relation{j, slices.Concat(left.columns, right.columns)}, nil
}

// shareColumn makes one of the left side's columns that of USING. Where the join may leave it NULL, another takes its place.
func shareColumn(columns []named, at int, right sqlparse.Node, kind joinKind) []named {
	shared := named{name: columns[at].name, value: right}
	if kind == fullJoin {
		shared.value = sqlparse.Node{"class": "OPERATOR", "type": "OPERATOR_COALESCE", "alias": ""}
		shared.value.SetList("children", columns[at].value, right)
	} else if kind != "RIGHT" {
		return columns
	}
	columns[at].hidden = true
	return slices.Insert(columns, at, shared)
}

// where applies the conditions of a WHERE clause. It returns those that read columns of an outer query.
func (b *builder) where(op operator, clause sqlparse.Node, scope *names, ctes *sqlparse.CTE) (_ operator, correlated []*expr, err error) {
	for _, condition := range conjuncts(clause) {
		kind, test := semiJoin, condition
		if condition.Kind() == "OPERATOR_NOT" {
			kind, test = antiJoin, condition.List("children")[0]
		}
		if sqlparse.Among(test.Text("subquery_type"), "EXISTS", "ANY") {
			if op, err = b.semiJoin(op, kind, test, &names{columns: scope.columns, aliases: scope.aliases}, ctes); err != nil {
				return nil, nil, err
			}
			continue
		}
		if condition, err = scope.resolve(condition); err != nil {
			return nil, nil, err
		}
		if e := b.newExpr(condition); within(e.refs, op.columns()) {
			op = filtered(op, e)
		} else {
			correlated = append(correlated, e)
		}
	}
	return op, correlated, nil
}

// semiJoin builds EXISTS, NOT EXISTS or IN.
func (b *builder) semiJoin(op operator, kind joinKind, test sqlparse.Node, outer *names, ctes *sqlparse.CTE) (_ operator, err error) {
	compares, n := test.Text("subquery_type") == "ANY", test.Child("subquery").Child("node")
	if compares && kind == antiJoin {
		return nil, unsupported("NOT IN or ALL with a subquery, in which one NULL changes every row; write NOT EXISTS")
	}
	j := &join{kind: kind, left: op}
	var items []named
	windows := n.Child("qualify") != nil || slices.ContainsFunc(n.List("select_list"), func(e sqlparse.Node) bool { return e.Has(sqlparse.OfClass("WINDOW")) })
	if n.Kind() != "SELECT_NODE" || n.Length("modifiers") > 0 || aggregates(n) || windows {
		inner, err := b.query(n, ctes) // which cannot be correlated
		if err != nil {
			return nil, err
		}
		j.right, items = inner.op, inner.columns
	} else {
		ctes = ctes.Within(n)
		inner, err := b.from(n.Child("from_table"), ctes)
		if err != nil {
			return nil, err
		}
		scope := &names{columns: inner.columns, outer: outer}
		if items, err = scope.selectList(n); err != nil {
			return nil, err
		}
		if j.right, j.conditions, err = b.where(inner.op, n.Child("where_clause"), scope, ctes); err != nil {
			return nil, err
		}
	}
	if !compares {
		return j, nil
	}
	if len(items) != 1 {
		return nil, unsupported("IN with a subquery of several columns; write EXISTS")
	}
	value, err := outer.resolve(test.Child("child"))
	j.conditions = append(j.conditions, b.newExpr(comparison(test.Text("comparison_type"), value, items[0].value)))
	return j, err
}

// filtered applies a condition as far down as it goes, so that the change of a join with commas is no cross product.
func filtered(op operator, condition *expr) operator {
	j, isJoin := op.(*join)
	switch {
	case isJoin && j.kind != fullJoin && within(condition.refs, j.left.columns()):
		j.left = filtered(j.left, condition)
	case !isJoin || j.kind != innerJoin:
		return &project{input: op, passed: op.columns(), filter: condition}
	case within(condition.refs, j.right.columns()):
		j.right = filtered(j.right, condition)
	default:
		j.conditions = append(j.conditions, condition)
	}
	return j
}
