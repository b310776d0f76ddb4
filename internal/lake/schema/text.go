package schema

import (
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// FloatsHold reports whether a floating-point column has a text, in rows of the form of Inlined.
func FloatsHold(columns []Column, rows [][]sql.NullString, text string) bool {
	for i, c := range columns {
		if c.Type.IsFloat() && slices.ContainsFunc(rows, func(row []sql.NullString) bool { return row[1+i].String == text }) {
			return true
		}
	}
	return false
}

// FormatTime returns a time as the catalog holds it.
func FormatTime(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05.999999") + "+00" }

// ParseTime reads a date or a time as any client may have printed it.
func ParseTime(text string) (t time.Time, err error) {
	text = strings.Replace(text, "T", " ", 1)
	for _, layout := range []string{"2006-01-02 15:04:05Z07", "2006-01-02 15:04:05Z07:00", time.DateTime, time.DateOnly, time.TimeOnly} {
		if t, err = time.Parse(layout, text); err == nil {
			break
		}
	}
	return t.UTC(), err
}

// ParseInt reads an integer that a database has printed.
func ParseInt(text sql.NullString) int64 {
	n, _ := strconv.ParseInt(text.String, 10, 64)
	return n
}

// Text returns the SQL for a value as the catalog holds it. Blobs stay as they are.
func (t Type) Text(expr string) string {
	switch t.Name {
	case "blob":
		return expr
	case "boolean":
		return "CAST(CAST(" + expr + " AS TINYINT) AS VARCHAR)"
	case "timestamptz":
		return fmt.Sprintf("CASE WHEN isfinite(%[1]s) THEN CAST(make_timestamp(epoch_us(%[1]s)) AS VARCHAR) || '+00' ELSE CAST(%[1]s AS VARCHAR) END", expr)
	}
	return "CAST(" + expr + " AS VARCHAR)"
}
