package ducksplit

import (
	"database/sql/driver"
	"slices"
	"time"

	duckdb "github.com/duckdb/duckdb-go/v2"
)

// argsOf binds values as duckdb-go does. It reports false unless all are of the usual types.
func argsOf(prepared *duckdb.Stmt, values []driver.NamedValue) (args []Arg, known bool) {
	if len(values) == 0 {
		return nil, true
	}
	if prepared.NumInput() != len(values) {
		return nil, false
	}
	for i, value := range values {
		name, _ := prepared.ParamName(i + 1)
		kind, _ := prepared.ParamType(i + 1)
		if at := slices.IndexFunc(values, func(v driver.NamedValue) bool { return v.Name == name }); at >= 0 {
			value = values[at]
		} else if value.Name != "" {
			return nil, false
		}
		arg, known := argOf(value.Value, kind)
		if !known {
			return nil, false
		}
		args = append(args, arg.Named(name))
	}
	return args, true
}

// argOf converts a value for a parameter of a kind, which is TYPE_INVALID if its place leaves it open.
func argOf(value driver.Value, kind duckdb.Type) (_ Arg, known bool) {
	switch v := value.(type) {
	case nil:
		return Arg{}, true
	case bool:
		return Value(v), true
	case int64:
		return Value(v), true
	case float64:
		return Value(v), true
	case string:
		return Value(v), true
	case time.Time:
		switch kind {
		case duckdb.TYPE_DATE:
			return Date(v), true
		case duckdb.TYPE_TIMESTAMP:
			return Timestamp(v.UTC()), true
		case duckdb.TYPE_TIMESTAMP_TZ, duckdb.TYPE_INVALID:
			return TimestampTZ(v), true
		}
	}
	return Arg{}, false
}
