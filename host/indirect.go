package host

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Views, macros and prepared statements keep the paths that they name just as they were written, so that
// they follow the files, and work in a later process and in DuckDB alone. But DuckDB would read such a path
// in its own way, as it would one in a statement that it gives no parse of. It looks for a table before it
// takes a name for a path, so while a statement runs, each of those paths is the name of a temporary view.

// pathView is such a view.
type pathView struct{ path, relation string }

// definition is SQL that a statement runs: its own, or that of a view, a macro or a prepared statement.
type definition struct {
	sql string
	// view is nil unless the SQL is a view's.
	view   *object
	tables []tableName
	// virtual reports whether it may name a virtual column of Parquet files, which a view would hide.
	virtual func() bool
}

func newDefinition(sql string, view *object) definition {
	return definition{sql, view, tableNames(sql), sync.OnceValue(func() bool { return checkVirtual(sql, nil) != nil })}
}

// WithDefinitions returns some SQL, and that of the views, macros and prepared statements that it may use.
func (db *DB) WithDefinitions(ctx context.Context, sql string) ([]string, error) {
	return inSession(ctx, db, func(s *session) ([]string, error) {
		found, err := s.definitions(ctx, sql)
		return each.Of(found, func(d definition) string { return d.sql }), err
	})
}

func (s *session) definitions(ctx context.Context, sql string) (found []definition, err error) {
	seen := map[string]bool{}
	add := func(sql string, view *object) {
		if key := fmt.Sprintf("%p", view) + sql; !seen[key] && (view == nil || view.sql != "" && s.registration(view) == nil) {
			seen[key], found = true, append(found, newDefinition(sql, view))
		}
	}
	found = []definition{newDefinition(sql, nil)}
	for i := 0; i < len(found); i++ {
		d := found[i]
		for _, table := range d.tables {
			objects, err := s.meanings(ctx, table.path, d.view)
			if err != nil {
				return nil, err
			}
			for _, o := range objects {
				add(o.sql, o)
			}
		}
		used, err := s.calledSQL(ctx, d.sql)
		if err != nil {
			return nil, err
		}
		for _, sql := range used {
			add(sql, nil)
		}
	}
	return found, nil
}

// calledSQL returns the SQL of the macros and the prepared statements that some SQL names, and what it gives
// as text to DuckDB's functions query and query_table, also by way of a macro.
func (s *session) calledSQL(ctx context.Context, sql string) (used []string, err error) {
	var before token
	takes := func(sql string) bool { return slices.ContainsFunc(Calls(sql), takesTable) }
	for c := (cursor{sql: sql}); c.at < len(sql); {
		var macros []string
		switch t := c.next(); {
		case before.is("EXECUTE") && t.isName():
			var body string
			body, err = s.preparedSQL(ctx, t.unquoted())
			used, before = append(used, body), t
		case t.is("(") && before.isName():
			macros, err = s.macros(ctx, before.unquoted())
			if takesTable(before.text) || slices.ContainsFunc(macros, takes) {
				used = append(used, namedInCall(c)...)
			}
			used, before = append(used, macros...), t
		default:
			before = t
		}
		if err != nil {
			return nil, err
		}
	}
	return used, nil
}

func takesTable(function string) bool { return among(function, "query", "query_table") }

// namedInCall returns each word and string among a call's arguments, both as SQL and as a table's name.
func namedInCall(c cursor) (texts []string) {
	for depth := 1; depth > 0 && c.at < len(c.sql); {
		t := c.next()
		if depth += t.nesting(); t.isName() {
			texts = append(texts, t.unquoted(), "FROM "+t.unquoted())
		}
	}
	return texts
}

// bindIndirect notes all that a statement reads and that its safe text does not spell out.
func (s *session) bindIndirect(ctx context.Context, statement *Statement) error {
	if s.db.opts.Within != nil {
		return nil
	}
	statement.safe = aliasPaths(statement.safe)
	found, err := s.definitions(ctx, statement.safe)
	for _, d := range found {
		for _, table := range d.tables {
			if err == nil {
				err = s.bindName(ctx, statement, d, table)
			}
		}
	}
	return err
}

func (s *session) bindName(ctx context.Context, statement *Statement, in definition, table tableName) error {
	objects, err := s.meanings(ctx, table.path, in.view)
	if err != nil {
		return err
	}
	if table.past {
		if err := s.checkPast(table.path, objects); err != nil {
			return err
		}
	}
	if len(objects) == 1 && s.registration(objects[0]) != nil {
		return s.use(s.registration(objects[0]).dataset)
	}
	path := table.path[0]
	if len(objects) > 0 || len(table.path) > 1 || !mayBePath(path) || table.byStem { // a view would not have that name
		return nil
	}
	d, err := s.atPath(ctx, path)
	if d == nil || d.parquet == path && formatByName(path) == parquetFormat && in.virtual() || d.addsFilename(in.sql) && showsFilename(in.sql) {
		return err
	}
	switch i := slices.IndexFunc(statement.paths, func(v pathView) bool { return sqltext.SameName(v.path, path) }); {
	case i < 0:
		statement.paths = append(statement.paths, pathView{path, d.relationFor(in.sql)})
	case statement.paths[i].path != path:
		return inputError{fmt.Errorf("the paths %s and %s differ only in case, which the names of tables do not: spell one in another way, as with ./ before it",
			statement.paths[i].path, path)}
	}
	return s.use(d)
}

// aliasPaths gives each path in some SQL the alias that it is referred to by, if it has none.
func aliasPaths(sql string) string {
	var aliased strings.Builder
	done := 0
	for _, table := range tableNames(sql) {
		if table.byStem && mayBePath(table.path[0]) {
			aliased.WriteString(sql[done:table.first.end()] + " AS " + sqltext.Name(stem(table.path[0])))
			done = table.first.end()
		}
	}
	return aliased.String() + sql[done:]
}

// markFolders ends with a slash each string that stands for a table and is a folder's name, and no table's.
// DuckDB's parse does not tell a string from a word, and a word is never a path.
func (s *session) markFolders(ctx context.Context, sql string) string {
	var marked strings.Builder
	done := 0
	for _, table := range tableNames(sql) {
		name := table.path[0]
		if !table.first.isString() || len(table.path) > 1 || !isFolder(name) || isPath(name) ||
			follows(sql, name, "AS", "(") || follows(sql, name, "AS", "MATERIALIZED") || follows(sql, name, "AS", "NOT") || follows(sql, name, "(") {
			continue
		}
		if objects, err := s.meanings(ctx, table.path, nil); err == nil && len(objects) == 0 {
			marked.WriteString(sql[done:table.first.start] + sqltext.Text(name+"/"))
			done = table.first.end()
		}
	}
	return marked.String() + sql[done:]
}

// withPaths calls use while a statement's paths are views.
func withPaths[T any](ctx context.Context, s *session, statement *Statement, use func() (T, error)) (result T, err error) {
	for _, view := range statement.paths {
		// If this fails, it is in an aborted transaction, whose end drops the view.
		defer func() {
			_ = s.exec(context.WithoutCancel(ctx), "DROP VIEW IF EXISTS temp.main."+sqltext.Name(view.path))
		}()
		if err := s.exec(ctx, fmt.Sprintf("CREATE TEMP VIEW %s AS FROM %s", sqltext.Name(view.path), view.relation)); err != nil {
			return result, cmp.Or(ctx.Err(), unquoted(err))
		}
	}
	return use()
}
