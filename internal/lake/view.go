package lake

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// View is a query that another client has stored under a name.
type View struct {
	// Name is like a table's.
	Name string

	schema                namespace
	dialect, sql, aliases string
}

// Views lists the views of a snapshot, or of the Latest.
func (l *Lake) Views(ctx context.Context, snapshot int64) (views []*View, err error) {
	err = l.Read(ctx, func(t Tx) {
		if snapshot == Latest {
			snapshot = t.snapshot(Latest).ID
		}
		schemas := l.namespaces(t, snapshot)
		var row View
		views = nil
		t.Each(`SELECT view_name, schema_id, dialect, "sql", coalesce(column_aliases, '') FROM ducklake_view v WHERE `+live("v", snapshot)+" ORDER BY view_id", nil,
			[]any{&row.Name, &row.schema.id, &row.dialect, &row.sql, &row.aliases}, func() {
				if s, exists := schemas[row.schema.id]; exists {
					view := row
					view.schema, view.Name = s, s.qualify(row.Name)
					views = append(views, &view)
				}
			})
	})
	return views, err
}

// LookupView is Lookup for a view.
func LookupView(views []*View, name string) *View {
	return named(views, name, func(v *View) string { return v.Name })
}

// ownCatalog stands in a view's SQL for the name under which the lake is attached.
var ownCatalog = []string{"{", "DUCKLAKE_CATALOG", "}", "."}

// Query returns the view's SELECT. find is asked for each name that it may read, first within the view's
// schema, and returns the one word to read in its place, or nothing if the lake has no such table or view.
func (v *View) Query(find func(name string) string) (string, error) {
	if v.dialect != "duckdb" {
		return "", fmt.Errorf("it is a view in the dialect %s: %w", v.dialect, errors.ErrUnsupported)
	}
	statements, _ := sqlparse.Statements(sqlparse.Without(v.sql, ownCatalog...))
	if len(statements) != 1 {
		return "", fmt.Errorf("it is a view of %d statements", len(statements))
	}
	query := sqlparse.RenameTables(statements[0], func(t sqlparse.TableName) string {
		name := strings.Join(t.Path, ".")
		if len(t.Path) == 1 && sqlparse.DefinesCTE(statements[0], name) {
			return ""
		}
		if found := find(v.schema.qualify(name)); found != "" {
			return found
		}
		return find(name)
	})
	var aliases []string
	for t := range sqlparse.Lex(v.aliases) {
		if t.IsName() {
			aliases = append(aliases, sqltext.Name(t.Unquoted()))
		}
	}
	if query = "SELECT * FROM (\n" + query + "\n)"; aliases != nil {
		query += " v(" + sqltext.Commas(aliases) + ")"
	}
	return query, nil
}

// ErrViewCycle refuses a view that reads itself.
var ErrViewCycle = errors.New("it is a view that reads itself")
