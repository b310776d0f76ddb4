package bind

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// query is the text of a query, and DuckDB's parse of it.
type query struct {
	sql  string
	root sqlparse.Node
	// kept says that DuckDB will keep the text, and run it later.
	kept bool
}

var errNotSelect = errors.New("the statement is not a plain SELECT")

func (s binder) parse(ctx context.Context, sql string) (query, error) {
	condensed, _ := s.lists.condense(sql)
	text, err := s.Parse(ctx, condensed)
	if err != nil {
		return query{}, err
	}
	var parsed sqlparse.Node
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&parsed) != nil || len(parsed.List("statements")) != 1 {
		return query{}, errNotSelect
	}
	return query{sql: sql, root: parsed.List("statements")[0].Child("node")}, nil
}

// spell has DuckDB print queries as SQL.
func (s binder) spell(ctx context.Context, roots ...sqlparse.Node) ([]string, error) {
	calls := make([]string, len(roots))
	for i, root := range roots {
		tree, err := json.Marshal(sqlparse.Node{"statements": []sqlparse.Node{{"node": root}}})
		if err != nil {
			return nil, err
		}
		calls[i] = "system.main.json_deserialize_sql(" + sqltext.Text(string(tree)) + ")"
	}
	rows, err := s.DB.Texts(ctx, "SELECT "+sqltext.Commas(calls)) // where a failure ends no transaction
	if err != nil {
		return nil, err
	}
	return each.Of(rows[0], s.lists.restore), nil
}

// print returns a tree as a query, after making sure that its text parses to that tree again.
func (s binder) print(ctx context.Context, root sqlparse.Node) (query, error) {
	if spelt, err := s.spell(ctx, root); err == nil {
		if q, err := s.parse(ctx, spelt[0]); err == nil && sqlparse.Alike(map[string]any(root), map[string]any(q.root)) {
			return q, nil
		}
	}
	return query{}, errors.New("DuckDB does not print the query as it was written")
}
