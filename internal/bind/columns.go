package bind

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/planner"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// This file finds the columns of the placeholder that stands for a query's table.

// maxAwaitedFiles bounds the local footers for which a binding waits, and so keeps other sessions waiting.
// They take about 30 µs each.
const maxAwaitedFiles = 4096

// columns returns a table's columns, and has its opening started if the query may get a plan. Where no setting or
// option may change them they come from our own reading of the footer, which spares DuckDB one. Those whose types
// only DuckDB can tell are then left out, unless used says that the query may depend on them.
func (s binder) columns(ctx context.Context, table reference, origin *catalog.Origin, mayMerge bool, used func([]plan.Column) []plan.Column) ([]plan.Column, error) {
	if s.opts.Open != nil && origin != nil && mayMerge {
		opened := s.opts.Open(origin)
		if origin.IsParquet() && !table.described && !s.Altered() && s.opensQuickly(origin.Files) {
			if t, err := opened(); err == nil {
				columns, untyped := t.Columns(), func(c plan.Column) bool { return c.Type == plan.Type{} }
				if columns != nil && (!slices.ContainsFunc(columns, untyped) || s.opts.Purpose != planner.ForShards && !slices.ContainsFunc(used(columns), untyped)) {
					return slices.DeleteFunc(columns, untyped), nil
				}
			}
		}
	}
	return s.Columns(ctx, table.relation)
}

func (s binder) opensQuickly(files []string) bool {
	_, remote := s.DB.RemoteCache().Object(files[0])
	return len(files) == 1 || len(files) <= maxAwaitedFiles && !remote
}

// renumbered matches the names that DuckDB gives to columns whose own are taken.
var renumbered = regexp.MustCompile(`(_[0-9]+)+$`)

// mayBeRenumbered reports whether some of a subquery's columns have such names as DuckDB gives to those that share one.
func mayBeRenumbered(names []string) bool {
	taken := map[string]bool{}
	return slices.ContainsFunc(names, func(name string) bool {
		name = sqltext.Fold(name)
		stem := name[:max(0, strings.LastIndexByte(name, '_'))]
		taken[name] = true
		return taken[stem] && renumbered.MatchString(name)
	})
}

// namedColumns returns those of a table's columns that a query can depend on, which are at least one. The texts
// are the query's, and those of its macros. DuckDB parses and binds the placeholder twice, so a wide one costs more than the query.
func namedColumns(root sqlparse.Node, texts []string, columns []plan.Column, usesUnnamed func(sqlparse.Node) bool) []plan.Column {
	words := map[string]bool{}
	for _, text := range texts {
		for t := range sqlparse.Lex(text) {
			if t.Is("#", "COLUMNS") {
				return columns
			} else if t.IsName() && !t.IsString() {
				words[sqltext.Fold(t.Unquoted())] = true
			}
		}
	}
	named := slices.DeleteFunc(slices.Clone(columns), func(c plan.Column) bool {
		name := sqltext.Fold(c.Name)
		return !words[name] && !words[renumbered.ReplaceAllString(name, "")]
	})
	switch {
	case len(named) == len(columns) || usesUnnamed(root):
		return columns
	case len(named) == 0:
		return columns[:1]
	}
	return named
}

// usesUnnamed reports whether a chain of SELECTs may use a column that it does not name: by a star that does more
// than pass columns to the SELECT above, by its position, or within a whole row.
func usesUnnamed(root sqlparse.Node) bool {
	tables, passing := map[string]bool{"unnamed_subquery": true}, 0
	for n, outermost := root, true; n != nil; n, outermost = n.Child("from_table").Child("subquery").Child("node"), false {
		from := n.Child("from_table")
		if len(from.Texts("column_name_alias")) > 0 {
			return true
		}
		for _, name := range []string{from.Text("alias"), from.Text("table_name"), sqlparse.Stem(from.Text("table_name")), from.Child("function").Text("function_name")} {
			tables[sqltext.Fold(name)] = name != ""
		}
		if !outermost && len(n.List("modifiers"))+len(n.List("group_expressions")) == 0 && n.Text("aggregate_handling") == "STANDARD_HANDLING" {
			passing += len(slices.DeleteFunc(n.List("select_list"), func(e sqlparse.Node) bool { return !sqlparse.OfClass("STAR")(e) }))
		}
	}
	return root.Has(func(n sqlparse.Node) bool {
		if sqlparse.OfClass("STAR")(n) {
			passing--
		}
		path := n.Texts("column_names")
		// In t.f(), the parser takes the row t for a schema.
		return passing < 0 || len(path) > 0 && tables[sqltext.Fold(path[len(path)-1])] || tables[sqltext.Fold(n.Text("schema"))]
	})
}

// joinUsesUnnamed is usesUnnamed for a query of any shape. The star of an EXISTS uses nothing.
func joinUsesUnnamed(root sqlparse.Node) bool {
	tables, idleStars := map[string]bool{"unnamed_subquery": true}, 0
	root.Has(func(n sqlparse.Node) bool {
		if n["class"] == nil {
			for _, name := range []string{n.Text("alias"), n.Text("table_name"), sqlparse.Stem(n.Text("table_name")), n.Child("function").Text("function_name")} {
				tables[sqltext.Fold(name)] = name != ""
			}
		}
		if inner := n.Child("subquery").Child("node"); n.Text("subquery_type") == "EXISTS" && len(inner.List("modifiers"))+len(inner.List("group_expressions")) == 0 &&
			inner.Text("aggregate_handling") == "STANDARD_HANDLING" && len(inner.List("select_list")) == 1 && sqlparse.OfClass("STAR")(inner.List("select_list")[0]) {
			idleStars++
		}
		return false
	})
	return root.Has(func(n sqlparse.Node) bool {
		if sqlparse.OfClass("STAR")(n) {
			idleStars--
		}
		path := n.Texts("column_names")
		return idleStars < 0 || n.Kind() == "PIVOT" || n.Text("ref_type") == "NATURAL" || len(n.Texts("column_name_alias")) > 0 ||
			len(path) > 0 && tables[sqltext.Fold(path[len(path)-1])] || tables[sqltext.Fold(n.Text("schema"))]
	})
}
