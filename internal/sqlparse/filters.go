package sqlparse

import (
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Filter is a condition that compares a column, or a function of it alone, with literals.
type Filter struct {
	// Function is in lower case, or empty.
	Function, Column string
	// Operator is =, <, <=, >, >= or IN. Literals are SQL: numbers, strings, or DATE or TIMESTAMP and a string.
	Operator string
	Literals []string
}

// Test returns the filter's condition for an expression in the place of its left side.
func (f Filter) Test(expr string) string {
	if f.Operator == "IN" {
		return expr + " IN (" + sqltext.Commas(f.Literals) + ")"
	}
	return expr + " " + f.Operator + " " + f.Literals[0]
}

// String returns the filter as SQL.
func (f Filter) String() string {
	if f.Function == "" {
		return f.Test(sqltext.Name(f.Column))
	}
	return f.Test(f.Function + "(" + sqltext.Name(f.Column) + ")")
}

// Filters returns some conditions that each row must meet to count in the query that reads the table. It finds
// them only where the table is all of a FROM clause, and they are joined to the rest of the WHERE clause by AND.
func (n TableName) Filters() (filters []Filter) {
	c, alias := n.rest, n.Path[len(n.Path)-1]
	if c.Accept("AS") || c.Aliased() {
		alias = c.Next().Unquoted()
	}
	if !n.leads || !c.Accept("WHERE") {
		return nil
	}
	var terms [][]Token
	var term []Token
	depth, between := 0, false
	for t := c.Next(); t.Text != ""; t = c.Next() {
		if depth += t.Nesting(); depth < 0 || depth == 0 && t.Is(";", "GROUP", "HAVING", "QUALIFY", "WINDOW", "ORDER", "LIMIT", "UNION", "EXCEPT", "INTERSECT") {
			// The word may be a name, as in x.limit, and the condition go on.
			if depth == 0 && (len(term) == 0 || term[len(term)-1].Is(".")) {
				return nil
			}
			break
		}
		switch {
		case depth == 0 && t.Is("OR", "CASE", "LAMBDA"):
			return nil
		case depth == 0 && t.Is("AND") && !between:
			terms, term = append(terms, term), nil
		default:
			between = depth == 0 && t.Is("BETWEEN") || between && (depth > 0 || !t.Is("AND"))
			term = append(term, t)
		}
	}
	for _, term := range append(terms, term) {
		if len(term) > 0 {
			filters = append(filters, parseFilter(NewCursor(c.sql[term[0].Start:term[len(term)-1].End()]), alias)...)
		}
	}
	return filters
}

// parseFilter returns nothing unless all the text is a filter, or a BETWEEN, which is two.
func parseFilter(c Cursor, alias string) []Filter {
	var f Filter
	if ahead := c; ahead.Next().IsName() && ahead.Accept("(") {
		f.Function, c = strings.ToLower(c.Next().Text), ahead
	}
	first, path := c.Peek(), c.name()
	if len(path) == 0 || first.IsString() || isDigit(first.Text[0]) || len(path) > 2 || len(path) == 2 && !sqltext.SameName(path[0], alias) || f.Function != "" && !c.Accept(")") {
		return nil
	}
	f.Column, f.Operator = path[len(path)-1], strings.ToUpper(c.Next().Text)
	var filters []Filter
	switch f.Operator {
	case "BETWEEN":
		high := f
		if f.Operator, f.Literals = ">=", []string{c.literal()}; !c.Accept("AND") {
			return nil
		}
		high.Operator, high.Literals = "<=", []string{c.literal()}
		filters = append(filters, high)
	case "IN":
		for more := c.Accept("("); more; more = c.Accept(",") {
			f.Literals = append(f.Literals, c.literal())
		}
		if !c.Accept(")") {
			return nil
		}
	case "=", "<", ">":
		if f.Operator != "=" && c.Accept("=") {
			f.Operator += "="
		}
		f.Literals = []string{c.literal()}
	default:
		return nil
	}
	filters = append(filters, f)
	if c.Next().Text != "" || slices.ContainsFunc(filters, func(f Filter) bool { return f.Literals == nil || slices.Contains(f.Literals, "") }) {
		return nil
	}
	return filters
}

// literal reads a whole number or a string. It returns nothing for anything else.
func (c *Cursor) literal() string {
	prefix := ""
	if c.Peek().Is("-", "DATE", "TIMESTAMP") {
		prefix = c.Next().Text + " "
	}
	t := c.Next()
	if t.IsString() && prefix != "- " || t.Text != "" && strings.Trim(t.Text, "0123456789") == "" && len(prefix) <= 2 {
		return prefix + t.Text
	}
	return ""
}
