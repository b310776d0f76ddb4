// Package confine decides which statements a client may run, who is to read a database's tables and nothing else.
//
// DuckDB's own guard, enable_external_access, holds for a whole database. It would stop the engine's work too, and
// cannot tell a served table's file from its neighbours. So each statement is checked before anything binds it:
//
//   - Only the forms in [Admit] pass. All but a bare query are written anew from their checked parts, so what DuckDB
//     runs does not rest on how our lexer has read the text.
//   - A query is judged by DuckDB's own parse, every node of it (query.go).
//   - No rule depends on a temporary object, so a view cannot come to read something else once another is dropped.
package confine

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// ErrForbidden is the cause of every refusal.
var ErrForbidden = errors.New("not allowed in this session")

func forbid(what, advice string) error { return fmt.Errorf("%s is %w: %s", what, ErrForbidden, advice) }

// MaxBytes is the size beyond which a statement is refused unread.
const MaxBytes = 1 << 20

// Database is what the checks need of a session.
type Database interface {
	// Parse returns json_serialize_sql of some SQL.
	Parse(ctx context.Context, sql string) (string, error)
	// Shares reports whether a qualified name stands for a table or a view that all sessions have.
	Shares(ctx context.Context, path []string) (bool, error)
}

// settings are those that a session may have for itself.
var settings = []string{"TimeZone", "Calendar", "default_order", "default_null_order", "integer_division"}

const forms = "it can run queries and EXPLAIN, create and drop temporary tables and views, and SET its own time zone"

// Admit returns the text to run in the place of a statement, or an error.
func Admit(ctx context.Context, db Database, sql string) (string, error) {
	if len(sql) > MaxBytes {
		return "", forbid(fmt.Sprintf("a statement of more than %d MiB", MaxBytes>>20), "shorten it, or give its data as parameters")
	}
	statements, _ := sqlparse.Statements(sql)
	switch {
	case strings.ContainsRune(sql, 0):
		return "", errors.New("the SQL holds a NUL character")
	case len(statements) != 1:
		return "", fmt.Errorf("expected one SQL statement, and found %d", len(statements))
	}
	sql = statements[0]
	c := sqlparse.NewCursor(sql)
	var opening string
	switch first := c.Next(); {
	case first.Is("SET", "RESET"):
		return setting(first, c)
	case first.Is("DROP"):
		return drop(c)
	case first.Is("CREATE"):
		var err error
		if opening, err = create(&c); err != nil {
			return "", err
		}
	case first.Is("EXPLAIN"):
		if opening = "EXPLAIN "; c.Accept("ANALYZE", "ANALYSE") {
			opening += "ANALYZE "
		}
	default:
		return sql, checkQuery(ctx, db, sql)
	}
	query := strings.TrimSpace(sql[c.Offset():])
	return opening + query, checkQuery(ctx, db, query)
}

// create reads up to the query of a temporary table or view, and returns that much.
func create(c *sqlparse.Cursor) (string, error) {
	opening := "CREATE " + phrase(c, "OR", "REPLACE")
	temporary, kind := c.Accept("TEMP", "TEMPORARY"), c.Next()
	unless := phrase(c, "IF", "NOT", "EXISTS")
	if name := c.Next(); temporary && kind.Is("TABLE", "VIEW") && name.IsName() && c.Accept("AS") {
		if !isPlain(name.Unquoted()) {
			return "", forbid("the name "+sqltext.Name(name.Unquoted()), "it looks like that of a file, or of a table of the system")
		}
		return fmt.Sprintf("%sTEMP %s %s%s AS ", opening, strings.ToUpper(kind.Text), unless, sqltext.Name(name.Unquoted())), nil
	}
	return "", forbid("this CREATE", "use CREATE TEMP TABLE name AS query, or CREATE TEMP VIEW name AS query")
}

func drop(c sqlparse.Cursor) (string, error) {
	kind, unless := c.Next(), phrase(&c, "IF", "EXISTS")
	if name := c.Next(); kind.Is("TABLE", "VIEW") && name.IsName() && c.Next().Text == "" {
		return fmt.Sprintf("DROP %s %stemp.main.%s", strings.ToUpper(kind.Text), unless, sqltext.Name(name.Unquoted())), nil
	}
	return "", forbid("this DROP", "it can drop one temporary table or view, named without a schema")
}

// setting gives SET and RESET the session's scope, where DuckDB would take the database's.
func setting(verb sqlparse.Token, c sqlparse.Cursor) (string, error) {
	c.Accept("SESSION")
	var name string
	if phrase(&c, "TIME", "ZONE") != "" {
		name = "TimeZone"
	} else if word := c.Next(); word.IsName() {
		name = word.Unquoted()
	}
	if !sqlparse.Among(name, settings...) {
		return "", forbid(strings.ToUpper(verb.Text)+" "+name, "its own settings are "+sqltext.Commas(settings))
	}
	if verb.Is("RESET") && c.Peek().Text == "" {
		return "RESET SESSION " + sqltext.Name(name), nil
	}
	c.Accept("=", "TO")
	if value := c.Next(); verb.Is("SET") && value.IsName() && c.Next().Text == "" {
		if value.Is("DEFAULT") {
			return "RESET SESSION " + sqltext.Name(name), nil
		}
		return fmt.Sprintf("SET SESSION %s = %s", sqltext.Name(name), sqltext.Text(value.Unquoted())), nil
	}
	return "", forbid("this value for "+name, "give one word, or a string in quotes")
}

// phrase passes over some words if they all come next, and then returns them with a space after each.
func phrase(c *sqlparse.Cursor, words ...string) string {
	ahead := *c
	for _, word := range words {
		if !ahead.Accept(word) {
			return ""
		}
	}
	*c = ahead
	return strings.Join(words, " ") + " "
}
