package kernels

import (
	"cmp"
	"fmt"
	"math/big"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// truth returns the bounds of a boolean. They are never narrowed to one value, which would make
// the source depend on the literals.
func truth(null string) plan.Bounds {
	bounds := plan.Between(0, 1)
	bounds.Nullable = null != ""
	return bounds
}

func (g *generator) boolean(code, null, fault string) value {
	return value{code: g.let("bool", code), ctype: "bool", null: null, fault: fault, bounds: truth(null)}
}

// equality computes whether the operands are equal, or with a prefix of "!" whether they are not.
func equality(prefix string) func(*generator, *plan.Expr, []value) value {
	return func(g *generator, e *plan.Expr, args []value) value {
		v, a, b := g.strict(e, args), args[0].code, args[1].code
		if empty := slices.IndexFunc(e.Args, isEmptyText); empty >= 0 {
			return g.boolean(prefix+g.isEmpty(args[1-empty]), v.null, v.fault)
		}
		return g.boolean(prefix+g.byEntry("u8", fmt.Sprintf("equal<%s>(%s, %s)", commonType(args...), a, b)), v.null, v.fault)
	}
}

func isEmptyText(e *plan.Expr) bool {
	return e.Op == plan.Constant && e.Type.Textual() && e.Value.Text == ""
}

// multiple is a value times a positive number that is part of the source, such as a DATE as a TIMESTAMP.
type multiple struct {
	of value
	by *big.Int
}

// ordering computes whether one operand is less than the other, or with a prefix of "!" whether it is not.
// Between a multiple and a constant, it divides the constant instead. That keeps the rows' values narrow,
// and vectors before AVX-512 cannot multiply 64-bit integers.
func ordering(prefix string, lesser, greater int) func(*generator, *plan.Expr, []value) value {
	return func(g *generator, e *plan.Expr, args []value) value {
		v, a, b := g.strict(e, args), args[lesser], args[greater]
		if m, found := g.multiples[a.code]; found && isInteger(e.Args[greater]) {
			a, b = m.of, g.quotient(new(big.Int).Add(e.Args[greater].Value.Int, new(big.Int).Sub(m.by, big.NewInt(1))), m.by)
		} else if m, found := g.multiples[b.code]; found && isInteger(e.Args[lesser]) {
			a, b = g.quotient(e.Args[lesser].Value.Int, m.by), m.of
		}
		return g.boolean(prefix+g.byEntry("u8", fmt.Sprintf("less<%s>(%s, %s)", commonType(a, b), a.code, b.code)), v.null, v.fault)
	}
}

func isInteger(e *plan.Expr) bool { return e.Op == plan.Constant && e.Type.Exact() && !e.Value.Null }

// quotient returns a constant that is n over a positive number, rounded down.
func (g *generator) quotient(n, by *big.Int) value {
	return g.constant(plan.Literal(plan.Type{Kind: plan.Int128}, plan.Value{Int: new(big.Int).Div(n, by)}))
}

// distinction computes IS DISTINCT FROM.
func distinction(g *generator, e *plan.Expr, args []value) value {
	v := equality("!")(g, e, args)
	if v.null == "" {
		return v
	}
	return g.boolean(fmt.Sprintf("%s ? %s != %s : %s", v.null, args[0].isNull(), args[1].isNull(), v.code), "", v.fault)
}

// test computes a condition, for which NULL is as good as false.
func (g *generator) test(e *plan.Expr) value {
	v, done := g.anyPrefix(e)
	if !done && (e.Op == plan.And || e.Op == plan.Or) {
		return g.junction(e.Op, each.Of(e.Args, g.test))
	} else if !done {
		v = g.eval(e)
	}
	if v.null == "" {
		return v
	}
	return g.boolean(v.code+" & !"+v.null, "", v.fault)
}

// junction computes AND or OR. An operand that decides it outweighs the others' NULLs and errors.
func (g *generator) junction(op plan.Op, args []value) value {
	if len(args) == 1 {
		return args[0]
	}
	decider := map[plan.Op]string{plan.And: "!", plan.Or: ""}[op]
	terms := each.Of(args, func(v value) string {
		term := decider + v.code
		if v.null != "" {
			term += " & !" + v.null
		}
		if v.fault != "" {
			term += " & (" + v.fault + " == 0)"
		}
		return "(" + term + ")"
	})
	decided := g.let("bool", cmp.Or(strings.Join(terms, " | "), "false"))
	null := g.anyNull(each.Of(args, func(v value) string { return v.null })...)
	if null != "" {
		null = g.let("bool", null+" & !"+decided)
	}
	fault := g.anyFault(each.Of(args, func(v value) string { return v.fault })...)
	if fault != "" {
		fault = g.let("u32", unless(fault, decided))
	}
	return g.boolean(decider+decided, null, fault)
}

func (g *generator) choose(e *plan.Expr) value {
	var conditions, results, all []value
	for i, arg := range e.Args {
		if i%2 == 0 && i < len(e.Args)-1 {
			conditions = append(conditions, g.test(arg))
			all = append(all, conditions[i/2])
		} else {
			results = append(results, g.eval(arg))
			all = append(all, results[i/2])
		}
	}
	return g.firstOf(e, all, conditions, results)
}

func (g *generator) coalesce(e *plan.Expr) value {
	results := each.Of(e.Args, g.eval)
	conditions := each.Of(results[:len(results)-1], func(v value) value { return g.boolean("!"+v.isNull(), "", v.fault) })
	return g.firstOf(e, results, conditions, results)
}

// firstOf computes the result beside the first true condition, or else the last result.
func (g *generator) firstOf(e *plan.Expr, args, conditions, results []value) value {
	bounds := e.Reach(each.Of(args, func(v value) plan.Bounds { return v.bounds }))
	ctype := cType(e.Type, bounds)
	v := results[len(conditions)]
	v.code, v.ctype, v.bounds = v.as(ctype), ctype, bounds
	for i, condition := range slices.Backward(conditions) {
		pick := func(ctype, then, otherwise, none string) string {
			if then == "" && otherwise == "" {
				return ""
			}
			return g.let(ctype, fmt.Sprintf("%s ? %s : %s", condition.code, cmp.Or(then, none), cmp.Or(otherwise, none)))
		}
		v.code = pick(ctype, results[i].as(ctype), v.code, "")
		v.null = pick("bool", results[i].null, v.null, "false")
		v.fault = g.anyFault(condition.fault, pick("u32", results[i].fault, v.fault, "0"))
	}
	return v
}
