package derive

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// A hint lists at most so many values of a column, and else gives their range. It is about at most so many columns.
const (
	mostHintedValues  = 256
	mostHintedColumns = 2
)

// hint returns a condition that other columns have values which the own columns of held rows may have, or nothing.
// It is made of constants, so DuckDB takes it down to the files and skips row groups. nulls says that NULL counts as a value.
func (e *evaluation) hint(h heldRows, own, others []string, nulls bool) string {
	if e.err != nil || h.Count == 0 {
		return "false"
	}
	var conditions []string
	for i, id := range own {
		if condition := e.values(h, id, nulls); condition != "" {
			conditions = append(conditions, others[i]+condition)
		}
		if len(conditions) == mostHintedColumns {
			break
		}
	}
	return strings.Join(conditions, " AND ")
}

// values returns an IN or a BETWEEN, without its subject, that admits the values of a held column, or nothing.
func (e *evaluation) values(h heldRows, id string, nulls bool) string {
	at := slices.Index(h.ids, id)
	literal := literalOf(h.Fields[at].Type)
	if literal == nil {
		return ""
	}
	texts := each.Of(h.Spell(), func(row []sql.NullString) sql.NullString { return row[at] })
	if texts == nil {
		texts = e.column(fmt.Sprintf("SELECT CAST(%s AS VARCHAR) FROM (SELECT DISTINCT %[1]s FROM %s LIMIT %d)", id, h.from, mostHintedValues+1))
	}
	isNull := func(text sql.NullString) bool { return !text.Valid }
	switch {
	case nulls && slices.ContainsFunc(texts, isNull):
		return ""
	case len(texts) <= mostHintedValues:
		literals := each.Of(slices.DeleteFunc(texts, isNull), func(text sql.NullString) string { return literal(text.String) })
		if len(literals) == 0 {
			return " IN (NULL)"
		}
		slices.Sort(literals)
		return " IN (" + sqltext.Commas(slices.Compact(literals)) + ")"
	case h.Fields[at].Type == "VARCHAR" && !nulls: // the other side of a join may be of a type that has another order
		return ""
	}
	bounds, err := e.scope.Texts(e.ctx, fmt.Sprintf("SELECT CAST(min(%s) AS VARCHAR), CAST(max(%[1]s) AS VARCHAR) FROM %s HAVING NOT %t OR count(%[1]s) = count(*)", id, h.from, nulls))
	if e.fail(err) || len(bounds) == 0 {
		return ""
	}
	return " BETWEEN " + literal(bounds[0][0].String) + " AND " + literal(bounds[0][1].String)
}

// column runs a query for one VARCHAR.
func (e *evaluation) column(query string) []sql.NullString {
	rows, err := e.scope.Texts(e.ctx, query)
	e.fail(err)
	return each.Of(rows, func(row []sql.NullString) sql.NullString { return row[0] })
}

// literalOf returns what writes the text of a type's value as SQL, or nil if hints are not for that type.
func literalOf(sqlType string) func(string) string {
	switch {
	case sqlparse.Among(sqlType, "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "UTINYINT", "USMALLINT", "UINTEGER"):
		return func(digits string) string { return digits }
	case sqlparse.Among(sqlType, "VARCHAR", "UUID", "DATE", "TIMESTAMP", "UBIGINT"):
		return func(text string) string { return sqltext.Text(text) + "::" + sqlType }
	}
	return nil
}

func where(rows, condition string) string {
	if condition == "" {
		return rows
	}
	return "(FROM " + rows + " WHERE " + condition + ")"
}

// among returns the rows that agree with a held one in some columns, NULL being equal to NULL.
func (e *evaluation) among(rows string, h heldRows, keys []string, hinted bool) string {
	if len(keys) == 0 {
		return rows
	}
	if hinted {
		rows = where(rows, e.hint(h, keys, keys, true))
	}
	return fmt.Sprintf("(SELECT r.* FROM %s r SEMI JOIN %s k ON %s)", rows, h.from,
		strings.Join(each.Of(keys, func(id string) string { return fmt.Sprintf("(r.%s IS NOT DISTINCT FROM k.%[1]s)", id) }), " AND "))
}
