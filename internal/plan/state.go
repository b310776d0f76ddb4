package plan

import (
	"fmt"

	"github.com/ducksplit/ducksplit/mergerule"
)

// The kinds of state that are no aggregate of SQL's. With a count they are what Chan, Golub and
// LeVeque's formulas merge.
const (
	// Centre is a mean that is kept as one, so that it is exact where all the values are equal. It
	// uses the count.
	Centre mergerule.Kind = "centre"
	// Moment is the sum of a value's squared deviations from its mean, and Comoment that of the
	// products of two values' deviations. They use the count and then two centres.
	Moment   mergerule.Kind = "moment"
	Comoment mergerule.Kind = "comoment"
)

// State is what a partial carries towards one or more aggregates.
type State struct {
	Kind mergerule.Kind
	Args []*Expr
	// Where, unless nil, says which rows count.
	Where *Expr
	Type  Type
	// Uses refers to the merged states that it takes to merge this one. An ArgMin or ArgMax uses the
	// extreme of its second argument.
	Uses []*Expr
}

// Fold is a way in which the kernels bring rows together. They derive a state's words, and how to read
// those back, from its fold and the bounds of its arguments.
type Fold int

// The folds. The last three choose one row, and keep its first argument.
const (
	CountRows      Fold = iota + 1 // in which no argument is NULL
	AddValues                      // exactly, unless they are floating
	CentreValues                   // keep their mean
	AddProducts                    // of the first and the last argument's deviations from their means
	ChooseByValue                  // among rows that have one
	ChooseByRow                    // by its position
	ChooseBySecond                 // by the second argument, and then the earliest row
)

// Accumulator is how the kernels keep a state.
type Accumulator struct {
	Fold Fold
	// Greatest has a choice take the greatest and not the least, and SkipsNull has ChooseByRow pass over NULLs.
	Greatest, SkipsNull bool
}

// stateKind is all that is known of a kind of state.
type stateKind struct {
	accumulator Accumulator
	sql         StateSQL
	// tolerance returns how far rounding may put a floating-point state from DuckDB's, as docs/sql.md
	// gives it. It is nil for a kind that is always exact.
	tolerance func(reference) string
}

// StateSQL holds the aggregates by which DuckDB computes a state from rows (Absorb), merges it from
// partials (Merge), and finds its row if it is positional (Position). In Absorb and Position, {x} and
// {y} are the arguments. In Merge, {x} is the state, and {0}, {1} and {2} are those that it uses. {row}
// is the position in the table, and {if} the FILTER clause.
type StateSQL struct{ Absorb, Merge, Position string }

// stateKinds has an entry for each kind of state.
var stateKinds = map[mergerule.Kind]stateKind{
	mergerule.Count: {Accumulator{Fold: CountRows}, StateSQL{Absorb: "count({x}){if}", Merge: "coalesce(sum({x}), 0)"}, nil},
	mergerule.Sum:   {Accumulator{Fold: AddValues}, StateSQL{Absorb: "sum({x}){if}", Merge: "sum({x})"}, sumTolerance},
	mergerule.Min:   {Accumulator{Fold: ChooseByValue}, StateSQL{Absorb: "min({x}){if}", Merge: "min({x})"}, nil},
	mergerule.Max:   {Accumulator{Fold: ChooseByValue, Greatest: true}, StateSQL{Absorb: "max({x}){if}", Merge: "max({x})"}, nil},
	mergerule.First: {Accumulator{Fold: ChooseByRow}, StateSQL{
		"arg_min_null({x}, {row}){if}", "arg_min_null({x}, {row}){if}", "min({row}){if}",
	}, nil},
	mergerule.Last: {Accumulator{Fold: ChooseByRow, Greatest: true}, StateSQL{
		"arg_max_null({x}, {row}){if}", "arg_max_null({x}, {row}){if}", "max({row}){if}",
	}, nil},
	mergerule.AnyValue: {Accumulator{Fold: ChooseByRow, SkipsNull: true}, StateSQL{
		"arg_min({x}, {row}){if}", "arg_min({x}, {row}){if}", "min(CASE WHEN {x} IS NOT NULL THEN {row} END){if}",
	}, nil},
	mergerule.ArgMin: {Accumulator{Fold: ChooseBySecond}, StateSQL{
		"arg_min_null({x}, row({y}, {row})){if}", "arg_min_null({x}, row({0}, {row})){if}", "(min(row({y}, {row})){if})[2]",
	}, nil},
	mergerule.ArgMax: {Accumulator{Fold: ChooseBySecond, Greatest: true}, StateSQL{
		"arg_max_null({x}, row({y}, -({row}))){if}", "arg_max_null({x}, row({0}, -{row})){if}", "-(max(row({y}, -({row}))){if})[2]",
	}, nil},
	Centre: {Accumulator{Fold: CentreValues}, StateSQL{
		Absorb: fmt.Sprintf(varianceState, "var_pop({x}){if} EXPORT_STATE") + "mean",
		Merge:  fmt.Sprintf(varianceState, fmt.Sprintf(varianceMerge, "{x}", "0e0")) + "mean",
	}, centreTolerance},
	Moment: {Accumulator{Fold: AddProducts}, StateSQL{
		Absorb: fmt.Sprintf(varianceState, "var_pop({x}){if} EXPORT_STATE") + "dsquared",
		Merge:  fmt.Sprintf(varianceState, fmt.Sprintf(varianceMerge, "{1}", "{x}")) + "dsquared",
	}, momentTolerance},
	Comoment: {Accumulator{Fold: AddProducts}, StateSQL{
		Absorb: fmt.Sprintf(covarState, "covar_pop({x}, {y}){if} EXPORT_STATE") + "co_moment",
		Merge:  fmt.Sprintf(covarState, covarMerge) + "co_moment",
	}, momentTolerance},
}

// DuckDB's own states of var_pop and covar_pop, and their merges.
const (
	varianceState = "CAST(%s AS STRUCT(count UBIGINT, mean DOUBLE, dsquared DOUBLE))."
	covarState    = "CAST(%s AS STRUCT(count UBIGINT, meanx DOUBLE, meany DOUBLE, co_moment DOUBLE))."

	varianceMerge = "combine_aggr(to_aggregate_state({count: CAST({0} AS UBIGINT), mean: %s, dsquared: %s}, 'var_pop', ['DOUBLE']))"
	covarMerge    = "combine_aggr(to_aggregate_state({count: CAST({0} AS UBIGINT), meanx: {1}, meany: {2}, co_moment: {x}}, 'covar_pop', ['DOUBLE', 'DOUBLE']))"
)

// Accumulator returns how the kernels compute the state.
func (s State) Accumulator() Accumulator { return stateKinds[s.Kind].accumulator }

// SQL returns how DuckDB computes the state.
func (s State) SQL() StateSQL { return stateKinds[s.Kind].sql }

// Positional reports whether the state is the value of one row, chosen at last by its position. A
// partial carries that position beside it, so partials merge rightly in any order.
func (s State) Positional() bool { return s.SQL().Position != "" }

// Rounds reports whether the state's last digits depend on the order of the rows.
func (s State) Rounds() bool { return s.Type.Floating() && stateKinds[s.Kind].tolerance != nil }

// Tolerance returns SQL for how far the state may be from DuckDB's, or is empty if it is exact. carry
// returns SQL for DuckDB's value of any state.
func (s State) Tolerance(carry func(State) string) string {
	if !s.Rounds() {
		return ""
	}
	return stateKinds[s.Kind].tolerance(reference{s, carry})
}

// reference gives DuckDB's values of other states, over the same rows as one state.
type reference struct {
	State
	carry func(State) string
}

func (r reference) of(kind mergerule.Kind, t Type, arg *Expr) string {
	return r.carry(State{Kind: kind, Args: []*Expr{arg}, Where: r.Where, Type: t})
}

func (r reference) count() string { return r.of(mergerule.Count, bigint, r.Args[0]) }

func (r reference) magnitude(kind mergerule.Kind, e *Expr) string {
	return r.of(kind, r.Type, &Expr{Op: Call, Name: "abs", Type: r.Type, Args: []*Expr{e.As(r.Type)}})
}

func sumTolerance(r reference) string {
	return fmt.Sprintf("%s * pow(2, -52) * %s", r.count(), r.magnitude(mergerule.Sum, r.Args[0]))
}

func centreTolerance(r reference) string {
	return fmt.Sprintf("(%s + 2) * pow(2, -52) * %s", r.count(), r.magnitude(mergerule.Max, r.Args[0]))
}

// momentTolerance allows each deviation to be off by the error of the mean.
func momentTolerance(r reference) string {
	count := r.count()
	spread := func(e *Expr) (exact, blurred string) {
		exact = "sqrt(abs(" + r.of(Moment, r.Type, e) + "))"
		return exact, fmt.Sprintf("(%s * (1 + pow(2, -31)) + pow(%s, 1.5) * pow(2, -52) * %s)", exact, count, r.magnitude(mergerule.Max, e))
	}
	exactX, blurredX := spread(r.Args[0])
	exactY, blurredY := spread(r.Args[len(r.Args)-1])
	return fmt.Sprintf("%s * %s - %s * %s", blurredX, blurredY, exactX, exactY)
}
