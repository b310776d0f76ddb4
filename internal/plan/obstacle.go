package plan

import (
	"fmt"
	"slices"
)

// Native reports whether the kernels evaluate all of the expression themselves.
func (e *Expr) Native() bool { return e.Obstacle() == "" }

// Obstacle names the outermost part of the expression that the kernels cannot evaluate, or is empty.
func (e *Expr) Obstacle() string {
	if part := e.Find(func(part *Expr) bool { return part.obstacle() != "" }); part != nil {
		return part.obstacle()
	}
	return ""
}

// obstacle names what keeps a device from evaluating this node, or is empty.
func (e *Expr) obstacle() string {
	switch {
	case e.Op == Opaque:
		return e.Name
	case e.defined():
	case e.Op == Call:
		return fmt.Sprintf("the function %s", e.Name)
	case e.Op == Try:
		return "TRY"
	case !e.Type.Portable():
		return fmt.Sprintf("a value of type %s", e.Type)
	case e.Op == Cast || e.Op == TryCast:
		if from := e.Args[0].Type; !from.Numeric() || !e.Type.Numeric() {
			return fmt.Sprintf("a cast from %s to %s", from, e.Type)
		}
	case !e.aligned():
		return fmt.Sprintf("%s on values of unlike types", e.Op)
	}
	return ""
}

// aligned reports whether the operands are in the units that the operator takes for granted, as
// DuckDB's binder leaves them.
func (e *Expr) aligned() bool {
	operands, unit := e.Args, e.Type
	switch {
	case e.Op == Multiply:
		unit.Scale -= e.Args[0].Type.Scale
		operands = e.Args[1:]
	case e.Op == Case:
		operands = caseResults(e.Args)
	case e.compares():
		unit = e.Args[0].Type
	}
	counts := func(t Type) bool { return t.Exact() && t.Numeric() || t.Kind == Date }
	return !slices.ContainsFunc(operands, func(arg *Expr) bool {
		t := arg.Type
		return t.Scale != unit.Scale || t.Kind != unit.Kind && (!counts(t) || !counts(unit))
	})
}
