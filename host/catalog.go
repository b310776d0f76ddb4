package host

import (
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// object is a table or a view.
type object struct {
	catalog, schema, name string
	// sql is the statement that makes a view, and is empty for a table.
	sql string
	// atHand says that its schema is the first of the search path, and onPath that it is any.
	atHand, onPath bool
}

func (o *object) in(catalog, schema string) bool {
	return sqltext.SameName(o.catalog, catalog) && sqltext.SameName(o.schema, schema)
}

// objects returns the tables and views of a name. It asks DuckDB at most once for each epoch, and
// not at all before the session is altered.
func (s *session) objects(ctx context.Context, name string) ([]*object, error) {
	if !s.altered {
		if s.tables[sqltext.Fold(name)] == nil {
			return nil, nil
		}
		return []*object{{catalog: "memory", schema: "main", name: name, atHand: true, onPath: true}}, nil
	}
	if s.listed != s.epoch {
		rows, err := s.texts(ctx, `SELECT *, CAST(#1 = current_database() AND #2 = current_schema() AS VARCHAR),
			CAST(system.main.in_search_path(#1, #2) AS VARCHAR) FROM (
			SELECT database_name, schema_name, view_name, sql FROM system.main.duckdb_views() WHERE NOT internal
			UNION ALL SELECT database_name, schema_name, table_name, '' FROM system.main.duckdb_tables())`)
		if err != nil {
			return nil, err
		}
		s.listed, s.listing = s.epoch, map[string][]*object{}
		for _, row := range rows {
			s.listing[sqltext.Fold(row[2])] = append(s.listing[sqltext.Fold(row[2])], &object{row[0], row[1], row[2], row[3], row[4] == "true", row[5] == "true"})
		}
	}
	return s.listing[sqltext.Fold(name)], nil
}

// meanings returns what a qualified name may mean, in the view home or else in a statement. Where
// there are several, only DuckDB knows which.
func (s *session) meanings(ctx context.Context, path []string, home *object) ([]*object, error) {
	all, err := s.objects(ctx, path[len(path)-1])
	found := slices.DeleteFunc(slices.Clone(all), func(o *object) bool {
		switch len(path) {
		case 1:
			return !o.onPath && (home == nil || !o.in(home.catalog, home.schema) && !o.in(home.catalog, "main"))
		case 2:
			return !sqltext.SameName(o.schema, path[0]) && !o.in(path[0], "main") && (!o.onPath || !o.in(path[0], o.schema))
		}
		return len(path) > 3 || !o.in(path[0], path[1])
	})
	temporary := slices.IndexFunc(found, func(o *object) bool { return o.catalog == "temp" })
	first := slices.IndexFunc(found, func(o *object) bool { return home == nil && o.atHand || home != nil && o.in(home.catalog, home.schema) })
	switch {
	case len(path) == 1 && temporary >= 0 && home == nil:
		return found[temporary : temporary+1], err
	case len(path) == 1 && temporary < 0 && first >= 0:
		return found[first : first+1], err
	}
	return found, err
}

// inMain returns the table or view of a name in the schema that registered tables are in, if it has one.
func (s *session) inMain(ctx context.Context, name string) ([]*object, error) {
	return s.meanings(ctx, []string{"memory", "main", name}, nil)
}

// viewQuery returns a view's query and the names that it gives the columns. The query is empty if
// it might mean something else outside the view.
func (s *session) viewQuery(ctx context.Context, view *object) (sql string, aliases []string, err error) {
	tokens, err := boundedTokens(view.sql)
	as := slices.IndexFunc(tokens, func(t token) bool { return t.is("AS") })
	if err != nil || as < 3 || !tokens[1].is("VIEW", "TEMP", "TEMPORARY") || !tokens[1].is("VIEW") && !tokens[2].is("VIEW") {
		return "", nil, nil
	}
	if open := slices.IndexFunc(tokens[:as], func(t token) bool { return t.is("(") }); open >= 0 {
		for i := open + 1; i < as; i += 2 {
			aliases = append(aliases, tokens[i].unquoted())
		}
	}
	if !view.atHand && view.catalog != "temp" {
		// A view looks for macros and types in its own schema first.
		own, err := s.texts(ctx, `SELECT name FROM (
			SELECT database_name, schema_name, function_name FROM system.main.duckdb_functions() WHERE NOT internal
			UNION ALL SELECT database_name, schema_name, type_name FROM system.main.duckdb_types() WHERE NOT internal
			) objects(catalog, schema, name) WHERE catalog = `+sqltext.Text(view.catalog)+" AND schema IN ('main', "+sqltext.Text(view.schema)+
			") AND (catalog <> current_database() OR schema <> current_schema())")
		used := func(row []string) bool {
			return slices.ContainsFunc(tokens, func(t token) bool { return sqltext.SameName(t.unquoted(), row[0]) })
		}
		if err != nil || slices.ContainsFunc(own, used) {
			return "", nil, err
		}
	}
	return view.sql[tokens[as].end():], aliases, nil
}
