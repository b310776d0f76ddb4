package bound

import (
	"cmp"
	"slices"
	"strings"

	"github.com/goccy/go-json"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// This file reads calls of aggregates and of window functions.

type boundOrder struct {
	Type       string
	NullOrder  string `json:"null_order"`
	Expression boundExpr
}

func sortKeys(orders []boundOrder, inputs []*plan.Expr) []plan.SortKey {
	return each.Of(orders, func(order boundOrder) plan.SortKey {
		return plan.SortKey{Expr: order.Expression.translate(inputs), Descending: order.Type == "DESCENDING", NullsFirst: order.NullOrder == "NULLS FIRST"}
	})
}

// stateless lists the aggregates that have a state in the plan, although their arguments determine them.
var stateless = []string{"median", "mad", "approx_quantile", "sum", "avg", "count", "list", "array_agg"}

// aggregate translates the call of one, or of a window's function.
func (b boundExpr) aggregate(inputs []*plan.Expr) plan.Aggregate {
	a := plan.Aggregate{
		Name: b.function(), Function: b.function(), Distinct: b.AggregateType == "DISTINCT" || b.Distinct, Type: b.ReturnType.translate(),
		Args: each.Of(b.Children, func(child boundExpr) *plan.Expr { return child.translate(inputs) }), Order: sortKeys(append(b.OrderBys.Orders, b.ArgOrders...), inputs),
	}
	if filter := cmp.Or(b.Filter, b.WindowFilter); filter != nil {
		a.Where = filter.translate(inputs).As(plan.Type{Kind: plan.Boolean})
	}
	switch {
	case b.StateExport != "NONE" && b.StateExport != "":
		a.Args = append(a.Args, opaque(a.Type, a.Function+" with EXPORT_STATE"))
	case a.Function == "count" && !a.Distinct && len(a.Args) == 1 && !a.Args[0].Type.Portable() && a.Args[0].Type.Kind != plan.Null:
		a.Args[0] = plan.Apply(plan.Case, a.Type, plan.Test(plan.IsNull, a.Args[0]), plan.Literal(a.Type, plan.Value{Null: true}), plan.BigInt(1))
	case slices.Contains([]string{"quantile", "quantile_disc", "quantile_cont"}, a.Function):
		a.Args = []*plan.Expr{a.Args[0], b.fractions(a)}
	case b.State.Separator != nil || slices.Contains([]string{"string_agg", "listagg", "group_concat"}, a.Function):
		a.Args = []*plan.Expr{a.Args[0], plan.Literal(plan.Type{Kind: plan.Varchar}, plan.Value{Text: *cmp.Or(b.State.Separator, new(string))})}
	case b.HasState && !slices.Contains(stateless, a.Function) && !plan.IsCarried(a.Function) || a.Function == "bitstring_agg":
		a.Args = append(a.Args, opaque(a.Type, "the aggregate "+a.Function))
	}
	if a.IgnoresOrder() {
		a.Order = nil
	}
	return a
}

// fractions returns the constant, or the list of them, that a quantile was given. Its argument has been cast to DOUBLE, but
// DuckDB goes by the original.
func (b boundExpr) fractions(a plan.Aggregate) *plan.Expr {
	var values []boundValue
	if err := json.Unmarshal(b.State.Quantiles, &values); err != nil || len(values) == 0 || b.State.Descending {
		return opaque(a.Type, "a quantile in descending order")
	}
	fractions := each.Of(values, boundValue.translate)
	if a.Type == a.Args[0].Type || !strings.HasSuffix(a.Type.String(), "[]") {
		return fractions[0]
	}
	return &plan.Expr{Op: plan.Call, Name: "list_value", Type: plan.Type{Kind: plan.Kind(fractions[0].Type.String() + "[]")}, Args: fractions}
}

// frameBounds spells DuckDB's ends of a frame, but for their units.
var frameBounds = map[string]string{
	"UNBOUNDED_PRECEDING": "UNBOUNDED PRECEDING", "UNBOUNDED_FOLLOWING": "UNBOUNDED FOLLOWING",
	"CURRENT_ROW": "CURRENT ROW", "EXPR_PRECEDING": "PRECEDING", "EXPR_FOLLOWING": "FOLLOWING",
}

var exclusions = map[string]string{"CURRENT_ROW": " EXCLUDE CURRENT ROW", "GROUP": " EXCLUDE GROUP", "TIES": " EXCLUDE TIES"}

func (b boundExpr) window(inputs []*plan.Expr) plan.Window {
	w := plan.Window{Aggregate: b.aggregate(inputs), IgnoresNulls: b.IgnoreNulls, Sequence: sortKeys(b.Orders, inputs)}
	w.Partition = each.Of(b.Partitions, func(e boundExpr) *plan.Expr { return e.translate(inputs) })
	if b.Type != "WINDOW_AGGREGATE" {
		w.Function = strings.Replace(strings.ToLower(strings.TrimPrefix(b.Type, "WINDOW_")), "rank_dense", "dense_rank", 1)
	}
	unit := "ROWS"
	spell := func(name string, offset *boundExpr) string {
		if last := strings.LastIndexByte(name, '_'); frameBounds[name] == "" && last > 0 {
			name, unit = name[:last], name[last+1:]
		}
		if offset == nil {
			return frameBounds[name]
		}
		w.Offsets = append(w.Offsets, offset.translate(inputs))
		return []string{"{0} ", "{1} "}[len(w.Offsets)-1] + frameBounds[name]
	}
	start, end := spell(b.Start, b.StartExpr), spell(b.End, b.EndExpr)
	for i := 0; i < len(w.Offsets) && unit == "RANGE"; i++ {
		w.Offsets[i] = distance(w.Offsets[i], w.Sequence[0].Expr)
	}
	w.Frame = unit + " BETWEEN " + start + " AND " + end + exclusions[b.Exclude]
	return w
}

// distance returns the offset of a RANGE, which DuckDB has added to its order or taken from it.
func distance(boundary, order *plan.Expr) *plan.Expr {
	bare := func(e *plan.Expr) *plan.Expr {
		if e.Op == plan.Cast {
			return e.Args[0]
		}
		return e
	}
	if e := bare(boundary); len(e.Args) == 2 && len(plan.Refs(e.Args[1])) == 0 && (bare(e.Args[0]).Same(bare(order)) || e.Args[0].Same(bare(order))) &&
		(e.Op == plan.Add || e.Op == plan.Subtract || e.Name == "+" || e.Name == "-") {
		return e.Args[1]
	}
	return opaque(boundary.Type, "this offset of a RANGE")
}
