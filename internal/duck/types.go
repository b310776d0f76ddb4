package duck

import (
	"fmt"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/plan"
)

var typeIDs = map[plan.Kind]duckdb.Type{
	plan.Boolean: duckdb.TypeBoolean, plan.Varchar: duckdb.TypeVarchar,
	plan.Int8: duckdb.TypeTinyInt, plan.Uint8: duckdb.TypeUTinyInt,
	plan.Int16: duckdb.TypeSmallInt, plan.Uint16: duckdb.TypeUSmallInt,
	plan.Int32: duckdb.TypeInteger, plan.Uint32: duckdb.TypeUInteger,
	plan.Int64: duckdb.TypeBigInt, plan.Uint64: duckdb.TypeUBigInt,
	plan.Int128: duckdb.TypeHugeInt,
	plan.Float:  duckdb.TypeFloat, plan.Double: duckdb.TypeDouble,
	plan.Date: duckdb.TypeDate, plan.Timestamp: duckdb.TypeTimestamp,
	plan.TimestampTZ: duckdb.TypeTimestampTZ, plan.TimestampNS: duckdb.TypeTimestampNS,
	plan.Time: duckdb.TypeTime, plan.UUID: duckdb.TypeUUID, plan.Blob: duckdb.TypeBlob,
	plan.TimestampS: duckdb.TypeTimestampS, plan.TimestampMS: duckdb.TypeTimestampMS, plan.Interval: duckdb.TypeInterval,
}

// LogicalType returns DuckDB's form of an interval or a portable type, which the caller destroys.
func LogicalType(t plan.Type) duckdb.LogicalType {
	if t.Kind == plan.Decimal {
		return duckdb.CreateDecimalType(uint8(t.Precision), uint8(t.Scale))
	}
	return duckdb.CreateLogicalType(typeIDs[t.Kind])
}

// ParseType reads a type as DuckDB spells it.
func ParseType(name string) plan.Type {
	t := plan.Type{Kind: plan.Decimal}
	if strings.HasPrefix(name, "DECIMAL(") {
		if _, err := fmt.Sscanf(name, "DECIMAL(%d,%d)", &t.Precision, &t.Scale); err == nil && t.String() == name {
			return t
		}
	}
	return plan.Type{Kind: plan.Kind(name)}
}
