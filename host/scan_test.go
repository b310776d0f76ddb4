package host

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/duck/ducktest"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/transfer"
	"github.com/ducksplit/ducksplit/split"
)

// scanRig compares what the reader and DuckDB make of the same parts.
type scanRig struct {
	*testing.T
	db *duck.DB
}

func newScanRig(t *testing.T) scanRig {
	t.Parallel()
	return scanRig{t, ducktest.Open(t, duck.Options{Threads: 2})}
}

func (r scanRig) must(err error) {
	if r.Helper(); err != nil {
		r.Fatal(err)
	}
}

func (r scanRig) query(sql string) *duck.Rows {
	r.Helper()
	rows, err := r.db.Query(r.Context(), sql)
	r.must(err)
	r.Cleanup(rows.Release)
	return rows
}

func (r scanRig) same(what string, got, want *duck.Rows) {
	r.Helper()
	got.Names = want.Names
	difference, err := duck.HeadingDifference(r.Context(), got, want)
	if difference == "" && err == nil {
		difference, err = duck.RowDifference(r.Context(), got, want)
	}
	if difference != "" || err != nil {
		r.Errorf("%s: %s %v", what, difference, err)
	}
}

// agree reads a column as a device does and as the host arm does, and returns the latter's rows.
func (r scanRig) agree(table *source.Table, name string, rows split.Range) *duck.Rows {
	r.Helper()
	shape, err := table.Shape(name, true)
	r.must(err)
	from, end := scanned(r.T, New(r.db), &plan.Query{Scan: plan.Scan{Columns: []plan.Column{{Name: name, Type: shape.Type}}}}, table.Files(), rows)
	defer end()
	want := r.query("FROM " + from)
	importer, got, err := transfer.NewImporter(r.db, []plan.Type{shape.Type, {Kind: plan.Int64}})
	r.must(err)
	defer got.Release()
	add := func(c source.Column, positions []int64) {
		importer.Add(&source.Batch{Rows: len(positions), Columns: []source.Column{c, {Type: plan.Type{Kind: plan.Int64}, Width: 8, Data: arrow.Int64Traits.CastToBytes(positions)}}})
	}
	all := make([]int64, rows.Rows)
	for i := range all {
		all[i] = rows.First + int64(i)
	}
	reader := table.NewReader([]source.Shape{shape}, 5000)
	defer reader.Close()
	for reader.Range(rows.First, rows.Rows); ; {
		batch, err := reader.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		r.must(err)
		add(r.widen(batch.Columns[0]), all[batch.First-rows.First:][:batch.Rows])
	}
	r.same(fmt.Sprint(name, " of ", shape.Type), got, want)
	importer.Reset()
	gathered, err := table.Gather(r.Context(), []string{name}, all, 2, nil)
	r.must(err)
	add(gathered.Columns[0], all)
	r.same(name+", gathered", got, want)
	return want
}

func (r scanRig) widen(c source.Column) source.Column {
	for i, valid := range c.Valid {
		if valid == 0 && bytes.Count(c.Data[i*c.Width:][:c.Width], []byte{0}) != c.Width {
			r.Fatalf("the data of NULL row %d is not zero", i)
		}
	}
	if !c.Narrow {
		return c
	}
	var wide []byte
	for distance := range slices.Chunk(c.Data, c.Width) {
		v := c.Base + int64(binary.LittleEndian.Uint64(append(slices.Clone(distance), make([]byte, 8)...)))
		wide = append(wide, binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(v)), uint64(v>>63))[:c.Type.Size()]...)
	}
	return source.Column{Type: c.Type, Width: c.Type.Size(), Data: wide, Valid: c.Valid}
}

// cut makes batches of slices of an array, between the given rows.
func (r scanRig) cut(whole arrow.Array, cuts ...int64) *source.Batches {
	field := arrow.Field{Name: "v", Type: whole.DataType(), Nullable: true}
	if arrow.TypeEqual(field.Type, &arrow.FixedSizeBinaryType{ByteWidth: 16}) {
		field.Metadata = arrow.MetadataFrom(map[string]string{"ARROW:extension:name": "arrow.uuid"})
	}
	schema := arrow.NewSchema([]arrow.Field{field}, nil)
	record := array.NewRecordBatch(schema, []arrow.Array{whole}, int64(whole.Len()))
	var records []arrow.RecordBatch
	for i := range cuts[1:] {
		records = append(records, record.NewSlice(cuts[i], cuts[i+1]))
	}
	batches, err := source.NewBatches("t", schema, records)
	r.must(err)
	return batches
}

func (r scanRig) open(parts ...source.Fragment) *source.Table {
	table, err := source.Open(r.Context(), parts)
	r.must(err)
	return table
}

// randomArray has random values, also under its NULLs, which are only in its second half.
func randomArray(t arrow.DataType, rows int, spread int64) arrow.Array {
	random := rand.New(rand.NewPCG(uint64(t.ID()), uint64(spread)))
	validity := bytes.Repeat([]byte{0xFF}, rows/8+1)
	for i := len(validity) / 2; i < len(validity); i++ {
		validity[i] = byte(random.Uint32() | random.Uint32())
	}
	var data arrow.ArrayData
	switch t := t.(type) {
	case *arrow.DictionaryType:
		entries := min(spread, 1<<(t.IndexType.(arrow.FixedWidthDataType).BitWidth()/2+2))
		indexes := randomArray(t.IndexType, rows, -entries).Data()
		return array.MakeFromData(array.NewDataWithDictionary(t, rows, indexes.Buffers(), -1, 0, randomArray(t.ValueType, int(entries), spread).Data().(*array.Data)))
	case arrow.BinaryDataType:
		builder := array.NewBuilder(memory.DefaultAllocator, t)
		for range rows {
			text := strings.Repeat("é", random.IntN(9)) + fmt.Sprint(random.Int64N(spread))
			if binary, ok := builder.(interface{ Append([]byte) }); ok && !t.IsUtf8() {
				binary.Append([]byte(text + "\xFF"))
			} else {
				builder.(interface{ Append(string) }).Append(text)
			}
		}
		data = builder.NewArray().Data()
	default:
		size, values := max(t.Layout().Buffers[1].ByteWidth, 1), make([]byte, 0, 16*rows)
		for i := range rows {
			v := random.Int64N(max(spread, -spread))
			if validity[i/8]>>(i%8)&1 == 0 {
				v = random.Int64()
			} else if spread > 0 && t.ID() != arrow.TIME32 && t.ID() != arrow.TIME64 {
				v -= spread / 2
			}
			values = append(values, binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(nil, uint64(v)), uint64(v>>63))[:size]...)
		}
		data = array.NewData(t, rows, []*memory.Buffer{nil, memory.NewBufferBytes(values)}, nil, 0, 0)
	}
	return array.MakeFromData(array.NewData(t, rows, append([]*memory.Buffer{memory.NewBufferBytes(validity)}, data.Buffers()[1:]...), nil, -1, 0))
}

func TestArrowColumnsReadAsDuckDBImportsThem(t *testing.T) {
	r := newScanRig(t)
	p, f, b := arrow.PrimitiveTypes, arrow.FixedWidthTypes, arrow.BinaryTypes
	types := []arrow.DataType{
		f.Boolean, p.Int8, p.Int16, p.Int32, p.Int64, p.Uint8, p.Uint16, p.Uint32, p.Uint64, p.Float32, p.Float64,
		p.Date32, p.Date64, f.Time32s, f.Time32ms, f.Time64us, f.Timestamp_s, f.Timestamp_ms, f.Timestamp_us,
		&arrow.TimestampType{Unit: arrow.Second}, &arrow.TimestampType{Unit: arrow.Millisecond}, &arrow.TimestampType{Unit: arrow.Microsecond}, &arrow.TimestampType{Unit: arrow.Nanosecond},
		&arrow.Decimal32Type{Precision: 9, Scale: 2}, &arrow.Decimal64Type{Precision: 8}, &arrow.Decimal128Type{Precision: 15, Scale: 2},
		&arrow.Decimal128Type{Precision: 38, Scale: 9}, &arrow.FixedSizeBinaryType{ByteWidth: 3}, &arrow.FixedSizeBinaryType{ByteWidth: 16},
		b.String, b.LargeString, b.StringView, b.Binary, b.LargeBinary, b.BinaryView,
		&arrow.DictionaryType{IndexType: p.Int8, ValueType: b.String}, &arrow.DictionaryType{IndexType: p.Uint32, ValueType: b.StringView},
		&arrow.DictionaryType{IndexType: p.Int64, ValueType: p.Int64}, &arrow.DictionaryType{IndexType: p.Uint16, ValueType: f.Timestamp_ms},
	}
	for i, typ := range types {
		spread := []int64{200, 70_000}[i%2]
		if typ.ID() == arrow.DATE64 {
			spread = 1 << 40
		}
		table := r.open(r.cut(randomArray(typ, 23_000, spread), 0, 1, 1, 70, 2500, 19_003, 22_999))
		r.agree(table, "V", split.Range{First: 3, Rows: table.Rows() - 5})
	}
}

func TestBatchesMakeEvenRowGroups(t *testing.T) {
	r := newScanRig(t)
	cuts := []int64{0}
	for row := int64(270_000); row <= 420_000; row += 500 {
		cuts = append(cuts, row)
	}
	batches := r.cut(randomArray(arrow.PrimitiveTypes.Int64, 420_000, 1<<62), cuts...)
	table := r.open(batches)
	if got := each.Of(table.RowGroups(), func(g source.RowGroup) int64 { return g.Rows }); !slices.Equal(got, []int64{90048, 90048, 89904, 131000, 19000}) {
		t.Errorf("the row groups have %v rows", got)
	}
	r.agree(table, "v", split.Range{First: 265_000, Rows: 10_000})
	query, end := transfer.ExposeBatches(r.db, batches)
	defer end()
	from, endScan := scanned(t, New(r.db), &plan.Query{Scan: plan.Scan{Columns: []plan.Column{{Name: "v", Type: plan.Type{Kind: plan.Compound}}}}}, table.Files(), split.Range{Rows: table.Rows()})
	defer endScan()
	last := int64(-1)
	for _, chunk := range r.query("SELECT c1 FROM " + from + " WHERE c1 % 1000 = 0").Chunks {
		first := flat.Integers(chunk, 0)[0]
		if first <= last {
			t.Fatalf("row %d comes after row %d", first, last)
		}
		last = first
	}
	r.same("count", r.query("SELECT count(*) FROM ("+query+")"), r.query("SELECT 420000::BIGINT"))

	batches.Release()
	if _, err := r.db.Query(t.Context(), query); err == nil || !errors.Is(table.Changed(), source.ErrChanged) {
		t.Errorf("released batches give %v and %v", err, table.Changed())
	}
}

func TestNestedArrowColumnsComeBackTheSame(t *testing.T) {
	r := newScanRig(t)
	for _, expr := range []string{
		"[i, NULL, i + 1][:i % 4]", "{a: i, b: {c: 'text of row ' || i, d: [{e: nullif(i % 5, 0)}]}}", "MAP {i: [i]}",
		"[{a: i}, NULL]::STRUCT(a BIGINT)[2]", "to_days(i::INT)", "{k: (i % 2)::VARCHAR::ENUM('0', '1')::VARCHAR}", "NULL",
		"CASE WHEN i % 2 = 0 THEN i::UNION(n BIGINT, s VARCHAR) ELSE i::VARCHAR END",
	} {
		rows := "SELECT CASE WHEN i % 7 > 0 THEN " + expr + " END v FROM range(%d, 2000) t(i)"
		if strings.Contains(expr, "UNION") { // Arrow's unions have no NULL of their own
			rows = "SELECT " + expr + " v FROM range(%d, 2000) t(i)"
		}
		made := r.query(strings.Replace(rows, "%d", "0", 1))
		schema, err := made.ArrowSchema()
		r.must(err)
		record, err := made.ArrowBatch(0, schema)
		r.must(err)
		batches := r.cut(record.Column(0), 3, 77, 1001, 2000)
		query, end := transfer.ExposeBatches(r.db, batches)
		r.same(expr, r.query(query), r.query(strings.Replace(rows, "%d", "3", 1)))
		end()
	}
}

func TestBadArrowColumnsAreErrorsOnBothArms(t *testing.T) {
	r := newScanRig(t)
	numbers := func(v ...int32) *memory.Buffer { return memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(v)) }
	text := func(bytes string, offsets ...int32) *array.Data {
		return array.NewData(arrow.BinaryTypes.String, len(offsets)-1, []*memory.Buffer{nil, numbers(offsets...), memory.NewBufferBytes([]byte(bytes))}, nil, 0, 0)
	}
	coded := &arrow.DictionaryType{IndexType: arrow.PrimitiveTypes.Int32, ValueType: arrow.BinaryTypes.String}
	for name, data := range map[string]*array.Data{
		"offsets that fall":    text("abc", 0, 3, 2),
		"an offset beyond":     text("abc", 0, 1<<30, 3),
		"half a character":     text("é", 0, 1, 2),
		"an index beyond":      array.NewDataWithDictionary(coded, 2, []*memory.Buffer{nil, numbers(0, 1)}, 0, 0, text("a", 0, 1)),
		"a negative index":     array.NewDataWithDictionary(coded, 2, []*memory.Buffer{nil, numbers(0, -1)}, 0, 0, text("a", 0, 1)),
		"an entry that is bad": array.NewDataWithDictionary(coded, 2, []*memory.Buffer{nil, numbers(0, 0)}, 0, 0, text("\xFF", 0, 1)),
	} {
		batches := r.cut(array.MakeFromData(data), 0, 2)
		if _, err := r.open(batches).Shape("v", true); !errors.Is(err, source.ErrDamaged) {
			t.Errorf("%s: the reader gives %v", name, err)
		}
		query, end := transfer.ExposeBatches(r.db, batches)
		if _, err := r.db.Query(t.Context(), query); err == nil || !strings.Contains(err.Error(), `damaged Arrow data: t, column "v"`) {
			t.Errorf("%s: DuckDB gives %v", name, err)
		}
		r.query("SELECT count(*) FROM (" + query + ")")
		end()
	}
	query, end := transfer.ExposeBatches(r.db, r.cut(array.MakeArrayOfNull(memory.DefaultAllocator, &arrow.Decimal256Type{Precision: 50}, 2), 0, 2))
	defer end()
	r.query("SELECT count(*) FROM (" + query + ")")
	if _, err := r.db.Query(t.Context(), query); err == nil || !strings.Contains(err.Error(), `cannot read the Arrow column "v"`) {
		t.Errorf("a type that DuckDB lacks gives %v", err)
	}
}

// DuckDB follows offsets without checking them, and an internal error would close the database.
func TestDamagedArrowFilesDoNotHarmDuckDB(t *testing.T) {
	r := newScanRig(t)
	made := r.query(`SELECT [i, NULL][:i % 3] l, {a: 'text of row ' || i, b: [i, i]::INT[2]} s, MAP {i: i} m, 'a'::ENUM('a', 'b') e,
		i::UNION(n BIGINT, s VARCHAR) u, i::DECIMAL(9, 2) d, uuid() id FROM range(20) t(i)`)
	schema, err := made.ArrowSchema()
	r.must(err)
	record, err := made.ArrowBatch(0, schema)
	r.must(err)
	var file bytes.Buffer
	w := ipc.NewWriter(&file, ipc.WithSchema(schema))
	r.must(errors.Join(w.Write(record), w.Close()))
	random, scanned := rand.New(rand.NewPCG(1, 2)), 0
	for range 200 {
		data := slices.Clone(file.Bytes())
		data[random.IntN(len(data)/4)*4+random.IntN(4)/3] ^= 1 << random.IntN(8)
		batches, err := source.ReadArrow(t.Context(), "t", data)
		if err != nil {
			continue
		}
		query, end := transfer.ExposeBatches(r.db, batches)
		rows, err := r.db.Query(t.Context(), query)
		if end(); err == nil {
			scanned++
		} else if strings.Contains(err.Error(), "INTERNAL") {
			t.Fatalf("%.300s", err)
		}
		rows.Release()
	}
	if scanned == 0 {
		t.Error("no damage got as far as DuckDB")
	}
}

func TestResultsOutliveAMappedFile(t *testing.T) {
	r := newScanRig(t)
	const rows = "SELECT i, 'the text of row ' || i AS s FROM range(2000) t(i)"
	want := r.query(rows)
	schema, err := want.ArrowSchema()
	r.must(err)
	record, err := want.ArrowBatch(0, schema)
	r.must(err)
	var file bytes.Buffer
	w, path := ipc.NewWriter(&file, ipc.WithSchema(schema)), filepath.Join(t.TempDir(), "t.arrows")
	r.must(errors.Join(w.Write(record), w.Close(), os.WriteFile(path, file.Bytes(), 0o400)))
	batches, err := source.OpenArrow(t.Context(), path)
	r.must(err)
	query, end := transfer.ExposeBatches(r.db, batches)
	got := r.query(query)
	end()
	if batches.Release(); batches.Retain() == nil {
		t.Error("DuckDB still holds the batches")
	}
	r.same("rows", got, want)
}

func TestPartitionsAreDuckDBs(t *testing.T) {
	r := newScanRig(t)
	tables, err := catalog.Over(r.db, catalog.Options{})
	r.must(err)
	for _, folders := range [][]string{
		{"k=1", "k=-7", "k=NULL", "k=__HIVE_DEFAULT_PARTITION__", "k=1"},
		{"k=a%2Fb%20%C3%A9", "k=NULL", "k=__HIVE_DEFAULT_PARTITION__", "k=it's", "k="},
		{"k=2025-01-02/x=1", "k=1999-12-31/x=2"}, {"k=2025-01-02 03:04:05", "k=2025-01-02 03:04:06"}, {"k=007", "k=1.5"},
		{"k=5", "K=6"}, {"K=5", "K=6"}, {"k=5", "other"}, {"k=5=6"}, {"k=NULL"},
	} {
		for _, stored := range []string{"i", "i, i::INT + 50 AS k"} {
			var files []string
			for i, folder := range folders {
				path := filepath.Join(t.TempDir(), folder, "f.parquet")
				r.must(os.MkdirAll(filepath.Dir(path), 0o700))
				r.query(fmt.Sprintf("COPY (SELECT %s FROM range(%d) t(i)) TO %s", stored, (i+3)%5, sqltext.Text(path)))
				files = append(files, path)
			}
			origin, err := catalog.InSession(t.Context(), tables, func(s *catalog.Session) (*catalog.Origin, error) {
				return s.LocateParquet(t.Context(), files, catalog.ParquetOptions{})
			})
			r.must(err)
			table, err := tables.OpenTable(t.Context(), origin)
			r.must(err)
			want, err := r.db.Query(t.Context(), "SELECT k, row_number() OVER () - 1 FROM "+duck.ReadParquetGlobs(files))
			if err != nil {
				if _, ours := table.Shape("k", true); ours == nil {
					t.Errorf("%q: there is a column k, but DuckDB gives %v", folders, err)
				}
				continue
			}
			r.same(fmt.Sprint(folders, stored), r.agree(table, "k", split.Range{Rows: table.Rows()}), want)
			want.Release()
		}
	}
}

func TestScanLeavesOutRejectedPartitions(t *testing.T) {
	text := plan.Type{Kind: plan.Varchar}
	var files []source.File
	for i := range 3000 {
		constant := source.Constant{Name: "k", Type: text, Value: plan.Value{Text: fmt.Sprintf("%04d", i)}}
		files = append(files, source.File{Path: fmt.Sprint(i, ".parquet"), Constants: []source.Constant{constant}, First: int64(i), Rows: 1, Columns: []string{"v"}})
	}
	for op, want := range map[plan.Op]int{plan.Equal: 1, plan.NotEqual: 2999, plan.Less: 20, plan.GreaterEqual: 2980} {
		filter := plan.Test(op, plan.FromScan.Ref(0, text), &plan.Expr{Op: plan.Constant, Type: text, Value: plan.Value{Text: "0020"}})
		from, end := scanned(t, new(Arm), &plan.Query{Scan: plan.Scan{Columns: []plan.Column{{Name: "k", Type: text}}}, Filter: []*plan.Expr{filter}}, files, split.Range{Rows: 3000})
		if end(); strings.Count(from, ".parquet'") != want || strings.Contains(from, "UNION") {
			t.Errorf("%s: the scan has %d files in %d branches", op, strings.Count(from, ".parquet'"), 1+strings.Count(from, "UNION"))
		}
	}
}

func scanned(t *testing.T, arm *Arm, q *plan.Query, files []source.File, rows split.Range) (from string, end func()) {
	t.Helper()
	from, end, err := arm.scan(t.Context(), q, files, rows)
	if err != nil {
		t.Fatal(err)
	}
	return from, end
}
