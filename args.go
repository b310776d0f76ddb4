package ducksplit

import (
	"math/big"
	"reflect"
	"strconv"
	"time"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// Arg is the value of a parameter: ?, $1 or $name. The zero Arg is NULL. One without a name is for
// the parameter whose number is its place in the list, from 1.
//
// Types resolve as in DuckDB's own prepared statements. A string takes the type that its place
// needs, as a quoted literal does, and any other value keeps its own.
type Arg struct{ arg duck.Arg }

// Scalar is a Go type that has one SQL type. An int is a BIGINT, a []byte a BLOB, and a Duration an
// INTERVAL of microseconds.
type Scalar interface {
	bool | int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 |
		float32 | float64 | string | []byte | time.Duration
}

// Value returns an argument of the SQL type that matches T.
func Value[T Scalar](v T) Arg {
	switch v := any(v).(type) {
	case bool:
		if v {
			return exact(plan.Boolean, big.NewInt(1))
		}
		return exact(plan.Boolean, big.NewInt(0))
	case float32:
		return typed(plan.Float, plan.Value{Float: float64(v)})
	case float64:
		return typed(plan.Double, plan.Value{Float: v})
	case string:
		return typed(plan.Varchar, plan.Value{Text: v})
	case []byte:
		return typed(plan.Blob, plan.Value{Text: string(v)})
	case time.Duration:
		return typed(plan.Interval, plan.Value{Span: plan.Span{Micros: v.Microseconds()}})
	}
	n := reflect.ValueOf(v)
	if n.CanUint() {
		return exact(integerKinds[n.Kind()], new(big.Int).SetUint64(n.Uint()))
	}
	return exact(integerKinds[n.Kind()], big.NewInt(n.Int()))
}

var integerKinds = map[reflect.Kind]plan.Kind{
	reflect.Int: plan.Int64, reflect.Int8: plan.Int8, reflect.Int16: plan.Int16, reflect.Int32: plan.Int32, reflect.Int64: plan.Int64,
	reflect.Uint: plan.Uint64, reflect.Uint8: plan.Uint8, reflect.Uint16: plan.Uint16, reflect.Uint32: plan.Uint32, reflect.Uint64: plan.Uint64,
}

func typed(kind plan.Kind, v plan.Value) Arg {
	return Arg{duck.Arg{Type: plan.Type{Kind: kind}, Value: v}}
}

func exact(kind plan.Kind, n *big.Int) Arg { return typed(kind, plan.Value{Int: n}) }

// List returns a list of values, as for x IN $1.
func List[T Scalar](values ...T) Arg {
	var zero T
	list := Arg{duck.Arg{Type: Value(zero).arg.Type, List: make([]plan.Value, len(values))}}
	for i, v := range values {
		list.arg.List[i] = Value(v).arg.Value
	}
	return list
}

// HugeInt returns a HUGEINT.
func HugeInt(n *big.Int) Arg { return exact(plan.Int128, new(big.Int).Set(n)) }

// Decimal returns the DECIMAL(precision, scale) whose digits are those of unscaled.
func Decimal(unscaled *big.Int, precision, scale int) Arg {
	a := exact(plan.Decimal, new(big.Int).Set(unscaled))
	a.arg.Type.Precision, a.arg.Type.Scale = precision, scale
	return a
}

// Date returns the DATE that a calendar shows in t's location.
func Date(t time.Time) Arg {
	const day = 24 * 60 * 60
	return exact(plan.Date, big.NewInt(time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC).Unix()/day))
}

// Timestamp returns the TIMESTAMP that a clock shows in t's location, to the microsecond.
func Timestamp(t time.Time) Arg {
	_, offset := t.Zone()
	return exact(plan.Timestamp, microseconds(t.Add(time.Duration(offset)*time.Second)))
}

// TimestampTZ returns the instant t as a TIMESTAMPTZ, to the microsecond.
func TimestampTZ(t time.Time) Arg { return exact(plan.TimestampTZ, microseconds(t)) }

func microseconds(t time.Time) *big.Int {
	n := new(big.Int).Mul(big.NewInt(t.Unix()), big.NewInt(1e6))
	return n.Add(n, big.NewInt(int64(t.Nanosecond()/1e3)))
}

// Named returns the argument for the parameter $name, which may be a number.
func (a Arg) Named(name string) Arg {
	a.arg.Name = name
	return a
}

// OrText returns an argument that is the text instead wherever its place needs text, as beside a VARCHAR
// column. It is for a value that a person has typed, such as 1.10, which may be a number or a code.
func (a Arg) OrText(text string) Arg {
	a.arg.Spelling = text
	return a
}

func hostArgs(args []Arg) []duck.Arg {
	bound := make([]duck.Arg, len(args))
	for i, a := range args {
		if bound[i] = a.arg; a.arg.Name == "" {
			bound[i].Name = strconv.Itoa(i + 1)
		}
	}
	return bound
}
