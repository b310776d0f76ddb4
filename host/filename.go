package host

import (
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// DuckDB's readers have a virtual column, filename, which a star leaves out. Text is read through a
// subquery, which can have no such thing. So where some SQL has that word, a text that it names by its
// path gets a real column, and the stars over it exclude that.

const filenameColumn = "filename"

func namesFilename(sql string) bool {
	for t := range lex(sql) {
		if !t.isString() && sqltext.SameName(t.unquoted(), filenameColumn) {
			return true
		}
	}
	return false
}

// addsFilename reports whether some SQL that names the dataset's path gets the column.
func (d *dataset) addsFilename(sql string) bool {
	return d.text != nil && d.text.WithFilename != "" && namesFilename(sql)
}

// relationFor is relation for some SQL that names the dataset's path.
func (d *dataset) relationFor(sql string) string {
	if d.addsFilename(sql) {
		return "(" + d.text.WithFilename + ")"
	}
	return d.relation()
}

// showsFilename reports whether some SQL has a star that hideFilename has not seen to.
func showsFilename(sql string) bool {
	tokens := slices.Collect(lex(sql))
	for i := 1; i < len(tokens); i++ {
		if tokens[i].is("*") && tokens[i-1].is("SELECT", "DISTINCT", ",", ".") && (i+1 == len(tokens) || !tokens[i+1].is("EXCLUDE")) {
			return true
		}
	}
	return false
}

// hideFilename has the stars over the references with that column exclude it, and reports whether there are any.
func hideFilename(root node, refs []reference) (hidden bool) {
	for _, selection := range root.find(func(n node) bool { return n.kind() == "SELECT_NODE" }) {
		for _, table := range joined(selection.child("from_table")) {
			at := slices.IndexFunc(refs, func(ref reference) bool { return ref.start == table.location() && ref.filenameOf != "" })
			if at < 0 {
				continue
			}
			for _, star := range ownStars(selection) {
				if of := star.text("relation_name"); of == "" || sqltext.SameName(of, refs[at].filenameOf) {
					column := map[string]any{"catalog": "", "schema": "", "table": refs[at].filenameOf, "column": filenameColumn}
					excluded, _ := star["qualified_exclude_list"].([]any)
					if !slices.ContainsFunc(star.list("qualified_exclude_list"), func(n node) bool { return alike(column, map[string]any(n)) }) &&
						!slices.ContainsFunc(star.texts("exclude_list"), func(name string) bool { return strings.EqualFold(name, filenameColumn) }) {
						star["qualified_exclude_list"], hidden = append(excluded, column), true
					}
				}
			}
		}
	}
	return hidden
}

// joined returns the tables of a FROM clause.
func joined(from node) []node {
	if from.kind() == "JOIN" {
		return append(joined(from.child("left")), joined(from.child("right"))...)
	}
	return []node{from}
}

// ownStars returns the stars of a SELECT's outputs, but not those of their subqueries.
func ownStars(n node) (stars []node) {
	if ofClass("STAR")(n) && n.child("expr") == nil {
		return []node{n}
	}
	children := n.children("subquery")
	if n.kind() == "SELECT_NODE" {
		children = n.list("select_list")
	}
	for _, child := range children {
		stars = append(stars, ownStars(child)...)
	}
	return stars
}
