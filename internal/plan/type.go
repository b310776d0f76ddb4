package plan

import (
	"fmt"
	"math"
	"math/big"
	"sync"
)

// Kind is a family of SQL types. Its text is the family's name in SQL.
type Kind string

// The kinds that a device computes with. A Type may have any other of DuckDB's scalar kinds,
// such as BIT, in the expressions that only the host evaluates.
const (
	Boolean   Kind = "BOOLEAN"
	Int8      Kind = "TINYINT"
	Int16     Kind = "SMALLINT"
	Int32     Kind = "INTEGER"
	Int64     Kind = "BIGINT"
	Int128    Kind = "HUGEINT"
	Uint8     Kind = "UTINYINT"
	Uint16    Kind = "USMALLINT"
	Uint32    Kind = "UINTEGER"
	Uint64    Kind = "UBIGINT"
	Float     Kind = "FLOAT"
	Double    Kind = "DOUBLE"
	Decimal   Kind = "DECIMAL"
	Date      Kind = "DATE"      // days since 1970-01-01
	Timestamp Kind = "TIMESTAMP" // microseconds since 1970-01-01
	Varchar   Kind = "VARCHAR"

	TimestampTZ Kind = "TIMESTAMP WITH TIME ZONE" // microseconds since 1970-01-01 in UTC
	TimestampNS Kind = "TIMESTAMP_NS"             // nanoseconds since 1970-01-01
	TimestampMS Kind = "TIMESTAMP_MS"             // milliseconds since 1970-01-01
	TimestampS  Kind = "TIMESTAMP_S"              // seconds since 1970-01-01
	Time        Kind = "TIME"                     // microseconds since midnight
	UUID        Kind = "UUID"                     // its 128 bits with the highest flipped, so that it orders as signed
	Blob        Kind = "BLOB"
)

// Interval is a kind that no device holds, though kernels compute with some that they never store.
const Interval Kind = "INTERVAL"

// Null is the kind of a bare NULL, which no column has.
const Null Kind = "NULL"

// Compound stands for every type that a plan cannot name, such as a struct's. A function may give one to another.
const Compound Kind = "nested, collated or named"

// Type is a SQL type. Every type is nullable.
type Type struct {
	Kind Kind
	// Precision and Scale are a DECIMAL's digits in all, and after the point.
	Precision, Scale int
}

var sizes = map[Kind]int{
	Boolean: 1, Int8: 1, Int16: 2, Int32: 4, Int64: 8, Int128: 16,
	Uint8: 1, Uint16: 2, Uint32: 4, Uint64: 8,
	Float: 4, Double: 8, Date: 4, Timestamp: 8,
	TimestampTZ: 8, TimestampNS: 8, TimestampMS: 8, TimestampS: 8, Time: 8, UUID: 16,
}

// ticksPerSecond holds the resolution of each kind of timestamp.
var ticksPerSecond = map[Kind]int64{TimestampS: 1, TimestampMS: 1e3, Timestamp: 1e6, TimestampTZ: 1e6, TimestampNS: 1e9}

// String returns the type as SQL spells it.
func (t Type) String() string {
	if t.Kind == Decimal {
		return fmt.Sprintf("DECIMAL(%d,%d)", t.Precision, t.Scale)
	}
	return string(t.Kind)
}

// Size returns the bytes that DuckDB uses for one value: 0 for text and for host-only kinds.
func (t Type) Size() int {
	switch {
	case t.Kind != Decimal:
		return sizes[t.Kind]
	case t.Precision <= 4:
		return 2
	case t.Precision <= 9:
		return 4
	case t.Precision <= 18:
		return 8
	}
	return 16
}

// Portable reports whether a device can hold values of the type.
func (t Type) Portable() bool { return t.Textual() || t.Size() > 0 }

// Textual reports whether values are strings of bytes: VARCHAR and BLOB.
func (t Type) Textual() bool { return t.Kind == Varchar || t.Kind == Blob }

// Numeric reports whether the type is BOOLEAN, an integer, a decimal, FLOAT or DOUBLE.
func (t Type) Numeric() bool {
	return t.Size() > 0 && t.Infinity() == 0 && t.Kind != Time && t.Kind != UUID
}

// Floating reports whether the type is FLOAT or DOUBLE.
func (t Type) Floating() bool { return t.Kind == Float || t.Kind == Double }

// temporal reports whether the type is DATE or TIMESTAMP.
func (t Type) temporal() bool { return t.Kind == Date || t.Kind == Timestamp }

// Exact reports whether values are held as integers: booleans, integers, decimals (unscaled),
// dates, times and UUIDs.
func (t Type) Exact() bool { return t.Size() > 0 && !t.Floating() }

// Unsigned reports whether an exact type has no negative values.
func (t Type) Unsigned() bool {
	return t.Kind == Boolean || t.Kind == Uint8 || t.Kind == Uint16 || t.Kind == Uint32 || t.Kind == Uint64
}

// Infinity returns the integer that stands for infinity in a date or any kind of timestamp, whose
// negation stands for -infinity. It is 0 for other types.
func (t Type) Infinity() int64 {
	switch {
	case t.Kind == Date:
		return math.MaxInt32
	case ticksPerSecond[t.Kind] > 0:
		return math.MaxInt64
	}
	return 0
}

// Limits returns the least and the greatest integer that an exact type holds. Those of dates and
// timestamps include the infinities. Like all bounds they are shared, and must not be changed.
func (t Type) Limits() (least, greatest *big.Int) {
	known, found := knownLimits.Load(t)
	if !found {
		least, greatest = t.findLimits()
		known, _ = knownLimits.LoadOrStore(t, Bounds{Min: least, Max: greatest})
	}
	limits, _ := known.(Bounds)
	return limits.Min, limits.Max
}

// knownLimits holds the Bounds of each Type. Every condition asks for them for every row group.
var knownLimits sync.Map

func (t Type) findLimits() (least, greatest *big.Int) {
	one := big.NewInt(1)
	switch {
	case t.Kind == Boolean:
		return new(big.Int), one
	case t.Kind == Decimal:
		greatest = new(big.Int).Sub(Pow10(t.Precision), one)
		return new(big.Int).Neg(greatest), greatest
	case t.Unsigned():
		return new(big.Int), new(big.Int).SetUint64(math.MaxUint64 >> (64 - 8*t.Size()))
	}
	half := new(big.Int).Lsh(one, uint(8*t.Size()-1))
	return new(big.Int).Neg(half), new(big.Int).Sub(half, one)
}

// Bounds returns the limits of an exact type as those of values that are never NULL. For any other
// type they are the zero Bounds.
func (t Type) Bounds() (b Bounds) {
	if t.Exact() {
		b.Min, b.Max = t.Limits()
	}
	return b
}

// Pow10 returns ten to the power n, the unit of a decimal with scale n.
func Pow10(n int) *big.Int {
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

var (
	boolean = Type{Kind: Boolean}
	integer = Type{Kind: Int32}
	bigint  = Type{Kind: Int64}
	// whole is the type of intermediate integers. It costs nothing, since bounds decide their size.
	whole  = Type{Kind: Int128}
	double = Type{Kind: Double}
)
