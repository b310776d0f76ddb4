// Package exact adds floating-point numbers and their products without rounding, so that taking a number out of a
// sum leaves just what was there before. A result is rounded when it is read.
//
// A sum is text: terms with spaces between. The term MpE is the integer M times 2 to the power E. The terms Minf,
// M-inf and Mnan count the values that are not finite. DuckDB makes terms of rows, by the SQL in sql.go, and joins
// sums by joining their texts. It calls [Evaluate] to shorten one, or to get a statistic.
package exact

import (
	"errors"
	"math"
	"math/big"
	"slices"
	"strconv"
	"strings"
)

// number is whole times 2 to the power exponent.
type number struct {
	whole    *big.Int
	exponent int
}

func (a number) plus(b number) number {
	if a.exponent > b.exponent {
		a, b = b, a
	}
	shifted := new(big.Int).Lsh(b.whole, uint(b.exponent-a.exponent))
	return number{shifted.Add(shifted, a.whole), a.exponent}
}

func (a number) times(b number) number {
	return number{new(big.Int).Mul(a.whole, b.whole), a.exponent + b.exponent}
}

func integer(n int64) number { return number{whole: big.NewInt(n)} }

// over returns the double that is nearest to a quotient.
func (a number) over(divisor int64) float64 {
	const bits = 128 // enough beyond 53 that rounding twice does no harm
	f := new(big.Float).SetInt(a.whole)
	f.SetMantExp(f, a.exponent)
	if divisor != 1 {
		f = new(big.Float).SetPrec(bits).Quo(f, new(big.Float).SetInt64(divisor))
	}
	rounded, _ := f.Float64()
	return rounded
}

// specials has the endings of the terms that count values, and those values.
var (
	specials      = [...]string{"-inf", "inf", "nan"}
	specialValues = [...]float64{math.Inf(-1), math.Inf(1), math.NaN()}
)

// sum is the total of the finite values, and the counts of the specials.
type sum struct {
	number
	counts [len(specials)]int64
}

var errDamaged = errors.New("the state of a sum is damaged")

// mostExponent is beyond that of any product of two doubles, and keeps a damaged state from taking all memory.
const mostExponent = 1 << 12

func parse(text string) (sum, error) {
	s := sum{number: integer(0)}
	for term := range strings.FieldsSeq(text) {
		if at := slices.IndexFunc(specials[:], func(ending string) bool { return strings.HasSuffix(term, ending) }); at >= 0 {
			count, err := strconv.ParseInt(strings.TrimSuffix(term, specials[at]), 10, 64)
			if err != nil {
				return s, errDamaged
			}
			s.counts[at] += count
			continue
		}
		digits, power, _ := strings.Cut(term, "p")
		whole, ok := new(big.Int).SetString(digits, 10)
		exponent, err := strconv.Atoi(power)
		if !ok || err != nil || max(exponent, -exponent) > mostExponent {
			return s, errDamaged
		}
		s.number = s.plus(number{whole, exponent})
	}
	return s, nil
}

// String gives equal sums the same text.
func (s sum) String() string {
	var terms []string
	if zeros := s.whole.TrailingZeroBits(); s.whole.Sign() != 0 {
		terms = append(terms, new(big.Int).Rsh(s.whole, zeros).String()+"p"+strconv.Itoa(s.exponent+int(zeros)))
	}
	for i, count := range s.counts {
		if count != 0 {
			terms = append(terms, strconv.FormatInt(count, 10)+specials[i])
		}
	}
	return strings.Join(terms, " ")
}

func (s sum) finite() bool { return s.counts == [len(specials)]int64{} }

// value returns the sum, rounded once.
func (s sum) value() (total float64) {
	if s.finite() {
		return s.over(1)
	}
	for i, count := range s.counts {
		if count != 0 {
			total += specialValues[i]
		}
	}
	return total
}

// Evaluate answers a request that [Function] has written.
func Evaluate(request string) (string, error) {
	fields := strings.Split(request, separator)
	if len(fields) < 3 {
		return "", errDamaged
	}
	count, err := strconv.ParseInt(fields[1], 10, 64)
	if err != nil {
		return "", errDamaged
	}
	if fields[0] == decimalMean {
		return meanOfDecimals(fields[2], count)
	}
	sums := make([]sum, len(fields)-2)
	for i := range sums {
		if sums[i], err = parse(fields[2+i]); err != nil {
			return "", err
		}
	}
	if fields[0] == shorten {
		return sums[0].String(), nil
	}
	s, known := statistics[fields[0]]
	if !known || len(sums) != len(s.Sums) || count < s.Least {
		return "", errDamaged
	}
	return format(s.compute(count, sums)), nil
}

func format(f float64) string { return strings.TrimPrefix(strconv.FormatFloat(f, 'g', -1, 64), "+") }

// meanOfDecimals divides with the 64 bits of a long double, as DuckDB's avg does.
func meanOfDecimals(total string, count int64) (string, error) {
	const bits = 64
	whole, fraction, _ := strings.Cut(total, ".")
	digits, ok := new(big.Int).SetString(whole+fraction, 10)
	if !ok || count < 1 {
		return "", errDamaged
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(len(fraction))), nil)
	long := func(n *big.Int) *big.Float { return new(big.Float).SetPrec(bits).SetInt(n) }
	mean, _ := new(big.Float).Quo(long(digits), long(divisor.Mul(divisor, big.NewInt(count)))).Float64()
	return format(mean), nil
}
