package bind

import (
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// splicing is a view's query, and the name in whose place it has been put. Where a plain SELECT reads a view of
// files, their texts can be joined, which spares DuckDB from printing the whole and parsing it again.
type splicing struct {
	name sqlparse.Node
	view query
}

// splice returns a query, whose root has had its one view expanded, with that view's text in its place. It also
// returns the view's reference. It reports false unless the view reads files by their path.
func (s binder) splice(ctx context.Context, outer query, p splicing) (query, reference, bool) {
	tokens, viewTokens := slices.Collect(sqlparse.Lex(outer.sql)), slices.Collect(sqlparse.Lex(p.view.sql))
	first := slices.IndexFunc(tokens, func(t sqlparse.Token) bool { return t.Start == p.name.Location() })
	table := p.view.root.Child("from_table")
	// In "FROM alias: name", the location is the alias's.
	if first < 0 || tokens[first].Unquoted() != p.name.Text("table_name") || first+1 < len(tokens) && tokens[first+1].Is(":") ||
		len(p.name.Child("qualified_name").Texts("path")) != 1 || table.Kind() == "SUBQUERY" || table.Text("catalog_name") != "" {
		return query{}, reference{}, false
	}
	refs, err := s.references(ctx, p.view)
	if err != nil || !isPlain(p.view, viewTokens, refs) {
		return query{}, reference{}, false
	}
	for viewTokens[len(viewTokens)-1].Is(";") {
		viewTokens = viewTokens[:len(viewTokens)-1]
	}
	before, after := outer.sql[:tokens[first].Start]+" (", ") "
	if p.name.Text("alias") == "" {
		after += "AS " + sqltext.Name(p.name.Text("table_name")) + " "
	}
	outer.sql = before + p.view.sql[:viewTokens[len(viewTokens)-1].End()] + after + outer.sql[tokens[first].End():]
	refs[0].start, refs[0].end = refs[0].start+len(before), refs[0].end+len(before)
	return outer, refs[0], true
}
