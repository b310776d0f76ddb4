package kernels

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// Moments of integers and decimals come from exact sums of powers, which are plain integer adds.
// Those of other values are kept as src/moments.h describes.

func centre(a *aggregation, state plan.State) reader {
	null := a.excluded(state, state.Args...)
	if x, exact := a.exactVariable(state.Args[0], null); exact {
		return floatReader(func(d *Decoder, means []float64) error {
			counts, sums := a.layout.stateField(d, x.count), a.layout.stateField(d, x.sum)
			for i, n := range counts {
				pivot, rest := nearestMean(sums[i], n)
				if means[i] = 0; n > 0 {
					means[i] = (float64(x.base+pivot) + float64(rest)/float64(n)) / x.unit
				}
			}
			return nil
		})
	}
	x := a.centres[a.floatVariable(state.Args[0], null)]
	return floatReader(func(d *Decoder, means []float64) error {
		counts, sums := a.layout.floats(d, x.count), a.layout.floats(d, x.sum)
		for i, pivot := range a.layout.state(d, x.pivot) {
			if means[i] = 0; pivot != 0 {
				means[i] = math.Float64frombits(^pivot) + sums[i]/counts[i]
			}
		}
		return nil
	})
}

func moment(a *aggregation, state plan.State) reader {
	null, first, second := a.excluded(state, state.Args...), state.Args[0], state.Args[len(state.Args)-1]
	if a.exactSpan(first) == nil || a.exactSpan(second) == nil {
		return a.floatMoment(a.floatVariable(first, null), a.floatVariable(second, null))
	}
	x, _ := a.exactVariable(first, null)
	y, _ := a.exactVariable(second, null)
	product := value{null: null, bounds: plan.Bounds{Min: new(big.Int), Max: new(big.Int).Mul(x.offset.bounds.Max, y.offset.bounds.Max)}}
	product.ctype = integerType(product.bounds)
	product.code = a.let(product.ctype, fmt.Sprintf("multiply<%s>(%s, %s)", product.ctype, x.offset.code, y.offset.code))
	total := a.total(product, plan.Type{Kind: plan.Int128})
	return floatReader(func(d *Decoder, moments []float64) error {
		counts, xs, ys := a.layout.stateField(d, x.count), a.layout.stateField(d, x.sum), a.layout.stateField(d, y.sum)
		products, err := total(d)
		for i, n := range counts {
			// Σ(x−p)(y−q) = Σxy − pΣy − qΣ(x−p) is exact. With p and q the integers nearest to
			// the means, what is left to take off cannot cancel much of it.
			p, xRest := nearestMean(xs[i], n)
			q, yRest := nearestMean(ys[i], n)
			sum := int128{low: products.low[i]}
			if products.high != nil {
				sum.high = products.high[i]
			}
			sum = sum.lessProduct(p, int64(ys[i])).lessProduct(q, xRest)
			moments[i] = (sum.float() - float64(xRest)*float64(yRest)/float64(max(n, 1))) / (x.unit * y.unit)
		}
		return err
	})
}

func floatReader(read func(*Decoder, []float64) error) reader {
	return func(d *Decoder, c *source.Column) error {
		words := d.vector()
		err := read(d, asFloats(words))
		values{low: words}.store(plan.Type{Kind: plan.Double}, c)
		return err
	}
}

func (l *Layout) floats(d *Decoder, word int) []float64 { return asFloats(l.state(d, word)) }

// exactVariable is a number that is base + offset, divided by unit.
type exactVariable struct {
	offset     value
	base       int64
	unit       float64
	count, sum field
}

// exactSpan returns the width of the range of an exact number that has been cast to DOUBLE, or nil if
// the sums of its powers may not fit their words or the cast may round it.
func (a *aggregation) exactSpan(e *plan.Expr) *big.Int {
	const exactBits, exactDigits = 53, 11 // such that a DOUBLE holds the square of a unit
	if e.Op != plan.Cast || !e.Args[0].Type.Exact() || e.Args[0].Type.Scale > exactDigits {
		return nil
	}
	bounds := a.eval(e.Args[0]).bounds
	span := bounds.Width()
	if bounds.Bits() > exactBits || span.BitLen() > 31 || span.BitLen()+bits.Len64(uint64(a.spec.Rows)) > 62 {
		return nil
	}
	return span
}

func (a *aggregation) exactVariable(e *plan.Expr, null string) (exactVariable, bool) {
	span := a.exactSpan(e)
	if span == nil {
		return exactVariable{}, false
	}
	v := a.eval(e.Args[0])
	if x, known := a.exactVariables[v.code+null]; known {
		return x, true
	}
	x := exactVariable{base: v.bounds.Min.Int64(), unit: math.Pow10(e.Args[0].Type.Scale), count: a.counter(null)}
	x.offset = value{ctype: "i32", bounds: plan.Bounds{Min: new(big.Int), Max: span}}
	x.offset.code = a.let("i32", fmt.Sprintf("i32(u32(%s) - u32(%s))", v.code, a.parameter("i64", "base", uint64(x.base))))
	x.sum = a.adder("u64(u32("+x.offset.code+"))", null, x.offset.bounds.Scaled(big.NewInt(a.spec.Rows)))
	a.exactVariables[v.code+null] = x
	return x, true
}

// nearestMean returns the integer nearest to sum / count, and the sum of the deviations from it.
func nearestMean(sum, count uint64) (mean, rest int64) {
	mean = int64((sum + count/2) / max(count, 1))
	return mean, int64(sum) - mean*int64(count)
}

type int128 struct{ low, high uint64 }

func (n int128) lessProduct(a, b int64) int128 {
	high, low := bits.Mul64(uint64(a), uint64(b))
	high -= signOf(uint64(a))&uint64(b) + signOf(uint64(b))&uint64(a)
	low, borrow := bits.Sub64(n.low, low, 0)
	return int128{low, n.high - high - borrow}
}

func (n int128) float() float64 {
	if n.high == signOf(n.low) {
		return float64(int64(n.low))
	}
	return float64(int64(n.high))*0x1p64 + float64(n.low)
}

// floatVariable mirrors Centre in row.h.
type floatVariable struct{ count, pivot, sum int }

// floatVariable returns the index in centres of a DOUBLE.
func (a *aggregation) floatVariable(e *plan.Expr, null string) int {
	pivot := a.word("kPivot", "~canonical_bits("+a.eval(e).code+")", null)
	i := slices.IndexFunc(a.centres, func(c floatVariable) bool { return c.pivot == pivot })
	if i < 0 {
		i = len(a.centres)
		count := a.word("kAddFloat", "bits_of(1.0)", null)
		a.centres = append(a.centres, floatVariable{count, pivot, a.word("kAddFloat", fmt.Sprintf("0 /* deviation %d */", i), "")})
	}
	return i
}

// errOutlier has DuckDB do the rows again. Only a GPU can be left with such a pivot, in a large group
// that it adds to row by row.
var errOutlier = errors.New("Out of Range Error: a group's first value is too far from the rest for a precise variance") //nolint:staticcheck // worded as DuckDB's are

func (a *aggregation) floatMoment(first, second int) reader {
	word := a.word("kAddFloat", fmt.Sprintf("0 /* product %d %d */", first, second), "")
	if entry := fmt.Sprintf("{%d, %d, %d}", first, second, word); !slices.Contains(a.products, entry) {
		a.products = append(a.products, entry)
	}
	x, y := a.centres[first], a.centres[second]
	return floatReader(func(d *Decoder, moments []float64) (err error) {
		l := a.layout
		xs, ys, products := l.floats(d, x.sum), l.floats(d, y.sum), l.floats(d, word)
		for i, n := range l.floats(d, x.count) {
			m := products[i] - xs[i]*(ys[i]/max(n, 1))
			if first == second {
				switch loss := products[i] / max(m, 0); {
				case math.IsNaN(m) && !math.IsNaN(xs[i]) && !math.IsInf(xs[i], 0): // finite values have overflowed
					m = math.Inf(1)
				case loss > 1<<10 && loss*n > 1<<33 && products[i] > 0x1p-1000: // the error may pass 2^-20
					err = errOutlier
				}
				m = max(m, 0)
			}
			moments[i] = m
		}
		return err
	})
}
