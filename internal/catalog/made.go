package catalog

import (
	"context"

	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// made holds the session's own macros and types. Listing them takes 50 ms, so it waits until a statement
// may have made any, and is repeated only after another such. Some may have been dropped since.
type made struct {
	// listed is the count of makings at which they were.
	listed int64
	// macros holds the definitions that each folded name has.
	macros map[string][]string
	types  map[string]bool
}

// noteMaking looks at a statement that is not a query.
func (s *Session) noteMaking(sql string) {
	_, ends := sqlparse.Transacts(sql)
	if ends && s.makings > 0 || sqlparse.MayMakeMacros(sql) {
		s.makings++
	}
}

func (s *Session) listMade(ctx context.Context) error {
	m := &s.made
	if m.listed == s.makings {
		return nil
	}
	rows, err := s.Texts(ctx, `SELECT function_name, macro_definition, 'macro' FROM system.main.duckdb_functions() WHERE NOT internal
		UNION ALL SELECT type_name, '', 'type' FROM system.main.duckdb_types() WHERE NOT internal`)
	if m.macros, m.types = map[string][]string{}, map[string]bool{}; err == nil {
		m.listed = s.makings
	}
	for _, row := range rows {
		if name := sqltext.Fold(row[0]); row[2] == "type" {
			m.types[name] = true
		} else {
			m.macros[name] = append(m.macros[name], row[1])
		}
	}
	return err
}
