package kernels

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// column loads the row's value of an input.
func (g *generator) column(e *plan.Expr) value {
	if e.Ref.From == plan.FromLookups {
		return g.lookUp(e)
	}
	index := slices.Index(g.inputs, e.Ref)
	shape := g.spec.Shapes[index]
	row := element{name: "column", index: "i", pointer: func(name, ctype string, address func(Column) uint64) string {
		return g.argument("const "+ctype+"*", fmt.Sprint(name, index), func(c *Chunk) uint64 { return address(c.Columns[index]) })
	}}
	v := value{bounds: shape.Bounds()}
	v.ctype = cType(e.Type, v.bounds)
	if shape.Narrow && e.Type.Exact() {
		v.code = g.let(v.ctype, fmt.Sprintf("add<%s>(%s, %s)", integerType(v.bounds), row.number("u", shape.Width), g.parameter("i64", "base", uint64(shape.Base))))
	} else {
		v.code = g.let(v.ctype, row.load(e.Type, shape.Width))
	}
	if shape.Nullable {
		v.null = g.let("bool", row.valid("valid")+" == 0")
	}
	return v
}

func (g *generator) constant(e *plan.Expr) value {
	v := value{bounds: e.Reach(nil)}
	v.ctype = cType(e.Type, v.bounds)
	var code string
	switch c := e.Value; {
	case c.Null:
		code, v.null = "{}", "true"
	case e.Type.Textual():
		code = fmt.Sprintf("{%s, %s}", g.pooled("u8", []byte(c.Text)), g.parameter("u64", "size", uint64(len(c.Text))))
	case e.Type.Floating():
		code = g.parameter("f64", "literal", math.Float64bits(c.Float))
	case v.ctype == "i128":
		low, high := words(c.Int)
		code = fmt.Sprintf("wide(%s, %s)", g.parameter("u64", "high", high), g.parameter("u64", "low", low))
	default:
		code = g.parameter("i64", "literal", uint64(c.Int.Int64()))
	}
	v.code = g.let(v.ctype, code)
	return v
}

// pooled puts an array into the pool, and returns a pointer to it.
func (g *generator) pooled(ctype string, data []byte) string {
	pool := &g.program.Pool
	*pool = append(*pool, make([]byte, -len(*pool)&7)...)
	at := g.parameter("u64", "at", uint64(len(*pool)))
	*pool = append(*pool, data...)
	return fmt.Sprintf("reinterpret_cast<const %s*>(a.pool + %s)", ctype, at)
}

// longList is the length beyond which IN searches its constants instead of trying each.
const longList = 8

func (g *generator) in(e *plan.Expr) value {
	var constants []plan.Value
	var others []*plan.Expr
	for _, item := range e.Args[1:] {
		if item.Op == plan.Constant && !item.Value.Null && len(e.Args) > 1+longList {
			constants = append(constants, item.Value)
		} else {
			others = append(others, plan.Test(plan.Equal, e.Args[0], item))
		}
	}
	tests := each.Of(others, g.eval)
	if len(constants) > 0 {
		v := g.eval(e.Args[0])
		ctype, item := g.sortedList(e.Args[0].Type, constants)
		v.code = g.let("bool", fmt.Sprintf("in_sorted<%s>(%s, %s, [&](u32 n) { return %s; })",
			ctype, v.code, g.parameter("u64", "count", uint64(len(constants))), item))
		v.ctype, v.bounds = "bool", truth(v.null)
		tests = append(tests, v)
	}
	return g.junction(plan.Or, tests)
}

// sortedList pools constants in ascending order. It returns their C++ type, and item n.
func (g *generator) sortedList(t plan.Type, constants []plan.Value) (ctype, item string) {
	var data, text []byte
	order := binary.LittleEndian
	switch {
	case t.Textual():
		slices.SortFunc(constants, func(a, b plan.Value) int { return cmp.Compare(a.Text, b.Text) })
		data = order.AppendUint32(data, 0)
		for _, c := range constants {
			text = append(text, c.Text...)
			data = order.AppendUint32(data, uint32(len(text)))
		}
		return "Text", fmt.Sprintf("load_text(%s, %s, n)", g.pooled("u32", data), g.pooled("u8", text))
	case t.Floating():
		// cmp puts NaN first and SQL puts it last, so the negated numbers are sorted downwards.
		slices.SortFunc(constants, func(a, b plan.Value) int { return cmp.Compare(-b.Float, -a.Float) })
		for _, c := range constants {
			data = order.AppendUint64(data, math.Float64bits(c.Float))
		}
		return "f64", "load(" + g.pooled("f64", data) + " + n)"
	}
	slices.SortFunc(constants, func(a, b plan.Value) int { return a.Int.Cmp(b.Int) })
	wide := t.Size() == 16 || t.Kind == plan.Uint64
	for _, c := range constants {
		low, high := words(c.Int)
		if data = order.AppendUint64(data, low); wide {
			data = order.AppendUint64(data, high)
		}
	}
	if wide {
		return "i128", "load_wide(" + g.pooled("u64", data) + ", n)"
	}
	return "i64", "load(" + g.pooled("i64", data) + " + n)"
}
