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
var states = map[mergerule.Kind]func(*aggregation, plan.State) (values, positions reader){
	mergerule.Count:    count,
	mergerule.Sum:      sum,
	mergerule.Min:      extreme("kLeast", math.MaxUint64),
	mergerule.Max:      extreme("kGreatest", 0),
	mergerule.First:    positional("kFirst", "u64(~u32(i))", false),
	mergerule.Last:     positional("kLast", "i + 1", false),
	mergerule.AnyValue: positional("kFirst", "u64(~u32(i))", true),
}

func (a *aggregation) stateWord(r *Records, i, word int) uint64 {
	return r.word(i, a.layout.keyWords+word)
}

// countWord returns the word that counts the rows in which v is not NULL.
func (a *aggregation) countWord(v value) int { return a.word("kAdd", "1", v.null) }

// reading returns the reader of a state that is NULL where all its input is.
func (a *aggregation) reading(t plan.Type, v value, read func(r *Records, i int) (low, high uint64)) reader {
	counted := a.countWord(v)
	return func(r *Records) (source.Column, error) {
		return readColumn(r, t, v.null != "", func(i int) (uint64, uint64, bool) {
			low, high := read(r, i)
			return low, high, a.stateWord(r, i, counted) != 0
		}), nil
	}
}

func count(a *aggregation, state plan.State) (values, _ reader) {
	word := 0
	if state.Arg != nil {
		word = a.countWord(a.output(state.Arg))
	}
	return a.reading(state.Type, value{}, func(r *Records, i int) (uint64, uint64) { return a.stateWord(r, i, word), 0 }), nil
}

// sum keeps an exact sum in one word where the bounds allow. Otherwise it cuts each value into
// pieces and sums each piece in a word of its own. No word can overflow and none carries into
// another, so each is one plain atomic add, and the true total is known at the end.
func sum(a *aggregation, state plan.State) (values, _ reader) {
	v := a.output(state.Arg)
	if state.Type.Floating() {
		word := a.word("kAddFloat", "bits_of("+v.as("f64")+")", v.null)
		return a.reading(state.Type, v, func(r *Records, i int) (uint64, uint64) { return a.stateWord(r, i, word), 0 }), nil
	}
	total := v.bounds.Scaled(big.NewInt(a.spec.Rows))
	if total.Bits() <= 64 {
		word := a.word("kAdd", v.as("u64"), v.null)
		return a.reading(state.Type, v, func(r *Records, i int) (uint64, uint64) {
			return a.stateWord(r, i, word), signOf(a.stateWord(r, i, word))
		}), nil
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
	join := func(r *Records, i int) (sum int192) {
		for _, word := range pieces {
			sum = sum.shiftAdd(pieceBits, a.stateWord(r, i, word))
		}
		return sum
	}
	joined := a.reading(state.Type, v, func(r *Records, i int) (uint64, uint64) {
		sum := join(r, i)
		return sum[0], sum[1]
	})
	if total.Fits(state.Type) {
		return joined, nil
	}
	least, greatest := state.Type.Limits()
	lower, upper := toInt192(least), toInt192(greatest)
	return func(r *Records) (source.Column, error) {
		for i := range r.count {
			if sum := join(r, i); sum.less(lower) || upper.less(sum) {
				return source.Column{}, errors.New(overflow("a sum", state.Type))
			}
		}
		return joined(r)
	}, nil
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
func extreme(choice string, flip uint64) func(*aggregation, plan.State) (values, _ reader) {
	return func(a *aggregation, state plan.State) (values, _ reader) {
		v := a.output(state.Arg)
		if v.ctype == "Text" || v.ctype == "i128" {
			return a.pick(state.Type, v, choice, "kPick", "i + 1", v.null)
		}
		code, floating := "ordered_integer("+v.code+")", state.Type.Floating()
		if floating {
			code = "ordered_float(" + v.code + ")"
		}
		if flip != 0 {
			code = "~" + code
		}
		word := a.word("kMax", code, v.null)
		return a.reading(state.Type, v, func(r *Records, i int) (uint64, uint64) {
			n := a.stateWord(r, i, word) ^ flip ^ signBit
			if floating {
				n ^= signOf(n) >> 1
			}
			return n, signOf(n)
		}), nil
	}
}

func positional(choice, candidate string, skipsNull bool) func(*aggregation, plan.State) (values, positions reader) {
	return func(a *aggregation, state plan.State) (values, positions reader) {
		v, null := a.output(state.Arg), ""
		if skipsNull {
			null = v.null
		}
		return a.pick(state.Type, v, choice, "kMax", candidate, null)
	}
}

// pick lays out a state that is one row's value, as groups.h describes. Rows for which null holds
// are no candidates.
func (a *aggregation) pick(t plan.Type, v value, choice, fold, candidate, null string) (values, positions reader) {
	index := len(a.picks)
	// Settling a pick clears its word, so the comment keeps it from being shared.
	word := a.word(fold, fmt.Sprintf("%s /* pick %d */", candidate, index), null)
	a.picks = append(a.picks, fmt.Sprintf("{Choice::%s, %t, %d}", choice, t.Kind == plan.Varchar, word))
	fmt.Fprintf(&a.pickCases, "    case %d: {\n%s      return %s;\n    }\n", index, a.statementsFor(v.cell(), "      "), v.cell())
	held := func(r *Records, i int) (rank, low, high uint64) {
		at := a.layout.stateWords + 1 + index*heldWords
		return a.stateWord(r, i, at), a.stateWord(r, i, at+1), a.stateWord(r, i, at+2)
	}
	values = func(r *Records) (source.Column, error) {
		if t.Kind == plan.Varchar {
			return readText(r, func(i int) ([]byte, bool) {
				rank, at, size := held(r, i)
				return r.Arena[at : at+size], rank&1 != 0
			}), nil
		}
		return readColumn(r, t, true, func(i int) (uint64, uint64, bool) {
			rank, low, high := held(r, i)
			return low, high, rank&1 != 0
		}), nil
	}
	return values, func(r *Records) (source.Column, error) {
		return readColumn(r, plan.Type{Kind: plan.Int64}, true, func(i int) (uint64, uint64, bool) {
			rank, _, _ := held(r, i)
			return rank/2 - 1, 0, rank != 0
		}), nil
	}
}
