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
	// Momentary says that the text, or a macro that it uses, may have another value in the next statement.
	Momentary bool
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
	r, macros := s.relianceOf(sql)
	for i := 0; i < len(macros); i++ {
		for _, definition := range s.made.macros[macros[i]] {
			inner, called := s.relianceOf(definition)
			r.Momentary = r.Momentary || inner.Momentary
			macros = append(macros, slices.DeleteFunc(called, func(name string) bool { return slices.Contains(macros, name) })...)
		}
	}
	return r, nil
}

// relianceOf does not look into the macros that some SQL calls, and returns their names.
func (s *Session) relianceOf(sql string) (r Reliance, macros []string) {
	for c := sqlparse.NewCursor(sql); c.More(); {
		t := c.Next()
		if !t.IsName() || t.IsString() {
			continue
		}
		name, called := sqltext.Fold(t.Unquoted()), c.Peek().Is("(")
		_, clock := duck.Clocks[name]
		clock = called && (clock || sqlparse.Among(name, "ago", "age", "pg_conf_load_time", "pg_postmaster_start_time")) ||
			sqlparse.Among(name, "current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
		asks := called && slices.Contains(Momentary, name)
		// A macro of such a name may have been dropped, or be in another schema.
		r.Momentary = r.Momentary || clock || asks
		switch {
		case called && s.made.macros[name] != nil:
			if r.Session = name; !slices.Contains(macros, name) {
				macros = append(macros, name)
			}
		case s.made.types[name]:
			r.Session = name
		case clock:
			r.Clock = true
		case asks:
			r.Session = name
		}
	}
	return r, macros
}
