package sqlparse

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Clone returns a copy that shares nothing with the node.
func (n Node) Clone() Node { return clone(map[string]any(n)).(map[string]any) }

func clone(field any) any {
	switch field := field.(type) {
	case []any:
		return each.Of(field, clone)
	case map[string]any:
		copied := make(map[string]any, len(field))
		for key, inner := range field {
			copied[key] = clone(inner)
		}
		return copied
	}
	return field
}

// SetList makes a field a list of objects.
func (n Node) SetList(key string, children ...Node) {
	n[key] = each.Of(append([]Node{}, children...), func(child Node) any { return map[string]any(child) })
}

// Flag returns a field that is a boolean.
func (n Node) Flag(key string) bool { return n[key] == true }

// Length returns the number of items in a field that is a list.
func (n Node) Length(key string) int { return len(listOf[struct{}](n, key)) }

// Matches is Alike for nodes.
func (n Node) Matches(other Node) bool { return Alike(map[string]any(n), map[string]any(other)) }

// IsAggregate matches a call of an aggregate function without OVER.
func IsAggregate(n Node) bool {
	_, found := slices.BinarySearch(aggregates, sqltext.Fold(n.Text("function_name")))
	return found && n.Text("class") == "FUNCTION"
}
