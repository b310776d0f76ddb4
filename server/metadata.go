package server

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql/schema_ref"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// A command for metadata is its own ticket, so nothing is held between its two calls.
func metadataInfo(schema *arrow.Schema, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return &flight.FlightInfo{
		Schema: flight.SerializeSchema(schema, memory.DefaultAllocator), FlightDescriptor: desc, TotalRecords: -1, TotalBytes: -1,
		Endpoint: []*flight.FlightEndpoint{{Ticket: &flight.Ticket{Ticket: desc.Cmd}}},
	}, nil
}

// streamOf returns rows whose columns are all text or bytes.
func streamOf(schema *arrow.Schema, rows ...[]string) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	const batchRows = 64 // a row may hold a table's schema
	chunks := make(chan flight.StreamChunk, len(rows)/batchRows+1)
	defer close(chunks)
	builder := array.NewRecordBuilder(memory.DefaultAllocator, schema)
	defer builder.Release()
	for batch := range slices.Chunk(rows, batchRows) {
		for _, row := range batch {
			for i, value := range row {
				builder.Field(i).(interface{ AppendString(string) }).AppendString(value)
			}
		}
		chunks <- flight.StreamChunk{Data: builder.NewRecordBatch()}
	}
	return schema, chunks, nil
}

// like returns the test for a pattern with % and _, which a backslash escapes. The nil pattern lets all pass.
func like(pattern *string) (func(string) bool, error) {
	if pattern == nil {
		return func(string) bool { return true }, nil
	}
	var expr strings.Builder
	escaped := false
	for _, r := range *pattern {
		switch {
		case !escaped && r == '\\':
			escaped = true
			continue
		case !escaped && r == '%':
			expr.WriteString(".*")
		case !escaped && r == '_':
			expr.WriteString(".")
		default:
			expr.WriteString(regexp.QuoteMeta(string(r)))
		}
		escaped = false
	}
	compiled, err := regexp.Compile("(?s)^" + expr.String() + "$")
	return compiled.MatchString, err
}

// servedTables lists the tables of a catalog and of some schemas. It leaves out temporary ones, since
// a tool would name them with their schema.
func (s *Server) servedTables(ctx context.Context, catalog, schemaPattern *string) ([]ducksplit.Table, error) {
	inSchema, err := like(schemaPattern)
	if err != nil {
		return nil, err
	}
	tables, err := inSession(ctx, s, func(session *session) ([]ducksplit.Table, error) { return session.Tables(ctx) })
	return slices.DeleteFunc(tables, func(t ducksplit.Table) bool {
		return t.Temporary() || catalog != nil && *catalog != t.Catalog || !inSchema(t.Schema)
	}), err
}

// homes lists each catalog that some tables are in, or with a depth of 2 each schema.
func homes(tables []ducksplit.Table, depth int) (rows [][]string) {
	for _, t := range tables {
		rows = append(rows, []string{t.Catalog, t.Schema}[:depth])
	}
	return slices.CompactFunc(rows, slices.Equal)
}

func (*flightSQL) GetFlightInfoCatalogs(_ context.Context, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return metadataInfo(schema_ref.Catalogs, desc)
}

func (f *flightSQL) DoGetCatalogs(ctx context.Context) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	tables, err := f.servedTables(ctx, nil, nil)
	if err != nil {
		return nil, nil, err
	}
	return streamOf(schema_ref.Catalogs, homes(tables, 1)...)
}

func (*flightSQL) GetFlightInfoSchemas(_ context.Context, _ flightsql.GetDBSchemas, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return metadataInfo(schema_ref.DBSchemas, desc)
}

func (f *flightSQL) DoGetDBSchemas(ctx context.Context, cmd flightsql.GetDBSchemas) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	tables, err := f.servedTables(ctx, cmd.GetCatalog(), cmd.GetDBSchemaFilterPattern())
	if err != nil {
		return nil, nil, err
	}
	return streamOf(schema_ref.DBSchemas, homes(tables, 2)...)
}

func tablesSchema(cmd flightsql.GetTables) *arrow.Schema {
	if cmd.GetIncludeSchema() {
		return schema_ref.TablesWithIncludedSchema
	}
	return schema_ref.Tables
}

func (*flightSQL) GetFlightInfoTables(_ context.Context, cmd flightsql.GetTables, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return metadataInfo(tablesSchema(cmd), desc)
}

// The kinds of table, as JDBC names them.
const tableKind, viewKind = "TABLE", "VIEW"

func (f *flightSQL) DoGetTables(ctx context.Context, cmd flightsql.GetTables) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	named, err := like(cmd.GetTableNameFilterPattern())
	if err != nil {
		return nil, nil, err
	}
	tables, err := f.servedTables(ctx, cmd.GetCatalog(), cmd.GetDBSchemaFilterPattern())
	if err != nil {
		return nil, nil, err
	}
	var rows [][]string
	for _, t := range tables {
		row := []string{t.Catalog, t.Schema, t.Name, tableKind}
		if t.View {
			row[3] = viewKind
		}
		if kinds := cmd.GetTableTypes(); !named(t.Name) || len(kinds) > 0 && !slices.Contains(kinds, row[3]) {
			continue
		}
		if cmd.GetIncludeSchema() {
			schema, err := f.schemaOf(ctx, t)
			if err != nil {
				return nil, nil, err
			}
			row = append(row, string(flight.SerializeSchema(schema, memory.DefaultAllocator)))
		}
		rows = append(rows, row)
	}
	return streamOf(tablesSchema(cmd), rows...)
}

// schemaOf returns a table's columns, with what JDBC's getColumns reads in their metadata. A table that cannot be read has none.
func (s *Server) schemaOf(ctx context.Context, t ducksplit.Table) (*arrow.Schema, error) {
	if len(t.Columns) == 0 {
		return arrow.NewSchema(nil, nil), nil
	}
	stmt, err := s.prepare(ctx, "FROM "+sqltext.Name(t.Catalog)+"."+sqltext.Name(t.Schema)+"."+sqltext.Name(t.Name))
	if err != nil {
		return nil, err
	}
	fields := stmt.Schema().Fields()
	for i := range min(len(fields), len(t.Columns)) {
		described := flightsql.NewColumnMetadataBuilder().CatalogName(t.Catalog).SchemaName(t.Schema).TableName(t.Name).
			TypeName(t.Columns[i].Type).IsReadOnly(true).IsSearchable(true)
		if decimal, ok := fields[i].Type.(arrow.DecimalType); ok {
			described.Precision(decimal.GetPrecision()).Scale(decimal.GetScale())
		}
		own, added := fields[i].Metadata, described.Metadata()
		fields[i].Metadata = arrow.NewMetadata(slices.Concat(own.Keys(), added.Keys()), slices.Concat(own.Values(), added.Values()))
	}
	return arrow.NewSchema(fields, nil), nil
}

func (*flightSQL) GetFlightInfoTableTypes(_ context.Context, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return metadataInfo(schema_ref.TableTypes, desc)
}

func (*flightSQL) DoGetTableTypes(context.Context) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	return streamOf(schema_ref.TableTypes, []string{tableKind}, []string{viewKind})
}

// Files declare no keys, and nor does a DuckLake. Tools ask all the same.

func (*flightSQL) GetFlightInfoPrimaryKeys(_ context.Context, _ flightsql.TableRef, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return metadataInfo(schema_ref.PrimaryKeys, desc)
}

func (*flightSQL) DoGetPrimaryKeys(context.Context, flightsql.TableRef) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	return streamOf(schema_ref.PrimaryKeys)
}

func (*flightSQL) GetFlightInfoImportedKeys(_ context.Context, _ flightsql.TableRef, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return metadataInfo(schema_ref.ImportedKeys, desc)
}

func (*flightSQL) DoGetImportedKeys(context.Context, flightsql.TableRef) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	return streamOf(schema_ref.ImportedKeys)
}

func (*flightSQL) GetFlightInfoExportedKeys(_ context.Context, _ flightsql.TableRef, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return metadataInfo(schema_ref.ExportedKeys, desc)
}

func (*flightSQL) DoGetExportedKeys(context.Context, flightsql.TableRef) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	return streamOf(schema_ref.ExportedKeys)
}

func (*flightSQL) GetFlightInfoCrossReference(_ context.Context, _ flightsql.CrossTableRef, desc *flight.FlightDescriptor) (*flight.FlightInfo, error) {
	return metadataInfo(schema_ref.CrossReference, desc)
}

func (*flightSQL) DoGetCrossReference(context.Context, flightsql.CrossTableRef) (*arrow.Schema, <-chan flight.StreamChunk, error) {
	return streamOf(schema_ref.CrossReference)
}
