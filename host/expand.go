package host

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// keepNames gives an alias to each output whose name would change with a subquery or a parameter in
// it, since DuckDB names an output after its text. It reports whether there was any.
func (s *session) keepNames(ctx context.Context, root node) (bool, error) {
	var outputs, alone []node
	for _, selection := range root.find(func(n node) bool { return n.kind() == "SELECT_NODE" }) {
		for _, output := range selection.list("select_list") {
			if output.text("alias") != "" || ofClass("STAR")(output) || !output.has(ofClass("SUBQUERY", "PARAMETER")) {
				continue
			}
			if hasOwnStar(output) {
				return false, errors.New("an output without an alias has COLUMNS beside a subquery or a parameter")
			}
			outputs = append(outputs, output)
			alone = append(alone, node{
				"type": "SELECT_NODE", "cte_map": node{}, "select_list": []node{output},
				"from_table": node{"type": "EMPTY"}, "aggregate_handling": "STANDARD_HANDLING",
			})
		}
	}
	if len(outputs) == 0 {
		return false, nil
	}
	names, err := s.spell(ctx, alone...)
	for i, name := range names {
		outputs[i]["alias"] = strings.TrimPrefix(name, "SELECT ")
	}
	return true, err
}

func hasOwnStar(e node) bool {
	return ofClass("STAR")(e) || slices.ContainsFunc(e.children("subquery"), hasOwnStar)
}

// graft puts each parameter's value in its place.
func graft(root node, values map[string]node) error {
	for _, parameter := range root.find(ofClass("PARAMETER")) {
		name, alias := parameter.text("identifier"), parameter["alias"]
		value := values[sqltext.Fold(name)]
		if value == nil {
			return fmt.Errorf("parameter $%s is given no constant", name)
		}
		parameter.become(value)
		parameter["alias"] = alias
	}
	return nil
}

// derived returns a query as a derived table in the place of a table's name, with the aliases that
// the name has. Its columns' own names are columns, where they have any.
func derived(table, root node, columns []string) node {
	given := table.texts("column_name_alias")
	d := node{"type": "SUBQUERY", "alias": table["alias"], "sample": table["sample"]}
	if table.text("alias") == "" {
		d["alias"] = table.text("table_name")
	}
	d.setTexts("column_name_alias", append(given, columns[min(len(given), len(columns)):]...))
	d.set("subquery", node{"node": map[string]any(root)})
	return d
}

// expandViews puts in the place of each view that leads to files its query, with the names in that
// qualified so that they mean the same there. The root is the query of the view home, if that is not
// nil. It reports whether the root leads to files, and in a view whether every name is certain.
func (c *composer) expandViews(ctx context.Context, root node, home *object) (reads, certain bool, err error) {
	certain = true
	root.eachTable(nil, func(table node, scope *cte) {
		path := table.child("qualified_name").texts("path")
		if reads = reads || readsParquet(table); err != nil || len(path) == 0 || scope.named(table) != nil {
			return
		}
		var objects []*object
		if objects, err = c.meanings(ctx, path, home); len(objects) != 1 {
			name := strings.Join(path, ".")
			reads = reads || len(objects) == 0 && isPath(name)
			certain = certain && len(objects) == 0 && !c.shadows[sqltext.Fold(name)]
			return
		}
		o := objects[0]
		if home != nil {
			table["catalog_name"], table["schema_name"] = o.catalog, o.schema
			table.child("qualified_name").setTexts("path", []string{o.catalog, o.schema, path[len(path)-1]})
		}
		if registered := c.registration(o); registered != nil {
			reads, err = true, c.use(registered.dataset)
		} else if o.sql != "" && table["at_clause"] == nil {
			var expanded bool
			expanded, err = c.expandView(ctx, table, o)
			reads = reads || expanded
		}
	})
	return reads, certain, err
}

func (c *composer) expandView(ctx context.Context, table node, view *object) (bool, error) {
	if c.views++; c.views > maxAttempts {
		return false, fmt.Errorf("the query uses views more than %d times", maxAttempts)
	}
	sql, columns, err := c.viewQuery(ctx, view)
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
	table.become(derived(maps.Clone(table), q.root, columns))
	return true, nil
}

func (c *composer) noteShadows(root node) {
	for _, n := range root.find(func(n node) bool { return n["cte_map"] != nil }) {
		for _, entry := range n.child("cte_map").list("map") {
			c.shadows[sqltext.Fold(entry.text("key"))] = true
		}
	}
}
