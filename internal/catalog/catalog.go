// Package catalog finds the table that a name or a path stands for, in its present version.
//
// Every input, whatever its format, is a [Dataset]. A registered one has a view in DuckDB. A [Session] knows which
// views those are, and follows what the caller's own statements do to names. [Session.Locate] gives a dataset's
// [Origin], which [DB.OpenTable] opens for the arms.
package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Object is a table or a view.
type Object struct {
	Catalog, Schema, name string
	// SQL is the statement that makes a view, and is empty for a table.
	SQL string
	// atHand says that its schema is the first of the search path, and onPath that it is any.
	atHand, onPath bool
}

func (o *Object) in(catalog, schema string) bool {
	return sqltext.SameName(o.Catalog, catalog) && sqltext.SameName(o.Schema, schema)
}

// objects returns the tables and views of a name. It asks DuckDB at most once for each epoch, and
// not at all before the session is altered.
func (s *Session) objects(ctx context.Context, name string) ([]*Object, error) {
	if !s.altered {
		if o := s.defined[sqltext.Fold(name)]; o != nil {
			return []*Object{o}, nil
		} else if s.tables[sqltext.Fold(name)] == nil {
			return nil, nil
		}
		return []*Object{{Catalog: "memory", Schema: "main", name: name, atHand: true, onPath: true}}, nil
	}
	if s.listed != s.epoch {
		rows, err := s.Texts(ctx, `SELECT *, CAST(#1 = current_database() AND #2 = current_schema() AS VARCHAR),
			CAST(system.main.in_search_path(#1, #2) AS VARCHAR) FROM (
			SELECT database_name, schema_name, view_name, sql FROM system.main.duckdb_views() WHERE NOT internal
			UNION ALL SELECT database_name, schema_name, table_name, '' FROM system.main.duckdb_tables())`)
		if err != nil {
			return nil, err
		}
		s.listed, s.listing = s.epoch, map[string][]*Object{}
		for _, row := range rows {
			s.listing[sqltext.Fold(row[2])] = append(s.listing[sqltext.Fold(row[2])], &Object{row[0], row[1], row[2], row[3], row[4] == "true", row[5] == "true"})
		}
	}
	return s.listing[sqltext.Fold(name)], nil
}

// Meanings returns what a qualified name may mean, in the view home or else in a statement. Where
// there are several, only DuckDB knows which.
func (s *Session) Meanings(ctx context.Context, path []string, home *Object) ([]*Object, error) {
	all, err := s.objects(ctx, path[len(path)-1])
	found := slices.DeleteFunc(slices.Clone(all), func(o *Object) bool {
		switch len(path) {
		case 1:
			return !o.onPath && (home == nil || !o.in(home.Catalog, home.Schema) && !o.in(home.Catalog, "main"))
		case 2:
			return !sqltext.SameName(o.Schema, path[0]) && !o.in(path[0], "main") && (!o.onPath || !o.in(path[0], o.Schema))
		}
		return len(path) > 3 || !o.in(path[0], path[1])
	})
	temporary := slices.IndexFunc(found, func(o *Object) bool { return o.Catalog == "temp" })
	first := slices.IndexFunc(found, func(o *Object) bool { return home == nil && o.atHand || home != nil && o.in(home.Catalog, home.Schema) })
	switch {
	case len(path) == 1 && temporary >= 0 && home == nil:
		return found[temporary : temporary+1], err
	case len(path) == 1 && temporary < 0 && first >= 0:
		return found[first : first+1], err
	}
	return found, err
}

// inMain returns the table or view of a name in the schema that registered tables are in, if it has one.
func (s *Session) inMain(ctx context.Context, name string) ([]*Object, error) {
	return s.Meanings(ctx, []string{"memory", "main", name}, nil)
}

// ViewQuery returns a view's query and the names that it gives the columns. The query is empty if
// it might mean something else outside the view.
func (s *Session) ViewQuery(ctx context.Context, view *Object) (sql string, aliases []string, err error) {
	tokens, err := sqlparse.BoundedTokens(view.SQL)
	as := slices.IndexFunc(tokens, func(t sqlparse.Token) bool { return t.Is("AS") })
	if err != nil || as < 3 || !tokens[1].Is("VIEW", "TEMP", "TEMPORARY") || !tokens[1].Is("VIEW") && !tokens[2].Is("VIEW") {
		return "", nil, nil
	}
	if open := slices.IndexFunc(tokens[:as], func(t sqlparse.Token) bool { return t.Is("(") }); open >= 0 {
		for i := open + 1; i < as; i += 2 {
			aliases = append(aliases, tokens[i].Unquoted())
		}
	}
	if !view.atHand && view.Catalog != "temp" {
		// A view looks for macros and types in its own schema first.
		own, err := s.Texts(ctx, `SELECT name FROM (
			SELECT database_name, schema_name, function_name FROM system.main.duckdb_functions() WHERE NOT internal
			UNION ALL SELECT database_name, schema_name, type_name FROM system.main.duckdb_types() WHERE NOT internal
			) objects(catalog, schema, name) WHERE catalog = `+sqltext.Text(view.Catalog)+" AND schema IN ('main', "+sqltext.Text(view.Schema)+
			") AND (catalog <> current_database() OR schema <> current_schema())")
		used := func(row []string) bool {
			return slices.ContainsFunc(tokens, func(t sqlparse.Token) bool { return sqltext.SameName(t.Unquoted(), row[0]) })
		}
		if err != nil || slices.ContainsFunc(own, used) {
			return "", nil, err
		}
	}
	return strings.TrimSpace(view.SQL[tokens[as].End():]), aliases, nil
}
