package plan

import (
	"fmt"
	"math/big"
	"strconv"
	"strings"
	"time"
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
	case Case, Coalesce:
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
	case t.Floating():
		return strconv.FormatFloat(v.Float, 'g', -1, 8*t.Size())
	case !t.Exact():
		return "'" + strings.ReplaceAll(v.Text, "'", "''") + "'"
	case t.Kind == Boolean:
		return strconv.FormatBool(v.Int.Sign() != 0)
	case t.Kind == Date:
		return time.Unix(v.Int.Int64()*24*60*60, 0).UTC().Format("'2006-01-02'")
	case t.Kind == Timestamp:
		return time.UnixMicro(v.Int.Int64()).UTC().Format("'2006-01-02 15:04:05.999999'")
	}
	return new(big.Rat).SetFrac(v.Int, Pow10(t.Scale)).FloatString(t.Scale)
}
