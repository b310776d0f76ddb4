package kernels

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// element writes the loads of one value: a row's in a column, or an entry's in a look-up's table.
// Each load adds the arguments that it needs.
type element struct {
	// pointer adds an argument that points to an array of the Column, and returns it.
	pointer func(name, ctype string, address func(Column) uint64) string
	// name is for the argument that points to the Data, and index says where the value is.
	name, index string
}

func (x element) data(ctype string) string {
	return x.pointer(x.name, ctype, func(c Column) uint64 { return c.Data })
}

// number loads so many bytes of the Data, as a C++ type of the family "i", "u" or "f".
func (x element) number(family string, width int) string {
	return fmt.Sprintf("load(%s + %s)", x.data(fmt.Sprint(family, 8*width)), x.index)
}

// valid loads the byte of the Valid array.
func (x element) valid(name string) string {
	return fmt.Sprintf("load(%s + %s)", x.pointer(name, "u8", func(c Column) uint64 { return c.Valid }), x.index)
}

// text loads the entry that has a number.
func (x element) text(number string) string {
	return fmt.Sprintf("load_text(%s, %s, %s)", x.pointer("offsets", "u32", func(c Column) uint64 { return c.Offsets }),
		x.pointer("bytes", "u8", func(c Column) uint64 { return c.Bytes }), number)
}

// load loads a value that is stored whole. The width of text is that of its entry's number.
func (x element) load(t plan.Type, width int) string {
	switch {
	case t.Textual():
		return x.text(x.number("u", width))
	case t.Floating():
		return x.number("f", width)
	case width == 16:
		return fmt.Sprintf("load_wide(%s, %s)", x.data("u64"), x.index)
	case t.Unsigned():
		return x.number("u", width)
	}
	return x.number("i", width)
}

// column loads the row's value of an input.
func (g *generator) column(e *plan.Expr) value {
	switch e.Ref.From {
	case plan.FromLookups:
		return g.lookUp(e)
	case plan.FromJoins:
		return g.joinedColumn(e)
	case plan.FromMarks:
		return g.boolean(partner(e.Ref.Join)+" != 0", "", "")
	}
	if isPosition(g.query, e.Ref) {
		v := value{bounds: plan.Between(0, max(g.spec.Rows-1, 0))}
		v.ctype = integerType(v.bounds)
		v.code = g.let(v.ctype, fmt.Sprintf("%[1]s(a.first_row) + %[1]s(%s)", v.ctype, g.rowIndex()))
		return v
	}
	index := slices.Index(g.inputs, e.Ref)
	row := element{name: "column", index: g.rowIndex(), pointer: func(name, ctype string, address func(Column) uint64) string {
		return g.argument("const "+ctype+"*", fmt.Sprint(name, index), func(c *Chunk) uint64 { return address(c.Columns[index]) })
	}}
	v, number := g.stored(e, g.spec.Shapes[index], row)
	if e.Type.Textual() {
		g.entries.texts[v.code] = textEntry{index, number}
	}
	return v
}

// stored loads a value of a column that has a shape. For text it also returns the variable with the number of its entry.
func (g *generator) stored(e *plan.Expr, shape source.Shape, row element) (v value, number string) {
	v = value{bounds: shape.Bounds()}
	v.ctype = cType(e.Type, v.bounds)
	switch {
	case e.Type.Textual():
		number = g.let("u32", row.number("u", shape.Width))
		v.code = g.let(v.ctype, row.text(number))
	case shape.Narrow && e.Type.Exact():
		v.code = g.let(v.ctype, fmt.Sprintf("add<%s>(%s, %s)", integerType(v.bounds), row.number("u", shape.Width), g.parameter("i64", "base", uint64(shape.Base))))
	default:
		v.code = g.let(v.ctype, row.load(e.Type, shape.Width))
	}
	if shape.Nullable {
		v.null = g.let("bool", row.valid("valid")+" == 0")
	}
	return v, number
}

// The bits of an entry's outcome in a look-up's table. It has neither for NULL.
const (
	LookupValue   = 1
	LookupFailure = 2
)

// lookUp loads the result of a function that the host has evaluated. Entry 0 of its table is for
// NULL. The others are for each code of its column, or for each value from the least.
func (g *generator) lookUp(e *plan.Expr) value {
	index := e.Ref.Column
	from := g.eval(g.lookups[index].Key)
	entry := g.let("u32", unless(fmt.Sprintf("u32(%s) - u32(%s)", from.code, g.parameter("i64", "base", uint64(from.bounds.Min.Int64()-1))), from.null))
	result := element{name: "results", index: entry, pointer: func(name, ctype string, address func(Column) uint64) string {
		return g.argument("const "+ctype+"*", fmt.Sprint(name, len(g.program.args)), func(c *Chunk) uint64 { return address(c.Lookups[index]) })
	}}
	const codeBytes = 4
	v, code := value{bounds: e.Type.Bounds()}, ""
	switch {
	case e.Ref.Coded:
		code, v.bounds = result.number("u", codeBytes), plan.Between(0, g.spec.LookupCodes[index]-1)
	case e.Type.Textual():
		code = result.load(e.Type, codeBytes)
	default:
		code = result.load(e.Type, e.Type.Size())
	}
	v.ctype, v.bounds.Nullable = cType(e.Type, v.bounds), true
	v.code = g.let(v.ctype, code)
	outcome := g.let("u32", result.valid("outcomes"))
	g.check(e, &v, fmt.Sprintf("%s == %d", outcome, LookupFailure), g.lookups[index].Name)
	g.program.lookupFaults[uint64(len(g.program.faults))] = index
	v.null = g.let("bool", fmt.Sprintf("%s != %d", outcome, LookupValue))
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
	g.entries.constants[v.code] = true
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

// longList is the length beyond which IN searches its numbers instead of trying each.
const longList = 8

func (g *generator) in(e *plan.Expr) value {
	var constants []plan.Value
	var others []*plan.Expr
	for _, item := range e.Args[1:] {
		if item.Op == plan.Constant && !item.Value.Null && (len(e.Args) > 1+longList || item.Type.Textual()) {
			constants = append(constants, item.Value)
		} else {
			others = append(others, plan.Test(plan.Equal, e.Args[0], item))
		}
	}
	tests := each.Of(others, g.eval)
	if len(constants) > 0 {
		v := g.eval(e.Args[0])
		if e.Args[0].Type.Textual() {
			v.code = g.let("bool", g.byEntry("u8", g.inTextSet(v.code, constants)))
		} else {
			ctype, item := g.sortedList(e.Args[0].Type, constants)
			v.code = g.let("bool", fmt.Sprintf("in_sorted<%s>(%s, %s, [&](u32 n) { return %s; })",
				ctype, v.code, g.parameter("u64", "count", uint64(len(constants))), item))
		}
		v.ctype, v.bounds = "bool", truth(v.null)
		tests = append(tests, v)
	}
	return g.junction(plan.Or, tests)
}

// sortedList pools numbers in ascending order. It returns their C++ type, and item n.
func (g *generator) sortedList(t plan.Type, constants []plan.Value) (ctype, item string) {
	var data []byte
	order := binary.LittleEndian
	if t.Floating() {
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
