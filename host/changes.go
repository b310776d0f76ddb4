package host

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// A registered table, and so a lake's, is a view in DuckDB's memory. This file refuses the statements that
// DuckDB would apply to that view, or to that memory, while their author believes that something is kept.

// ErrReadOnly is returned for a statement that would seem to change a lake, or a registered table's files.
var ErrReadOnly = errors.New("a query cannot change it")

// change is what a statement does to something that it names.
type change struct {
	// verb is the statement's first word, and kind is TABLE, VIEW, INDEX and so on.
	verb, kind string
	path       []string
	temporary  bool
}

// changesOf finds a statement's changes by its words. A statement that it misreads is one that DuckDB rejects.
func changesOf(sql string) (changes []change) {
	c := cursor{sql: sql}
	for wrapped := true; wrapped; {
		if wrapped = c.accept("EXPLAIN"); wrapped {
			c.accept("ANALYZE", "ANALYSE")
			c.accept("VERBOSE")
			c.skipBrackets()
		} else if wrapped = c.accept("PREPARE"); wrapped {
			c.name()
			c.skipBrackets()
			c.accept("AS")
		}
	}
	whole := c
	first := change{verb: strings.ToUpper(c.next().text), kind: "TABLE"}
	switch first.verb {
	case "CREATE", "DROP", "ALTER", "COMMENT":
		return definitionChanges(first, c)
	case "TRUNCATE":
		c.accept("TABLE")
		first.path = c.name()
	case "COPY":
		if c.skip("FROM", "DATABASE") {
			from := c.name()
			c.accept("TO")
			return []change{{verb: "EXPORT", kind: "DATABASE", path: from}, {verb: "IMPORT", kind: "DATABASE", path: c.name()}}
		}
		first.path = c.name()
		if c.skipBrackets(); !c.accept("FROM") {
			return nil
		}
	case "EXPORT":
		c.accept("DATABASE")
		if first.kind, first.path = "DATABASE", c.name(); !c.accept("TO") {
			first.path = nil
		}
	case "IMPORT":
		first.kind = "DATABASE"
	case "CHECKPOINT", "FORCE":
		c.accept("CHECKPOINT")
		first.verb, first.kind, first.path = "CHECKPOINT", "DATABASE", c.name()
	default:
		return rowChanges(whole)
	}
	return []change{first}
}

// definitionChanges goes on after the verb of CREATE, DROP, ALTER or COMMENT.
func definitionChanges(first change, c cursor) (changes []change) {
	c.skip("OR", "REPLACE")
	c.accept("ON", "UNIQUE", "LOCAL")
	first.temporary = c.accept("TEMP", "TEMPORARY")
	c.accept("UNLOGGED", "RECURSIVE", "MATERIALIZED", "SECURE")
	first.kind = strings.ToUpper(c.next().text)
	if first.verb == "CREATE" && among(first.kind, "INDEX", "TRIGGER") {
		for c.at < len(c.sql) && !c.accept("ON") {
			c.next()
		}
	}
	_ = c.skip("IF", "EXISTS") || c.skip("IF", "NOT", "EXISTS")
	for more := true; more; more = c.accept(",") {
		if first.path = c.name(); first.kind == "COLUMN" && first.path != nil {
			first.path = first.path[:len(first.path)-1]
		}
		if len(first.path) > 0 {
			changes = append(changes, first)
		}
	}
	return changes
}

// rowChanges finds INSERT, UPDATE, DELETE and MERGE, which may follow a WITH clause or stand within one.
func rowChanges(c cursor) (changes []change) {
	inCTEs := c.peek().is("WITH")
	for more, before := true, "("; more; more = inCTEs && c.at < len(c.sql) {
		t := c.next()
		if among(before, "(", ")") && t.is("INSERT", "UPDATE", "DELETE", "MERGE") {
			_ = c.skip("OR", "REPLACE") || c.skip("OR", "IGNORE")
			if t.is("UPDATE") || c.accept("INTO", "FROM") {
				changes = append(changes, change{verb: strings.ToUpper(t.text), kind: "TABLE", path: c.name()})
			}
		}
		before = t.text
	}
	return changes
}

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

func (ch change) refuseForLake(what string) error {
	advice := lakeCommands[ch.verb]
	if among(ch.kind, "INDEX", "TRIGGER") {
		advice = lakeCommands[ch.kind]
	}
	return fmt.Errorf("%s: %s, and %w: %s", ch.verb, what, ErrReadOnly, advice)
}

// checkChanges refuses a statement whose changes would not be kept as its author expects.
func (s *session) checkChanges(ctx context.Context, changes []change) error {
	for _, ch := range changes {
		var err error
		if ch.kind == "DATABASE" {
			err = s.checkDatabaseChange(ctx, ch)
		} else if len(ch.path) > 0 && !ch.temporary && among(ch.kind, "TABLE", "VIEW", "COLUMN", "INDEX", "TRIGGER") {
			err = s.checkTableChange(ctx, ch)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *session) checkTableChange(ctx context.Context, ch change) error {
	if len(s.tables) == 0 && !s.db.opts.Lake || ch.verb != "CREATE" && among(ch.kind, "INDEX", "TRIGGER") {
		return nil
	}
	name, makes := ch.path[len(ch.path)-1], ch.verb == "CREATE" && among(ch.kind, "TABLE", "VIEW")
	path := ch.path
	if makes {
		home, err := s.homeOf(ctx, ch.path)
		if err != nil || home.catalog != "memory" {
			return err
		}
		path = []string{home.catalog, home.schema, name}
	}
	objects, err := s.meanings(ctx, path, nil)
	var table *registered
	if i := slices.IndexFunc(objects, func(o *object) bool { return s.registration(o) != nil }); i >= 0 {
		table = s.registration(objects[i])
	}
	switch {
	case table != nil && table.version != "":
		return ch.refuseForLake(name + " is a table of the lake")
	case table != nil && ch.kind != "VIEW": // whoever calls it a view knows that its files stay as they are
		return fmt.Errorf("%s: %s is a registered table, and %w: copy it with CREATE TEMP TABLE, and write that out with COPY", ch.verb, name, ErrReadOnly)
	case makes && ch.kind == "TABLE" && s.db.opts.Lake:
		return ch.refuseForLake(name + " would not be kept in the lake")
	}
	return err
}

func (s *session) checkDatabaseChange(ctx context.Context, ch change) error {
	home, err := s.homeOf(ctx, append(slices.Clip(ch.path), "")) // as for something in that database
	if err != nil || home.catalog != "memory" {
		return err
	}
	if s.db.opts.Lake && ch.verb == "EXPORT" {
		return errors.New("a copy of the database would have none of the lake's rows: use COPY (FROM table) TO, or CREATE TABLE in an attached database")
	} else if s.db.opts.Lake {
		return ch.refuseForLake("the database stands for the lake")
	}
	for _, table := range s.tables {
		if view, _ := s.viewOf(ctx, table); view != nil && ch.verb == "EXPORT" && table.parquet != table.dataset.name {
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
func (s *session) homeOf(ctx context.Context, path []string) (home, error) {
	databases, err := s.texts(ctx, `SELECT database_name, coalesce(path, ''), current_database(), current_schema() FROM system.main.duckdb_databases()`)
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
func (s *session) checkPast(path []string, objects []*object) error {
	name := strings.Join(path, ".")
	switch view := slices.ContainsFunc(objects, func(o *object) bool { return o.sql != "" || s.registration(o) != nil }); {
	case s.db.opts.Lake && (view || len(objects) == 0):
		return inputError{fmt.Errorf("read %s: a query cannot have an AT clause: choose the lake's snapshot with --at, or in LakeOptions", name)}
	case view || len(objects) == 0 && mayBePath(name):
		return inputError{fmt.Errorf("read %s: it has no earlier versions: leave the AT clause out", name)}
	}
	return nil
}
