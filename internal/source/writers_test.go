package source

import (
	"bytes"
	"database/sql"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

func copyTo(t testing.TB, db *sql.DB, query, options string) string {
	path := filepath.Join(t.TempDir(), "table.parquet")
	execute(t, db, fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet %s)", query, sqltext.Text(path), options))
	return path
}

func wantNoRefusal(t *testing.T, db *sql.DB, paths ...string) {
	t.Helper()
	for _, err := range compare(t, db, mustOpen(t, paths...)) {
		t.Error(err)
	}
}

// everyType selects each type with few values, with many, and with NULLs, from i and a hash h.
func everyType(rows int) string {
	columns := []string{"i", "NULL::INTEGER", "NULL::VARCHAR", "7", "(i // 900)::VARCHAR", "repeat('ü', (h % 70)::INT)"}
	for _, e := range []string{
		"h % 3 = 0", "(h % 256 - 128)::TINYINT", "(h % 65536 - 32768)::SMALLINT", "(h % 4294967296 - 2147483648)::INTEGER",
		"(h - 9223372036854775808)::BIGINT", "(h % 256)::UTINYINT", "(h % 65536)::USMALLINT", "(h % 4294967296)::UINTEGER",
		"h::UBIGINT", "(h % 1000)::UBIGINT", "(h % 70000 - 5000000000)::BIGINT", "(h / 7)::FLOAT",
		"CASE h % 9 WHEN 0 THEN 'nan' WHEN 1 THEN '-inf' WHEN 2 THEN '-0.0' ELSE h / 7 END::DOUBLE",
		"((h % 19999 - 9999) / 10)::DECIMAL(4,1)", "(h % 999 - 500)::DECIMAL(9,2)", "(h % 1000000000000)::DECIMAL(18,3)",
		"(h % 500 - 250)::DECIMAL(30,4)", "((h - 9223372036854775808) * 9000000000000000000)::DECIMAL(38,0)",
		"CASE h % 50 WHEN 0 THEN 'infinity' WHEN 1 THEN '-infinity' ELSE DATE '1960-01-01' + (h % 30000)::INT END",
		"CASE h % 50 WHEN 0 THEN 'infinity' WHEN 1 THEN '-infinity' ELSE make_timestamp((h % 1e17::HUGEINT)::BIGINT) END",
		"make_timestamp((h % 100000000)::BIGINT * 1000)::TIMESTAMP_MS", "'€' || h",
		"make_timestamptz((h % 1e17::HUGEINT)::BIGINT)", "make_timestamp_ns((h // 4)::BIGINT)", "TIME '00:00' + to_microseconds((h % 86400000000)::BIGINT)",
		"md5(h::VARCHAR)::UUID", "unhex(md5(h::VARCHAR)[:2 * (h % 17)::INT])",
	} {
		few := "(SELECT " + e + " FROM (SELECT hash(i % 5)::HUGEINT AS h))"
		columns = append(columns, e, "if(i % 7 = 3 OR i BETWEEN 1000 AND 1600, NULL, "+e+")", few)
	}
	for i := range columns {
		columns[i] += fmt.Sprintf(" AS c%d", i)
	}
	return fmt.Sprintf("SELECT %s FROM (SELECT i, hash(i)::HUGEINT AS h FROM range(%d) t(i)) ORDER BY i", strings.Join(columns, ", "), rows)
}

func TestWrittenByDuckDB(t *testing.T) {
	db := openDuckDB(t)
	execute(t, db, "CREATE TABLE t AS "+everyType(4500))
	for _, options := range []string{
		"COMPRESSION snappy", "COMPRESSION zstd, PARQUET_VERSION v2", "COMPRESSION gzip, DICTIONARY_SIZE_LIMIT 100000",
		"COMPRESSION brotli, DICTIONARY_SIZE_LIMIT 0", "COMPRESSION lz4_raw", "COMPRESSION uncompressed, PARQUET_VERSION v2, DICTIONARY_SIZE_LIMIT 0",
	} {
		t.Run(options, func(t *testing.T) { wantNoRefusal(t, db, copyTo(t, db, "FROM t", ", ROW_GROUP_SIZE 2048, "+options)) })
	}
	t.Run("wide codes", func(t *testing.T) {
		query := "SELECT hash(i % 66000) AS n, if(i % 11 = 0, NULL, (i % 75000)::VARCHAR) AS s, nullif(i, 70001)::VARCHAR || 'x' AS u FROM range(90000) t(i)"
		wantNoRefusal(t, db, copyTo(t, db, query, ", DICTIONARY_SIZE_LIMIT 70000, STRING_DICTIONARY_PAGE_SIZE_LIMIT 9000000"))
	})
	t.Run("no rows", func(t *testing.T) { wantNoRefusal(t, db, copyTo(t, db, "FROM t LIMIT 0", "")) })
}

// everyEncoding has parquet-go write each physical type in each of its encodings, both required
// and optional, in small pages.
func everyEncoding(t testing.TB, rows int, options ...parquet.WriterOption) string {
	random := rand.New(rand.NewPCG(2, 3))
	small := func() int64 { return random.Int64N(600) - 300 }
	wide := func(size, used int) func() parquet.Value {
		return func() parquet.Value {
			value := little(random.Int64(), random.Int64())[:size]
			copy(value, bytes.Repeat([]byte{-byte(random.IntN(2))}, size-used))
			return parquet.FixedLenByteArrayValue(value)
		}
	}
	integers := []encoding.Encoding{&parquet.DeltaBinaryPacked, &parquet.ByteStreamSplit}
	floats, fixed := integers[1:], []encoding.Encoding{&parquet.DeltaByteArray}
	kinds := []struct {
		node      parquet.Node
		encodings []encoding.Encoding
		value     func() parquet.Value
	}{
		{parquet.Leaf(parquet.BooleanType), []encoding.Encoding{&parquet.RLE}, func() parquet.Value { return parquet.BooleanValue(small() > 200) }},
		{parquet.Int(32), integers, func() parquet.Value { return parquet.Int32Value(int32(random.Uint32())) }},
		{parquet.Uint(32), integers, func() parquet.Value { return parquet.Int32Value(int32(small())) }},
		{parquet.Int(64), integers, func() parquet.Value { return parquet.Int64Value(int64(random.Uint64()) >> random.IntN(64)) }},
		{parquet.TimestampAdjusted(parquet.Millisecond, false), integers, func() parquet.Value { return parquet.Int64Value(small()) }},
		{parquet.Decimal(2, 9, parquet.Int32Type), integers, func() parquet.Value { return parquet.Int32Value(int32(small())) }},
		{parquet.Leaf(parquet.FloatType), floats, func() parquet.Value { return parquet.FloatValue(random.Float32()) }},
		{parquet.Leaf(parquet.DoubleType), floats, func() parquet.Value { return parquet.DoubleValue(random.NormFloat64()) }},
		{parquet.Decimal(2, 11, parquet.FixedLenByteArrayType(5)), fixed, wide(5, 2)},
		{parquet.Decimal(2, 38, parquet.FixedLenByteArrayType(16)), fixed, wide(16, 15)},
		{parquet.String(), []encoding.Encoding{&parquet.DeltaLengthByteArray, &parquet.DeltaByteArray}, func() parquet.Value {
			return parquet.ByteArrayValue([]byte(strings.Repeat("née ", random.IntN(4)) + fmt.Sprint(small())[1:]))
		}},
	}
	schema := parquet.Group{}
	var values []func() parquet.Value
	for _, kind := range kinds {
		for _, e := range append([]encoding.Encoding{&parquet.Plain, &parquet.RLEDictionary}, kind.encodings...) {
			for _, repetition := range []func(parquet.Node) parquet.Node{parquet.Required, parquet.Optional} {
				schema[fmt.Sprintf("c%03d_%v", len(values), e)] = repetition(parquet.Encoded(kind.node, e))
				values = append(values, kind.value)
			}
		}
	}
	var file bytes.Buffer
	w := parquet.NewWriter(&file, append(options, parquet.NewSchema("root", schema), parquet.PageBufferSize(700), parquet.MaxRowsPerRowGroup(1100))...)
	for i := range rows {
		row := make(parquet.Row, len(values))
		for c, value := range values {
			if row[c] = value().Level(0, c%2, c); c%2 == 1 && i < 1900 && (random.IntN(4) == 0 || i/300 == 2) {
				row[c] = parquet.NullValue().Level(0, 0, c)
			}
		}
		if _, err := w.WriteRows([]parquet.Row{row}); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	return save(t, file.Bytes())
}

func TestWrittenByParquetGo(t *testing.T) {
	db := openDuckDB(t)
	for i, codec := range []compress.Codec{&parquet.Uncompressed, &parquet.Snappy, &parquet.Zstd, &parquet.Lz4Raw} {
		version, dictionaryBytes := 1+i%2, int64(i/2*900)
		t.Run(fmt.Sprintf("%v, pages of version %d, dictionary limit %d", codec, version, dictionaryBytes), func(t *testing.T) {
			wantNoRefusal(t, db, everyEncoding(t, 2500, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.DictionaryMaxBytes(dictionaryBytes)))
		})
	}
}

func TestRareForms(t *testing.T) {
	db := openDuckDB(t)
	halves := make([]uint16, 1<<16)
	for i := range halves {
		halves[i] = uint16(i)
	}
	half, fixedText := element(format.FixedLenByteArray), element(format.FixedLenByteArray, deprecated.UTF8)
	half.TypeLength, half.LogicalType.Value, fixedText.TypeLength = thrift.New[int32](2), new(format.Float16Type), thrift.New[int32](2)
	fixedBlob := element(format.FixedLenByteArray)
	fixedBlob.TypeLength = thrift.New[int32](2)
	logicalOnly := element(format.Int32)
	logicalOnly.LogicalType.Value = &format.IntType{BitWidth: 8}
	text := element(format.ByteArray, deprecated.UTF8)
	int96 := slices.Concat(little[int64](1999), little[int32](2440588), little[int64](-1999), little[int32](1), little[int64](5), little[int32](-1))
	ones, long := strings.Repeat("\xFF", 19), strings.Repeat("x", 100_000)
	for name, path := range map[string]string{
		"every FLOAT16":            craft(t, half, one(plainPage(halves...))),
		"INT96":                    craft(t, element(format.Int96), one(page{count: 3, data: int96})),
		"infinite milliseconds":    craft(t, element(format.Int64, deprecated.TimestampMillis), one(plainPage[int64](math.MaxInt64, -math.MaxInt64, -5))),
		"a time in milliseconds":   craft(t, element(format.Int32, deprecated.TimeMillis), one(plainPage[int32](0, 1, 86_399_999))),
		"a blob of fixed length":   craft(t, fixedBlob, one(page{count: 2, data: []byte("\xFF\x00\xC3a")})),
		"a logical type alone":     craft(t, logicalOnly, one(plainPage[int32](-1, 300))),
		"varying decimals":         craft(t, decimal(format.ByteArray, 0, 30), one(arrayPage("", "\x80", "\x00\x80", ones+"\x01", "\x01\x02\x03\x04\x05\x06\x07\x08\x09"))),
		"coded varying decimals":   craft(t, decimal(format.ByteArray, 0, 4), one(dictionaryOf(arrayPage("\xFE", "\x01\x00")), codePage(1, 0, 1))),
		"long decimals":            craft(t, decimal(format.FixedLenByteArray, 20, 9), one(page{count: 1, data: []byte(ones + "\x07")})),
		"a wide decimal in INT32":  craft(t, decimal(format.Int32, 0, 25), one(plainPage[int32](math.MinInt32, 5))),
		"a wide decimal in INT64":  craft(t, decimal(format.Int64, 0, 25), one(plainPage[int64](math.MinInt64, 5))),
		"a long decimal in INT32":  craft(t, decimal(format.Int32, 0, 18), one(plainPage[int32](math.MinInt32, math.MaxInt32))),
		"a short decimal in INT64": craft(t, decimal(format.Int64, 0, 2), one(plainPage[int64](-99, 99))),
		"text of fixed length":     craft(t, fixedText, one(page{count: 2, data: []byte("abé")})),
		"a long page header":       craft(t, text, one(page{count: 1, data: arrayPage(long).data, maximum: []byte(long)}, arrayPage("y"))),
		"an empty dictionary":      craft(t, optional(text), one(dictionaryOf(arrayPage()), withLevels(codePage(), 0, 0))),
		"empty pages and groups":   craft(t, element(format.Int32), one(plainPage[int32]()), one(plainPage[int32](1), plainPage[int32](), plainPage[int32](2))),
		"to and from a dictionary": craft(t, text, one(dictionaryOf(arrayPage("a", "b")), codePage(1, 0), arrayPage("c", "\x00"), codePage(1))),
	} {
		t.Run(name, func(t *testing.T) { wantNoRefusal(t, db, path) })
	}
}

func TestFilesThatDiffer(t *testing.T) {
	db := openDuckDB(t)
	paths := []string{
		copyTo(t, db, "SELECT i AS a, [i] AS l, {x: i, y: i} AS s, 'k' || i % 3 AS b FROM range(3000) t(i)", ", ROW_GROUP_SIZE 2048"),
		copyTo(t, db, "SELECT 'x' AS b, 1::BIGINT AS a, [a] AS l, {x: a, y: a} AS s LIMIT 0", ""),
		copyTo(t, db, "SELECT {x: i, y: i} AS s, NULL::VARCHAR AS B, [i] AS l, -i AS A, 1 AS extra FROM range(500) t(i)", ""),
	}
	table := mustOpen(t, paths...)
	if refused := compare(t, db, table); len(refused) != 2 {
		t.Errorf("refused %v, want only l and s", refused)
	}
	if got, want := table.RowGroups(), []RowGroup{{0, 2048}, {2048, 952}, {3000, 500}}; !slices.Equal(got, want) {
		t.Errorf("row groups are %v, want %v", got, want)
	}
	var files []string
	for _, f := range table.Files()[1:] {
		files = append(files, fmt.Sprintln(f.Path, f.First, f.Rows, f.Columns, f.Doubtful))
	}
	if got, want := files, []string{paths[1] + " 3000 0 [b a l s] false\n", paths[2] + " 3000 500 [s B l A extra] false\n"}; !slices.Equal(got, want) {
		t.Errorf("files are %s, want %s", got, want)
	}
	t.Run("in physical form", func(t *testing.T) {
		wantNoRefusal(t, db, craft(t, decimal(format.Int32, 0, 9), one(plainPage[int32](-4))), craft(t, decimal(format.ByteArray, 0, 9), one(arrayPage("\x05"))))
	})
}
