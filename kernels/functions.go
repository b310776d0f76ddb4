package kernels

import (
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"sync"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// libraries lists the files of src that hold the functions which definitions call. A program gets
// only those that it needs.
var libraries = []string{"calendar.h", "floats.h", "sketch.h", "text.h"}

// libraryOf maps the name of each function in the libraries to its file.
var libraryOf = sync.OnceValue(func() map[string]string {
	definition, found := regexp.MustCompile(`(?m)^DS_(?:FN|COLD) [^(]*?(\w+)\(`), map[string]string{}
	for _, library := range libraries {
		for _, match := range definition.FindAllStringSubmatch(sourceOf(library), -1) {
			found[match[1]] = library
		}
	}
	return found
})

// defined computes a function by its definition.
func (g *generator) defined(d *plan.Definition, args []value) value {
	v := g.eval(d.Body)
	faults := each.Of(args, func(arg value) string { return arg.fault })
	if null := g.anyNull(each.Of(args, func(arg value) string { return arg.null })...); d.Strict && null != "" {
		v.null, v.bounds.Nullable = g.anyNull(null, v.null), true
		if v.fault != "" {
			v.fault = g.let("u32", unless(v.fault, null))
		}
	}
	v.fault = g.anyFault(append(faults, v.fault)...)
	return v
}

func native(g *generator, e *plan.Expr, args []value) value {
	if library, found := libraryOf()[e.Name]; found { // the rest are the target's own
		g.include(library)
	}
	code := e.Name + "(" + strings.Join(each.Of(args, func(v value) string { return v.code }), ", ") + ")"
	return g.computed(e, g.strict(e, args), g.textCall(e, args, code))
}

func assume(g *generator, e *plan.Expr, args []value) value {
	v := g.strict(e, args)
	v.code, v.ctype = args[0].code, args[0].ctype
	return g.fit(e, v, "")
}

func guard(g *generator, e *plan.Expr, args []value) value {
	v := g.strict(e, args)
	v.code, v.ctype = args[0].code, args[0].ctype
	g.check(e, &v, args[1].code, e.Name)
	return v
}

// shortBits is the size of the integers that short_quotient takes.
const shortBits = 51

// floorDivision first shifts out the divisor's twos, if that leaves a dividend short enough for
// vector instructions. So it does for the day of any timestamp.
func floorDivision(g *generator, e *plan.Expr, args []value) value {
	x, n := args[0], args[1]
	ctype, twos := integerType(x.bounds, n.bounds), n.bounds.Min.TrailingZeroBits()
	odd := new(big.Int).Rsh(n.bounds.Min, twos)
	code := fmt.Sprintf("floor_quotient<%s>(%s, %s)", ctype, x.code, n.code)
	switch bits := max(x.bounds.Bits()-int(twos), odd.BitLen()+1); {
	case ctype != "i64":
	case bits <= 32:
		code = fmt.Sprintf("floor_quotient<i32>(%s >> %d, %s)", x.as(ctype), twos, odd)
	case bits <= shortBits:
		code = fmt.Sprintf("short_quotient(%s >> %d, %s)", x.as(ctype), twos, odd)
	}
	if e.Op == plan.FloorRemainder {
		code = fmt.Sprintf("subtract<%[1]s>(%[2]s, multiply<%[1]s>(%[3]s, %[4]s))", ctype, x.code, g.let(ctype, code), n.code)
	}
	return g.computed(e, g.strict(e, args), code)
}
