package derive

import (
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// idPrefix starts the id of every column.
const idPrefix = "ducksplit_v"

// expr is an expression of columns' ids. It has its SQL once the whole tree is built.
type expr struct {
	node sqlparse.Node
	refs []string
	sql  string
}

func (e *expr) String() string { return e.sql }

func (b *builder) newExpr(n sqlparse.Node) *expr {
	e := &expr{node: n.Clone(), refs: refsOf(n)}
	b.exprs = append(b.exprs, e)
	return e
}

var isColumn = sqlparse.OfClass("COLUMN_REF")

// refsOf returns the ids that a resolved expression reads.
func refsOf(n sqlparse.Node) (ids []string) {
	for _, ref := range n.Find(isColumn) {
		if id := ref.Texts("column_names")[0]; strings.HasPrefix(id, idPrefix) {
			ids = merged(ids, []string{id})
		}
	}
	return ids
}

// idOf returns the id that a resolved expression consists of, or nothing.
func idOf(n sqlparse.Node) string {
	if names := n.Texts("column_names"); isColumn(n) && len(names) == 1 {
		return names[0]
	}
	return ""
}

func refTo(names ...string) sqlparse.Node {
	n := sqlparse.Node{"class": "COLUMN_REF", "type": "COLUMN_REF", "alias": ""}
	n.SetTexts("column_names", names)
	return n
}

func comparison(kind string, left, right sqlparse.Node) sqlparse.Node {
	n := sqlparse.Node{"class": "COMPARISON", "type": kind, "alias": ""}
	n.Set("left", left)
	n.Set("right", right)
	return n
}

// replace puts a copy of an expression in a node's place. An alias there names an argument, and stays.
func replace(n, with sqlparse.Node) {
	alias := n.Text("alias")
	n.Become(with.Clone())
	n["alias"] = alias
}

// conjuncts returns the conditions that AND joins.
func conjuncts(n sqlparse.Node) (all []sqlparse.Node) {
	if n == nil {
		return nil
	}
	if n.Kind() != "CONJUNCTION_AND" {
		return []sqlparse.Node{n}
	}
	for _, child := range n.List("children") {
		all = append(all, conjuncts(child)...)
	}
	return all
}

// named is a value that a query can refer to.
type named struct {
	table, name string
	value       sqlparse.Node
	// hidden is set for a column of USING that only its table's name reaches.
	hidden bool
}

// names is what the names in one SELECT mean, in the order in which DuckDB tries them.
type names struct {
	columns, aliases []named
	outer            *names
}

// findIn returns the position of what a name means, or -1. table may be empty.
func findIn(all []named, table, name string) int {
	return slices.IndexFunc(all, func(c named) bool {
		return sqltext.SameName(c.name, name) && (table == "" && !c.hidden || table != "" && sqltext.SameName(c.table, table))
	})
}

// lookUp returns what a dotted name starts with, and the fields that follow.
func (s *names) lookUp(path []string) (value sqlparse.Node, fields []string) {
	for ; s != nil; s = s.outer {
		for at := min(2, len(path)-1); at > 0; at-- { // after a schema and a table, or a table
			if i := findIn(s.columns, path[at-1], path[at]); i >= 0 && (at == 1 || findIn(s.columns, path[0], path[1]) < 0) {
				return s.columns[i].value, path[at+1:]
			}
		}
		for _, all := range [][]named{s.columns, s.aliases} {
			if i := findIn(all, "", path[0]); i >= 0 {
				return all[i].value, path[1:]
			}
		}
	}
	return nil, nil
}

// resolve returns a copy of an expression that has ids for names, and no alias.
func (s *names) resolve(n sqlparse.Node) (sqlparse.Node, error) {
	n = n.Clone()
	n["alias"] = ""
	return n, s.rename(n, nil)
}

var (
	// expanding lists the functions that make several rows of one.
	expanding = []string{"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}
	// naming lists those whose result may hold the name of a column that they are given.
	naming = []string{"alias", "struct_pack", "struct_insert", "struct_update", "union_value"}
)

// rename leaves alone the parameters of the lambdas around a node.
func (s *names) rename(n sqlparse.Node, parameters []string) error {
	switch class := n.Text("class"); {
	case class == "COLUMN_REF":
		path := n.Texts("column_names")
		if slices.Contains(parameters, sqltext.Fold(path[0])) {
			return nil
		}
		value, fields := s.lookUp(path)
		if value == nil || len(fields) > 0 && idOf(value) == "" {
			return unsupported("a reference, " + strings.Join(path, ".") + ", that is not to a column of its own FROM")
		}
		if len(fields) > 0 {
			value = refTo(append([]string{idOf(value)}, fields...)...)
		}
		replace(n, value)
		return nil
	case class == "SUBQUERY":
		return unsupported("a subquery that is not an EXISTS, NOT EXISTS or IN among the conditions of WHERE")
	case class == "STAR" || class == "POSITIONAL_REFERENCE":
		return unsupported("COLUMNS, * or #N within an expression")
	case n.Kind() == "GROUPING_FUNCTION":
		return unsupported("a call of grouping")
	case slices.Contains(expanding, nameOf(n)):
		return unsupported("a call of " + nameOf(n) + ", which changes the number of rows")
	case slices.Contains(naming, nameOf(n)) && slices.ContainsFunc(n.List("arguments"), func(a sqlparse.Node) bool { return a.Text("name") == "" }):
		return unsupported("a call of " + nameOf(n) + " with an argument that has no name")
	case class == "FUNCTION" && len(pathOf(n)) > 1:
		path := pathOf(n)
		if value, _ := s.lookUp(path[:len(path)-1]); value != nil || slices.Contains(parameters, sqltext.Fold(path[0])) { // x.f(y) is f(x, y)
			first := sqlparse.Node{"name": ""}
			first.Set("expression", refTo(path[:len(path)-1]...))
			n.SetList("arguments", slices.Insert(n.List("arguments"), 0, first)...)
			n.Child("qualified_name").SetTexts("path", path[len(path)-1:])
			n["schema"], n["catalog"] = "", ""
		}
	case class == "LAMBDA" && n.Text("syntax_type") == "LAMBDA_KEYWORD":
		for _, parameter := range n.Child("lhs").Find(isColumn) {
			parameters = append(slices.Clip(parameters), sqltext.Fold(idOf(parameter)))
		}
	}
	for _, child := range n.Children() {
		if err := s.rename(child, parameters); err != nil {
			return err
		}
	}
	return nil
}

// merged returns the ids that are in any of some lists, each once.
func merged(lists ...[]string) (all []string) {
	for _, id := range slices.Concat(lists...) {
		if !slices.Contains(all, id) {
			all = append(all, id)
		}
	}
	return all
}

// common returns those of some ids that are among others.
func common(ids, others []string) []string {
	return slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return !slices.Contains(others, id) })
}

func within(ids, others []string) bool { return len(common(ids, others)) == len(ids) }
