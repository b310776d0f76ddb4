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
	"github.com/ducksplit/ducksplit/internal/view"
)

// Moments of integers and decimals come from exact sums of powers, which are plain integer adds.
// Those of other values are kept as src/moments.h describes.

func (a *aggregation) centre(state plan.State) reader {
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
		if a.spec.Compensated {
			for i, rest := range a.layout.floats(d, x.sum+1) {
				sums[i] += rest
			}
		}
		for i, pivot := range a.layout.state(d, x.pivot) {
			if means[i] = 0; pivot != 0 {
				means[i] = math.Float64frombits(^pivot) + sums[i]/counts[i]
			}
		}
		return nil
	})
}

func (a *aggregation) moment(state plan.State) reader {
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
		err := read(d, view.As[float64](words))
		values{low: words}.store(plan.Type{Kind: plan.Double}, c)
		return err
	}
}

func (l *Layout) floats(d *Decoder, word int) []float64 { return view.As[float64](l.state(d, word)) }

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
	if bounds.Bits() > exactBits || span.BitLen() > 31 || span.BitLen()+bits.Len64(uint64(a.program.MostRows)) > 62 {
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
	x.sum = a.adder("u64(u32("+x.offset.code+"))", null, x.offset.bounds.Scaled(big.NewInt(a.program.MostRows)))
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
		a.centres = append(a.centres, floatVariable{count, pivot, a.momentSum(fmt.Sprint("deviation ", i))})
	}
	return i
}

// momentSum adds a sum of deviations, or of their products, to the state. If that is compensated, the
// next word holds its rounding errors.
func (a *aggregation) momentSum(name string) int {
	if !a.spec.Compensated {
		return a.word("kAddFloat", "0 /* "+name+" */", "")
	}
	word := a.word("kAddCompensated", "0 /* "+name+" */", "")
	a.word("kAddFloat", "0 /* error of "+name+" */", "")
	return word
}

// product returns the word that sums the products of two centres' deviations.
func (a *aggregation) product(first, second int) int {
	word := a.momentSum(fmt.Sprint("product ", first, second))
	if entry := fmt.Sprintf("{%d, %d, %d}", first, second, word); !slices.Contains(a.products, entry) {
		a.products = append(a.products, entry)
	}
	return word
}

// ErrImprecise says that an outlier came first in a large group, so that a GPU must do its rows again
// with Spec.Compensated.
var ErrImprecise = errors.New("a group's first value is too far from the rest for a precise variance")

// ImpreciseFault is the number of the check by which a kernel reports ErrImprecise.
const ImpreciseFault = math.MaxUint32

// The loss of a pivot is the sum of the squared deviations from it, divided by that from the mean. It
// multiplies the rounding errors of a sum, which come to at most 3 × count × loss × 2^-53 of the variance.
const (
	// errorBudget is the count × loss up to which that is under 2^-30.
	errorBudget = 1 << 21
	// ordinaryLoss is that of a pivot 2.6 standard deviations from the mean. Up to there the
	// error grows with the rows as in any plain sum, which the bound in docs/sql.md allows for.
	ordinaryLoss = 8
)

// imprecise reports whether some group's pivot for a variable has cost too much precision.
func (l *Layout) imprecise(d *Decoder, x floatVariable, squaresWord int) bool {
	sums, squares := l.floats(d, x.sum), l.floats(d, squaresWord)
	for i, n := range l.floats(d, x.count) {
		if n*n > errorBudget { // no loss is greater than the count
			if loss := squares[i] / (squares[i] - sums[i]*(sums[i]/n)); loss < 0 || loss > ordinaryLoss && loss*n > errorBudget {
				return true
			}
		}
	}
	return false
}

func (a *aggregation) floatMoment(first, second int) reader {
	l, word, x, y := a.layout, a.product(first, second), a.centres[first], a.centres[second]
	// Only squares show a loss, so a covariance keeps them too where pivots cannot move.
	squares := map[floatVariable]int{}
	if a.spec.Target == CUDA && !a.spec.Compensated {
		squares[x], squares[y] = a.product(first, first), a.product(second, second)
	}
	return floatReader(func(d *Decoder, moments []float64) error {
		for variable, word := range squares {
			if l.imprecise(d, variable, word) {
				return ErrImprecise
			}
		}
		xs, ys, products := l.floats(d, x.sum), l.floats(d, y.sum), l.floats(d, word)
		var xErrors, yErrors, productErrors []float64
		if a.spec.Compensated {
			xErrors, yErrors, productErrors = l.floats(d, x.sum+1), l.floats(d, y.sum+1), l.floats(d, word+1)
		}
		for i, n := range l.floats(d, x.count) {
			n = max(n, 1)
			mean := ys[i] / n
			m := products[i] - xs[i]*mean
			if a.spec.Compensated { // the same, with nothing rounded before the large terms have cancelled
				meanError := (math.FMA(-n, mean, ys[i]) + yErrors[i]) / n
				m = math.FMA(-xs[i], mean, products[i]) + productErrors[i] - xErrors[i]*mean - (xs[i]+xErrors[i])*meanError
			}
			if first == second {
				if math.IsNaN(m) && !math.IsNaN(xs[i]) && !math.IsInf(xs[i], 0) { // finite values have overflowed
					m = math.Inf(1)
				}
				m = max(m, 0)
			}
			moments[i] = m
		}
		return nil
	})
}
