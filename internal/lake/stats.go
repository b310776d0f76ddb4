package lake

import (
	"cmp"
	"database/sql"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"unicode/utf8"
)

// stats describes the values of a column. Other clients trust it, so whatever is in doubt is left out.
type stats struct {
	values, nulls int64
	nan           bool
	// min and max leave out NaN.
	min, max sql.NullString
}

// longestBound keeps large values out of the catalog. A shortened bound would not be exact.
const longestBound = 256

// bounded reports whether bounds are kept for a type.
func (t Type) bounded() bool { return t.scalar().family != other || t.Name == "boolean" }

// compare orders the texts of two values as DuckDB orders the values. It fails on a text that is not
// in a usual form, such as a date BC.
func (t Type) compare(a, b string) (order int, ok bool) {
	switch t.scalar().family {
	case integer, decimal:
		x, ok1 := new(big.Rat).SetString(a)
		y, ok2 := new(big.Rat).SetString(b)
		if !ok1 || !ok2 {
			return 0, false
		}
		return x.Cmp(y), true
	case float:
		x, err1 := strconv.ParseFloat(a, 64)
		y, err2 := strconv.ParseFloat(b, 64)
		return cmp.Compare(-y, -x), err1 == nil && err2 == nil // cmp puts NaN first, and DuckDB last
	case moment, clock:
		x, err1 := parseTime(a)
		y, err2 := parseTime(b)
		return x.Compare(y), err1 == nil && err2 == nil
	case text:
		short := func(s string) bool {
			return len(s) <= longestBound && utf8.ValidString(s) && !strings.Contains(s, "\x00")
		}
		return strings.Compare(a, b), short(a) && short(b)
	}
	digit := strings.NewReplacer("false", "0", "true", "1")
	return strings.Compare(digit.Replace(a), digit.Replace(b)), t.Name == "boolean"
}

// known reports whether the bounds hold for all the values.
func (s stats) known(t Type) bool {
	if !s.min.Valid || !s.max.Valid {
		return s.values == 0 && t.bounded()
	}
	_, ok := t.compare(s.min.String, s.max.String)
	return ok
}

// widen makes the bounds take in two more, and reports whether it could.
func (s *stats) widen(t Type, low, high sql.NullString) bool {
	if !low.Valid {
		return true
	}
	if !s.min.Valid {
		s.min, s.max = low, high
	}
	below, ok1 := t.compare(low.String, s.min.String)
	above, ok2 := t.compare(high.String, s.max.String)
	if below < 0 {
		s.min = low
	}
	if above > 0 {
		s.max = high
	}
	return ok1 && ok2
}

// statsOfTexts describes one column of inlined rows.
func statsOfTexts(t Type, rows [][]sql.NullString, column int) (s stats) {
	ok := t.bounded()
	for _, row := range rows {
		v := row[column]
		if !v.Valid {
			s.nulls++
			continue
		}
		if s.values++; t.scalar().family == float && strings.HasSuffix(v.String, "nan") {
			s.nan = true
		} else {
			ok = ok && s.widen(t, v, v)
		}
	}
	if !ok {
		s.min, s.max = sql.NullString{}, sql.NullString{}
	}
	return s
}

// statsSQL returns the four aggregates that parseStats reads.
func statsSQL(c Column) string {
	value, nan, t := c.Ref(), "false", c.Type
	switch {
	case t.scalar().family == float:
		value, nan = fmt.Sprintf("CASE WHEN NOT isnan(%[1]s) THEN %[1]s END", value), "bool_or(isnan("+value+"))"
	case t.Name == "json":
		value = "CAST(" + value + " AS VARCHAR)"
	case !t.bounded():
		value, t = "NULL", Type{}
	}
	return fmt.Sprintf("CAST(count(%s) AS VARCHAR), CAST(%s AS VARCHAR), %s, %s", c.Ref(), nan, t.text("min("+value+")"), t.text("max("+value+")"))
}

func parseStats(aggregates []sql.NullString, rows int64) stats {
	values := number(aggregates[0])
	return stats{values: values, nulls: rows - values, nan: aggregates[1].String == "true", min: aggregates[2], max: aggregates[3]}
}

func (s stats) containsNaN(t Type) sql.NullBool {
	return sql.NullBool{Bool: s.nan, Valid: t.scalar().family == float}
}

func (t *tx) addFileStats(table *Table, file int64, all []stats) {
	for i, c := range table.Columns {
		s := all[i]
		if !s.known(c.Type) {
			s.min, s.max = sql.NullString{}, sql.NullString{}
		}
		if len(c.Type.Fields) == 0 {
			t.exec("INSERT INTO ducklake_file_column_stats VALUES (?, ?, ?, NULL, ?, ?, ?, ?, ?, NULL)",
				file, table.ID, c.ID, s.values, s.nulls, s.min, s.max, s.containsNaN(c.Type))
		}
	}
}

// widenTableStats makes a table's statistics cover new rows. A column's row goes for good once its
// bounds are unknown: other clients would take NULL bounds for a column without values.
func (t *tx) widenTableStats(table *Table, added []stats, first bool) {
	if first {
		t.exec("DELETE FROM ducklake_table_column_stats WHERE table_id = ?", table.ID)
		for i, c := range table.Columns {
			if s := added[i]; s.known(c.Type) {
				t.exec("INSERT INTO ducklake_table_column_stats VALUES (?, ?, ?, ?, ?, ?, NULL)",
					table.ID, c.ID, s.nulls > 0, s.containsNaN(c.Type), s.min, s.max)
			}
		}
		return
	}
	type stored struct {
		column    int64
		null, nan sql.NullBool
		stats
	}
	var rows []stored
	var row stored
	t.each("SELECT column_id, contains_null, contains_nan, min_value, max_value FROM ducklake_table_column_stats WHERE table_id = ?",
		list(table.ID), list(&row.column, &row.null, &row.nan, &row.min, &row.max), func() { rows = append(rows, row) })
	for _, old := range rows {
		at, now := FindID(table.Columns, old.column), old
		// The bounds of a nested column's parts, and NULL bounds by another client, are not vouched for.
		if at < 0 || !added[at].known(table.Columns[at].Type) || added[at].values > 0 && (!old.min.Valid || !old.max.Valid) ||
			!now.widen(table.Columns[at].Type, added[at].min, added[at].max) {
			t.exec("DELETE FROM ducklake_table_column_stats WHERE table_id = ? AND column_id = ?", table.ID, old.column)
			continue
		}
		if added[at].nulls > 0 {
			now.null = sql.NullBool{Bool: true, Valid: true}
		}
		if added[at].nan {
			now.nan = sql.NullBool{Bool: true, Valid: true}
		}
		if now != old {
			t.exec(`UPDATE ducklake_table_column_stats SET contains_null = ?, contains_nan = ?, min_value = ?, max_value = ?
				WHERE table_id = ? AND column_id = ?`, now.null, now.nan, now.min, now.max, table.ID, old.column)
		}
	}
}

// number reads an integer that a database has printed.
func number(text sql.NullString) int64 {
	n, _ := strconv.ParseInt(text.String, 10, 64)
	return n
}
