package server_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-adbc/go/adbc"
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/flight"
	"github.com/apache/arrow-go/v18/arrow/flight/flightsql"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"google.golang.org/grpc/codes"

	"github.com/ducksplit/ducksplit"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/server"
)

const byShop = "SELECT shop, sum(price), count(*) FROM sales GROUP BY shop ORDER BY shop"

func TestClientsShareResidentColumns(t *testing.T) {
	r := startWith(t, ducksplit.Options{Device: ducksplit.CPU}, server.Options{Query: ducksplit.QueryOptions{Share: ducksplit.Share(1)}}, 10_000)
	r.connect().sees(byShop, r.expected(byShop))
	r.await("resident_rows_total 0")
	r.connect().sees(byShop, r.expected(byShop))
	r.await("resident_rows_total 10000", `rows_total{engine="cpu"} 20000`, `statements_total{outcome="ok"} 2`, "open_statements 0")
	if log := r.log.String(); !strings.Contains(log, `"sql":"`+byShop+`"`) || !strings.Contains(log, `"report":{"split":true,"rule":"keyed_groups"`) {
		t.Errorf("the log lacks the report:\n%s", log)
	}
}

func TestQueries(t *testing.T) {
	r := start(t, server.Options{})
	c := r.connect()
	for _, query := range []string{
		"SELECT id, city FROM sales ORDER BY id", "SELECT id FROM sales WHERE id < 0", "SELECT count(*) FROM memory.main.sales",
		"WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 3) SELECT i, count(*) FROM n JOIN sales ON shop = i GROUP BY i ORDER BY i",
		"SELECT extract(year FROM DATE '2025-01-01'), trim('x' FROM 'x.csv'), 'a' IS DISTINCT FROM 'b.csv'",
		"PIVOT (SELECT shop, id FROM sales) ON shop IN (1, 2) USING count(id)", "SELECT column_name, column_type FROM (DESCRIBE sales)",
		"SELECT table_name FROM information_schema.tables", "SHOW TABLES",
	} {
		c.sees(query, r.expected(query))
	}
	c.sees("SELECT count(*) FROM sales; -- all", "10000")
	c.fails("SELECT nothing FROM sales", `Binder Error: Referenced column "nothing"`)
	c.fails("SELEC 1", "Parser Error")
	c.fails(";", "found 0")
	c.fails("SELECT error('"+strings.Repeat("é", 100_000)+"')", "éé…")
	c.fails("SELECT '12:00:00+02'::TIMETZ AS t", "cast it to VARCHAR")
	if plan, err := c.ask(t.Context(), "EXPLAIN ANALYZE "+byShop); err != nil || !strings.Contains(plan, "rows in the result: 7") {
		t.Errorf("got %q, %v", plan, err)
	}
}

func TestEveryTypeArrivesAsTheEngineGivesIt(t *testing.T) {
	r := start(t, server.Options{})
	const query = "SELECT * EXCLUDE (uhugeint, time_tz, interval) FROM test_all_types()"
	want, err := r.engine.Query(t.Context(), query, ducksplit.QueryOptions{})
	must(t, err)
	defer want.Release()
	statement := r.connect().statement(query)
	must(t, statement.Prepare(t.Context()))
	described, err := statement.(adbc.StatementExecuteSchema).ExecuteSchema(t.Context())
	must(t, err)
	got, _, err := statement.ExecuteQuery(t.Context())
	must(t, err)
	defer got.Release()
	if !got.Next() || !want.Next() || !described.Equal(got.Schema()) {
		t.Fatalf("%v, %v; described as %v", got.Err(), want.Err(), described)
	}
	for i, column := range want.RecordBatch().Columns() {
		if !array.ApproxEqual(column, got.RecordBatch().Column(i), array.WithNaNsEqual(true), array.WithAbsTolerance(0)) && column.String() != got.RecordBatch().Column(i).String() {
			t.Errorf("%s: got %v, want %v", want.Schema().Field(i).Name, got.RecordBatch().Column(i), column)
		}
	}
}

func TestBatchesStayWithinTheClientsLimit(t *testing.T) {
	r := start(t, server.Options{})
	client, ctx, _ := r.dial() // which takes only 4 MiB
	info, err := client.Execute(ctx, "SELECT i, [repeat(chr(97 + i::INTEGER % 26), 10_000)] AS s FROM range(3000) r(i)")
	must(t, err)
	rows, err := client.DoGet(ctx, info.Endpoint[0].Ticket)
	must(t, err)
	got, err := text(rows)
	lines := strings.Split(got, "\n")
	if err != nil || len(lines) != 3000 {
		t.Fatalf("got %d rows, %v", len(lines), err)
	}
	for i, line := range lines {
		if line != fmt.Sprintf(`%d|["%s"]`, i, strings.Repeat(string(rune('a'+i%26)), 10_000)) {
			t.Fatalf("row %d is %.40s", i, line)
		}
	}
	c := r.connect()
	c.sees("SELECT repeat('x', 16_000_000)", strings.Repeat("x", 16_000_000))
	c.fails("SELECT repeat('x', 17_000_000)", "at most 16 MiB")
}

func row(t *testing.T, values string, fields ...arrow.Field) arrow.RecordBatch {
	batch, _, err := array.RecordFromJSON(memory.DefaultAllocator, arrow.NewSchema(fields, nil), strings.NewReader(values))
	must(t, err)
	return batch
}

func TestParameters(t *testing.T) {
	r := start(t, server.Options{})
	c := r.connect()
	bound := func(query string, values arrow.RecordBatch) (string, error) {
		statement := c.statement(query)
		defer statement.Close()
		must(t, statement.Prepare(t.Context()))
		must(t, statement.Bind(t.Context(), values))
		return execute(t.Context(), statement)
	}
	integer, utf8 := arrow.PrimitiveTypes.Int64, arrow.BinaryTypes.String
	for _, test := range []struct {
		kind        arrow.DataType
		value, want string
	}{
		{arrow.FixedWidthTypes.Boolean, "true", "true"}, {arrow.PrimitiveTypes.Int8, "-8", "-8"}, {arrow.PrimitiveTypes.Uint32, "4000000000", "4000000000"},
		{arrow.PrimitiveTypes.Float64, "1.5", "1.5"}, {integer, "null", "(null)"}, {arrow.Null, "null", "(null)"},
		{utf8, `"'); FROM 'x.csv"`, "'); FROM 'x.csv"}, {arrow.BinaryTypes.LargeString, `"é"`, "é"}, {arrow.BinaryTypes.Binary, `"AGE="`, `\x00a`},
		{&arrow.Decimal128Type{Precision: 5, Scale: 2}, `"-1.50"`, "-1.50"}, {arrow.FixedWidthTypes.Date32, `"1969-07-20"`, "1969-07-20"},
		{&arrow.TimestampType{Unit: arrow.Millisecond}, `"2025-01-02 03:04:05.678"`, "2025-01-02 03:04:05.678"},
		{&arrow.TimestampType{Unit: arrow.Nanosecond}, `"2025-01-02 03:04:05.123456789"`, "2025-01-02 03:04:05.123456789"},
		{arrow.FixedWidthTypes.Time64us, `"03:04:05.000006"`, "03:04:05.000006"}, {arrow.FixedWidthTypes.Duration_s, "90", "00:01:30"},
		{arrow.ListOf(integer), "[1, 2]", "[1, 2]"}, {&arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int8, ValueType: utf8}, `"a"`, "a"},
	} {
		if got, err := bound("SELECT CAST(? AS VARCHAR)", row(t, `[{"0":`+test.value+`}]`, arrow.Field{Name: "0", Type: test.kind, Nullable: true})); got != test.want || err != nil {
			t.Errorf("%s %s: got %q, %v", test.kind, test.value, got, err)
		}
	}
	a, b := arrow.Field{Name: "a", Type: integer}, arrow.Field{Name: "b", Type: integer}
	for query, want := range map[string]string{"SELECT ? - ?": "4", "SELECT $2 - $1": "-4", "SELECT $b - $a": "-4", "SELECT $x - $y": "4"} {
		if got, err := bound(query, row(t, `[{"a": 5, "b": 1}]`, a, b)); got != want || err != nil {
			t.Errorf("%s: got %q, %v", query, got, err)
		}
	}
	for phrase, values := range map[string]arrow.RecordBatch{
		"one row of values": row(t, `[{"a": 5}, {"a": 6}]`, a), "is given 2 values": row(t, `[{"a": 5, "b": 1}]`, a, b),
		"give it as text": row(t, `[{"s": {"a": 5}}]`, arrow.Field{Name: "s", Type: arrow.StructOf(a)}),
	} {
		if _, err := bound("SELECT ?", values); err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
	statement := c.statement("SELECT count(*) FROM sales WHERE shop = ?")
	must(t, statement.Prepare(t.Context()))
	for shop := range 3 {
		must(t, statement.Bind(t.Context(), row(t, fmt.Sprintf(`[{"a": %d}]`, 3*shop), a)))
		if got, err := execute(t.Context(), statement); got != r.expected(fmt.Sprint("SELECT count(*) FROM sales WHERE shop = ", 3*shop)) || err != nil {
			t.Errorf("shop %d: got %q, %v", 3*shop, got, err)
		}
	}
}

func columnsOf(schema *arrow.Schema) string {
	return strings.Join(each.Of(schema.Fields(), func(f arrow.Field) string { return fmt.Sprint(f.Name, " ", f.Type) }), ", ")
}

// JDBC's driver takes a statement for a query only if it has columns before it runs.
func TestSchemasComeBeforeTheRows(t *testing.T) {
	client, ctx, _ := start(t, server.Options{}).dial()
	for query, want := range map[string][2]string{
		"SELECT shop, shop, sum(price) AS s FROM sales WHERE city = ? GROUP BY 1": {"shop int32, shop int32, s decimal(38, 2)", "1 utf8"},
		"SELECT id FROM sales WHERE shop = $2::INTEGER AND id = $1::BIGINT":       {"id int64", "1 int64, 2 int32"},
		"SELECT id, ? IS NULL AS n FROM sales":                                    {"id int64, n bool", "1 null"},
		"EXPLAIN " + endless:                                                      {"explain_key utf8, explain_value utf8", ""},
		"CREATE TEMP TABLE t AS SELECT 1":                                         {"", ""},
		"SET TimeZone = 'UTC'":                                                    {"", ""},
	} {
		prepared, err := client.Prepare(ctx, query)
		must(t, err)
		if got := [2]string{columnsOf(prepared.DatasetSchema()), columnsOf(prepared.ParameterSchema())}; got != want {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
		must(t, prepared.Close(ctx))
	}
	result, err := client.GetExecuteSchema(ctx, "SELECT sum(hash(i)) > 0 AS b FROM range(1_000_000_000_000_000) r(i)")
	must(t, err)
	if schema, err := flight.DeserializeSchema(result.Schema, memory.DefaultAllocator); err != nil || columnsOf(schema) != "b bool" {
		t.Errorf("got %v, %v", schema, err)
	}
	_, err = client.Prepare(ctx, "SELECT nothing")
	wantCode(t, err, codes.InvalidArgument, "Binder Error")
}

func TestMetadata(t *testing.T) {
	r := start(t, server.Options{})
	must(t, r.engine.Register(t.Context(), `it's "a.b"`, r.folder+"/sales.parquet"))
	c := r.connect()
	c.sees(`SELECT count(*) FROM "it's ""a.b"""`, "10000")
	schema, err := c.GetTableSchema(t.Context(), nil, nil, `it's "a.b"`)
	must(t, err)
	if name, _ := schema.Field(2).Metadata.GetValue(flightsql.TypeNameKey); name != "DECIMAL(9,2)" || !strings.HasPrefix(columnsOf(schema), "id int64, shop int32, price decimal(9, 2), city utf8, sold timestamp") {
		t.Errorf("the schema is %v", schema)
	}
	has := func(rows array.RecordReader, err error) func(...string) {
		must(t, err)
		got, err := text(rows)
		return func(phrases ...string) {
			t.Helper()
			if err != nil || slices.ContainsFunc(phrases, func(p string) bool { return !strings.Contains(got, p) }) {
				t.Errorf("got %s, %v; want %q", got, err, phrases)
			}
		}
	}
	has(c.GetObjects(t.Context(), adbc.ObjectDepthAll, nil, nil, nil, nil, nil))("memory|", `"db_schema_name":"main"`, `"table_name":"sales"`, `"column_name":"price"`)
	has(c.GetInfo(t.Context(), nil))("ducksplit", "DuckDB v2")
	has(c.GetTableTypes(t.Context()))("TABLE\nVIEW")

	client, ctx, _ := r.dial()
	fetch := func(info *flight.FlightInfo, err error) string {
		t.Helper()
		must(t, err)
		rows, err := client.DoGet(ctx, info.Endpoint[0].Ticket)
		must(t, err)
		got, err := text(rows)
		must(t, err)
		return got
	}
	sales, varchar := flightsql.TableRef{Table: "sales"}, int32(12)
	for i, pair := range [][2]string{
		{fetch(client.GetCatalogs(ctx)), "memory"},
		{fetch(client.GetDBSchemas(ctx, &flightsql.GetDBSchemasOpts{})), "memory|main"},
		{fetch(client.GetDBSchemas(ctx, &flightsql.GetDBSchemasOpts{Catalog: new("other")})), ""},
		{fetch(client.GetTables(ctx, &flightsql.GetTablesOpts{TableNameFilterPattern: new("s_l%")})), "memory|main|sales|TABLE"},
		{fetch(client.GetTables(ctx, &flightsql.GetTablesOpts{TableNameFilterPattern: new(`s\_l%`)})), ""},
		{fetch(client.GetTables(ctx, &flightsql.GetTablesOpts{TableTypes: []string{"VIEW"}})), ""},
		{fetch(client.GetPrimaryKeys(ctx, sales)) + fetch(client.GetImportedKeys(ctx, sales)) + fetch(client.GetExportedKeys(ctx, sales)) + fetch(client.GetCrossReference(ctx, sales, sales)), ""},
		{fetch(client.GetXdbcTypeInfo(ctx, &varchar))[:21], "VARCHAR|12|(null)|'|'"},
		{fetch(client.GetSqlInfo(ctx, []flightsql.SqlInfo{flightsql.SqlInfoFlightSqlServerReadOnly, 9999})), "3|[1,true]"},
	} {
		if pair[0] != pair[1] {
			t.Errorf("call %d: got %q, want %q", i, pair[0], pair[1])
		}
	}
}

// BenchmarkRepeatedQuery gives the cost of the server: the same resident query in process, and through ADBC on loopback.
func BenchmarkRepeatedQuery(b *testing.B) {
	r := startWith(b, ducksplit.Options{Device: ducksplit.CPU}, server.Options{}, 2_000_000)
	c, ctx := r.connect(), b.Context()
	once := c.statement(byShop)
	must(b, once.Prepare(ctx))
	ways := []struct {
		name string
		run  func() (string, error)
	}{
		{"in-process", func() (string, error) {
			result, err := r.engine.Query(ctx, byShop, ducksplit.QueryOptions{})
			must(b, err)
			return text(result)
		}},
		{"statement", func() (string, error) { return c.ask(ctx, byShop) }},
		{"prepared-once", func() (string, error) { return execute(ctx, once) }},
		{"prepared-each-time", func() (string, error) {
			statement := c.statement(byShop)
			defer statement.Close()
			must(b, statement.Prepare(ctx))
			return execute(ctx, statement)
		}},
	}
	want := r.expected(byShop)
	warm, err := r.engine.Query(ctx, byShop, ducksplit.QueryOptions{Share: ducksplit.Share(1)})
	must(b, err)
	warm.Release()
	for _, way := range ways {
		b.Run(way.name, func(b *testing.B) {
			for b.Loop() {
				if got, err := way.run(); got != want || err != nil {
					b.Fatalf("got %q, %v", got, err)
				}
			}
		})
	}
}
