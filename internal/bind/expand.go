package bind

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// keepNames gives an alias to each output whose name would change with a subquery or a parameter in
// it, since DuckDB names an output after its text. It reports whether there was any.
func (s binder) keepNames(ctx context.Context, root sqlparse.Node) (bool, error) {
	var outputs []sqlparse.Node
	for _, selection := range root.Find(func(n sqlparse.Node) bool { return n.Kind() == "SELECT_NODE" }) {
		for _, output := range selection.List("select_list") {
			if output.Text("alias") != "" || sqlparse.OfClass("STAR")(output) || !output.Has(sqlparse.OfClass("SUBQUERY", "PARAMETER")) {
				continue
			}
			if hasOwnStar(output) {
				return false, errors.New("an output without an alias has COLUMNS beside a subquery or a parameter")
			}
			outputs = append(outputs, output)
		}
	}
	return len(outputs) > 0, s.nameAfterText(ctx, outputs)
}

// nameAfterText gives each of some outputs its text for an alias.
func (s binder) nameAfterText(ctx context.Context, outputs []sqlparse.Node) error {
	if len(outputs) == 0 {
		return nil
	}
	names, err := s.spell(ctx, each.Of(outputs, func(output sqlparse.Node) sqlparse.Node {
		return sqlparse.Node{
			"type": "SELECT_NODE", "cte_map": sqlparse.Node{}, "select_list": []sqlparse.Node{output},
			"from_table": sqlparse.Node{"type": "EMPTY"}, "aggregate_handling": "STANDARD_HANDLING",
		}
	})...)
	for i, name := range names {
		outputs[i]["alias"] = strings.TrimPrefix(name, "SELECT ")
	}
	return err
}

func hasOwnStar(e sqlparse.Node) bool {
	return sqlparse.OfClass("STAR")(e) || slices.ContainsFunc(e.Children("subquery"), hasOwnStar)
}

// graft puts each parameter's value in its place.
func graft(root sqlparse.Node, values map[string]sqlparse.Node) error {
	for _, parameter := range root.Find(sqlparse.OfClass("PARAMETER")) {
		name, alias := parameter.Text("identifier"), parameter["alias"]
		value := values[sqltext.Fold(name)]
		if value == nil {
			return fmt.Errorf("parameter $%s is given no constant", name)
		}
		parameter.Become(value)
		parameter["alias"] = alias
	}
	return nil
}

// derived returns a query as a derived table in the place of a table's name, with the aliases that
// the name has. Its columns' own names are columns, where they have any.
func derived(table, root sqlparse.Node, columns []string) sqlparse.Node {
	given := table.Texts("column_name_alias")
	d := sqlparse.Node{"type": "SUBQUERY", "alias": table["alias"], "sample": table["sample"]}
	if table.Text("alias") == "" {
		d["alias"] = table.Text("table_name")
	}
	d.SetTexts("column_name_alias", append(given, columns[min(len(given), len(columns)):]...))
	d.Set("subquery", sqlparse.Node{"node": map[string]any(root)})
	return d
}

// expandViews puts in the place of each view that leads to files its query, with the names in that
// qualified so that they mean the same there. The root is the query of the view home, if that is not
// nil. It reports whether the root leads to files, and in a view whether every name is certain.
func (c *composer) expandViews(ctx context.Context, root sqlparse.Node, home *catalog.Object) (reads, certain bool, err error) {
	certain = true
	root.EachTable(nil, func(table sqlparse.Node, scope *sqlparse.CTE) {
		path := table.Child("qualified_name").Texts("path")
		if reads = reads || readsParquet(table); err != nil || len(path) == 0 || scope.Named(table) != nil {
			return
		}
		var objects []*catalog.Object
		if objects, err = c.Meanings(ctx, path, home); len(objects) != 1 {
			name := strings.Join(path, ".")
			reads = reads || len(objects) == 0 && catalog.IsPath(name)
			certain = certain && len(objects) == 0 && !c.shadows[sqltext.Fold(name)]
			return
		}
		o := objects[0]
		if home != nil {
			table["catalog_name"], table["schema_name"] = o.Catalog, o.Schema
			table.Child("qualified_name").SetTexts("path", []string{o.Catalog, o.Schema, path[len(path)-1]})
		}
		if registered := c.Registered(o); registered != nil {
			reads, err = true, c.Use(registered)
		} else if table["at_clause"] == nil && c.ownTable(objects) != nil {
			reads = true
		} else if o.SQL != "" && table["at_clause"] == nil {
			var expanded bool
			expanded, err = c.expandView(ctx, table, o)
			reads = reads || expanded
		}
	})
	return reads, certain, err
}

func (c *composer) expandView(ctx context.Context, table sqlparse.Node, view *catalog.Object) (bool, error) {
	if c.views++; c.views > maxAttempts {
		return false, fmt.Errorf("the query uses views more than %d times", maxAttempts)
	}
	sql, columns, err := c.ViewQuery(ctx, view)
	if sql == "" {
		return false, err
	}
	q, err := c.parse(ctx, sql)
	if err == nil {
		_, err = c.keepNames(ctx, q.root)
	}
	if err != nil {
		return false, ctx.Err()
	}
	c.noteShadows(q.root)
	reads, certain, err := c.expandViews(ctx, q.root, view)
	if err != nil || !reads || !certain {
		return false, err
	}
	name := maps.Clone(table)
	if table.Become(derived(name, q.root, columns)); len(columns) == 0 {
		c.splicing = &splicing{name, q}
	}
	return true, nil
}

func (c *composer) noteShadows(root sqlparse.Node) {
	for _, n := range root.Find(func(n sqlparse.Node) bool { return n["cte_map"] != nil }) {
		for _, entry := range n.Child("cte_map").List("map") {
			c.shadows[sqltext.Fold(entry.Text("key"))] = true
		}
	}
}
