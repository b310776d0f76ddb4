package schema

import (
	"fmt"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// From returns the SQL for a value that is stored under an earlier version of the type. The fields of a
// struct are matched by their ids, where a cast would match their names.
func (t Type) From(stored Type, expr string) string {
	if t.sameFields(stored) {
		if t.SQL() == stored.SQL() {
			return expr
		}
		return fmt.Sprintf("CAST(%s AS %s)", expr, t.SQL())
	}
	item := fmt.Sprint("e", t.Fields[0].ID)
	switch t.Name {
	case "list":
		return fmt.Sprintf("list_transform(%s, lambda %s: %s)", expr, item, t.Fields[0].Type.From(stored.Fields[0].Type, item))
	case "map":
		part := func(i int) string {
			return t.Fields[i].Type.From(stored.Fields[i].Type, fmt.Sprintf("struct_extract(%s, '%s')", item, []string{"key", "value"}[i]))
		}
		return fmt.Sprintf("map_from_entries(list_transform(map_entries(%s), lambda %s: {'key': %s, 'value': %s}))", expr, item, part(0), part(1))
	}
	return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN struct_pack(%s) END", expr, sqltext.Commas(each.Of(t.Fields, func(f Column) string {
		value := f.InitialSQL()
		if at := FindID(stored.Fields, f.ID); at >= 0 {
			value = f.Type.From(stored.Fields[at].Type, fmt.Sprintf("struct_extract(%s, %s)", expr, sqltext.Text(stored.Fields[at].Name)))
		}
		return sqltext.Name(f.Name) + " := " + value
	})))
}

// sameFields reports whether a cast from another version of the type finds each of its fields.
func (t Type) sameFields(stored Type) bool {
	if len(t.Fields) == 0 || t.Name != stored.Name {
		return true
	}
	if len(t.Fields) != len(stored.Fields) {
		return false
	}
	for i, f := range t.Fields {
		if g := stored.Fields[i]; t.Name == "struct" && (f.ID != g.ID || f.Name != g.Name) || !f.Type.sameFields(g.Type) {
			return false
		}
	}
	return true
}
