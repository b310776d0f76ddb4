package kernels

import (
	"fmt"

	"github.com/ducksplit/ducksplit/internal/plan"
)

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
