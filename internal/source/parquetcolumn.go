package source

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
)

const (
	maxPrecision = 38
	decimalBytes = 16

	// Kinds of DuckDB's that are read only if they are portable.
	nullKind      plan.Kind = `"NULL"`
	timestampTZNS plan.Kind = "TIMESTAMPTZ_NS"
)

// parquetColumn is how one file holds a column. Files may hold the same SQL type in different ways.
type parquetColumn struct {
	*layout.Field
	file    *parquetStore
	sqlType plan.Type
	// size is the bytes of a stored value, or zero for text. Decimals in longer or varying arrays
	// are brought to decimalBytes.
	size    int
	form    decode.Form
	convert conversion
	// slices are taken of its text.
	slices []plan.Slice
	// member says that it lies within a struct. Writers differ in what they then count as NULL.
	member bool
}

// physicalKinds gives the type of a column with no annotation, and the size of its values.
var physicalKinds = map[format.Type]struct {
	kind plan.Kind
	size int
}{
	format.Boolean: {plan.Boolean, 1}, format.Int32: {plan.Int32, 4}, format.Int64: {plan.Int64, 8},
	format.Int96: {plan.Timestamp, 12}, format.Float: {plan.Float, 4}, format.Double: {plan.Double, 8},
	format.ByteArray: {plan.Blob, 0}, format.FixedLenByteArray: {plan.Blob, 0},
}

// convertedKinds gives the type for each annotation that needs one physical type.
var convertedKinds = map[deprecated.ConvertedType]struct {
	kind     plan.Kind
	physical format.Type
}{
	deprecated.Int8: {plan.Int8, format.Int32}, deprecated.Uint8: {plan.Uint8, format.Int32},
	deprecated.Int16: {plan.Int16, format.Int32}, deprecated.Uint16: {plan.Uint16, format.Int32},
	deprecated.Int32: {plan.Int32, format.Int32}, deprecated.Uint32: {plan.Uint32, format.Int32},
	deprecated.Int64: {plan.Int64, format.Int64}, deprecated.Uint64: {plan.Uint64, format.Int64},
	deprecated.Date:            {plan.Date, format.Int32},
	deprecated.TimestampMillis: {plan.Timestamp, format.Int64},
	deprecated.TimestampMicros: {plan.Timestamp, format.Int64},
	deprecated.TimeMillis:      {plan.Time, format.Int32},
	deprecated.TimeMicros:      {plan.Time, format.Int64},
	deprecated.Json:            {"JSON", format.ByteArray},
	deprecated.Interval:        {"INTERVAL", format.FixedLenByteArray},
}

type clock struct {
	annotation layout.Annotation
	nanos, utc bool
}

var clockKinds = map[clock]plan.Kind{
	{layout.Timestamp, false, false}: plan.Timestamp, {layout.Timestamp, false, true}: plan.TimestampTZ,
	{layout.Timestamp, true, false}: plan.TimestampNS, {layout.Timestamp, true, true}: timestampTZNS,
	{layout.Time, false, false}: plan.Time, {layout.Time, false, true}: "TIME WITH TIME ZONE",
	{layout.Time, true, false}: "TIME_NS", {layout.Time, true, true}: "TIME WITH TIME ZONE",
}

// newParquetColumn gives a field the type that DuckDB does. DuckDB heeds only a few logical types, and
// otherwise goes by the older converted type, even where that is absent.
func newParquetColumn(f *layout.Field) (parquetColumn, error) {
	physical, known := physicalKinds[f.Physical]
	fixed := f.Physical == format.FixedLenByteArray
	if !known || fixed && f.Length <= 0 {
		return parquetColumn{}, unsupported("its physical type is not valid")
	}
	s := parquetColumn{Field: f, size: physical.size}
	kind, millis := physical.kind, false
	switch converted := convertedKinds[f.Converted]; {
	case f.Annotation == layout.Unknown:
		kind = nullKind
	case f.Annotation == layout.UUID && fixed:
		if f.Length != 16 {
			return parquetColumn{}, unsupported("it is a UUID of %d bytes", f.Length)
		}
		kind, s.size, s.convert, s.form = plan.UUID, 16, flipSign, decode.BigEndian
	case f.Annotation == layout.Float16 && fixed && f.Length == 2:
		kind, s.size, s.convert = plan.Float, 2, fromFloat16
	case f.Annotation == layout.Time || f.Annotation == layout.Timestamp:
		kind, millis = clockKinds[clock{f.Annotation, f.Unit == layout.Nanos, f.UTC}], f.Unit == layout.Millis
		want := format.Int64
		if f.Annotation == layout.Time && millis {
			want = format.Int32
		}
		if f.Physical != want || f.Unit < layout.Millis || f.Unit > layout.Nanos {
			return parquetColumn{}, unsupported("it is a %s stored as %v in unit %d", kind, f.Physical, f.Unit)
		}
	case f.Converted == layout.Absent:
		if f.Physical == format.Int96 {
			s.convert = fromInt96
		}
	case f.Converted == deprecated.Decimal:
		return decimalColumn(s)
	case (f.Converted == deprecated.UTF8 || f.Converted == deprecated.Enum) && s.arrays():
		kind = plan.Varchar
	case converted.kind != "" && converted.physical == f.Physical:
		kind, millis = converted.kind, f.Converted == deprecated.TimestampMillis || f.Converted == deprecated.TimeMillis
	default:
		return parquetColumn{}, unsupported("it has converted type %d on %v", f.Converted, f.Physical)
	}
	if s.sqlType.Kind = kind; !s.sqlType.Portable() {
		return parquetColumn{}, unsupported("its type is %s", kind)
	}
	if millis && kind == plan.Time {
		s.convert = toMicros(4, arrow.Millisecond)
	} else if millis {
		s.convert = fromMillis
	}
	if s.sqlType.Unsigned() {
		s.form = decode.Unsigned
	}
	return s, nil
}

func decimalColumn(s parquetColumn) (parquetColumn, error) {
	if s.Precision < 1 || s.Precision > maxPrecision || s.Scale < 0 || s.Scale > s.Precision {
		return parquetColumn{}, unsupported("it is a decimal with precision %d and scale %d", s.Precision, s.Scale)
	}
	s.sqlType = plan.Type{Kind: plan.Decimal, Precision: s.Precision, Scale: s.Scale}
	switch {
	case s.arrays():
		if s.form, s.size = decode.BigEndian, s.arrayLength(); s.size == 0 || s.size > decimalBytes {
			s.size = decimalBytes
		}
	case s.Physical != format.Int32 && s.Physical != format.Int64:
		return parquetColumn{}, unsupported("it is a decimal stored as %v", s.Physical)
	}
	return s, nil
}

func (s *parquetColumn) dataType() plan.Type { return s.sqlType }

// widensTo reports whether the column's values are the same integers in a type that holds them all.
func (s *parquetColumn) widensTo(t plan.Type) bool {
	own := s.sqlType
	return own.Exact() && own.Numeric() && own.Kind != plan.Boolean && t.Exact() && t.Numeric() && own.Scale == t.Scale && own.Bounds().Fits(t)
}

func (s *parquetColumn) arrays() bool {
	return s.Physical == format.ByteArray || s.Physical == format.FixedLenByteArray
}

// arrayLength returns the length of every byte array, or zero.
func (s *parquetColumn) arrayLength() int {
	if s.Physical == format.FixedLenByteArray {
		return s.Length
	}
	return 0
}

// readable checks what the footer says of a chunk's pages.
func (s *parquetColumn) readable(c *layout.Chunk) error {
	switch {
	case c.Elsewhere:
		return unsupported("its pages are in another file")
	case !layout.Expands(c.Codec):
		return unsupported("it is compressed with codec %d (%v)", c.Codec, c.Codec)
	case c.Encodings>>(format.ByteStreamSplit+1) != 0:
		return unsupported("it has an encoding newer than %v", format.ByteStreamSplit)
	case c.Encodings&(1<<format.ByteStreamSplit) != 0 && s.arrays():
		// DuckDB refuses these, and the answer must not depend on which arm reads a row.
		return unsupported("it has byte arrays in encoding %v", format.ByteStreamSplit)
	}
	return nil
}
