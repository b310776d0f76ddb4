package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Views, macros and prepared statements keep the paths that they name just as they were written, so that
// they follow the files, and work in a later process and in DuckDB alone. But DuckDB would read such a path
// in its own way, as it would one in a statement that it gives no parse of. It looks for a table before it
// takes a name for a path, so while a statement runs, each of those paths is the name of a temporary view.

// PathView is such a view.
type PathView struct{ path, relation string }

// definition is SQL that a statement runs: its own, or that of a view, a macro or a prepared statement.
type definition struct {
	sql string
	// view is nil unless the SQL is a view's.
	view   *Object
	tables []sqlparse.TableName
	// virtual reports whether it may name a virtual column of Parquet files, which a view would hide.
	virtual func() bool
}

func newDefinition(sql string, view *Object) definition {
	return definition{sql, view, sqlparse.TableNames(sql), sync.OnceValue(func() bool { return CheckVirtual(sql, nil) != nil })}
}

// WithDefinitions returns some SQL, and that of the views, macros and prepared statements that it may use.
func (db *DB) WithDefinitions(ctx context.Context, sql string) ([]string, error) {
	return InSession(ctx, db, func(s *Session) ([]string, error) { return s.WithDefinitions(ctx, sql) })
}

// WithDefinitions is as for a DB.
func (s *Session) WithDefinitions(ctx context.Context, sql string) ([]string, error) {
	found, err := s.definitions(ctx, sql)
	return each.Of(found, func(d definition) string { return d.sql }), err
}

func (s *Session) definitions(ctx context.Context, sql string) (found []definition, err error) {
	seen := map[string]bool{}
	add := func(sql string, view *Object) {
		if key := fmt.Sprintf("%p", view) + sql; !seen[key] && (view == nil || view.SQL != "" && s.registration(view) == nil) {
			seen[key], found = true, append(found, newDefinition(sql, view))
		}
	}
	found = []definition{newDefinition(sql, nil)}
	for i := 0; i < len(found); i++ {
		d := found[i]
		for _, table := range d.tables {
			objects, err := s.Meanings(ctx, table.Path, d.view)
			if err != nil {
				return nil, err
			}
			for _, o := range objects {
				add(o.SQL, o)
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
func (s *Session) calledSQL(ctx context.Context, sql string) (used []string, err error) {
	var before sqlparse.Token
	takes := func(sql string) bool { return slices.ContainsFunc(sqlparse.Calls(sql), takesTable) }
	for c := sqlparse.NewCursor(sql); c.More(); {
		switch t := c.Next(); {
		case before.Is("EXECUTE") && t.IsName():
			var body string
			body, err = s.PreparedSQL(ctx, t.Unquoted())
			used, before = append(used, body), t
		case t.Is("(") && before.IsName():
			err = s.listMade(ctx)
			macros := s.made.macros[sqltext.Fold(before.Unquoted())]
			if takesTable(before.Text) || slices.ContainsFunc(macros, takes) {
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

func takesTable(function string) bool { return sqlparse.Among(function, "query", "query_table") }

// namedInCall returns each word and string among a call's arguments, both as SQL and as a table's name.
func namedInCall(c sqlparse.Cursor) (texts []string) {
	for depth := 1; depth > 0 && c.More(); {
		t := c.Next()
		if depth += t.Nesting(); t.IsName() {
			texts = append(texts, t.Unquoted(), "FROM "+t.Unquoted())
		}
	}
	return texts
}

// Indirect notes all that a statement reads and that its text does not spell out. It returns the text that
// DuckDB must run, and the views that it needs meanwhile.
func (s *Session) Indirect(ctx context.Context, sql string) (_ string, paths []PathView, err error) {
	if s.DB.External() {
		return sql, nil, nil
	}
	sql = aliasPaths(sql)
	found, err := s.definitions(ctx, sql)
	for _, d := range found {
		for _, table := range d.tables {
			if err == nil {
				err = s.resolve(ctx, &paths, d, table)
			}
		}
	}
	return sql, paths, err
}

func (s *Session) resolve(ctx context.Context, paths *[]PathView, in definition, table sqlparse.TableName) error {
	objects, err := s.Meanings(ctx, table.Path, in.view)
	if err != nil {
		return err
	}
	if table.Past {
		if err := s.checkPast(table.Path, objects); err != nil {
			return err
		}
	}
	if unseen := s.unseen(table.Path[len(table.Path)-1], objects); unseen != nil && (len(objects) > 0 || len(table.Path) == 1) {
		return s.catchUp(paths, table.Path, unseen)
	}
	if d := s.Registered(objects...); d != nil {
		return s.Use(d)
	}
	path := table.Path[0]
	if len(objects) > 0 || len(table.Path) > 1 || !mayBePath(path) || table.ByStem { // a view would not have that name
		return nil
	}
	d, err := s.AtPath(ctx, path)
	if d == nil || d.parquet == path && formatByName(path) == parquetFormat && in.virtual() || d.AddsFilename(in.sql) && showsFilename(in.sql) {
		return err
	}
	switch i := slices.IndexFunc(*paths, func(v PathView) bool { return sqltext.SameName(v.path, path) }); {
	case i < 0:
		*paths = append(*paths, PathView{path, d.RelationFor(in.sql)})
	case (*paths)[i].path != path:
		return InputError{Err: fmt.Errorf("the paths %s and %s differ only in case, which the names of tables do not: spell one in another way, as with ./ before it",
			(*paths)[i].path, path)}
	}
	return s.Use(d)
}

// aliasPaths gives each path in some SQL the alias that it is referred to by, if it has none.
func aliasPaths(sql string) string {
	var aliased strings.Builder
	done := 0
	for _, table := range sqlparse.TableNames(sql) {
		if table.ByStem && mayBePath(table.Path[0]) {
			aliased.WriteString(sql[done:table.First.End()] + " AS " + sqltext.Name(sqlparse.Stem(table.Path[0])))
			done = table.First.End()
		}
	}
	return aliased.String() + sql[done:]
}

// MarkFolders ends with a slash each string that stands for a table and is a folder's name, and no table's.
// DuckDB's parse does not tell a string from a word, and a word is never a path.
func (s *Session) MarkFolders(ctx context.Context, sql string) string {
	var marked strings.Builder
	done := 0
	for _, table := range sqlparse.TableNames(sql) {
		name := table.Path[0]
		if !table.First.IsString() || len(table.Path) > 1 || !isFolder(name) || IsPath(name) ||
			sqlparse.Follows(sql, name, "AS", "(") || sqlparse.Follows(sql, name, "AS", "MATERIALIZED") || sqlparse.Follows(sql, name, "AS", "NOT") || sqlparse.Follows(sql, name, "(") {
			continue
		}
		if objects, err := s.Meanings(ctx, table.Path, nil); err == nil && len(objects) == 0 {
			marked.WriteString(sql[done:table.First.Start] + sqltext.Text(name+"/"))
			done = table.First.End()
		}
	}
	return marked.String() + sql[done:]
}

// WithPaths calls use while a statement's paths are views.
func WithPaths[T any](ctx context.Context, s *Session, paths []PathView, use func() (T, error)) (result T, err error) {
	for _, view := range paths {
		// If this fails, it is in an aborted transaction, whose end drops the view.
		defer func() {
			_ = s.Exec(context.WithoutCancel(ctx), "DROP VIEW IF EXISTS temp.main."+sqltext.Name(view.path))
		}()
		if err := s.Exec(ctx, fmt.Sprintf("CREATE TEMP VIEW %s AS FROM %s", sqltext.Name(view.path), view.relation)); err != nil {
			return result, cmp.Or(ctx.Err(), duck.Unquoted(err))
		}
	}
	return use()
}

// PreparedSQL returns the statement that has been prepared under a name, or nothing.
func (s *Session) PreparedSQL(ctx context.Context, name string) (string, error) {
	rows, err := s.Texts(ctx, "SELECT statement, name FROM system.main.duckdb_prepared_statements()")
	if i := slices.IndexFunc(rows, func(row []string) bool { return sqltext.SameName(row[1], name) }); i >= 0 {
		return rows[i][0], nil
	}
	return "", err
}

// CheckVirtual refuses a query that may mean a column which only DuckDB's Parquet reader has.
func CheckVirtual(sql string, columns []plan.Column) error {
	for t := range sqlparse.Lex(sql) {
		if name := sqltext.Fold(t.Unquoted()); t.Text[0] != '\'' && sqlparse.Among(name, "filename", "file_row_number", "file_index") &&
			!slices.ContainsFunc(columns, func(c plan.Column) bool { return sqltext.SameName(c.Name, name) }) {
			return fmt.Errorf("the query names the virtual column %s, which only DuckDB provides: leave it out", name)
		}
	}
	return nil
}
