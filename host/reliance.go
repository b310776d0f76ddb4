package host

import (
	"context"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// momentary lists DuckDB's functions whose value holds for one statement only.
var momentary = []string{
	"current_database", "current_date", "current_schema", "current_schemas", "current_setting",
	"get_current_time", "get_current_timestamp", "getvariable", "in_search_path", "now", "today",
	"transaction_timestamp", "txid_current",
}

// readsClock reports whether a node's value may differ in a later statement. DuckDB does not mark
// all such functions.
func readsClock(e *plan.Expr) bool {
	return e.Type.Kind == "TIME WITH TIME ZONE" || e.Op == plan.Call && (slices.Contains(momentary, e.Name) ||
		strings.HasPrefix(e.Name, "current_") || e.Name == "age" && len(e.Args) == 1)
}

// clocks holds DuckDB's functions that tell the time, with the casts that make each of now().
var clocks = map[string]string{
	"now": "", "get_current_timestamp": "", "transaction_timestamp": "", "today": "::DATE", "current_date": "::DATE",
	"get_current_time": "::TIMETZ", "current_localtimestamp": "::TIMESTAMP", "current_localtime": "::TIMESTAMP::TIME",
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
	return inSession(ctx, db, func(s *session) (Reliance, error) { return s.reliance(ctx, sql) })
}

func (s *session) reliance(ctx context.Context, sql string) (r Reliance, err error) {
	if err := s.listMade(ctx); err != nil {
		return r, err
	}
	tokens := slices.Collect(lex(sql))
	for i, t := range tokens {
		name, called := sqltext.Fold(t.unquoted()), i+1 < len(tokens) && tokens[i+1].is("(")
		_, clock := clocks[name]
		switch {
		case t.text[0] == '\'':
		case s.made.types[name], called && s.made.macros[name] != nil:
			r.Session = name
		case called && (clock || among(name, "ago", "age", "pg_conf_load_time", "pg_postmaster_start_time")),
			among(name, "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"):
			r.Clock = true
		case called && slices.Contains(momentary, name):
			r.Session = name
		}
	}
	return r, nil
}
