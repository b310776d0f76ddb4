package catalog

import (
	"context"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Table describes a table or a view.
type Table struct {
	Catalog string `json:"catalog"`
	Schema  string `json:"schema"`
	Name    string `json:"name"`
	// View is false for a registered table and for a lake's, though DuckDB has them as views.
	View bool `json:"view"`
	// SQL is the statement that has made it. A registered table and a lake's have none.
	SQL string `json:"sql,omitempty"`
	// Columns is empty if the table cannot be read at present.
	Columns []Column `json:"columns"`
}

// Column has its type as DuckDB spells it.
type Column struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

// Temporary reports whether the table is one session's own.
func (t Table) Temporary() bool { return t.Catalog == "temp" }

// isScratch reports whether a database is one that the engine has attached for its own work.
func isScratch(catalog string) bool { return strings.HasPrefix(catalog, "ducksplit_") }

// Tables lists the tables and views that the session can see, in the order of their qualified names.
func (db *DB) Tables(ctx context.Context) ([]Table, error) {
	return InSession(ctx, db, func(s *Session) (tables []Table, err error) {
		if err := s.Refresh(ctx); err != nil {
			return nil, err
		}
		rows, err := s.Texts(ctx, `SELECT database_name, schema_name, name, CAST(is_view AS VARCHAR), sql, column_name, data_type FROM (
				SELECT database_name, schema_name, view_name AS name, true AS is_view, sql FROM system.main.duckdb_views() WHERE NOT internal
				UNION ALL SELECT database_name, schema_name, table_name, false, sql FROM system.main.duckdb_tables()
			) LEFT JOIN (SELECT *, table_name AS name FROM system.main.duckdb_columns() WHERE NOT internal) USING (database_name, schema_name, name)
			ORDER BY 1 ASC, 2 ASC, 3 ASC, column_index ASC`)
		for i, row := range rows {
			if i == 0 || !slices.Equal(row[:3], rows[i-1][:3]) {
				tables = append(tables, Table{Catalog: row[0], Schema: row[1], Name: row[2], View: row[3] == "true", SQL: row[4]})
			}
			if table := &tables[len(tables)-1]; row[5] != "" {
				table.Columns = append(table.Columns, Column{row[5], row[6]})
			}
		}
		for i, t := range tables {
			if table := s.registration(&Object{Catalog: t.Catalog, Schema: t.Schema, name: t.Name, SQL: t.SQL}); table != nil {
				// Its files may have other columns than when its view was made. On a worker, a failure ends no transaction.
				described, _ := s.DB.Texts(ctx, "DESCRIBE "+table.sql)
				tables[i].View, tables[i].SQL = false, ""
				tables[i].Columns = each.Of(described, func(row []string) Column { return Column{row[0], row[1]} })
			}
		}
		return slices.DeleteFunc(tables, func(t Table) bool { return isScratch(t.Catalog) }), err
	})
}

// Shares reports whether a qualified name stands for a table or a view that all sessions have.
func (db *DB) Shares(ctx context.Context, path []string) (bool, error) {
	return InSession(ctx, db, func(s *Session) (bool, error) {
		objects, err := s.Meanings(ctx, path, nil)
		return slices.ContainsFunc(objects, func(o *Object) bool { return o.Catalog != "temp" && !isScratch(o.Catalog) }), err
	})
}

// NameOf returns the name of the registered table that an origin is of. For any other it returns the paths, and false.
func (db *DB) NameOf(ctx context.Context, o *Origin) (name string, named bool, err error) {
	name, err = InSession(ctx, db, func(s *Session) (string, error) {
		for _, table := range s.tables {
			if d := o.dataset; d != nil && (d == table.Dataset || d.latest != nil && d.latest == table.latest) {
				named = true
				return table.name, nil
			}
		}
		if o.dataset != nil && o.dataset.name != "" {
			return o.dataset.name, nil
		}
		return sqltext.Commas(o.paths), nil
	})
	return name, named, err
}
