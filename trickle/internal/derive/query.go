package derive

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/bind/bound"
	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Query is what the text of a definition shows, whatever the lake holds.
type Query struct {
	SQL string
	// Reads has the names of the tables, views and files that it reads, each as its parts.
	Reads [][]string
	// Unstable, if not empty, says why its rows may change while the lake does not.
	Unstable string

	// root is nil if DuckDB gives no parse.
	root sqlparse.Node
}

// generators lists the table functions whose rows follow from their arguments.
var generators = []string{"range", "generate_series", "unnest", "repeat", "repeat_row", "json_each", "json_tree"}

// Parse reads one SELECT. It leaves mistakes to be found when that is bound.
func Parse(ctx context.Context, db *catalog.DB, sql string) (*Query, error) {
	statements, _ := sqlparse.Statements(sql)
	if len(statements) != 1 {
		return nil, fmt.Errorf("expected one SELECT, and found %d statements", len(statements))
	}
	q := &Query{SQL: statements[0]}
	var err error
	if q.root, err = parse(ctx, db, q.SQL); err != nil {
		return nil, err
	}
	if q.root == nil {
		q.Unstable = "DuckDB does not show what the query reads"
		for _, name := range sqlparse.TableNames(q.SQL) {
			q.Reads = append(q.Reads, name.Path)
		}
		return q, nil
	}
	q.root.EachTable(nil, func(table sqlparse.Node, scope *sqlparse.CTE) {
		if function := table.Child("function"); function == nil && scope.Named(table) == nil {
			q.Reads = append(q.Reads, pathOf(table))
		} else if function != nil && !slices.Contains(generators, nameOf(function)) {
			q.Unstable = "the query calls " + nameOf(function) + ", whose rows may change at any time"
		}
	})
	for _, n := range q.root.Find(func(n sqlparse.Node) bool { return slices.Contains(bound.Volatile, nameOf(n)) }) {
		q.Unstable = "the query calls the volatile function " + nameOf(n)
	}
	if q.root.Has(func(n sqlparse.Node) bool { return n.Child("sample") != nil }) {
		q.Unstable = "the query takes a sample"
	}
	words := q.SQL
	if !q.root.Has(func(n sqlparse.Node) bool { return nameOf(n) == "age" && n.Length("arguments") < 2 }) {
		words = sqlparse.Without(words, "age", "(") // only the age of one time reads the clock
	}
	reliance, err := db.Reliance(ctx, words)
	if reliance.Clock {
		q.Unstable = "the query reads the clock"
	} else if reliance.Session != "" {
		q.Unstable = "the query uses " + reliance.Session + ", which depends on the session"
	}
	return q, err
}

func pathOf(table sqlparse.Node) []string { return table.Child("qualified_name").Texts("path") }

func nameOf(call sqlparse.Node) string { return sqltext.Fold(call.Text("function_name")) }

// parse returns DuckDB's tree for a SELECT, or nil if it has none.
func parse(ctx context.Context, db *catalog.DB, sql string) (sqlparse.Node, error) {
	rows, err := db.Texts(ctx, "SELECT CAST(system.main.json_serialize_sql("+sqltext.Text(sql)+") AS VARCHAR)")
	if err != nil {
		return nil, err
	}
	var parsed sqlparse.Node
	decoder := json.NewDecoder(strings.NewReader(rows[0][0]))
	decoder.UseNumber()
	if err := decoder.Decode(&parsed); err != nil || len(parsed.List("statements")) != 1 {
		return nil, err
	}
	return parsed.List("statements")[0].Child("node"), nil
}

// printAll has DuckDB print queries as SQL.
func printAll(ctx context.Context, db *catalog.DB, queries []sqlparse.Node) ([]string, error) {
	trees := make([]string, len(queries))
	for i, query := range queries {
		tree, err := json.Marshal(sqlparse.Node{"statements": []sqlparse.Node{{"node": query}}})
		if err != nil {
			return nil, err
		}
		trees[i] = "system.main.json_deserialize_sql(" + sqltext.Text(string(tree)) + ")"
	}
	rows, err := db.Texts(ctx, "SELECT "+sqltext.Commas(trees))
	if err != nil {
		return nil, err
	}
	return rows[0], nil
}

// selecting returns the tree of a SELECT of some expressions, without FROM.
func selecting(items ...sqlparse.Node) sqlparse.Node {
	query := sqlparse.Node{"type": "SELECT_NODE", "aggregate_handling": "STANDARD_HANDLING"}
	query.Set("cte_map", sqlparse.Node{})
	query.Set("from_table", sqlparse.Node{"type": "EMPTY"})
	query.SetList("select_list", items...)
	return query
}
