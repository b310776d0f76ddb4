package plan

import (
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
)

// JoinKind says what becomes of a row, given its partners on the build side.
type JoinKind string

// The kinds of join.
const (
	// Inner pairs the row with each partner. So does Left, which pairs a row that has none with NULLs.
	Inner JoinKind = "inner"
	Left  JoinKind = "left"
	// Semi keeps the row if it has a partner, and Anti if it has none.
	Semi JoinKind = "semi"
	Anti JoinKind = "anti"
	// Mark keeps the row, and says whether it has a partner. That is never NULL.
	Mark JoinKind = "mark"
)

// Pairs reports whether a row comes out once for each partner.
func (k JoinKind) Pairs() bool { return k == Inner || k == Left }

// NeedsPartner reports whether a row without one is dropped.
func (k JoinKind) NeedsPartner() bool { return k == Inner || k == Semi }

// Join finds each row's partners in its build side, which is the result of another query.
type Join struct {
	Kind JoinKind
	// Name spells the build side for people.
	Name string
	// A partner has equal Keys, and meets each Condition. Those may refer to the scan and to earlier
	// joins, and a Condition to this join too.
	Keys      []JoinKey
	Condition []*Expr
	// Columns are those that expressions refer to.
	Columns []BuildColumn
	// Single says that no key may stand in the build side twice, as for a scalar subquery.
	Single bool
}

// BuildColumn is the column of a build side that has an Index among its query's outputs.
type BuildColumn struct {
	Column
	Index int
}

// JoinKey compares a value of the row with a column of the same type.
type JoinKey struct {
	Probe *Expr
	Build BuildColumn
	// NullsMatch makes the comparison IS NOT DISTINCT FROM.
	NullsMatch bool
}

// JoinRef returns a reference to one of a join's Columns.
func JoinRef(join, column int, t Type) *Expr {
	return &Expr{Op: ColumnRef, Type: t, Ref: Ref{From: FromJoins, Join: join, Column: column}}
}

// MarkRef returns a reference to whether a Mark has found a partner.
func MarkRef(join int) *Expr {
	return &Expr{Op: ColumnRef, Type: boolean, Ref: Ref{From: FromMarks, Join: join}}
}

// Joined reports whether the reference is to what a join gives.
func (r Ref) Joined() bool { return r.From == FromJoins || r.From == FromMarks }

// Exprs returns what the join evaluates for each row.
func (j Join) Exprs() []*Expr {
	return append(each.Of(j.Keys, func(key JoinKey) *Expr { return key.Probe }), j.Condition...)
}

func (j Join) mapped(row func(*Expr) *Expr) Join {
	j.Keys = each.Of(j.Keys, func(key JoinKey) JoinKey { return JoinKey{row(key.Probe), key.Build, key.NullsMatch} })
	j.Condition = each.Of(j.Condition, row)
	return j
}

// JoinsBefore returns how many joins a row must have been through for the expression to have a value.
func (e *Expr) JoinsBefore() (joins int) {
	for _, ref := range Refs(e) {
		if ref.Joined() {
			joins = max(joins, ref.Join+1)
		}
	}
	return joins
}

// FilterAfter returns the conjuncts of the filter that can be evaluated after so many joins, and no sooner.
func (q *Query) FilterAfter(joins int) []*Expr {
	return slices.DeleteFunc(slices.Clone(q.Filter), func(e *Expr) bool { return e.JoinsBefore() != joins })
}
