package catalog

import (
	"context"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// made holds the session's own macros and types. Listing them takes 50 ms, so it waits until a statement
// may have made any, and is repeated only after another such. Some may have been dropped since.
type made struct {
	any, listed bool
	// macros holds the definitions that each folded name has.
	macros map[string][]string
	types  map[string]bool
	// alterations is the count that Invalidate was last given.
	alterations int64
}

// note looks at a statement that is about to run.
func (m *made) note(sql string) {
	if _, ends := sqlparse.Transacts(sql); ends {
		m.listed = false
	}
	for _, ch := range sqlparse.Changes(sql) {
		if ch.Verb == "IMPORT" || sqlparse.Among(ch.Kind, "MACRO", "FUNCTION", "TYPE") {
			m.any, m.listed = true, false
		}
	}
	if sqlparse.NewCursor(sql).Peek().Is("ATTACH", "LOAD") {
		m.any, m.listed = true, false
	}
}

func (s *Session) listMade(ctx context.Context) error {
	m := &s.made
	if !m.any || m.listed {
		return nil
	}
	rows, err := s.Texts(ctx, `SELECT function_name, macro_definition, 'macro' FROM system.main.duckdb_functions() WHERE NOT internal
		UNION ALL SELECT type_name, '', 'type' FROM system.main.duckdb_types() WHERE NOT internal`)
	m.macros, m.types, m.listed = map[string][]string{}, map[string]bool{}, err == nil
	for _, row := range rows {
		if name := sqltext.Fold(row[0]); row[2] == "type" {
			m.types[name] = true
		} else {
			m.macros[name] = append(m.macros[name], row[1])
		}
	}
	return err
}

// macros returns the definitions of the session's macros of a name.
func (s *Session) macros(ctx context.Context, name string) ([]string, error) {
	err := s.listMade(ctx)
	return s.made.macros[sqltext.Fold(name)], err
}
