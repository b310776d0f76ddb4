package sqlparse

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Node is an object in DuckDB's parse of a query, as json_serialize_sql writes it. It keeps every
// field, known to us or not, so that DuckDB can print it again. The nil node has none.
type Node map[string]any

// Text returns a field that is a string.
func (n Node) Text(key string) string {
	text, _ := n[key].(string)
	return text
}

// Kind returns what DuckDB calls the node's type.
func (n Node) Kind() string { return n.Text("type") }

// Child returns a field that is an object.
func (n Node) Child(key string) Node {
	child, _ := n[key].(map[string]any)
	return child
}

// Set makes a field an object.
func (n Node) Set(key string, child Node) { n[key] = map[string]any(child) }

func listOf[T any](n Node, key string) []T {
	items, _ := n[key].([]any)
	return each.Of(items, func(item any) T {
		typed, _ := item.(T)
		return typed
	})
}

// List returns a field that is a list of objects.
func (n Node) List(key string) []Node {
	return each.Of(listOf[map[string]any](n, key), func(item map[string]any) Node { return item })
}

// Texts returns a field that is a list of strings.
func (n Node) Texts(key string) []string { return listOf[string](n, key) }

// SetTexts makes a field a list of strings.
func (n Node) SetTexts(key string, texts []string) {
	n[key] = each.Of(texts, func(text string) any { return text })
}

// Location returns where the node starts in the text, or -1.
func (n Node) Location() int {
	number, _ := n["query_location"].(json.Number)
	if at, err := strconv.Atoi(string(number)); err == nil {
		return at
	}
	return -1
}

// Become gives the node another's fields, wherever it is held.
func (n Node) Become(other Node) {
	clear(n)
	maps.Copy(n, other)
}

// Children returns the objects directly within a node, in an order that does not vary, apart from
// those of some fields.
func (n Node) Children(except ...string) (children []Node) {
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

// Find returns the node and all within it that match.
func (n Node) Find(match func(Node) bool) (found []Node) {
	if match(n) {
		found = append(found, n)
	}
	for _, child := range n.Children() {
		found = append(found, child.Find(match)...)
	}
	return found
}

// Has reports whether the node, or any within it, matches. It tries them in no particular order.
func (n Node) Has(match func(Node) bool) bool { return has(map[string]any(n), match) }

func has(field any, match func(Node) bool) bool {
	switch field := field.(type) {
	case []any:
		return slices.ContainsFunc(field, func(item any) bool { return has(item, match) })
	case map[string]any:
		for _, inner := range field {
			if has(inner, match) {
				return true
			}
		}
		return match(field)
	}
	return false
}

// OfClass matches expressions of some classes.
func OfClass(classes ...string) func(Node) bool {
	return func(n Node) bool { return slices.Contains(classes, n.Text("class")) }
}

// CTE is a common table expression, and through outer the scope that ends with it.
type CTE struct {
	name string
	// Definition is nil for the name by which a recursive query reads itself.
	Definition Node
	Outer      *CTE
}

// Identity is the same for one definition, whichever scope it is found in.
func (c *CTE) Identity() uintptr { return reflect.ValueOf(c.Definition).Pointer() }

// Body returns the expression's query.
func (c *CTE) Body() Node { return c.Definition.Child("query_node") }

// Within returns the scope inside a node.
func (c *CTE) Within(n Node) *CTE {
	for _, entry := range n.Child("cte_map").List("map") {
		c = &CTE{entry.Text("key"), entry.Child("value"), c}
	}
	if n.Kind() == "RECURSIVE_CTE_NODE" {
		c = &CTE{n.Text("cte_name"), nil, c}
	}
	return c
}

// Named returns the expression in scope that a table's name means, or nil.
func (c *CTE) Named(table Node) *CTE {
	if table.Kind() != "BASE_TABLE" {
		return nil
	}
	path := table.Child("qualified_name").Texts("path")
	for ; c != nil && len(path) == 1; c = c.Outer {
		if sqltext.SameName(c.name, path[0]) {
			return c
		}
	}
	return nil
}

// EachTable visits the table names and table functions within a node, each with its scope.
func (n Node) EachTable(scope *CTE, visit func(table Node, scope *CTE)) {
	if n["class"] != nil && !n.Has(OfClass("SUBQUERY")) { // an expression, which is quicker to search in no order
		return
	}
	inner := scope.Within(n)
	for c := inner; c != scope; c = c.Outer {
		c.Body().EachTable(c.Outer, visit)
	}
	for _, child := range n.Children("cte_map") {
		child.EachTable(inner, visit)
	}
	if n.Kind() == "BASE_TABLE" || n.Kind() == "TABLE_FUNCTION" {
		visit(n, inner)
	}
}

// Alike reports whether all of a parse but its locations is in another.
func Alike(a, b any) bool {
	switch a := a.(type) {
	case []any:
		b, _ := b.([]any)
		return slices.EqualFunc(a, b, Alike)
	case map[string]any:
		b, _ := b.(map[string]any)
		for key, field := range a {
			if !strings.HasPrefix(key, "query_location") && key != "named_param_map" && !Alike(field, b[key]) {
				return false
			}
		}
		return b != nil
	}
	return a == b
}
