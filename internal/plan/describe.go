package plan

import (
	"cmp"
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
	"unicode"
)

func (q *Query) describe(e *Expr, nested bool) string {
	args := make([]string, len(e.Args))
	for i, arg := range e.Args {
		args[i] = q.describe(arg, true)
	}
	text := strings.Join(args, " "+string(e.Op)+" ")
	switch e.Op {
	case ColumnRef:
		return q.Columns[e.Index].Name
	case Constant:
		return e.Value.describe(e.Type)
	case Cast:
		return args[0] + "::" + e.Type.String()
	case TryCast:
		return fmt.Sprintf("TRY_CAST(%s AS %s)", args[0], e.Type)
	case Call:
		if unicode.IsLetter(rune(e.Name[0])) || len(args) != 2 {
			return fmt.Sprintf("%s(%s)", e.Name, strings.Join(args, ", "))
		}
		text = strings.Join(args, " "+cmp.Or(map[string]string{"~~": "LIKE", "!~~": "NOT LIKE"}[e.Name], e.Name)+" ")
	case Shift:
		text = args[0]
		for i, unit := range []string{"months", "days", "microseconds"} {
			if !e.Args[1+i].zero() {
				text += fmt.Sprintf(" + INTERVAL %s %s", args[1+i], unit)
			}
		}
	case Case, Coalesce, Try:
		return fmt.Sprintf("%s(%s)", e.Op, strings.Join(args, ", "))
	case Negate:
		return "-" + args[0]
	case Not:
		text = "NOT " + args[0]
	case IsNull:
		text = args[0] + " IS NULL"
	case In:
		text = fmt.Sprintf("%s IN (%s)", args[0], strings.Join(args[1:], ", "))
	}
	if nested {
		return "(" + text + ")"
	}
	return text
}

func (v Value) describe(t Type) string {
	switch {
	case v.Null:
		return "NULL"
	case t.Kind == Boolean:
		return strconv.FormatBool(v.Int.Sign() != 0)
	case t.Numeric():
		return v.Format(t)
	}
	return "'" + strings.ReplaceAll(v.Format(t), "'", "''") + "'"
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
		digits := fmt.Sprintf("%032x", least.Sub(v.Int, least))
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
