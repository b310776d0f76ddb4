package bind

import (
	"context"
	"slices"
	"strconv"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

// This file refuses a statement before DuckDB has bound any of it. Its safe text has been worked out afresh by
// then, so a mistake here could cost a split, but not change what DuckDB reads.

// stillRefused reports whether Options.Refused holds for a statement, and if so gives it that one's table.
func (s binder) stillRefused(ctx context.Context, statement *Statement) bool {
	earlier := s.opts.Refused
	if earlier == nil || len(earlier.texts) > 0 || earlier.safe != statement.safe || !s.current(ctx, earlier) {
		return false
	}
	statement.Origin, statement.noStatistics = earlier.Origin, earlier.noStatistics
	return true
}

// refuseAtSight returns the reason, under Options.Brief, if a statement's words show that it has no plan.
func (s binder) refuseAtSight(ctx context.Context, statement *Statement, q query, refs []reference, plain bool) error {
	if !s.opts.Brief {
		return nil
	}
	texts, err := s.WithDefinitions(ctx, statement.text)
	switch {
	case err != nil:
		return nil
	case len(refs) == 0 && len(texts) == 1 && (len(*s.passedOver) == 0 || sqlparse.MayMerge(texts[0])):
		return errNoTable
	case slices.ContainsFunc(texts, sqlparse.MayMerge):
		return nil
	case !plain || onlyPeeks(q.root) || refs[0].dataset.IsOwn():
		return plan.ErrNothingToMerge
	case catalog.CheckVirtual(refs[0].replace(q.sql, tableMark), nil) != nil: // whether it has such a column decides how it can be read
		return nil
	}
	// The table must be opened all the same, since its footers may show that DuckDB cannot trust its statistics.
	if _, err := s.locate(ctx, statement, refs[0]); err == nil {
		statement.noStatistics = refs[0].hideStatistics(q.sql)
	}
	return plan.ErrNothingToMerge
}

// readsNoTable reports whether a SELECT has none of the words after which a table may be named.
func readsNoTable(tokens []sqlparse.Token) bool {
	return tokens[0].Is("SELECT") && !slices.ContainsFunc(tokens, func(t sqlparse.Token) bool {
		return t.Is("FROM", "TABLE", "WITH", "PIVOT", "UNPIVOT", "PIVOT_WIDER", "PIVOT_LONGER", "DESCRIBE", "DESC", "SHOW", "SUMMARIZE")
	})
}

// onlyPeeks reports whether a SELECT returns the first few rows of some columns, for which no statistics are of use.
func onlyPeeks(root sqlparse.Node) bool {
	computes := func(e sqlparse.Node) bool {
		return !sqlparse.OfClass("STAR", "COLUMN_REF")(e) || len(e.Children("qualified_name")) > 0
	}
	return len(root.List("modifiers")) > 0 && root.Child("where_clause") == nil && !slices.ContainsFunc(root.List("select_list"), computes)
}

// peeksAtFew is onlyPeeks for a SELECT that does nothing else, and stays within DuckDB's first vector of rows.
func peeksAtFew(root sqlparse.Node) bool {
	const vectorRows = 2048
	modifiers := root.List("modifiers")
	if !onlyPeeks(root) || len(modifiers) != 1 || modifiers[0].Kind() != "LIMIT_MODIFIER" || modifiers[0].Text("limit_type") != "ROW_COUNT" ||
		len(root.Children("modifiers", "select_list", "from_table", "cte_map")) > 0 || root.Text("aggregate_handling") != "STANDARD_HANDLING" ||
		root.Child("from_table").Child("sample") != nil {
		return false
	}
	rows, err := strconv.ParseUint(modifiers[0].Child("limit").Child("literal").Text("text"), 10, 32)
	return err == nil && rows <= vectorRows && modifiers[0].Child("offset") == nil
}
