package source

import (
	"encoding/binary"
	"math"

	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
)

// conversion turns stored values into DuckDB's, filling dst. Timestamps take eight bytes there,
// and floats four.
type conversion func(dst, src []byte) error

// fromMillis keeps the infinities, which DuckDB writes as the same integers in every unit.
func fromMillis(dst, src []byte) error {
	const perMilli = 1000
	out := buffer.As[int64](dst)
	for i := range out {
		switch v := int64(binary.LittleEndian.Uint64(src[8*i:])); {
		case math.MinInt64/perMilli <= v && v <= math.MaxInt64/perMilli:
			out[i] = v * perMilli
		case v == math.MaxInt64 || v == -math.MaxInt64:
			out[i] = v
		default:
			return errOutsideType
		}
	}
	return nil
}

// fromInt96 reads nanoseconds of the day and a Julian day. Like DuckDB it truncates the
// nanoseconds and lets the sum wrap, which undoes the overflow in Spark's writer.
func fromInt96(dst, src []byte) error {
	const epoch, microsPerDay = 2440588, 86_400_000_000
	out := buffer.As[int64](dst)
	for i := range out {
		nanos, day := int64(binary.LittleEndian.Uint64(src[12*i:])), binary.LittleEndian.Uint32(src[12*i+8:])
		out[i] = (int64(day)-epoch)*microsPerDay + nanos/1000
	}
	return nil
}

func fromFloat16(dst, src []byte) error {
	out := buffer.As[uint32](dst)
	for i := range out {
		half := uint32(binary.LittleEndian.Uint16(src[2*i:]))
		magnitude := half & 0x7FFF << 13
		if half&0x7C00 == 0x7C00 {
			magnitude |= 0xFF << 23 // an infinity or a NaN
		} else {
			// Scaling corrects the exponent's bias, for subnormal numbers too.
			magnitude = math.Float32bits(math.Float32frombits(magnitude) * 0x1p112)
		}
		out[i] = half>>15<<31 | magnitude
	}
	return nil
}

// flipSign turns UUIDs into the big-endian integers that DuckDB holds them as.
func flipSign(dst, src []byte) error {
	copy(dst, src)
	for i := 0; i < len(dst); i += 16 {
		dst[i] ^= 0x80
	}
	return nil
}

// fromUUID makes those integers little-endian too.
func fromUUID(dst, src []byte) error {
	for i := 0; i < len(dst); i += 16 {
		binary.LittleEndian.PutUint64(dst[i:], binary.BigEndian.Uint64(src[i+8:]))
		binary.LittleEndian.PutUint64(dst[i+8:], binary.BigEndian.Uint64(src[i:])^1<<63)
	}
	return nil
}

// resize copies a big-endian two's complement integer to another length, if it fits.
func resize(dst, src []byte) error {
	var sign byte
	if len(src) > 0 && src[0] >= 0x80 {
		sign = 0xFF
	}
	for ; len(src) > len(dst); src = src[1:] {
		if src[0] != sign || (src[1]^sign) >= 0x80 {
			return errOutsideType
		}
	}
	padding := len(dst) - len(src)
	for i := range padding {
		dst[i] = sign
	}
	copy(dst[padding:], src)
	return nil
}
