package planner

import (
	"math"
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// fractionsOf returns those of a quantile that can be found by rank, or else nil.
func fractionsOf(a plan.Aggregate) (fractions []*plan.Expr) {
	switch {
	case a.Distinct:
	case a.Function == "median":
		fractions = []*plan.Expr{plan.Literal(plan.Type{Kind: plan.Decimal, Precision: 2, Scale: 1}, plan.Value{Int: big.NewInt(5)})}
	case !slices.Contains([]string{"quantile", "quantile_disc", "quantile_cont", "approx_quantile"}, a.Function) || len(a.Args) != 2:
	case a.Args[1].Op == plan.Constant:
		fractions = a.Args[1:]
	default:
		list := a.Args[1]
		if list.Op == plan.Cast {
			list = list.Args[0]
		}
		if list.Name == "list_value" {
			fractions = list.Args
		}
	}
	t := a.Args[0].Type
	if interpolates(a) && (!t.Numeric() || t.Kind == plan.Boolean || t.Precision > 18) ||
		slices.ContainsFunc(fractions, func(e *plan.Expr) bool { return e.Op != plan.Constant || e.Value.Null }) {
		return nil
	}
	return fractions
}

func interpolates(a plan.Aggregate) bool {
	t := a.Args[0].Type
	return a.Function == "quantile_cont" || a.Function == "median" && t.Kind != plan.Varchar || a.Function == "approx_quantile" && t.Numeric() && t.Precision <= 18
}

// ranksOf returns the ranks, from 0, of the values that a quantile of so many lies between, and how far it is from the first.
// The arithmetic is DuckDB's.
func ranksOf(a plan.Aggregate, fraction, count *plan.Expr) (low, high, distance *plan.Expr) {
	if interpolates(a) {
		rank := plan.Apply(plan.Multiply, double, plan.Apply(plan.Subtract, bigint, count, plan.BigInt(1)).As(double), fraction.As(double))
		floor := call("floor", double, rank)
		return floor.As(bigint), call("ceil", double, rank).As(bigint), plan.Apply(plan.Subtract, double, rank, floor)
	}
	above := call("floor", double, plan.Apply(plan.Subtract, double, count.As(double), plan.Apply(plan.Multiply, double, count.As(double), fraction.As(double))))
	if fraction.Type.Kind == plan.Decimal {
		unit := plan.Pow10(fraction.Type.Scale)
		rest := plan.Literal(hugeint, plan.Value{Int: new(big.Int).Sub(unit, fraction.Value.Int)})
		above = plan.Apply(plan.Quotient, hugeint, plan.Apply(plan.Multiply, hugeint, count.As(hugeint), rest), plan.Literal(hugeint, plan.Value{Int: unit}))
	}
	rank := plan.Apply(plan.Subtract, bigint, call("greatest", bigint, plan.BigInt(1), plan.Apply(plan.Subtract, bigint, count, above.As(bigint))), plan.BigInt(1))
	return rank, rank, nil
}

// between interpolates as DuckDB does for the type of the values.
func between(low, high, distance *plan.Expr) *plan.Expr {
	t := low.Type
	along := func(low, high *plan.Expr) *plan.Expr {
		return call(plan.FusedMultiplyAdd, double, plan.Apply(plan.Subtract, double, high, low), distance, low)
	}
	var value *plan.Expr
	switch t.Kind {
	case plan.Float:
		value = along(low.As(double), high.As(double)).As(t)
	case plan.Decimal:
		wide, whole := plan.Type{Kind: plan.Decimal, Precision: 38, Scale: t.Scale}, plan.Type{Kind: plan.Decimal, Precision: 19}
		unscaled := func(e *plan.Expr) *plan.Expr {
			return plan.Apply(plan.Multiply, wide, e.As(wide), plan.Literal(whole, plan.Value{Int: plan.Pow10(t.Scale)})).As(bigint).As(double)
		}
		digits := call("trunc", double, along(unscaled(low), unscaled(high))).As(bigint).As(whole)
		value = plan.Apply(plan.Multiply, wide, digits, plan.Literal(plan.Type{Kind: plan.Decimal, Precision: 19, Scale: t.Scale}, plan.Value{Int: big.NewInt(1)})).As(t)
	default:
		t, low, high = double, low.As(double), high.As(double)
		value = call(plan.FusedMultiplyAdd, double, low, plan.Apply(plan.Subtract, double, float(1), distance), plan.Apply(plan.Multiply, double, high, distance))
	}
	return plan.Apply(plan.Case, t, plan.Test(plan.Or, isNull(low), plan.Test(plan.Equal, distance, float(0))), low, value)
}

// running gives each row of a group the sum of a count up to and including its own in an order, and the sum of all.
func running(n *Node, partition []*plan.Expr, order, count *plan.Expr) *Node {
	sum := aggregateOf("sum", bigint, count)
	return n.window(plan.Window{Aggregate: sum, Partition: partition, Sequence: []plan.SortKey{{Expr: order}}, Frame: plan.Running},
		plan.Window{Aggregate: sum, Partition: partition})
}

// quantiles counts each value, and picks those at the ranks. Where values are many, a first pass counts them in buckets,
// and the second only those in the buckets that hold the ranks.
func (r *rewriter) quantiles(input *Node, keys []*plan.Expr, s *strand, inTwoLevels bool) *Node {
	value, k := only(s.where, s.of), len(keys)
	rows, groups := estimate(input, keys...)
	_, pairs := estimate(input, append(slices.Clip(keys), s.of)...)
	count := aggregateOf("count", bigint, value)
	if value.Type.Floating() && !slices.ContainsFunc(s.aggregates, func(a plan.Aggregate) bool { return a.Function != "approx_quantile" }) {
		value = only(call("isfinite", plan.Type{Kind: plan.Boolean}, value), value) // as DuckDB's own does
		count.Args[0] = value
	}
	// ranked has the keys, a value, how many are no greater, and how many there are.
	var ranked *Node
	var bucket *plan.Expr
	buckets := bucketsFor(rows / groups)
	if !inTwoLevels && 4*groups*buckets < pairs {
		bucket = bucketOf(input, value, s.of, buckets)
	}
	if bucket != nil {
		r.account(input, 2, 2*groups*buckets, sortCost)
		ranked = selected(input, keys, value, bucket, buckets, s.aggregates)
	} else {
		r.account(input, 1, pairs, sortCost)
		counts := r.group(input, append(slices.Clip(keys), value), nil, count)
		ranked = running(counts, counts.refs()[:k], counts.refs()[k], counts.last())
		ranked = ranked.project(slices.Delete(ranked.refs(), k+1, k+2)...)
	}
	columns := ranked.refs()
	picks := []plan.Aggregate{aggregateOf("max", bigint, columns[k+2])}
	at := func(rank *plan.Expr) *plan.Expr {
		pick := aggregateOf("min", value.Type, columns[k])
		pick.Where = plan.Test(plan.Greater, columns[k+1], rank)
		picks = append(picks, pick)
		return plan.FromScan.Ref(k+len(picks)-1, value.Type)
	}
	total := plan.FromScan.Ref(k, bigint)
	results := each.Of(s.aggregates, func(a plan.Aggregate) *plan.Expr {
		values := each.Of(fractionsOf(a), func(fraction *plan.Expr) *plan.Expr {
			low, high, distance := ranksOf(a, fraction, columns[k+2])
			if distance == nil {
				return at(low)
			}
			_, _, distance = ranksOf(a, fraction, total)
			return between(at(low), at(high), distance)
		})
		if len(a.Args) == 1 || a.Args[1].Op == plan.Constant {
			return values[0].As(a.Type)
		}
		list := call("list_value", plan.Type{Kind: plan.Kind(values[0].Type.String() + "[]")}, values...)
		return only(plan.Test(plan.Greater, total, plan.BigInt(0)), list.As(a.Type))
	})
	return ranked.group(columns[:k], picks...).project(append(columns[:k:k], results...)...)
}

// bucketsFor returns the number of buckets with which both passes leave about as many rows of a group.
func bucketsFor(rows float64) float64 {
	buckets := 16.0
	for buckets*buckets < rows && buckets < 1<<12 {
		buckets *= 2
	}
	return buckets
}

// bucketOf returns the number of a value's bucket, which never falls as the value rises. Each doubling of the value has as many
// buckets, which suits any scale. An exact value is measured from the lower bound of its source. It returns nil for a value
// that is neither a number nor a finite timestamp.
func bucketOf(input *Node, value, source *plan.Expr, buckets float64) *plan.Expr {
	const fractionBits, exponentBias, perDoubling = 52, 1023, 1.0 / 8
	fine := int64(math.Ilogb(buckets * perDoubling))
	magnitude := func(x *plan.Expr, from, to int) *plan.Expr { // of which all below 2^from are alike, and all above 2^to
		return plan.Apply(plan.Magnitude, bigint, x, plan.BigInt(fractionBits-fine), plan.BigInt(int64(exponentBias+from)<<fine), plan.BigInt(int64(to-from)<<fine))
	}
	p := newPlanner(ForOneMachine)
	bounds := p.domainOf(p.flat(p.translate(input)).inline(source)).bounds
	switch kind := value.Type.Kind; {
	case (kind == plan.Timestamp || kind == plan.TimestampTZ) && bounds.Within(plan.ZoneRange.Min, plan.ZoneRange.Max):
		value = call("epoch_us", bigint, value)
	case !value.Type.Numeric():
		return nil
	}
	x := value.As(double)
	if bounds.Min == nil || value.Type.Bounds().Within(bounds.Min, bounds.Max) {
		return magnitude(x, -16, 48)
	}
	unit := toFloat(plan.Pow10(value.Type.Scale))
	above := plan.Apply(plan.Subtract, double, x, float(toFloat(bounds.Min)/unit))
	return call("greatest", bigint, magnitude(above, math.Ilogb(1/unit)-1, math.Ilogb((toFloat(bounds.Width())+1)/unit)+1), plan.BigInt(0))
}

// selected returns the keys and the values that lie in a bucket with one of the quantiles' ranks, each with how many of its group's
// values are no greater, and how many there are.
func selected(input *Node, keys []*plan.Expr, value, bucket *plan.Expr, buckets float64, quantiles []plan.Aggregate) *Node {
	k, keys := len(keys), append(slices.Clip(keys), bucket)
	histogram := input.again().group(keys, aggregateOf("count", bigint, value))
	counted := running(histogram, histogram.refs()[:k], histogram.refs()[k], histogram.last())
	c := counted.refs()
	upTo, total := c[k+2], c[k+3]
	before := plan.Apply(plan.Subtract, bigint, upTo, c[k+1])
	wanted := []*plan.Expr{plan.Test(plan.Equal, total, plan.BigInt(0))} // so that the group keeps a row
	for _, a := range quantiles {
		for _, fraction := range fractionsOf(a) {
			low, high, _ := ranksOf(a, fraction, total)
			wanted = append(wanted, plan.Test(plan.And, plan.Test(plan.LessEqual, before, high), plan.Test(plan.Greater, upTo, low)))
		}
	}
	chosen := counted.filter(plan.Test(plan.Or, wanted...))
	chosen.Share = min(float64(len(wanted))/buckets, 1) // so that the second pass has no slot for every value
	joined := input.lookUp(keys, chosen.project(append(c[:k+1:k+1], before, total)...))
	found := joined.refs()[len(joined.Types)-2:]
	counts := joined.group(append(keys[:k:k], value), aggregateOf("count", bigint, value), aggregateOf("max", bigint, found[0]), aggregateOf("max", bigint, found[1]))
	c = counts.refs()
	summed := counts.window(plan.Window{Aggregate: aggregateOf("sum", bigint, c[k+1]), Partition: append(c[:k:k], c[k+2]), Sequence: []plan.SortKey{{Expr: c[k]}}, Frame: plan.Running})
	return summed.project(append(c[:k+1:k+1], plan.Apply(plan.Add, bigint, c[k+2], summed.last()), c[k+3])...)
}
