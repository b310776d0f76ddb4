package source

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
)

// arrowType is how values of an Arrow type become DuckDB's.
type arrowType struct {
	sqlType plan.Type
	// size is the bytes of a stored value: zero for text and for BOOLEAN, which is bits.
	size int
	// convert is nil if values are stored as DuckDB holds them. Those of NULL rows come as zero.
	convert conversion
}

var arrowKinds = map[arrow.Type]plan.Kind{
	arrow.BOOL: plan.Boolean, arrow.FLOAT32: plan.Float, arrow.FLOAT64: plan.Double, arrow.DATE32: plan.Date,
	arrow.INT8: plan.Int8, arrow.INT16: plan.Int16, arrow.INT32: plan.Int32, arrow.INT64: plan.Int64,
	arrow.UINT8: plan.Uint8, arrow.UINT16: plan.Uint16, arrow.UINT32: plan.Uint32, arrow.UINT64: plan.Uint64,
	arrow.STRING: plan.Varchar, arrow.LARGE_STRING: plan.Varchar, arrow.STRING_VIEW: plan.Varchar,
	arrow.BINARY: plan.Blob, arrow.LARGE_BINARY: plan.Blob, arrow.BINARY_VIEW: plan.Blob, arrow.FIXED_SIZE_BINARY: plan.Blob,
}

var timestampKinds = map[arrow.TimeUnit]plan.Kind{
	arrow.Second: plan.TimestampS, arrow.Millisecond: plan.TimestampMS, arrow.Microsecond: plan.Timestamp, arrow.Nanosecond: plan.TimestampNS,
}

// arrowTypeOf gives a type, or the values of a dictionary, the type that DuckDB does. That is not
// portable if they cannot be read. An extension that DuckDB knows better, such as JSON, is caught
// where a plan meets the table.
func arrowTypeOf(t arrow.DataType, extension string) arrowType {
	of := func(kind plan.Kind, size int, convert conversion) arrowType {
		return arrowType{plan.Type{Kind: kind}, size, convert}
	}
	switch t := t.(type) {
	case arrow.ExtensionType:
		if t.StorageType().ID() == arrow.DICTIONARY {
			return arrowType{}
		}
		return arrowTypeOf(t.StorageType(), t.ExtensionName())
	case *arrow.FixedSizeBinaryType:
		if extension == "arrow.uuid" && t.ByteWidth == 16 {
			return of(plan.UUID, 16, fromUUID)
		}
	case *arrow.Date64Type:
		return of(plan.Date, 8, fromDate64)
	case *arrow.Time32Type:
		return of(plan.Time, 4, toMicros(4, t.Unit))
	case *arrow.Time64Type:
		if t.Unit == arrow.Microsecond {
			return of(plan.Time, 8, nil)
		}
	case *arrow.TimestampType:
		switch {
		case t.TimeZone == "":
			return of(timestampKinds[t.Unit], 8, nil)
		case t.Unit == arrow.Nanosecond:
			return of(timestampTZNS, 8, nil)
		}
		return of(plan.TimestampTZ, 8, toMicros(8, t.Unit))
	case arrow.DecimalType:
		a := arrowType{plan.Type{Kind: plan.Decimal, Precision: int(t.GetPrecision()), Scale: int(t.GetScale())}, t.BitWidth() / 8, nil}
		if p := a.sqlType.Precision; p < 1 || p > maxPrecision || a.sqlType.Scale < 0 || a.sqlType.Scale > p || a.size > 16 || a.size < a.sqlType.Size() {
			return arrowType{}
		}
		return a
	}
	a := of(arrowKinds[t.ID()], 0, nil)
	if t.ID() != arrow.BOOL {
		a.size = a.sqlType.Size()
	}
	return a
}

func fromDate64(dst, src []byte) error {
	const millisPerDay = 86_400_000
	out := buffer.As[int32](dst)
	for i := range out {
		days := int64(binary.LittleEndian.Uint64(src[8*i:])) / millisPerDay
		if out[i] = int32(days); int64(out[i]) != days {
			return errOutsideType
		}
	}
	return nil
}

// toMicros converts integers of a size from a unit that is no finer.
func toMicros(size int, unit arrow.TimeUnit) conversion {
	factor := int64(unit.Multiplier() / arrow.Microsecond.Multiplier())
	if factor <= 1 {
		return nil
	}
	least, greatest := math.MinInt64/factor, math.MaxInt64/factor
	return func(dst, src []byte) error {
		out := buffer.As[int64](dst)
		for i := range out {
			v := int64(int32(binary.LittleEndian.Uint32(src[size*i:])))
			if size == 8 {
				v = int64(binary.LittleEndian.Uint64(src[8*i:]))
			}
			if v < least || v > greatest {
				return errOutsideType
			}
			out[i] = v * factor
		}
		return nil
	}
}

// scratch is the memory in which an array's values are converted.
type scratch struct{ stored, converted *buffer.Buffer }

// values returns rows of a flat array that is not text as little-endian values, and their size,
// which only a decimal may have larger than its type's. They are in place if they can be. NULL
// rows, which valid marks unless it is nil, hold anything.
func (a *arrowType) values(data arrow.ArrayData, first, rows int, valid []byte, s scratch) ([]byte, int, error) {
	stored, first := data.Buffers()[1].Bytes(), first+data.Offset()
	if a.size == 0 {
		values := s.converted.Bytes(rows)
		expandBits(values, stored, first)
		return values, 1, nil
	}
	if stored = stored[first*a.size:][:rows*a.size]; a.convert == nil {
		return stored, a.size, nil
	}
	if valid != nil {
		cleared := s.stored.Bytes(len(stored))
		decode.Shift(cleared, a.size, stored, a.size, 0, valid)
		stored = cleared
	}
	values := s.converted.Bytes(rows * a.sqlType.Size())
	return values, a.sqlType.Size(), a.convert(values, stored)
}

// expandBits sets each byte of dst to a bit, from the first on.
func expandBits(dst, bits []byte, first int) {
	for i := 0; i < len(dst); {
		if at := first + i; at%8 == 0 && len(dst)-i >= 8 {
			// Byte k keeps bit k of its copy, and the addition carries that to the top.
			spread := uint64(bits[at/8]) * 0x0101010101010101 & 0x8040201008040201
			binary.LittleEndian.PutUint64(dst[i:], (spread+0x7F7F7F7F7F7F7F7F)>>7&0x0101010101010101)
			i += 8
		} else {
			dst[i] = bits[at/8] >> (at % 8) & 1
			i++
		}
	}
}

// validity fills dst for rows of an array and returns it, or returns nil if none of them is NULL.
func validity(dst []byte, data arrow.ArrayData, first int) []byte {
	bitmap, first := data.Buffers()[0], first+data.Offset()
	if bitmap == nil || bitmap.Len() == 0 || bitutil.CountSetBits(bitmap.Bytes(), first, len(dst)) == len(dst) {
		return nil
	}
	expandBits(dst, bitmap.Bytes(), first)
	return dst
}
