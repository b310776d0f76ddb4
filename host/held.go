package host

import (
	"context"
	"database/sql"
	"fmt"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/plan"
)

// Held is rows that statements can read again and again, in order.
type Held struct {
	// From reads the rows. Its columns are c0, c1 and on.
	From   string
	Count  int64
	Fields []Field
}

// Field is a column, or a part of a nested one.
type Field struct {
	Name string
	// Type is as DuckDB spells it, but for these: STRUCT; LIST, which stands for arrays too and has
	// the child "element"; MAP, which has "key" and "value"; ENUM; NULL; and nothing for a type
	// that no file format has.
	Type     string
	Children []Field
}

// Describe binds a query without running it, and returns its columns.
func (s *Scratch) Describe(ctx context.Context, sql string) (fields []Field, err error) {
	err = s.prepared(ctx, sql, func(statement duckdb.PreparedStatement) error {
		for i := range duckdb.PreparedStatementColumnCount(statement) {
			t := duckdb.PreparedStatementColumnLogicalType(statement, i)
			fields = append(fields, describeField(duckdb.PreparedStatementColumnName(statement, i), t))
			duckdb.DestroyLogicalType(&t)
		}
		return nil
	})
	return fields, err
}

// heldChunks is the most chunks that are held outside DuckDB's memory limit.
const heldChunks = 120

// Hold runs a query once and keeps its rows. A small result takes no second statement. A large one
// moves to a table as it arrives, so that DuckDB can spill it to disk.
func (s *Scope) Hold(ctx context.Context, sql string) (Held, error) {
	rows, err := newRows(s.db)
	if err != nil {
		return Held{}, err
	}
	s.Defer(rows.Release)
	var held Held
	err = s.stream(ctx, sql, func(result *duckdb.Result) {
		for i := range duckdb.ColumnCount(result) {
			t := duckdb.ColumnLogicalType(result, i)
			rows.types = append(rows.types, t)
			held.Fields = append(held.Fields, describeField(duckdb.ColumnName(result, i), t))
		}
	}, func(chunk duckdb.DataChunk) error {
		count := int64(duckdb.DataChunkGetSize(chunk))
		rows.chunks, rows.count, held.Count = append(rows.chunks, chunk), rows.count+count, held.Count+count
		if len(rows.chunks) < heldChunks {
			return nil
		}
		return s.spill(ctx, rows, &held)
	})
	switch {
	case err != nil:
	case held.From != "":
		err = s.spill(ctx, rows, &held)
	default:
		held.From = s.lend(rows)
	}
	return held, err
}

func (s *Scope) lend(rows *Rows) string {
	from, end := s.db.loans.lend(true, rows)
	s.Defer(end)
	return from
}

// spill moves rows to the end of the held table, which it creates at first.
func (s *Scope) spill(ctx context.Context, rows *Rows, held *Held) error {
	defer rows.clear()
	from, end := s.db.loans.lend(true, rows)
	defer end()
	if held.From != "" {
		return s.Exec(ctx, fmt.Sprintf("INSERT INTO %s FROM %s", held.From, from))
	}
	table, err := s.newTable(ctx)
	if err != nil {
		return err
	}
	held.From = table
	s.Defer(func() { _ = s.Exec(context.Background(), "DROP TABLE IF EXISTS "+table) }) // else it goes with the Scratch
	return s.Exec(ctx, fmt.Sprintf("CREATE TABLE %s AS FROM %s", table, from))
}

func (s *Scratch) newTable(ctx context.Context) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.attached {
		if err := s.Exec(ctx, "ATTACH IF NOT EXISTS ':memory:' AS "+s.name); err != nil {
			return "", err
		}
		s.attached = true
	}
	s.last++
	return fmt.Sprintf("%s.main.t%d", s.name, s.last), nil
}

// HoldTexts returns a relation of rows, whose columns c0, c1 and on are BLOBs of the given bytes.
func (s *Scope) HoldTexts(columns int, texts [][]sql.NullString) (string, error) {
	rows, err := newRows(s.db)
	if err != nil {
		return "", err
	}
	s.Defer(rows.Release)
	for range columns {
		rows.types = append(rows.types, logicalType(plan.Type{Kind: plan.Blob}))
	}
	rows.count = int64(len(texts))
	for size := int(duckdb.VectorSize()); len(texts) > 0; texts = texts[min(size, len(texts)):] {
		part, chunk := texts[:min(size, len(texts))], duckdb.CreateDataChunk(rows.types)
		for column := range columns {
			vector := duckdb.DataChunkGetVector(chunk, duckdb.IdxT(column))
			cells := unsafe.Slice((*textCell)(duckdb.VectorGetData(vector)), len(part))
			for i, row := range part {
				text := []byte(row[column].String)
				if cells[i].set(text); len(text) > inlineText {
					duckdb.UnsafeVectorAssignStringElementLen(vector, duckdb.IdxT(i), text)
				} else if !row[column].Valid {
					duckdb.VectorEnsureValidityWritable(vector)
					duckdb.ValiditySetRowInvalid(duckdb.VectorGetValidity(vector), duckdb.IdxT(i))
				}
			}
		}
		duckdb.DataChunkSetSize(chunk, duckdb.IdxT(len(part)))
		rows.chunks = append(rows.chunks, chunk)
	}
	return s.lend(rows), nil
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

func describeField(name string, t duckdb.LogicalType) Field {
	id := duckdb.GetTypeId(t)
	f := Field{Name: name, Type: typeNames[id]}
	child := func(name string, t duckdb.LogicalType) {
		f.Children = append(f.Children, describeField(name, t))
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
