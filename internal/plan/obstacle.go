package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/mergerule"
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
	case e.Op == Over:
		return "a window"
	case e.Op == Try:
		return "a TRY expression"
	case !e.Type.Portable():
		return fmt.Sprintf("a value of type %s", e.Type)
	case e.Op == Cast || e.Op == TryCast:
		if from := e.Args[0].Type; !from.Numeric() || !e.Type.Numeric() {
			return fmt.Sprintf("a cast from %s to %s", from, e.Type)
		}
	case !e.aligned():
		return fmt.Sprintf("the operator %s on values of different types", e.Op)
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

// inSQLTerms rewords a rule's refusal of an aggregate for the author of the SQL. The rule's own advice is
// for the author of a rule.
func inSQLTerms(err error) error {
	const (
		apart    = "put it in a query of its own, so that any other aggregates can be split"
		distinct = "aggregate a SELECT DISTINCT subquery instead"
		ordered  = "pick the row with arg_min or arg_max instead"
	)
	refusal, refused := errors.AsType[*mergerule.RefusalError](err)
	if !refused {
		return err
	}
	output, kind := refusal.Output, refusal.Kind
	if kind == mergerule.Median {
		return fmt.Errorf("output %q is a median or other quantile, which needs all the values at once: %s%.0w", output, apart, err)
	}
	remedies := map[mergerule.Kind]string{
		"avg(DISTINCT)": distinct, "sum(DISTINCT)": distinct, "first with ORDER BY": ordered, "last with ORDER BY": ordered,
	}
	return fmt.Errorf("output %q uses %s, which only DuckDB computes: %s%.0w", output, kind, cmp.Or(remedies[kind], apart), err)
}
