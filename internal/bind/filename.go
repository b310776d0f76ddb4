package bind

import (
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// hideFilename has the stars over the references with that column exclude it, and reports whether there are any.
func hideFilename(root sqlparse.Node, refs []reference) (hidden bool) {
	for _, selection := range root.Find(func(n sqlparse.Node) bool { return n.Kind() == "SELECT_NODE" }) {
		for _, table := range joined(selection.Child("from_table")) {
			at := slices.IndexFunc(refs, func(ref reference) bool { return ref.start == table.Location() && ref.filenameOf != "" })
			if at < 0 {
				continue
			}
			for _, star := range ownStars(selection) {
				if of := star.Text("relation_name"); of == "" || sqltext.SameName(of, refs[at].filenameOf) {
					column := map[string]any{"catalog": "", "schema": "", "table": refs[at].filenameOf, "column": catalog.FilenameColumn}
					excluded, _ := star["qualified_exclude_list"].([]any)
					if !slices.ContainsFunc(star.List("qualified_exclude_list"), func(n sqlparse.Node) bool { return sqlparse.Alike(column, map[string]any(n)) }) &&
						!slices.ContainsFunc(star.Texts("exclude_list"), func(name string) bool { return strings.EqualFold(name, catalog.FilenameColumn) }) {
						star["qualified_exclude_list"], hidden = append(excluded, column), true
					}
				}
			}
		}
	}
	return hidden
}

// joined returns the tables of a FROM clause.
func joined(from sqlparse.Node) []sqlparse.Node {
	if from.Kind() == "JOIN" {
		return append(joined(from.Child("left")), joined(from.Child("right"))...)
	}
	return []sqlparse.Node{from}
}

// ownStars returns the stars of a SELECT's outputs, but not those of their subqueries.
func ownStars(n sqlparse.Node) (stars []sqlparse.Node) {
	if sqlparse.OfClass("STAR")(n) && n.Child("expr") == nil {
		return []sqlparse.Node{n}
	}
	children := n.Children("subquery")
	if n.Kind() == "SELECT_NODE" {
		children = n.List("select_list")
	}
	for _, child := range children {
		stars = append(stars, ownStars(child)...)
	}
	return stars
}
