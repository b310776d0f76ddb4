package duck

import (
	"context"
	"fmt"
	"math"
	"math/big"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Arg is the value of a statement's parameter.
//
// DuckDB gets it through a prepared statement. It cannot serialise the plan of one, so for the arms
// the value is also grafted into the parse, as a constant that binds as the parameter does: text
// takes the type that its place needs, and any other value keeps its own.
type Arg struct {
	// Name is a number for ? and $1.
	Name string
	// The zero Type is that of a bare NULL.
	Type  plan.Type
	Value plan.Value
	// List, if not nil, makes the argument a list of values of the Type.
	List []plan.Value
	// Spelling, if not empty, is the argument wherever DuckDB finds that its place needs text.
	Spelling string
}

// Values returns the elements of a list, or else the one value.
func (a Arg) Values() []plan.Value {
	if a.List != nil {
		return a.List
	}
	return []plan.Value{a.Value}
}

// Fingerprint returns text that is the same for two lists of arguments only if they are.
func Fingerprint(args []Arg) string {
	return sqltext.Commas(each.Of(args, func(a Arg) string {
		return fmt.Sprintf("%q %q %v %t %#v", a.Name, a.Spelling, a.Type, a.List != nil, each.Of(a.Values(), valueKey))
	}))
}

func valueKey(v plan.Value) string {
	return fmt.Sprint(v.Int, math.Float64bits(v.Float), v.Span, v.Text)
}

func (a Arg) bind(statement duckdb.PreparedStatement) error {
	values := each.Of(a.Values(), func(v plan.Value) duckdb.Value { return nativeValue(v, a.Type) })
	if a.List != nil {
		element := LogicalType(a.Type)
		defer duckdb.DestroyLogicalType(&element)
		values = append(values, duckdb.CreateListValue(element, values))
	}
	defer func() {
		for i := range values {
			duckdb.DestroyValue(&values[i])
		}
	}()
	var index duckdb.IdxT
	if value := values[len(values)-1]; value.Ptr == nil || duckdb.BindParameterIndex(statement, &index, a.Name) != duckdb.StateSuccess ||
		duckdb.BindValue(statement, index, value) != duckdb.StateSuccess {
		return fmt.Errorf("DuckDB takes no %s for parameter $%s", a.Type, a.Name)
	}
	return nil
}

func nativeValue(v plan.Value, t plan.Type) duckdb.Value {
	var low uint64
	var high int64
	if v.Int != nil {
		low, high = new(big.Int).And(v.Int, new(big.Int).SetUint64(math.MaxUint64)).Uint64(), new(big.Int).Rsh(v.Int, 64).Int64()
	}
	switch t.Kind {
	case plan.Boolean:
		return duckdb.CreateBool(low != 0)
	case plan.Int8:
		return duckdb.CreateInt8(int8(low))
	case plan.Int16:
		return duckdb.CreateInt16(int16(low))
	case plan.Int32:
		return duckdb.CreateInt32(int32(low))
	case plan.Int64:
		return duckdb.CreateInt64(int64(low))
	case plan.Int128:
		return duckdb.CreateHugeInt(duckdb.NewHugeInt(low, high))
	case plan.Uint8:
		return duckdb.CreateUInt8(uint8(low))
	case plan.Uint16:
		return duckdb.CreateUInt16(uint16(low))
	case plan.Uint32:
		return duckdb.CreateUInt32(uint32(low))
	case plan.Uint64:
		return duckdb.CreateUInt64(low)
	case plan.Float:
		return duckdb.CreateFloat(float32(v.Float))
	case plan.Double:
		return duckdb.CreateDouble(v.Float)
	case plan.Decimal:
		return duckdb.CreateDecimal(duckdb.NewDecimal(uint8(t.Precision), uint8(t.Scale), duckdb.NewHugeInt(low, high)))
	case plan.Date:
		return duckdb.CreateDate(duckdb.NewDate(int32(low)))
	case plan.Timestamp:
		return duckdb.CreateTimestamp(duckdb.NewTimestamp(int64(low)))
	case plan.TimestampTZ:
		return duckdb.CreateTimestampTZ(duckdb.NewTimestamp(int64(low)))
	case plan.Interval:
		return duckdb.CreateInterval(duckdb.NewInterval(int32(v.Span.Months), int32(v.Span.Days), v.Span.Micros))
	case plan.Varchar:
		return duckdb.CreateVarcharLength(v.Text, duckdb.IdxT(len(v.Text)))
	case plan.Blob:
		return duckdb.CreateBlob([]byte(v.Text))
	}
	return duckdb.CreateNullValue()
}

// TakesText reports for each of a statement's arguments whether DuckDB finds that its place needs text.
func (c *Conn) TakesText(ctx context.Context, sql string, args []Arg) ([]bool, error) {
	var prepared duckdb.PreparedStatement
	defer duckdb.DestroyPrepare(&prepared)
	if err := c.prepare(ctx, sql, &prepared); err != nil {
		return nil, err
	}
	return each.Of(args, func(a Arg) bool {
		var index duckdb.IdxT
		return duckdb.BindParameterIndex(prepared, &index, a.Name) == duckdb.StateSuccess && duckdb.ParamType(prepared, index) == duckdb.TypeVarchar
	}), nil
}
