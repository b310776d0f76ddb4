package kernels

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/plan"
	"github.com/ducksplit/ducksplit/source"
)

// field is a run of bits in a packed key.
type field struct{ word, shift, bits int }

func (f field) of(word uint64) uint64 { return word >> f.shift & (math.MaxUint64 >> (64 - f.bits)) }

func (f field) read(r *Records, i int) uint64 { return f.of(r.word(i, f.word)) }

// pack puts code, which is zero where null holds, into the first word of the key that has room.
// Its shift is an argument, so that the ranges of the data seldom change the source.
func (a *aggregation) pack(code, null string, bits int) field {
	bits = max(bits, 1)
	word := slices.IndexFunc(a.keyUsed, func(used int) bool { return used+bits <= 64 })
	if word < 0 {
		word, a.keyUsed, a.keyTerms = len(a.keyUsed), append(a.keyUsed, 0), append(a.keyTerms, nil)
	}
	f := field{word, a.keyUsed[word], bits}
	if null != "" {
		code = fmt.Sprintf("%s ? 0 : %s", null, code)
	}
	if code = a.let("u64", code); f.shift > 0 {
		code = a.let("u64", code+" << "+a.parameter("u64", "shift", uint64(f.shift)))
	}
	a.keyUsed[word] += bits
	a.keyTerms[word] = append(a.keyTerms[word], code)
	a.layout.KeyBits += bits
	a.layout.fields = append(a.layout.fields, f)
	return f
}

// unpacker reads one key of record i, as readColumn wants it.
type unpacker func(r *Records, i int) (low, high uint64, valid bool)

// key packs one grouping key.
func (a *aggregation) key(e *plan.Expr) reader {
	coded, sources := codeKey(e, len(a.query.Columns))
	v := a.output(coded)
	unpack := a.packInteger
	if e.Type.Floating() {
		unpack = a.packFloat
	}
	read := unpack(v)
	column := func(r *Records) source.Column {
		return readColumn(r, e.Type, v.null != "", func(i int) (uint64, uint64, bool) { return read(r, i) })
	}
	switch {
	case e.Type.Kind != plan.Varchar:
		return func(r *Records) (source.Column, error) { return column(r), nil }
	case e.Op == plan.ColumnRef:
		return func(r *Records) (source.Column, error) {
			c := column(r)
			c.Offsets, c.Bytes = r.Dictionary(e.Index)
			return c, nil
		}
	}
	a.layout.Repeats = a.layout.Repeats || len(sources) > 1
	return func(r *Records) (source.Column, error) {
		entries := each(sources, func(leaf *plan.Expr) (c source.Column) {
			if c.Offsets, c.Bytes = []uint32{0, uint32(len(leaf.Value.Text))}, []byte(leaf.Value.Text); leaf.Op == plan.ColumnRef {
				c.Offsets, c.Bytes = r.Dictionary(leaf.Index)
			}
			return c
		})
		return readText(r, func(i int) ([]byte, bool) {
			code, _, valid := read(r, i)
			if !valid {
				return nil, false
			}
			from, entry := &entries[code%uint64(len(sources))], code/uint64(len(sources))
			return from.Bytes[from.Offsets[entry]:from.Offsets[entry+1]], true
		}), nil
	}
}

// packInteger packs the distance from the least value, with zero for NULL. A range too wide for
// that is packed whole, beside a bit for NULL.
func (a *aggregation) packInteger(v value) unpacker {
	span := new(big.Int).Sub(v.bounds.Max, v.bounds.Min)
	if v.ctype != "i128" && span.BitLen() < 64 {
		base, nullable := uint64(v.bounds.Min.Int64()), v.null != ""
		if nullable {
			base--
			span.Add(span, big.NewInt(1))
		}
		f := a.pack(fmt.Sprintf("u64(%s) - %s", v.code, a.parameter("u64", "base", base)), v.null, span.BitLen())
		return func(r *Records, i int) (uint64, uint64, bool) {
			distance := f.read(r, i)
			return base + distance, signOf(base + distance), !nullable || distance != 0
		}
	}
	low, valid := a.pack(v.as("u64"), v.null, 64), a.packValidity(v)
	if v.ctype != "i128" {
		return func(r *Records, i int) (uint64, uint64, bool) {
			return low.read(r, i), signOf(low.read(r, i)), valid(r, i)
		}
	}
	high := a.pack("u64("+v.code+" >> 64)", v.null, 64)
	return func(r *Records, i int) (uint64, uint64, bool) { return low.read(r, i), high.read(r, i), valid(r, i) }
}

// packFloat packs canonical bits, so that the zeros are one group and the NaNs another. Such a
// group's key is negative if it is so in every row.
func (a *aggregation) packFloat(v value) unpacker {
	bits := 64
	if v.ctype == "f32" {
		bits = 32
	}
	f, valid := a.pack("canonical_bits("+v.code+")", v.null, bits), a.packValidity(v)
	positive := a.word("kMax", fmt.Sprintf("u64(bits_of(%s) >> %d) ^ 1", v.code, bits-1), "")
	return func(r *Records, i int) (uint64, uint64, bool) {
		word := f.read(r, i)
		if bits == 32 {
			word = math.Float64bits(float64(math.Float32frombits(uint32(word))))
		}
		return word | (a.stateWord(r, i, positive)^1)<<63, 0, valid(r, i)
	}
}

func (a *aggregation) packValidity(v value) func(r *Records, i int) bool {
	if v.null == "" {
		return func(*Records, int) bool { return true }
	}
	f := a.pack("1", v.null, 1)
	return func(r *Records, i int) bool { return f.read(r, i) != 0 }
}

// codeKey turns a text key into an integer, and leaves others as they are. A text key is one of
// its sources, which are columns and constants. Source s of n, with code c, becomes c × n + s.
func codeKey(key *plan.Expr, columns int) (coded *plan.Expr, sources []*plan.Expr) {
	if key.Type.Kind != plan.Varchar {
		return key, nil
	}
	integer := plan.Type{Kind: plan.Int64}
	constant := func(n int) *plan.Expr {
		return &plan.Expr{Op: plan.Constant, Type: integer, Value: plan.Value{Int: big.NewInt(int64(n))}}
	}
	count := constant(0) // known once all sources are
	var code func(e *plan.Expr) *plan.Expr
	code = func(e *plan.Expr) *plan.Expr {
		switch {
		case e.Type.Kind != plan.Varchar: // a CASE's condition
			return e
		case e.Value.Null:
			return &plan.Expr{Op: plan.Constant, Type: integer, Value: e.Value}
		case len(e.Args) > 0:
			return plan.Apply(e.Op, integer, each(e.Args, code)...)
		}
		if !slices.ContainsFunc(sources, e.Same) {
			sources = append(sources, e)
		}
		source := constant(slices.IndexFunc(sources, e.Same))
		if e.Op == plan.Constant {
			return source
		}
		ref := plan.Ref(columns+e.Index, integer)
		if e == key {
			return ref
		}
		return plan.Apply(plan.Add, integer, plan.Apply(plan.Multiply, integer, ref, count), source)
	}
	coded = code(key)
	count.Value.Int.SetInt64(int64(len(sources)))
	return coded, sources
}
