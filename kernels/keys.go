package kernels

import (
	"fmt"
	"math"
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// field is a run of bits in a packed key.
type field struct{ word, shift, bits int }

func (f field) of(word uint64) uint64 { return word >> f.shift & (math.MaxUint64 >> (64 - f.bits)) }

// pack puts code, which is zero where null holds, into the first word of the key that has room.
// Its shift is an argument, so that the ranges of the data seldom change the source.
func (a *aggregation) pack(code, null string, bits int) field {
	bits = max(bits, 1)
	word := slices.IndexFunc(a.keyUsed, func(used int) bool { return used+bits <= 64 })
	if word < 0 {
		word, a.keyUsed, a.keyTerms = len(a.keyUsed), append(a.keyUsed, 0), append(a.keyTerms, nil)
	}
	f := field{word, a.keyUsed[word], bits}
	if code = a.let("u64", unless(code, null)); f.shift > 0 {
		code = a.let("u64", code+" << "+a.parameter("u64", "shift", uint64(f.shift)))
	}
	a.keyUsed[word] += bits
	a.keyTerms[word] = append(a.keyTerms[word], code)
	a.layout.KeyBits += bits
	a.layout.fields = append(a.layout.fields, f)
	return f
}

// unpacker reads one key of each record.
type unpacker func(*Decoder) values

// key packs one grouping key.
func (a *aggregation) key(e *plan.Expr) reader {
	coded, sources := codeKey(e)
	pack := func(v value) unpacker { return a.packMultiples(e, v) }
	if e.Type.Floating() {
		pack = a.packFloat
	}
	if e.Type.Floating() && a.layout.Unmerged {
		pack = a.packBits
	}
	unpack := pack(a.output(coded))
	if order, ordered := a.orders[a.laying]; ordered {
		order.sources = sources
		a.orderBy(order)
	}
	if !e.Type.Textual() || e.Op == plan.ColumnRef {
		return func(d *Decoder, c *source.Column) error {
			if unpack(d).store(e.Type, c); e.Type.Textual() {
				c.Offsets, c.Bytes = d.Dictionary(e.Ref)
				c.Dictionary = uint64(e.Ref.From)<<56 | uint64(e.Ref.Join)<<48 | uint64(e.Ref.Column)<<32 | uint64(len(c.Offsets))
			}
			return nil
		}
	}
	a.layout.Repeats = a.layout.Repeats || !codesApart(sources)
	return func(d *Decoder, c *source.Column) error {
		texts, codes := textsOf(sources, d.Dictionary), unpack(d)
		d.storeText(e.Type, c, codes.valid, func(i int) []byte { return texts.of(codes.low[i]) })
		return nil
	}
}

// keyTexts holds the entries of each of a text key's sources.
type keyTexts []source.Column

func textsOf(sources []*plan.Expr, dictionary Dictionaries) keyTexts {
	return each.Of(sources, func(leaf *plan.Expr) (c source.Column) {
		if c.Offsets, c.Bytes = []uint32{0, uint32(len(leaf.Value.Text))}, []byte(leaf.Value.Text); leaf.Op == plan.ColumnRef {
			c.Offsets, c.Bytes = dictionary(leaf.Ref)
		}
		return c
	})
}

// of returns the text that codeKey has given a code.
func (t keyTexts) of(code uint64) []byte {
	from, entry := &t[code%uint64(len(t))], code/uint64(len(t))
	return from.Bytes[from.Offsets[entry]:from.Offsets[entry+1]]
}

// packMultiples packs an exact key as a count of its granules. Seven years of date_trunc by month
// are then 12 bits and not 48, which is few enough to index a table directly.
func (a *aggregation) packMultiples(e *plan.Expr, v value) unpacker {
	granule := e.Granule()
	if granule == 1 || !v.bounds.Finite(e.Type) {
		return a.packInteger(v)
	}
	count := plan.Apply(plan.FloorQuotient, plan.Type{Kind: plan.Int64})
	unpack := a.packInteger(floorDivision(a.generator, count, []value{v, integer(big.NewInt(granule))}))
	return func(d *Decoder) values {
		keys := unpack(d)
		for i := range keys.low {
			keys.low[i] *= uint64(granule)
		}
		return keys
	}
}

// packInteger packs the distance from the least value, with zero for NULL. A range too wide for
// that is packed whole, beside a bit for NULL.
func (a *aggregation) packInteger(v value) unpacker {
	span := v.bounds.Width()
	if v.ctype != "i128" && span.BitLen() < 64 {
		base, nullable := uint64(v.bounds.Min.Int64()), v.null != ""
		if nullable {
			base--
			span.Add(span, big.NewInt(1))
		}
		f := a.pack(fmt.Sprintf("u64(%s) - %s", v.code, a.parameter("u64", "base", base)), v.null, span.BitLen())
		if a.orderBy(fieldOrder{field: f, nullable: nullable, base: base}); nullable {
			a.validities[a.laying.Column] = f
		}
		return func(d *Decoder) values {
			keys := values{low: d.field(f)}
			if nullable {
				keys.valid = append(d.vector()[:0], keys.low...)
			}
			for i := range keys.low {
				keys.low[i] += base
			}
			return keys
		}
	}
	low, valid := a.pack(v.as("u64"), v.null, 64), a.packValidity(v)
	if v.ctype != "i128" {
		if v.null == "" {
			a.orderBy(fieldOrder{field: low, flip: signBit})
		}
		return func(d *Decoder) values { return values{low: d.field(low), valid: valid(d)} }
	}
	high := a.pack("u64("+v.code+" >> 64)", v.null, 64)
	return func(d *Decoder) values { return values{d.field(low), d.field(high), valid(d)} }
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
	return func(d *Decoder) values {
		keys := d.field(f)
		for i, positive := range a.layout.state(d, positive) {
			if bits == 32 {
				keys[i] = math.Float64bits(float64(math.Float32frombits(uint32(keys[i]))))
			}
			keys[i] |= (positive ^ 1) << 63
		}
		return values{low: keys, valid: valid(d)}
	}
}

func (a *aggregation) packValidity(v value) func(*Decoder) []uint64 {
	if v.null == "" {
		return func(*Decoder) []uint64 { return nil }
	}
	f := a.pack("1", v.null, 1)
	a.validities[a.laying.Column] = f
	return func(d *Decoder) []uint64 { return d.field(f) }
}

// codeKey turns a text key into an integer, and leaves others as they are. A text key is one of
// its sources, which are columns and constants. Source s of n, with code c, becomes c × n + s.
// Where codesApart holds, a column's text that is one of the constants has that constant's code.
func codeKey(key *plan.Expr) (coded *plan.Expr, sources []*plan.Expr) {
	if !key.Type.Textual() {
		return key, nil
	}
	integer := plan.Type{Kind: plan.Int64}
	constant := func(n int) *plan.Expr { return plan.Literal(integer, plan.Value{Int: big.NewInt(int64(n))}) }
	key.Walk(func(e *plan.Expr) bool {
		if e.Type.Textual() && len(e.Args) == 0 && !e.Value.Null && !slices.ContainsFunc(sources, e.Same) {
			sources = append(sources, e)
		}
		return e.Type.Textual()
	})
	var code func(e *plan.Expr) *plan.Expr
	code = func(e *plan.Expr) *plan.Expr {
		switch {
		case !e.Type.Textual(): // a CASE's condition
			return e
		case e.Value.Null:
			return plan.Literal(integer, e.Value)
		case len(e.Args) > 0:
			return plan.Apply(e.Op, integer, each.Of(e.Args, code)...)
		}
		source := constant(slices.IndexFunc(sources, e.Same))
		if e.Op == plan.Constant {
			return source
		}
		ref := e.Ref.Codes()
		if e == key {
			return ref
		}
		own := plan.Apply(plan.Add, integer, plan.Apply(plan.Multiply, integer, ref, constant(len(sources))), source)
		for s, other := range sources {
			if other.Op == plan.Constant && codesApart(sources) {
				own = plan.Apply(plan.Case, integer, plan.Test(plan.Equal, e, other), constant(s), own)
			}
		}
		return own
	}
	return code(key), sources
}

// codesApart reports whether a text key gives each text just one code, so that its groups need no merging. That
// takes a comparison of a column with each constant.
func codesApart(sources []*plan.Expr) bool {
	const fewConstants = 2
	columns := len(slices.DeleteFunc(slices.Clone(sources), func(e *plan.Expr) bool { return e.Op == plan.Constant }))
	return columns == 0 || columns == 1 && len(sources) <= 1+fewConstants
}
