package plan

import (
	"math/big"
	"slices"
)

// Bounds is what is known of an expression's values without reading a row.
type Bounds struct {
	// Min and Max enclose the values of an exact type, and are nil for other types.
	Min, Max *big.Int
	Nullable bool
}

// Between returns the bounds of values from least to greatest that are never NULL.
func Between(least, greatest int64) Bounds {
	return Bounds{Min: big.NewInt(least), Max: big.NewInt(greatest)}
}

// Within reports whether every value lies from least to greatest.
func (b Bounds) Within(least, greatest *big.Int) bool {
	return b.Min.Cmp(least) >= 0 && b.Max.Cmp(greatest) <= 0
}

// Fits reports whether every value is one of exact type t.
func (b Bounds) Fits(t Type) bool { return b.Within(t.Limits()) }

// Holds reports whether n may be one of the values.
func (b Bounds) Holds(n int64) bool { return Between(n, n).Within(b.Min, b.Max) }

// Bits returns the size of the least two's complement integer that holds every value.
func (b Bounds) Bits() int {
	size := func(n *big.Int) int {
		if n.Sign() < 0 {
			n = new(big.Int).Not(n)
		}
		return n.BitLen() + 1
	}
	return max(size(b.Min), size(b.Max))
}

// Width returns the distance from the least value to the greatest, in a number of its own.
func (b Bounds) Width() *big.Int { return new(big.Int).Sub(b.Max, b.Min) }

// Finite reports whether bounds of exact type t exclude its infinities.
func (b Bounds) Finite(t Type) bool {
	return t.Infinity() == 0 || b.Within(big.NewInt(1-t.Infinity()), big.NewInt(t.Infinity()-1))
}

// Clamp returns the bounds of those values that belong to type t.
func (b Bounds) Clamp(t Type) Bounds {
	if b.Min == nil {
		return b
	}
	return b.narrowed(t.Limits())
}

func (b Bounds) narrowed(least, greatest *big.Int) Bounds {
	clamp := func(n *big.Int) *big.Int { return lesser(greater(n, least), greatest) }
	return Bounds{clamp(b.Min), clamp(b.Max), b.Nullable}
}

// Scaled returns the bounds of the values multiplied by a factor that is not negative.
func (b Bounds) Scaled(factor *big.Int) Bounds {
	return Bounds{new(big.Int).Mul(b.Min, factor), new(big.Int).Mul(b.Max, factor), b.Nullable}
}

func lesser(a, b *big.Int) *big.Int  { return slices.MinFunc([]*big.Int{a, b}, (*big.Int).Cmp) }
func greater(a, b *big.Int) *big.Int { return slices.MaxFunc([]*big.Int{a, b}, (*big.Int).Cmp) }

func (b Bounds) magnitude() *big.Int {
	return greater(new(big.Int).Abs(b.Min), new(big.Int).Abs(b.Max))
}

func around(magnitude *big.Int) Bounds {
	return Bounds{Min: new(big.Int).Neg(magnitude), Max: magnitude}
}

// Union returns the least bounds that hold the values of both. Those without Min add only their NULLs.
func (b Bounds) Union(other Bounds) Bounds {
	if b.Min == nil {
		b, other = other, b
	}
	if b.Nullable = b.Nullable || other.Nullable; other.Min != nil {
		b.Min, b.Max = lesser(b.Min, other.Min), greater(b.Max, other.Max)
	}
	return b
}
