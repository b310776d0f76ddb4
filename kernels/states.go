package kernels

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"math/bits"

	"github.com/ducksplit/ducksplit/mergerule"
	"github.com/ducksplit/ducksplit/plan"
	"github.com/ducksplit/ducksplit/source"
)

// states holds, for each kind of state, the function that lays it out in words. That returns the
// readers of the state's column and, if it is positional, of its position's.
var states = map[mergerule.Kind]func(*aggregation, plan.State) (column, positions reader){
	mergerule.Count:    single(count),
	mergerule.Sum:      single(sum),
	mergerule.Min:      single(extreme("kLeast", math.MaxUint64)),
	mergerule.Max:      single(extreme("kGreatest", 0)),
	mergerule.First:    positional("kFirst", "u64(~u32(i))", false),
	mergerule.Last:     positional("kLast", "i + 1", false),
	mergerule.AnyValue: positional("kFirst", "u64(~u32(i))", true),
}

// single suits a state that has no position.
func single(layOut func(*aggregation, plan.State) reader) func(*aggregation, plan.State) (column, positions reader) {
	return func(a *aggregation, state plan.State) (reader, reader) { return layOut(a, state), nil }
}

// stateField returns part of each record's state.
func (l *Layout) stateField(d *Decoder, f field) []uint64 {
	f.word += l.keyWords
	return d.field(f)
}

// state returns one word of each record's state.
func (l *Layout) state(d *Decoder, word int) []uint64 { return d.word(l.keyWords + word) }

// counter returns the field that counts the rows in which v is not NULL.
func (a *aggregation) counter(v value) field {
	return a.adder("1", v.null, plan.Between(0, a.spec.Rows))
}

// reading returns the reader of a state that is NULL where all its input is.
func (a *aggregation) reading(t plan.Type, v value, read func(*Decoder) (values, error)) reader {
	counted := a.counter(v)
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
	return a.reading(t, v, func(d *Decoder) (values, error) { return values{low: a.layout.stateField(d, f)}, nil })
}

func count(a *aggregation, state plan.State) reader {
	var v value
	if state.Arg != nil {
		v = a.output(state.Arg)
	}
	return a.readingField(state.Type, value{}, a.counter(v))
}

// sum keeps an exact sum in one word where the bounds allow. Otherwise it cuts each value into
// pieces and sums each piece in a word of its own. No word can overflow and none carries into
// another, so each is one plain atomic add, and the true total is known at the end.
func sum(a *aggregation, state plan.State) reader {
	v := a.output(state.Arg)
	if state.Type.Floating() {
		return a.readingField(state.Type, v, field{word: a.word("kAddFloat", "bits_of("+v.as("f64")+")", v.null), bits: 64})
	}
	total := v.bounds.Scaled(big.NewInt(a.spec.Rows))
	if total.Bits() <= 64 {
		return a.readingField(state.Type, v, a.adder(v.as("u64"), v.null, total))
	}
	pieceBits := 32
	if a.spec.Rows >= 1<<31 {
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
	least, greatest := state.Type.Limits()
	lower, upper := toInt192(least), toInt192(greatest)
	return a.reading(state.Type, v, func(d *Decoder) (sums values, err error) {
		parts := each(pieces, func(word int) []uint64 { return a.layout.state(d, word) })
		sums = values{low: d.vector(), high: d.vector()}
		for i := range sums.low {
			var sum int192
			for _, part := range parts {
				sum = sum.shiftAdd(pieceBits, part[i])
			}
			if sums.low[i], sums.high[i] = sum[0], sum[1]; sum.less(lower) || upper.less(sum) {
				err = errors.New(overflow("a sum", state.Type))
			}
		}
		return sums, err
	})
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

// extreme keeps the greatest of ordered words, which flip turns round for a minimum. A value that
// does not fit a word is a pick.
func extreme(choice string, flip uint64) func(*aggregation, plan.State) reader {
	return func(a *aggregation, state plan.State) reader {
		v := a.output(state.Arg)
		if v.ctype == "Text" || v.ctype == "i128" {
			column, _ := a.pick(state.Type, v, choice, "kPick", "i + 1", v.null)
			return column
		}
		code, floating := "ordered_integer("+v.code+")", state.Type.Floating()
		if floating {
			code = "ordered_float(" + v.code + ")"
		}
		if flip != 0 {
			code = "~" + code
		}
		word := a.word("kMax", code, v.null)
		return a.reading(state.Type, v, func(d *Decoder) (values, error) {
			extremes := a.layout.state(d, word)
			for i := range extremes {
				if extremes[i] ^= flip ^ signBit; floating {
					extremes[i] ^= signOf(extremes[i]) >> 1
				}
			}
			return values{low: extremes}, nil
		})
	}
}

func positional(choice, candidate string, skipsNull bool) func(*aggregation, plan.State) (column, positions reader) {
	return func(a *aggregation, state plan.State) (column, positions reader) {
		v, null := a.output(state.Arg), ""
		if skipsNull {
			null = v.null
		}
		return a.pick(state.Type, v, choice, "kMax", candidate, null)
	}
}

// pick lays out a state that is one row's value, as groups.h describes. Rows for which null holds
// are no candidates.
func (a *aggregation) pick(t plan.Type, v value, choice, fold, candidate, null string) (column, positions reader) {
	index := len(a.picks)
	// Settling a pick clears its word, so the comment keeps it from being shared.
	word := a.word(fold, fmt.Sprintf("%s /* pick %d */", candidate, index), null)
	a.picks = append(a.picks, fmt.Sprintf("{Choice::%s, %t, %d}", choice, t.Textual(), word))
	fmt.Fprintf(&a.pickCases, "    case %d: {\n%s      return %s;\n    }\n", index, a.statementsFor(v.cell(), "      "), v.cell())
	held := func(d *Decoder, word int) []uint64 {
		return a.layout.state(d, a.layout.stateWords+1+index*heldWords+word)
	}
	column = func(d *Decoder, c *source.Column) error {
		cells := values{held(d, 1), held(d, 2), held(d, 0)}
		for i := range cells.valid {
			cells.valid[i] &= 1
		}
		if t.Textual() {
			d.storeText(t, c, cells.valid, func(i int) []byte { return d.arena[cells.low[i]:][:cells.high[i]] })
		} else {
			cells.store(t, c)
		}
		return nil
	}
	return column, func(d *Decoder, c *source.Column) error {
		rows := values{low: d.vector(), valid: held(d, 0)}
		for i, rank := range rows.valid {
			rows.low[i] = rank/2 - 1
		}
		rows.store(plan.Type{Kind: plan.Int64}, c)
		return nil
	}
}
