package lake

import (
	"database/sql"

	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

func (t Tx) addFileStats(table, file int64, f addedFile) {
	for i, c := range f.columns {
		s := f.stats[i]
		if !s.Known(c.Type) {
			s.Min, s.Max = sql.NullString{}, sql.NullString{}
		}
		if len(c.Type.Fields) == 0 {
			t.Exec("INSERT INTO ducklake_file_column_stats(data_file_id, table_id, column_id, value_count, null_count, min_value, max_value, contains_nan) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
				file, table, c.ID, s.Values, s.Nulls, s.Min, s.Max, s.ContainsNaN(c.Type))
		}
	}
}

// widenTableStats makes a table's statistics cover new rows. A column's row goes for good once its
// bounds are unknown: other clients would take NULL bounds for a column without values.
func (t Tx) widenTableStats(table *Table, added []schema.Stats, first bool) {
	if first {
		t.Exec("DELETE FROM ducklake_table_column_stats WHERE table_id = ?", table.ID)
		for i, c := range table.Columns {
			if s := added[i]; s.Known(c.Type) {
				t.Exec("INSERT INTO ducklake_table_column_stats(table_id, column_id, contains_null, contains_nan, min_value, max_value) VALUES (?, ?, ?, ?, ?, ?)",
					table.ID, c.ID, s.Nulls > 0, s.ContainsNaN(c.Type), s.Min, s.Max)
			}
		}
		return
	}
	type stored struct {
		column    int64
		null, nan sql.NullBool
		schema.Stats
	}
	var rows []stored
	var row stored
	t.Each("SELECT column_id, contains_null, contains_nan, min_value, max_value FROM ducklake_table_column_stats WHERE table_id = ?",
		[]any{table.ID}, []any{&row.column, &row.null, &row.nan, &row.Min, &row.Max}, func() { rows = append(rows, row) })
	for _, old := range rows {
		at, now := schema.FindID(table.Columns, old.column), old
		// The bounds of a nested column's fields, and NULL bounds by another client, are not vouched for.
		if at < 0 || !added[at].Known(table.Columns[at].Type) || added[at].Values > 0 && (!old.Min.Valid || !old.Max.Valid) ||
			!now.Widen(table.Columns[at].Type, added[at].Min, added[at].Max) {
			t.Exec("DELETE FROM ducklake_table_column_stats WHERE table_id = ? AND column_id = ?", table.ID, old.column)
			continue
		}
		if added[at].Nulls > 0 {
			now.null = sql.NullBool{Bool: true, Valid: true}
		}
		if added[at].NaN {
			now.nan = sql.NullBool{Bool: true, Valid: true}
		}
		if now != old {
			t.Exec(`UPDATE ducklake_table_column_stats SET contains_null = ?, contains_nan = ?, min_value = ?, max_value = ?
				WHERE table_id = ? AND column_id = ?`, now.null, now.nan, now.Min, now.Max, table.ID, old.column)
		}
	}
}
