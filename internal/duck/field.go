package duck

import (
	"context"
	"fmt"
	"slices"
	"strings"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// Field is a column, or a member of a nested one.
type Field struct {
	Name string
	// Type is as DuckDB spells it, but for these: STRUCT; LIST, which stands for arrays too and has
	// the child "element"; MAP, which has "key" and "value"; ENUM; NULL; and nothing for a type
	// that no file format has.
	Type     string
	Children []Field
}

// Holds reports whether the field has a Type at any depth.
func (f Field) Holds(name string) bool {
	return f.Type == name || slices.ContainsFunc(f.Children, func(child Field) bool { return child.Holds(name) })
}

// Describe binds a query without running it, and returns its columns.
func (s *Scratch) Describe(ctx context.Context, sql string) (fields []Field, err error) {
	err = s.prepared(ctx, sql, func(statement duckdb.PreparedStatement) error {
		for i := range duckdb.PreparedStatementColumnCount(statement) {
			t := duckdb.PreparedStatementColumnLogicalType(statement, i)
			fields = append(fields, DescribeField(duckdb.PreparedStatementColumnName(statement, i), t))
			duckdb.DestroyLogicalType(&t)
		}
		return nil
	})
	return fields, err
}

var typeNames = map[duckdb.Type]string{
	duckdb.TypeBoolean: "BOOLEAN", duckdb.TypeVarchar: "VARCHAR", duckdb.TypeBlob: "BLOB", duckdb.TypeUUID: "UUID",
	duckdb.TypeTinyInt: "TINYINT", duckdb.TypeSmallInt: "SMALLINT", duckdb.TypeInteger: "INTEGER",
	duckdb.TypeBigInt: "BIGINT", duckdb.TypeHugeInt: "HUGEINT",
	duckdb.TypeUTinyInt: "UTINYINT", duckdb.TypeUSmallInt: "USMALLINT", duckdb.TypeUInteger: "UINTEGER",
	duckdb.TypeUBigInt: "UBIGINT", duckdb.TypeUHugeInt: "UHUGEINT",
	duckdb.TypeFloat: "FLOAT", duckdb.TypeDouble: "DOUBLE",
	duckdb.TypeDate: "DATE", duckdb.TypeTime: "TIME", duckdb.TypeTimeNS: "TIME_NS", duckdb.TypeTimeTZ: "TIMETZ",
	duckdb.TypeTimestamp: "TIMESTAMP", duckdb.TypeTimestampS: "TIMESTAMP_S", duckdb.TypeTimestampMS: "TIMESTAMP_MS",
	duckdb.TypeTimestampNS: "TIMESTAMP_NS", duckdb.TypeTimestampTZ: "TIMESTAMPTZ", duckdb.TypeInterval: "INTERVAL",
	duckdb.TypeStruct: "STRUCT", duckdb.TypeList: "LIST", duckdb.TypeArray: "LIST", duckdb.TypeMap: "MAP",
	duckdb.TypeEnum: "ENUM", duckdb.TypeSQLNull: "NULL",
}

// DescribeField returns a field of a type, which stays the caller's.
func DescribeField(name string, t duckdb.LogicalType) Field {
	id := duckdb.GetTypeId(t)
	f := Field{Name: name, Type: typeNames[id]}
	child := func(name string, t duckdb.LogicalType) {
		f.Children = append(f.Children, DescribeField(name, t))
		duckdb.DestroyLogicalType(&t)
	}
	switch id {
	case duckdb.TypeDecimal:
		f.Type = fmt.Sprintf("DECIMAL(%d,%d)", duckdb.DecimalWidth(t), duckdb.DecimalScale(t))
	case duckdb.TypeVarchar:
		if duckdb.LogicalTypeGetAlias(t) == "JSON" {
			f.Type = "JSON"
		}
	case duckdb.TypeList:
		child("element", duckdb.ListTypeChildType(t))
	case duckdb.TypeArray:
		child("element", duckdb.ArrayTypeChildType(t))
	case duckdb.TypeMap:
		child("key", duckdb.MapTypeKeyType(t))
		child("value", duckdb.MapTypeValueType(t))
	case duckdb.TypeStruct:
		for i := range duckdb.StructTypeChildCount(t) {
			child(duckdb.StructTypeChildName(t, i), duckdb.StructTypeChildType(t, i))
		}
	}
	return f
}

// CellKind says how the memory of a column orders its values.
type CellKind int

// The kinds of cell. A date, say, is a signed integer. Opaque ones have no simple order.
const (
	OpaqueCells CellKind = iota
	SignedCells
	UnsignedCells
	FloatCells
	TextCells
)

// CellKind returns how the memory of the field's values orders them.
func (f Field) CellKind() CellKind {
	switch f.Type {
	case "TINYINT", "SMALLINT", "INTEGER", "BIGINT", "DATE", "TIME", "TIME_NS",
		"TIMESTAMP", "TIMESTAMP_S", "TIMESTAMP_MS", "TIMESTAMP_NS", "TIMESTAMPTZ":
		return SignedCells
	case "BOOLEAN", "UTINYINT", "USMALLINT", "UINTEGER", "UBIGINT":
		return UnsignedCells
	case "FLOAT", "DOUBLE":
		return FloatCells
	case "VARCHAR", "JSON", "BLOB":
		return TextCells
	}
	// Up to 18 digits fit 64 bits.
	if rest, ok := strings.CutPrefix(f.Type, "DECIMAL("); ok && (rest[1] == ',' || rest[:2] <= "18") {
		return SignedCells
	}
	return OpaqueCells
}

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

// Unresolved reports whether a statement's columns will be known only once it has run, as those of a PIVOT without IN.
func Unresolved(fields []Field) bool {
	return len(fields) == 1 && fields[0].Type == "" && fields[0].Name == "unknown"
}
