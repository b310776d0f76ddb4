package catalog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// ErrReadOnly is returned for a statement that would seem to change a lake, or a registered table's files.
var ErrReadOnly = errors.New("a query cannot change it")

// lakeCommands says, for each verb, how to make that change to a lake.
var lakeCommands = map[string]string{
	"INSERT":     "use dsrun append or dsrun upsert",
	"COPY":       "use dsrun append or dsrun upsert",
	"UPDATE":     "use dsrun update",
	"DELETE":     "use dsrun delete",
	"TRUNCATE":   "use dsrun write or dsrun delete",
	"MERGE":      "use dsrun merge or dsrun upsert",
	"ALTER":      "dsrun alter adds a column, and dsrun write replaces a table's columns",
	"CREATE":     "use dsrun write to keep a table, or CREATE TEMP for one that goes with the session",
	"IMPORT":     "use dsrun write for each table",
	"CHECKPOINT": "use dsrun checkpoint",
	"DROP":       "no command drops a lake's table, but dsrun write replaces its rows and dsrun delete removes them",
	"COMMENT":    "no command comments on a lake's table, but a write takes --message",
	"INDEX":      "a lake has no indexes, but dsrun write --cluster-by speeds up filters",
	"TRIGGER":    "a lake has no triggers, but dsrun delta follows a table's changes",
}

func refuseForLake(ch sqlparse.Change, what string) error {
	advice := lakeCommands[ch.Verb]
	if sqlparse.Among(ch.Kind, "INDEX", "TRIGGER") {
		advice = lakeCommands[ch.Kind]
	}
	return fmt.Errorf("%s: %s, and %w: %s", ch.Verb, what, ErrReadOnly, advice)
}

// checkChanges refuses a statement whose changes would not be kept as its author expects. A registered table,
// and so a lake's, is a view in DuckDB's memory, and DuckDB would apply them to that view or to that memory.
func (s *Session) checkChanges(ctx context.Context, changes []sqlparse.Change) error {
	for _, ch := range changes {
		var err error
		if ch.Kind == "DATABASE" {
			err = s.checkDatabaseChange(ctx, ch)
		} else if len(ch.Path) > 0 && !ch.Temporary && sqlparse.Among(ch.Kind, "TABLE", "VIEW", "COLUMN", "INDEX", "TRIGGER") {
			err = s.checkTableChange(ctx, ch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *Session) checkTableChange(ctx context.Context, ch sqlparse.Change) error {
	if len(s.tables) == 0 && !s.DB.opts.Lake || ch.Verb != "CREATE" && sqlparse.Among(ch.Kind, "INDEX", "TRIGGER") {
		return nil
	}
	name, makes := ch.Path[len(ch.Path)-1], ch.Verb == "CREATE" && sqlparse.Among(ch.Kind, "TABLE", "VIEW")
	path := ch.Path
	if makes {
		home, err := s.homeOf(ctx, ch.Path)
		if err != nil || home.catalog != "memory" {
			return err
		}
		path = []string{home.catalog, home.schema, name}
	}
	objects, err := s.Meanings(ctx, path, nil)
	var table *registered
	if i := slices.IndexFunc(objects, func(o *Object) bool { return s.registration(o) != nil }); i >= 0 {
		table = s.registration(objects[i])
	}
	switch {
	case table != nil && table.version != "":
		return refuseForLake(ch, name+" is a table of the lake")
	case table != nil && ch.Kind != "VIEW": // whoever calls it a view knows that its files stay as they are
		return fmt.Errorf("%s: %s is a registered table, and %w: copy it with CREATE TEMP TABLE, and write that out with COPY", ch.Verb, name, ErrReadOnly)
	case makes && ch.Kind == "TABLE" && s.DB.opts.Lake:
		return refuseForLake(ch, name+" would not be kept in the lake")
	}
	return err
}

func (s *Session) checkDatabaseChange(ctx context.Context, ch sqlparse.Change) error {
	home, err := s.homeOf(ctx, append(slices.Clip(ch.Path), "")) // as for something in that database
	if err != nil || home.catalog != "memory" {
		return err
	}
	if s.DB.opts.Lake && ch.Verb == "EXPORT" {
		return errors.New("a copy of the database would have none of the lake's rows: use COPY (FROM table) TO, or CREATE TABLE in an attached database")
	} else if s.DB.opts.Lake {
		return refuseForLake(ch, "the database stands for the lake")
	}
	for _, table := range s.tables {
		if view, _ := s.viewOf(ctx, table); view != nil && ch.Verb == "EXPORT" && table.parquet != table.Dataset.name {
			return fmt.Errorf("a copy of the database would have %s as a view that only this session can read: "+
				"copy it into a table with CREATE TABLE, and then DROP VIEW %[1]s", table.name)
		}
	}
	return nil
}

// home is where a statement makes something.
type home struct {
	catalog, schema string
	// lasting says that the database outlives the process.
	lasting bool
}

// homeOf returns where something would be made under a qualified name.
func (s *Session) homeOf(ctx context.Context, path []string) (home, error) {
	databases, err := s.Texts(ctx, `SELECT database_name, coalesce(path, ''), current_database(), current_schema() FROM system.main.duckdb_databases()`)
	if err != nil {
		return home{}, err
	}
	find := func(name string) int {
		return slices.IndexFunc(databases, func(row []string) bool { return sqltext.SameName(row[0], name) })
	}
	at, schema := find(databases[0][2]), databases[0][3]
	if qualifiers := path[:len(path)-1]; len(qualifiers) > 0 {
		schema = qualifiers[len(qualifiers)-1]
		if named := find(qualifiers[0]); named >= 0 && len(qualifiers) == 1 {
			at, schema = named, "main"
		} else if named >= 0 {
			at = named
		}
	}
	if at < 0 {
		return home{}, nil
	}
	return home{databases[at][0], schema, databases[at][1] != "" && !strings.HasPrefix(databases[at][1], ":memory:")}, nil
}

// checkPast refuses an AT clause that DuckDB would ignore, as it does on anything but a table.
func (s *Session) checkPast(path []string, objects []*Object) error {
	name := strings.Join(path, ".")
	switch view := slices.ContainsFunc(objects, func(o *Object) bool { return o.SQL != "" || s.registration(o) != nil }); {
	case s.DB.opts.Lake && (view || len(objects) == 0):
		return InputError{Err: fmt.Errorf("read %s: an AT clause must be in the statement itself, and on a table of the lake", name)}
	case view || len(objects) == 0 && mayBePath(name):
		return InputError{Err: fmt.Errorf("read %s: it has no earlier versions: leave the AT clause out", name)}
	}
	return nil
}
