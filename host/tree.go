package host

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// node is an object in DuckDB's parse of a query, as json_serialize_sql writes it. It keeps every
// field, known to us or not, so that DuckDB can print it again. The nil node has none.
type node map[string]any

func (n node) text(key string) string {
	text, _ := n[key].(string)
	return text
}

func (n node) kind() string { return n.text("type") }

func (n node) child(key string) node {
	child, _ := n[key].(map[string]any)
	return child
}

func (n node) set(key string, child node) { n[key] = map[string]any(child) }

func listOf[T any](n node, key string) []T {
	items, _ := n[key].([]any)
	return each.Of(items, func(item any) T {
		typed, _ := item.(T)
		return typed
	})
}

func (n node) list(key string) []node {
	return each.Of(listOf[map[string]any](n, key), func(item map[string]any) node { return item })
}

func (n node) texts(key string) []string { return listOf[string](n, key) }

func (n node) setTexts(key string, texts []string) {
	n[key] = each.Of(texts, func(text string) any { return text })
}

// location returns where the node starts in the text, or -1.
func (n node) location() int {
	number, _ := n["query_location"].(json.Number)
	if at, err := strconv.Atoi(string(number)); err == nil {
		return at
	}
	return -1
}

// become gives the node another's fields, wherever it is held.
func (n node) become(other node) {
	clear(n)
	maps.Copy(n, other)
}

// children returns the objects directly within a node, in an order that does not vary, apart from
// those of some fields.
func (n node) children(except ...string) (children []node) {
	var keys []string
	for key, field := range n {
		switch field.(type) {
		case map[string]any, []any:
			if !slices.Contains(except, key) {
				keys = append(keys, key)
			}
		}
	}
	var add func(field any)
	add = func(field any) {
		switch field := field.(type) {
		case map[string]any:
			children = append(children, field)
		case []any:
			for _, item := range field {
				add(item)
			}
		}
	}
	slices.Sort(keys)
	for _, key := range keys {
		add(n[key])
	}
	return children
}

// find returns the node and all within it that match.
func (n node) find(match func(node) bool) (found []node) {
	var visit func(node)
	visit = func(n node) {
		if match(n) {
			found = append(found, n)
		}
		for _, child := range n.children() {
			visit(child)
		}
	}
	visit(n)
	return found
}

func (n node) has(match func(node) bool) bool {
	return match(n) || slices.ContainsFunc(n.children(), func(child node) bool { return child.has(match) })
}

// ofClass matches expressions of some classes.
func ofClass(classes ...string) func(node) bool {
	return func(n node) bool { return slices.Contains(classes, n.text("class")) }
}

// cte is a common table expression, and through outer the scope that ends with it.
type cte struct {
	name string
	// definition is nil for the name by which a recursive query reads itself.
	definition node
	outer      *cte
}

func (c *cte) body() node { return c.definition.child("query_node") }

// within returns the scope inside a node.
func (c *cte) within(n node) *cte {
	for _, entry := range n.child("cte_map").list("map") {
		c = &cte{entry.text("key"), entry.child("value"), c}
	}
	if n.kind() == "RECURSIVE_CTE_NODE" {
		c = &cte{n.text("cte_name"), nil, c}
	}
	return c
}

// named returns the expression in scope that a table's name means, or nil.
func (c *cte) named(table node) *cte {
	if table.kind() != "BASE_TABLE" {
		return nil
	}
	path := table.child("qualified_name").texts("path")
	for ; c != nil && len(path) == 1; c = c.outer {
		if sqltext.SameName(c.name, path[0]) {
			return c
		}
	}
	return nil
}

// eachTable visits the table names and table functions within a node, each with its scope.
func (n node) eachTable(scope *cte, visit func(table node, scope *cte)) {
	inner := scope.within(n)
	for c := inner; c != scope; c = c.outer {
		c.body().eachTable(c.outer, visit)
	}
	for _, child := range n.children("cte_map") {
		child.eachTable(inner, visit)
	}
	if n.kind() == "BASE_TABLE" || n.kind() == "TABLE_FUNCTION" {
		visit(n, inner)
	}
}

// query is the text of a query, and DuckDB's parse of it.
type query struct {
	sql  string
	root node
	// kept says that DuckDB will keep the text, and run it later.
	kept bool
}

var errNotSelect = errors.New("the statement is not a plain SELECT")

func (s *session) parse(ctx context.Context, sql string) (query, error) {
	text, err := s.serialize(ctx, "json_serialize_sql", sql)
	if err != nil {
		return query{}, err
	}
	var parsed node
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&parsed) != nil || len(parsed.list("statements")) != 1 {
		return query{}, errNotSelect
	}
	return query{sql: sql, root: parsed.list("statements")[0].child("node")}, nil
}

func (s *session) serialize(ctx context.Context, function, sql string, options ...string) ([]byte, error) {
	text, err := s.text(ctx, fmt.Sprintf("SELECT CAST(system.main.%s(%s) AS VARCHAR)", function, sqltext.Commas(append([]string{sqltext.Text(sql)}, options...))))
	return []byte(text), err
}

// spell has DuckDB print queries as SQL.
func (s *session) spell(ctx context.Context, roots ...node) ([]string, error) {
	calls := make([]string, len(roots))
	for i, root := range roots {
		tree, err := json.Marshal(node{"statements": []node{{"node": root}}})
		if err != nil {
			return nil, err
		}
		calls[i] = "system.main.json_deserialize_sql(" + sqltext.Text(string(tree)) + ")"
	}
	rows, err := s.db.textQuery(ctx, "SELECT "+sqltext.Commas(calls)) // where a failure ends no transaction
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// print returns a tree as a query, after making sure that its text parses to that tree again.
func (s *session) print(ctx context.Context, root node) (query, error) {
	if spelt, err := s.spell(ctx, root); err == nil {
		if q, err := s.parse(ctx, spelt[0]); err == nil && alike(map[string]any(root), map[string]any(q.root)) {
			return q, nil
		}
	}
	return query{}, errors.New("DuckDB does not print the query as it was written")
}

// alike reports whether all of a parse but its locations is in another.
func alike(a, b any) bool {
	switch a := a.(type) {
	case []any:
		b, _ := b.([]any)
		return slices.EqualFunc(a, b, alike)
	case map[string]any:
		b, _ := b.(map[string]any)
		for key, field := range a {
			if !strings.HasPrefix(key, "query_location") && key != "named_param_map" && !alike(field, b[key]) {
				return false
			}
		}
		return b != nil
	}
	return a == b
}
