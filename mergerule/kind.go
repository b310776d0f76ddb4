package mergerule

import "slices"

// Kind names an aggregate function. Callers may define kinds of their own.
type Kind string

// The usual kinds. If a rule refuses one that does not merge as it stands, such as [Mean], the
// refusal says what state to carry in its place.
const (
	Count         Kind = "count"
	Sum           Kind = "sum"
	Mean          Kind = "mean"
	Min           Kind = "min"
	Max           Kind = "max"
	First         Kind = "first"
	Last          Kind = "last"
	AnyValue      Kind = "any_value" // the first value that is not NULL
	CountDistinct Kind = "count_distinct"
	Median        Kind = "median"
	StdDev        Kind = "stddev"
	Variance      Kind = "variance"
	Covariance    Kind = "covariance"
	Correlation   Kind = "correlation"
	SumDistinct   Kind = "sum_distinct"
	ArgMin        Kind = "arg_min" // one value of the row in which another is least
	ArgMax        Kind = "arg_max"
)

// refusal tells the author of a rule why k does not merge as it stands, and what to change.
func (k Kind) refusal() string {
	const moments = "carry the count, the mean and the sum of squared deviations from it, and "
	switch k {
	case Mean:
		return "means of ranges do not give the mean of the table; carry a sum and a count, and divide after the merge"
	case CountDistinct:
		return "a value in two ranges would count twice; carry the distinct values as group keys, and count them after the merge"
	case SumDistinct:
		return "a value in two ranges would be added twice; carry the distinct values as group keys, and add them after the merge"
	case Median:
		return "a median or other quantile needs all the values at once; carry the values as sorted runs, and pick the middle after the merge"
	case Covariance, Correlation:
		return "covariances do not add; carry the count, both means and the sums of the products of deviations from them, and divide after the merge"
	case ArgMin, ArgMax:
		return "a range's value does not show whether it beats another's; carry the extreme beside it"
	case StdDev:
		return "standard deviations do not add; " + moments + "take the root of the variance after the merge"
	case Variance:
		return "variances do not add; " + moments + "divide after the merge"
	default:
		return "this aggregate has no way to be merged; leave it out of the query, or make Combine merge it and add its kind to Mergeable"
	}
}

// Set is an immutable set of kinds. The zero Set is empty.
type Set struct{ kinds []Kind }

// NewSet returns the set of the given kinds.
func NewSet(kinds ...Kind) Set {
	return Set{slices.Compact(slices.Sorted(slices.Values(kinds)))}
}

// Has reports whether kind is in the set.
func (s Set) Has(kind Kind) bool { return slices.Contains(s.kinds, kind) }

// With returns the union of s and the others.
func (s Set) With(others ...Set) Set {
	kinds := slices.Clone(s.kinds)
	for _, other := range others {
		kinds = append(kinds, other.kinds...)
	}
	return NewSet(kinds...)
}

// Additive returns the kinds that merge by addition: [Count] and [Sum].
func Additive() Set { return NewSet(Count, Sum) }

// DeferredMean returns [Mean] and the additive kinds that it travels as. A
// rule that lists it promises that its partials hold a sum and a count for
// each mean, and that division comes after the merge.
func DeferredMean() Set { return Additive().With(NewSet(Mean)) }

// BoundaryStats returns the kinds that merge by choosing one range's value:
// [Min], [Max], [First], [Last] and [AnyValue]. The last three depend on
// partials being in row order.
func BoundaryStats() Set { return NewSet(Min, Max, First, Last, AnyValue) }
