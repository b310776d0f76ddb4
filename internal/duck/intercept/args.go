package intercept

import (
	"math/big"

	duckdb "github.com/duckdb/duckdb-go-bindings"
	"github.com/duckdb/duckdb-go/v2/mapping"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
)

// hookArgs notes the values that duckdb-go binds, which DuckDB does not give back. It has converted
// them by then, so the engine gets just what DuckDB does.
func hookArgs() {
	// duckdb-go asks for a parameter's name before it binds it, perhaps to a type that has no hook.
	mapping.ParameterName = func(prepared duckdb.PreparedStatement, i duckdb.IdxT) string {
		if s := statements.get(prepared); s != nil {
			delete(s.args, i)
		}
		return duckdb.ParameterName(prepared, i)
	}
	mapping.BindNull = func(prepared duckdb.PreparedStatement, i duckdb.IdxT) duckdb.State {
		return note(prepared, i, duckdb.BindNull(prepared, i), "", func() plan.Value { return plan.Value{} })
	}
	mapping.BindVarcharLength = func(prepared duckdb.PreparedStatement, i duckdb.IdxT, v string, length duckdb.IdxT) duckdb.State {
		return note(prepared, i, duckdb.BindVarcharLength(prepared, i, v, length), plan.Varchar, func() plan.Value { return plan.Value{Text: v[:length]} })
	}
	hook(&mapping.BindInt64, plan.Int64, integer)
	hook(&mapping.BindDouble, plan.Double, func(v float64) plan.Value { return plan.Value{Float: v} })
	hook(&mapping.BindDate, plan.Date, func(v duckdb.Date) plan.Value { return integer(int64(duckdb.DateMembers(&v))) })
	hook(&mapping.BindTimestamp, plan.Timestamp, instant)
	hook(&mapping.BindTimestampTZ, plan.TimestampTZ, instant)
	hook(&mapping.BindBoolean, plan.Boolean, func(v bool) plan.Value {
		if v {
			return integer(1)
		}
		return integer(0)
	})
	// A time whose place leaves its type open comes this way.
	mapping.BindValue = func(prepared duckdb.PreparedStatement, i duckdb.IdxT, v duckdb.Value) duckdb.State {
		state := duckdb.BindValue(prepared, i, v)
		if state != duckdb.StateSuccess || duckdb.IsNullValue(v) || duckdb.GetTypeId(duckdb.GetValueType(v)) != duckdb.TypeTimestampTZ {
			return state
		}
		return note(prepared, i, state, plan.TimestampTZ, func() plan.Value { return instant(duckdb.GetTimestampTZ(v)) })
	}
}

func integer(n int64) plan.Value            { return plan.Value{Int: big.NewInt(n)} }
func instant(t duckdb.Timestamp) plan.Value { return integer(duckdb.TimestampMembers(&t)) }

func hook[T any](bind *func(duckdb.PreparedStatement, duckdb.IdxT, T) duckdb.State, kind plan.Kind, value func(T) plan.Value) {
	next := *bind
	*bind = func(prepared duckdb.PreparedStatement, i duckdb.IdxT, v T) duckdb.State {
		return note(prepared, i, next(prepared, i, v), kind, func() plan.Value { return value(v) })
	}
}

// note records a value if its statement is watched and DuckDB has taken it, and returns DuckDB's answer.
func note(prepared duckdb.PreparedStatement, i duckdb.IdxT, state duckdb.State, kind plan.Kind, value func() plan.Value) duckdb.State {
	if s := statements.get(prepared); s != nil && state == duckdb.StateSuccess {
		s.args[i] = duck.Arg{Type: plan.Type{Kind: kind}, Value: value()}
	}
	return state
}
