package kernels

import (
	"errors"
	"fmt"
	"math/big"
	"math/bits"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// layOut lays a state out in words. It returns the readers of the state's column and, if it is
// positional, of its position's.
func (a *aggregation) layOut(state plan.State) (column, positions reader) {
	switch how := state.Accumulator(); how.Fold {
	case plan.CountRows:
		return a.readingField(state.Type, value{}, a.counter(a.excluded(state, state.Args...))), nil
	case plan.AddValues:
		return a.sum(state), nil
	case plan.CentreValues:
		return a.centre(state), nil
	case plan.AddProducts:
		return a.moment(state), nil
	case plan.ChooseByValue:
		return a.extreme(state, how.Greatest), nil
	case plan.ChooseByRow:
		return a.positional(state, how)
	case plan.ChooseBySecond:
		return a.argExtreme(state, how.Greatest)
	}
	panic("the state " + state.Kind + " has no fold")
}

// excluded returns the bool that holds where a state's condition does not, or where one of some
// values is NULL. It is empty if that is nowhere.
func (a *aggregation) excluded(state plan.State, values ...*plan.Expr) string {
	var terms []string
	if where := state.Where; where != nil {
		a.outputs = append(a.outputs, a.test(where).fault)
		if terms = []string{a.failing(where)}; where.Op == plan.And {
			terms = each.Of(where.Args, a.failing)
		}
	}
	return a.anyNull(append(terms, each.Of(values, func(e *plan.Expr) string { return a.output(e).null })...)...)
}

// failing returns the bool that holds where a condition does not. That of IS NOT NULL is the value's
// own, so that states with the same rows share their count.
func (a *aggregation) failing(condition *plan.Expr) string {
	if condition.Op == plan.Not && condition.Args[0].Op == plan.IsNull {
		return a.eval(condition.Args[0].Args[0]).null
	}
	return a.let("bool", "!"+a.test(condition).code)
}

// argumentOf computes a state's one argument, which is NULL also in the rows that do not count.
func (a *aggregation) argumentOf(state plan.State) value {
	v := a.output(state.Args[0])
	v.null = a.excluded(state, state.Args...)
	return v
}

// stateField returns a field of each record's state.
func (l *Layout) stateField(d *Decoder, f field) []uint64 {
	f.word += l.keyWords
	return d.field(f)
}

// state returns one word of each record's state.
func (l *Layout) state(d *Decoder, word int) []uint64 {
	return l.stateField(d, field{word: word, bits: 64})
}

// counter returns the field that counts the rows in which null does not hold.
func (a *aggregation) counter(null string) field {
	return a.adder("1", null, plan.Between(0, a.program.MostRows))
}

// reading returns the reader of a state that is NULL where all its input is.
func (a *aggregation) reading(t plan.Type, v value, read func(*Decoder) (values, error)) reader {
	counted := a.counter(v.null)
	return func(d *Decoder, c *source.Column) error {
		states, err := read(d)
		if v.null != "" {
			states.valid = a.layout.stateField(d, counted)
		}
		states.store(t, c)
		return err
	}
}

// readingField is reading for a state that is one field as it stands.
func (a *aggregation) readingField(t plan.Type, v value, f field) reader {
	a.orderByState(v, fieldOrder{field: f, floating: t.Floating()})
	return a.reading(t, v, func(d *Decoder) (values, error) { return values{low: a.layout.stateField(d, f)}, nil })
}

func (a *aggregation) sum(state plan.State) reader {
	v := a.argumentOf(state)
	if state.Type.Floating() {
		return a.readingField(state.Type, v, field{word: a.word("kAddFloat", "bits_of("+v.as("f64")+")", v.null), bits: 64})
	}
	total := v.bounds.Scaled(big.NewInt(a.program.MostRows))
	if total.Bits() > 64 {
		return a.reading(state.Type, v, a.total(v, state.Type))
	}
	if x, constant := a.shifted(state.Args[0]); constant != nil && v.fault == "" {
		x.null = v.null
		return a.reading(state.Type, v, a.shiftedTotal(x, constant))
	}
	a.orderByState(v, fieldOrder{field: a.adder(v.as("u64"), v.null, total), flip: signBit})
	return a.reading(state.Type, v, a.total(v, state.Type))
}

// shifted returns the operands of an addition of a value and a constant, or else a nil constant.
func (a *aggregation) shifted(e *plan.Expr) (x value, constant *big.Int) {
	if e.Op != plan.Add || !isInteger(e.Args[1]) || !e.Args[0].Type.Numeric() || !e.Args[1].Value.Int.IsInt64() {
		return value{}, nil
	}
	if x = a.eval(e.Args[0]); x.bounds.Scaled(big.NewInt(a.program.MostRows)).Bits() > 64 {
		return value{}, nil
	}
	return x, e.Args[1].Value.Int
}

// shiftedTotal sums x + constant as the sum of x and a multiple of its count, so that such sums share
// their words. Both totals fit 64 bits.
func (a *aggregation) shiftedTotal(x value, constant *big.Int) func(*Decoder) (values, error) {
	sum, count := a.adder(x.as("u64"), x.null, x.bounds.Scaled(big.NewInt(a.program.MostRows))), a.counter(x.null)
	return func(d *Decoder) (values, error) {
		sums := a.layout.stateField(d, sum)
		for i, count := range a.layout.stateField(d, count) {
			sums[i] += count * uint64(constant.Int64())
		}
		return values{low: sums}, nil
	}
}

// total keeps an exact sum in one word where the bounds allow. Otherwise it cuts each value into
// pieces and sums each piece in a word of its own. No word can overflow and none carries into
// another, so each is one plain atomic add, and the true total is known at the end.
func (a *aggregation) total(v value, t plan.Type) func(*Decoder) (values, error) {
	total := v.bounds.Scaled(big.NewInt(a.program.MostRows))
	if total.Bits() <= 64 {
		f := a.adder(v.as("u64"), v.null, total)
		return func(d *Decoder) (values, error) { return values{low: a.layout.stateField(d, f)}, nil }
	}
	pieceBits := 32
	if a.program.MostRows >= 1<<31 {
		pieceBits = 16
	}
	var pieces []int // the words, from the most significant piece, which has the sign
	for shift := (v.bounds.Bits() - 1) / pieceBits * pieceBits; shift >= 0; shift -= pieceBits {
		piece := fmt.Sprintf("%s >> %d", v.code, shift)
		if len(pieces) > 0 {
			piece = fmt.Sprintf("u%d(%s)", pieceBits, piece)
		}
		pieces = append(pieces, a.word("kAdd", "u64("+piece+")", v.null))
	}
	least, greatest := t.Limits()
	lower, upper := toInt192(least), toInt192(greatest)
	return func(d *Decoder) (sums values, err error) {
		pieceSums := each.Of(pieces, func(word int) []uint64 { return a.layout.state(d, word) })
		sums = values{low: d.vector(), high: d.vector()}
		for i := range sums.low {
			var sum int192
			for _, piece := range pieceSums {
				sum = sum.shiftAdd(pieceBits, piece[i])
			}
			if sums.low[i], sums.high[i] = sum[0], sum[1]; sum.less(lower) || upper.less(sum) {
				err = errors.New(overflow("a sum", t))
			}
		}
		return sums, err
	}
}

// int192 is a signed integer, its low word first.
type int192 [3]uint64

func toInt192(n *big.Int) int192 {
	low, high := words(n)
	return int192{low, high, signOf(high)}
}

// shiftAdd returns n × 2^shift plus a signed word.
func (n int192) shiftAdd(shift int, word uint64) (sum int192) {
	var carry uint64
	sum[0], carry = bits.Add64(n[0]<<shift, word, 0)
	sum[1], carry = bits.Add64(n[1]<<shift|n[0]>>(64-shift), signOf(word), carry)
	sum[2], _ = bits.Add64(n[2]<<shift|n[1]>>(64-shift), signOf(word), carry)
	return sum
}

func (n int192) less(other int192) bool {
	_, borrow := bits.Sub64(n[0], other[0], 0)
	_, borrow = bits.Sub64(n[1], other[1], borrow)
	top, _ := bits.Sub64(n[2], other[2], borrow)
	return int64(top) < 0
}

// extreme keeps the greatest of ordered words, which are complemented for a minimum. A value that
// does not fit a word is a pick.
func (a *aggregation) extreme(state plan.State, greatest bool) reader {
	v := a.argumentOf(state)
	if v.ctype == "Text" || v.ctype == "i128" {
		column, _ := a.pick(state.Type, v, extremeChoice[greatest], a.candidate("kPick", earlyCandidate, v.null), false)
		return column
	}
	code, flip, floating := "ordered_integer("+v.code+")", uint64(signBit), state.Type.Floating()
	if floating {
		code = "ordered_float(" + v.code + ")"
	}
	if !greatest {
		code, flip = "~"+code, ^flip
	}
	word := a.word("kMax", code, v.null)
	if !floating {
		a.orderByState(v, fieldOrder{field: field{word: word, bits: 64}, flip: flip ^ signBit})
	}
	return a.reading(state.Type, v, func(d *Decoder) (values, error) {
		extremes := a.layout.state(d, word)
		for i := range extremes {
			if extremes[i] ^= flip; floating {
				extremes[i] ^= signOf(extremes[i]) >> 1
			}
		}
		return values{low: extremes}, nil
	})
}
