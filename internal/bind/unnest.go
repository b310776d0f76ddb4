package bind

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// selectUnnests writes each FROM t, unnest(list) u(c) as a subquery that unnests in its outputs. DuckDB plans the first
// as a correlated join, and only the second as what it is. It reports whether it has changed the tree, whose errors may then be others.
func (s binder) selectUnnests(ctx context.Context, root sqlparse.Node) (changed bool) {
	for _, n := range root.Find(func(n sqlparse.Node) bool { return n.Kind() == "SELECT_NODE" && n.Child("from_table").Kind() == "JOIN" }) {
		join := n.Child("from_table")
		table, call := join.Child("left"), join.Child("right")
		args, names := call.Child("function").List("arguments"), call.Texts("column_name_alias")
		if join.Text("ref_type") != "CROSS" || table.Kind() == "JOIN" || !sqltext.SameName(call.Child("function").Text("function_name"), "unnest") ||
			len(args) != 1 || len(names) != 1 || call.Text("with_ordinality") == "WITH_ORDINALITY" || join["sample"] != nil || call["sample"] != nil || n.Has(sqlparse.OfClass("SUBQUERY")) {
			continue
		}
		refs := n.Find(sqlparse.OfClass("COLUMN_REF"))
		isElement := func(path []string) bool {
			return len(path) == 2 && sqltext.SameName(path[0], call.Text("alias")) && sqltext.SameName(path[1], names[0])
		}
		// A column of the table that has the element's name is left out, so nothing may be able to mean that.
		if slices.ContainsFunc(n.List("select_list"), func(e sqlparse.Node) bool { return e.Has(sqlparse.OfClass("STAR")) }) || slices.ContainsFunc(refs, func(ref sqlparse.Node) bool {
			path := ref.Texts("column_names")
			return len(path) > 1 && !isElement(path) && sqltext.SameName(path[1], names[0])
		}) {
			continue
		}
		q, err := s.parse(ctx, fmt.Sprintf("SELECT COLUMNS(list_filter(*, (lambda c: (lower(c) <> lower(%s))))), unnest(0) AS %s FROM t", sqltext.Text(names[0]), sqltext.Name(names[0])))
		if err != nil {
			return changed
		}
		s.aliasOutputs(ctx, n)
		for _, ref := range refs {
			if isElement(ref.Texts("column_names")) {
				ref.SetTexts("column_names", names)
			}
		}
		q.root.List("select_list")[1].List("arguments")[0].Set("expression", args[0].Child("expression"))
		q.root.Set("from_table", table)
		named := maps.Clone(table)
		named.SetTexts("column_name_alias", []string{})
		named["sample"] = nil
		if named.Text("alias") == "" && sqlparse.Stem(table.Text("table_name")) != "" {
			named["alias"] = sqlparse.Stem(table.Text("table_name"))
		}
		join.Become(derived(named, q.root, nil))
		changed = true
	}
	return changed
}

// aliasOutputs gives a SELECT's computed outputs their names as aliases, since those are their text.
func (s binder) aliasOutputs(ctx context.Context, n sqlparse.Node) {
	_ = s.nameAfterText(ctx, slices.DeleteFunc(n.List("select_list"), func(e sqlparse.Node) bool { return e.Text("alias") != "" || sqlparse.OfClass("COLUMN_REF")(e) }))
}
