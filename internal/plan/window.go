package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Window is a call of a window function. Only DuckDB evaluates one.
type Window struct {
	// Aggregate is the call, whether or not its function aggregates.
	Aggregate
	IgnoresNulls bool
	Partition    []*Expr
	Sequence     []SortKey
	// Frame is SQL, with {0} and {1} for the Offsets.
	Frame   string
	Offsets []*Expr
}

// Running is the Frame of a row and all before it.
const Running = "ROWS BETWEEN UNBOUNDED PRECEDING AND CURRENT ROW"

// Map returns the window with each of its expressions replaced.
func (w Window) Map(replace func(*Expr) *Expr) Window {
	w.Aggregate, w.Partition, w.Sequence, w.Offsets = w.Aggregate.Map(replace), each.Of(w.Partition, replace), mapOrder(w.Sequence, replace), each.Of(w.Offsets, replace)
	return w
}

// Ranks reports whether a row's value is at least the number of distinct values before it in its partition, and depends on no later row.
func (w Window) Ranks() bool {
	return slices.Contains([]string{"row_number", "rank", "dense_rank"}, w.Function) && len(w.Order) == 0
}

// CountsRows reports whether the frame has a bound in rows, and does not depend on which rows tie.
func (w Window) CountsRows() bool {
	return strings.HasPrefix(w.Frame, "ROWS") && !strings.HasSuffix(w.Frame, "GROUP") && !strings.HasSuffix(w.Frame, "TIES")
}

// Expr returns the call as an Over.
func (w Window) Expr() *Expr {
	e := &Expr{Op: Over, Type: w.Type}
	operand := func(arg *Expr) string {
		e.Args = append(e.Args, arg)
		return fmt.Sprintf("{%d}", len(e.Args)-1)
	}
	var clauses []string
	if len(w.Partition) > 0 {
		clauses = append(clauses, "PARTITION BY "+sqltext.Commas(each.Of(w.Partition, operand)))
	}
	clauses = append(clauses, orderSQL(w.Sequence, operand), fill(w.Frame, each.Of(w.Offsets, operand)))
	e.Name = fmt.Sprintf("%s OVER (%s)", w.callSQL(operand, map[bool]string{true: " IGNORE NULLS"}[w.IgnoresNulls]), strings.TrimSpace(strings.Join(clauses, " ")))
	return e
}

// SQL spells the call of an aggregate, given a way to spell its operands.
func (a Aggregate) SQL(operand func(*Expr) string) string { return a.callSQL(operand, "") }

func (a Aggregate) callSQL(operand func(*Expr) string, option string) string {
	sql := fmt.Sprintf("system.main.%s(%s%s%s%s)", sqltext.Name(a.Function), map[bool]string{true: "DISTINCT "}[a.Distinct],
		sqltext.Commas(each.Of(a.Args, operand)), orderSQL(a.Order, operand), option)
	if a.Where != nil {
		sql += " FILTER (" + operand(a.Where) + ")"
	}
	return sql
}

func orderSQL(keys []SortKey, operand func(*Expr) string) string {
	if len(keys) == 0 {
		return ""
	}
	return " ORDER BY " + sqltext.Commas(each.Of(keys, func(key SortKey) string { return operand(key.Expr) + key.Direction() }))
}

// Direction is the SQL that follows the key's expression.
func (k SortKey) Direction() string {
	return map[bool]string{false: " ASC", true: " DESC"}[k.Descending] + map[bool]string{false: " NULLS LAST", true: " NULLS FIRST"}[k.NullsFirst]
}

var placeholder = regexp.MustCompile(`\{\d+\}`)

func fill(template string, operands []string) string {
	return placeholder.ReplaceAllStringFunc(template, func(mark string) string {
		i, _ := strconv.Atoi(strings.Trim(mark, "{}"))
		return operands[i]
	})
}

// Fill spells an Over, given its operands' text.
func (e *Expr) Fill(operands []string) string { return fill(e.Name, operands) }

// SpansRows reports whether the expression has an Over in it.
func (e *Expr) SpansRows() bool {
	return e.Find(func(node *Expr) bool { return node.Op == Over }) != nil
}
