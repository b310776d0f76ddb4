package plan

import (
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"
)

// Value is a constant. Its type says which field holds it.
type Value struct {
	Null  bool
	Int   *big.Int // exact types
	Float float64  // FLOAT and DOUBLE
	Text  string   // VARCHAR and BLOB
	Span  Span     // INTERVAL
}

// Span is an INTERVAL, whose three fields are added to a time in this order.
type Span struct{ Months, Days, Micros int64 }

func (v Value) same(other Value) bool {
	if (v.Int == nil) != (other.Int == nil) || v.Int != nil && v.Int.Cmp(other.Int) != 0 {
		return false
	}
	return v.Null == other.Null && v.Text == other.Text && v.Span == other.Span &&
		math.Float64bits(v.Float) == math.Float64bits(other.Float)
}

// Format spells a value that is not NULL as text that DuckDB casts back to it, except that a date
// or a timestamp outside the years 1 to 9999 is only for people to read.
func (v Value) Format(t Type) string {
	const moment = "2006-01-02 15:04:05.999999999"
	switch {
	case t.Floating():
		return strconv.FormatFloat(v.Float, 'g', -1, 8*t.Size())
	case t.Numeric():
		return new(big.Rat).SetFrac(v.Int, Pow10(t.Scale)).FloatString(t.Scale)
	case t.Kind == Interval:
		return fmt.Sprintf("%d months %d days %d microseconds", v.Span.Months, v.Span.Days, v.Span.Micros)
	case t.Kind == Blob:
		var text strings.Builder
		for _, b := range []byte(v.Text) {
			fmt.Fprintf(&text, `\x%02X`, b)
		}
		return text.String()
	case t.Kind == UUID:
		least, _ := t.Limits()
		digits := fmt.Sprintf("%032x", new(big.Int).Sub(v.Int, least))
		return strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")
	case !t.Exact():
		return v.Text
	}
	switch n := v.Int.Int64(); {
	case t.Kind == Time:
		return fmt.Sprintf("%02d", n/microsPerHour) + time.UnixMicro(n).UTC().Format(":04:05.999999")
	case n == t.Infinity():
		return "infinity"
	case n == -t.Infinity():
		return "-infinity"
	case t.Kind == Date:
		return time.Unix(n*secondsPerDay, 0).UTC().Format(time.DateOnly)
	case t.Kind == TimestampTZ:
		return time.UnixMicro(n).UTC().Format(moment) + "+00"
	default:
		ticks := ticksPerSecond[t.Kind]
		return time.Unix(n/ticks, n%ticks*(1e9/ticks)).UTC().Format(moment)
	}
}
