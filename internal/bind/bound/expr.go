package bound

import (
	"encoding/json"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/textfile"
)

// boundExpr is an expression of DuckDB's bound plan.
type boundExpr struct {
	Class      string `json:"expression_class"`
	Type       string
	Alias      string
	ReturnType boundType `json:"return_type"`
	Children   []boundExpr
	Index      int
	Value      boundValue
	// Each of Cases has only When and Then.
	Cases []boundExpr `json:"case_checks"`
	When  *boundExpr  `json:"when_expr"`
	Then  *boundExpr  `json:"then_expr"`
	Else  *boundExpr  `json:"else_expr"`

	QName struct{ Path []string }
	// HasState is set when a function's name and arguments do not wholly determine it.
	HasState bool `json:"has_serialize"`
	State    struct {
		TryCast    bool `json:"try_cast"`
		Quantiles  json.RawMessage
		Descending bool `json:"desc"`
		Separator  *string
	} `json:"function_data"`
	// OriginalArguments is set when binding has dropped arguments.
	OriginalArguments json.RawMessage `json:"original_arguments"`

	AggregateType string `json:"aggregate_type"`
	StateExport   string `json:"state_export"`
	Filter        *boundExpr
	OrderBys      struct{ Orders []boundOrder } `json:"order_bys"`

	// These are of windows, but for Child, which is what is unnested.
	Partitions   []boundExpr
	Orders       []boundOrder
	ArgOrders    []boundOrder `json:"arg_orders"`
	WindowFilter *boundExpr   `json:"filters"`
	Distinct     bool
	IgnoreNulls  bool `json:"ignore_nulls"`
	Start, End   string
	StartExpr    *boundExpr `json:"start_expr"`
	EndExpr      *boundExpr `json:"end_expr"`
	Exclude      string     `json:"exclude_clause"`
	Child        *boundExpr
}

type boundValue struct {
	Type   boundType
	IsNull bool `json:"is_null"`
	Value  json.RawMessage
}

type boundType struct {
	ID   string
	Info *struct {
		Type, Alias, Collation string
		Width, Scale           int
		Element                boundType `json:"child_type"`
	} `json:"type_info"`
}

// translate names JSON and lists too.
func (t boundType) translate() plan.Type {
	switch {
	case t.Info == nil:
		return plan.Type{Kind: plan.Kind(t.ID)}
	case t.Info.Type == "DECIMAL_TYPE_INFO" && t.Info.Alias == "":
		return plan.Type{Kind: plan.Decimal, Precision: t.Info.Width, Scale: t.Info.Scale}
	case t.ID == string(plan.Varchar) && t.Info.Alias == "JSON" && t.Info.Collation == "":
		return plan.Type{Kind: "JSON"}
	case t.ID == "LIST" && t.Info.Alias == "":
		if element := t.Info.Element.translate(); element.Kind != plan.Compound && element.Kind != plan.Null {
			return plan.Type{Kind: plan.Kind(element.String() + "[]")}
		}
	}
	return plan.Type{Kind: plan.Compound}
}

// operators maps the expressions that have a node of their own, by DuckDB's type or function name.
var operators = map[string]plan.Op{
	"COMPARE_EQUAL": plan.Equal, "COMPARE_NOTEQUAL": plan.NotEqual,
	"COMPARE_LESSTHAN": plan.Less, "COMPARE_LESSTHANOREQUALTO": plan.LessEqual,
	"COMPARE_GREATERTHAN": plan.Greater, "COMPARE_GREATERTHANOREQUALTO": plan.GreaterEqual,
	"COMPARE_DISTINCT_FROM": plan.Distinct, "COMPARE_IN": plan.In,
	"CONJUNCTION_AND": plan.And, "CONJUNCTION_OR": plan.Or,
	"OPERATOR_NOT": plan.Not, "OPERATOR_IS_NULL": plan.IsNull,
}

// negations maps the expressions that are the NOT of one in operators.
var negations = map[string]plan.Op{
	"COMPARE_NOT_DISTINCT_FROM": plan.Distinct, "COMPARE_NOT_IN": plan.In, "OPERATOR_IS_NOT_NULL": plan.IsNull,
}

var arithmetic = map[string]plan.Op{
	"+": plan.Add, "add": plan.Add, "-": plan.Subtract, "subtract": plan.Subtract,
	"*": plan.Multiply, "multiply": plan.Multiply, "/": plan.Divide,
	"//": plan.Quotient, "divide": plan.Quotient, "%": plan.Remainder, "mod": plan.Remainder,
}

// Volatile lists DuckDB's functions whose calls may not be folded, repeated or left out.
var Volatile = []string{
	"current_connection_id", "current_query", "current_query_id", "current_transaction_id",
	"currval", textfile.CellFunction, plan.FusedMultiplyAdd, "error", "gen_random_uuid", "nextval", "random", "setseed", "setval", "sleep_ms",
	"stats", "uuid", "uuidv4", "uuidv7", "vector_type", "write_log",
}

// extractions lists the functions that may give a value of a compound type, since they only take it out of another.
var extractions = []string{"struct_extract", "struct_extract_at", "array_extract", "list_extract", "list_element", "map_extract_value"}

// restated lists the functions whose state follows from their arguments.
var restated = []string{"list_aggr", "list_aggregate"}

func opaque(t plan.Type, what string) *plan.Expr {
	return &plan.Expr{Op: plan.Opaque, Type: t, Name: what}
}

func (b boundExpr) function() string {
	if len(b.QName.Path) == 0 {
		return ""
	}
	return b.QName.Path[len(b.QName.Path)-1]
}

// translate returns the expression with inputs in place of its references. What a plan cannot
// express becomes opaque, and is refused only once the merge rule has had its say.
func (b boundExpr) translate(inputs []*plan.Expr) *plan.Expr {
	t := b.ReturnType.translate()
	args := each.Of(b.Children, func(child boundExpr) *plan.Expr { return child.translate(inputs) })
	switch {
	case b.Class == "BOUND_REF" && b.Index < len(inputs) && (t.Kind != plan.Compound || !inputs[b.Index].Type.Portable()):
		return inputs[b.Index] // unless COLLATE has changed its type
	case b.Class == "BOUND_CONSTANT":
		return b.Value.translate()
	case t.Kind == plan.Compound && b.function() == "list_value" && len(args) == 0:
		// The bound that a slice leaves out. Like NULL, it has a type that no cast can name.
		return &plan.Expr{Op: plan.Call, Type: plan.Type{Kind: plan.Null}, Name: b.function()}
	case t.Kind == plan.Compound && (b.Type != "BOUND_FUNCTION" || !slices.Contains(extractions, b.function())):
		return opaque(t, fmt.Sprintf("a value of a %s type", plan.Compound))
	case operators[b.Type] != "":
		return plan.Test(operators[b.Type], args...)
	case negations[b.Type] != "":
		return plan.Test(plan.Not, plan.Test(negations[b.Type], args...))
	case b.Type == "OPERATOR_CAST" && b.State.TryCast && args[0].Type != t:
		return plan.Apply(plan.TryCast, t, args...)
	case b.Type == "OPERATOR_CAST":
		return args[0].As(t)
	case b.Type == "OPERATOR_COALESCE":
		return plan.Apply(plan.Coalesce, t, args...)
	case b.Type == "OPERATOR_TRY":
		return plan.Apply(plan.Try, t, args...)
	case b.Type == "CASE_EXPR":
		for _, arm := range b.Cases {
			args = append(args, arm.When.translate(inputs), arm.Then.translate(inputs))
		}
		return plan.Apply(plan.Case, t, append(args, b.Else.translate(inputs))...)
	case b.Type == "COMPARE_BETWEEN":
		return plan.Test(plan.And, plan.Test(plan.GreaterEqual, args[0], args[1]), plan.Test(plan.LessEqual, args[0], args[2]))
	case b.Type == "BOUND_FUNCTION":
		return b.call(t, args)
	}
	return opaque(t, "an expression of the kind "+strings.TrimPrefix(b.Type, "OPERATOR_"))
}

func (b boundExpr) call(t plan.Type, args []*plan.Expr) *plan.Expr {
	name := b.function()
	op := arithmetic[name]
	// Of arithmetic on time, the kernels know only a date and days, or the days between dates.
	other := func(e *plan.Expr) bool { return !e.Type.Numeric() && e.Type.Kind != plan.Date }
	notFromExact := func(e *plan.Expr) bool { return e.Op != plan.Cast || !e.Args[0].Type.Exact() }
	switch {
	case slices.Contains(Volatile, name):
		return opaque(t, "the volatile function "+name)
	case op == plan.Remainder && t.Floating() && !slices.ContainsFunc(args, notFromExact):
		// Where no decimal holds both operands, DuckDB takes a remainder of doubles that fails for
		// a zero divisor. The plan shows it just as the one that gives NaN.
		return opaque(t, "a remainder of exact numbers as DOUBLE")
	case op == "" || slices.ContainsFunc(args, other) || !t.Portable():
	case len(args) == 2:
		return plan.Apply(op, t, args...)
	case len(args) == 1 && op == plan.Subtract:
		return plan.Apply(plan.Negate, t, args...)
	case len(args) == 1 && op == plan.Add:
		return args[0].As(t)
	}
	if b.HasState && !slices.Contains(restated, name) || b.OriginalArguments != nil {
		return opaque(t, "the function "+name)
	}
	return &plan.Expr{Op: plan.Call, Type: t, Name: name, Args: args}
}

func (b boundValue) translate() *plan.Expr {
	t := b.Type.translate()
	value, ok := plan.Value{Null: true}, t.Kind != plan.Compound
	var list struct{ Children []boundValue }
	switch {
	case b.IsNull || !ok:
	case t.Kind == plan.Blob || t.Kind == "JSON": // spelt as their casts from text read them
		b.Type = boundType{ID: string(plan.Varchar)}
		return b.translate().As(t)
	case b.Type.ID == "LIST" && (b.Value == nil || json.Unmarshal(b.Value, &list) == nil):
		return &plan.Expr{Op: plan.Call, Type: t, Name: "list_value", Args: each.Of(list.Children, func(element boundValue) *plan.Expr {
			element.Type = b.Type.Info.Element
			return element.translate()
		})}
	default:
		value, ok = parseValue(b.Value, t)
	}
	if !ok {
		return opaque(t, fmt.Sprintf("a constant of a %s type", t))
	}
	return &plan.Expr{Op: plan.Constant, Type: t, Value: value}
}

func parseValue(text json.RawMessage, t plan.Type) (v plan.Value, ok bool) {
	switch {
	case t.Kind == plan.Varchar:
		ok = text == nil || json.Unmarshal(text, &v.Text) == nil // empty strings are left out
	case t.Floating():
		ok = json.Unmarshal(text, &v.Float) == nil
	case t.Kind == plan.Boolean:
		if v.Int = new(big.Int); string(text) == "true" {
			v.Int.SetInt64(1)
		}
		return v, true
	case t.Size() == 16:
		var wide struct{ Upper, Lower big.Int }
		ok = json.Unmarshal(text, &wide) == nil
		v.Int = wide.Upper.Add(wide.Upper.Lsh(&wide.Upper, 64), &wide.Lower)
	case t.Exact():
		v.Int, ok = new(big.Int).SetString(string(text), 10)
	case t.Kind == plan.Interval:
		ok = json.Unmarshal(text, &v.Span) == nil
	}
	return v, ok
}
