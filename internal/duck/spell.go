package duck

import (
	"database/sql"
	"strings"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// mostSpelt is the most rows that Spell takes. Beyond that a statement is quicker.
const mostSpelt = 256

// Spell returns a few rows of common types as text that DuckDB casts back to the same values, and
// nil for any others. Booleans are 0 and 1, and blobs are their bytes. It runs no statement, which
// is a third of the time of a small commit.
func (h Held) Spell() (texts [][]sql.NullString) {
	if h.rows == nil || h.Count > mostSpelt {
		return nil
	}
	types := make([]plan.Type, len(h.Fields))
	for i, f := range h.Fields {
		if types[i] = ParseType(f.Type); f.Type == "TIMESTAMPTZ" {
			types[i].Kind = plan.TimestampTZ
		}
		if !types[i].Portable() {
			return nil
		}
	}
	for values := range h.rows.Values(types...) {
		row := make([]sql.NullString, len(types))
		for column, v := range values {
			if !v.Null {
				if row[column].String, row[column].Valid = spell(v, types[column]); !row[column].Valid {
					return nil
				}
			}
		}
		texts = append(texts, row)
	}
	return texts
}

func spell(v plan.Value, t plan.Type) (text string, ok bool) {
	switch t.Kind {
	case plan.Boolean:
		return v.Int.String(), true
	case plan.Varchar, plan.Blob:
		return v.Text, true
	case plan.Float, plan.Double:
		return strings.ToLower(strings.TrimPrefix(v.Format(t), "+")), true
	case plan.Date, plan.Timestamp, plan.TimestampTZ, plan.TimestampS, plan.TimestampMS, plan.TimestampNS:
		text = v.Format(t)
		return text, text[0] != '-' && text[4] == '-' && text[:4] != "0000"
	}
	return v.Format(t), true
}
