package plan

import (
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
)

// Computed is a column that DuckDB computes for a device's rows. It may stay resident, as a stored one does.
type Computed struct {
	// Name is the same for columns of one table that have the same values. Description is for people.
	Name, Description string
	// Expr scans Columns.
	Columns []Column
	Expr    *Expr
}

// PositionColumn is a BIGINT that every table has: the number of the row, from 0. No stored column has such a name.
const PositionColumn = "\x00position"

// Copied returns a column that DuckDB only has to read.
func Copied(c Column) Computed {
	return Computed{Name: c.Name, Description: c.Name, Columns: []Column{c}, Expr: FromScan.Ref(0, c.Type)}
}

// computed returns an expression of the scan as a column without a name.
func (s Scan) computed(e *Expr) (c Computed) {
	c.Expr = e.Substitute(FromScan, func(column int, t Type) *Expr {
		if !slices.Contains(c.Columns, s.Columns[column]) {
			c.Columns = append(c.Columns, s.Columns[column])
		}
		return FromScan.Ref(slices.Index(c.Columns, s.Columns[column]), t)
	})
	return c
}

// Named returns the column with a name. Settings stands for those that its values may depend on.
func (c Computed) Named(settings string) Computed {
	digest := sha256.New()
	fmt.Fprintf(digest, "%q %q", settings, c.Columns)
	c.Expr.Walk(func(e *Expr) bool {
		v := e.Value
		fmt.Fprintf(digest, "%q %q %q %d %d %t %v %x %q %v;", e.Op, e.Type, e.Name, len(e.Args), e.Ref.Column, v.Null, v.Int, math.Float64bits(v.Float), v.Text, v.Span)
		return true
	})
	c.Name = fmt.Sprintf("\x00%x", digest.Sum(nil))
	return c
}

// needsHost reports whether the kernels cannot evaluate this node, even if they are given its operands.
func (e *Expr) needsHost() bool {
	return e.obstacle() != "" || slices.ContainsFunc(e.Args, func(arg *Expr) bool { return !arg.Type.Portable() })
}

// CombinesOnHost reports whether an expression has a function of several columns that only DuckDB can evaluate.
func (e *Expr) CombinesOnHost() bool {
	return e.Find(func(node *Expr) bool { return node.Op == Opaque }) == nil && e.Find(func(node *Expr) bool {
		refs := Refs(node)
		return node.needsHost() && slices.ContainsFunc(refs, func(ref Ref) bool { return ref != refs[0] })
	}) != nil
}

// computable reports whether an expression can be a computed column. The age of one argument changes from day to day.
func (e *Expr) computable() bool {
	return e.Type.Portable() && e.Find(func(node *Expr) bool { return node.Op == Opaque || node.Ref.Joined() || node.calls(1, "age") }) == nil
}

// DeviceObstacle names what keeps a device from having an expression's values, even with DuckDB's help, or is empty.
func (e *Expr) DeviceObstacle() string {
	switch {
	case e.computable():
		return ""
	case e.needsHost():
		if opaque := e.Find(func(node *Expr) bool { return node.Op == Opaque }); opaque != nil {
			return opaque.Name
		}
		return e.Obstacle()
	}
	for _, arg := range e.Args {
		if obstacle := arg.DeviceObstacle(); obstacle != "" {
			return obstacle
		}
	}
	return ""
}
