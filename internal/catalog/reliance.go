package catalog

import (
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Momentary lists DuckDB's functions whose value holds for one statement only.
var Momentary = []string{
	"current_database", "current_date", "current_schema", "current_schemas", "current_setting",
	"get_current_time", "get_current_timestamp", "getvariable", "in_search_path", "now", "today",
	"transaction_timestamp", "txid_current",
}

// Reliance is what the text of a query may owe to when and where it is bound. A plan does not show
// that, since DuckDB's binder evaluates a call of constants such as now() - INTERVAL 1 DAY.
type Reliance struct {
	Clock bool
	// Session is the name of a macro or a type that the session has made, or of a function that asks it.
	Session string
}

// Reliance looks at the words of some SQL.
func (db *DB) Reliance(ctx context.Context, sql string) (Reliance, error) {
	return InSession(ctx, db, func(s *Session) (Reliance, error) { return s.Reliance(ctx, sql) })
}

// Reliance looks at the words of some SQL.
func (s *Session) Reliance(ctx context.Context, sql string) (r Reliance, err error) {
	if err := s.listMade(ctx); err != nil {
		return r, err
	}
	tokens := slices.Collect(sqlparse.Lex(sql))
	for i, t := range tokens {
		name, called := sqltext.Fold(t.Unquoted()), i+1 < len(tokens) && tokens[i+1].Is("(")
		_, clock := duck.Clocks[name]
		switch {
		case t.Text[0] == '\'':
		case s.made.types[name], called && s.made.macros[name] != nil:
			r.Session = name
		case called && (clock || sqlparse.Among(name, "ago", "age", "pg_conf_load_time", "pg_postmaster_start_time")),
			sqlparse.Among(name, "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"):
			r.Clock = true
		case called && slices.Contains(Momentary, name):
			r.Session = name
		}
	}
	return r, nil
}
