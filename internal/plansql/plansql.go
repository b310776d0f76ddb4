// Package plansql prints the expressions of a plan as SQL that DuckDB binds to the same types and values.
package plansql

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Cast gives an expression a type, unless that has no name.
func Cast(sql string, t plan.Type) string {
	if t.Kind == plan.Null || t.Kind == plan.Compound {
		return sql
	}
	return fmt.Sprintf("CAST(%s AS %s)", sql, t)
}

// builtin calls DuckDB's own function, whatever macros the session has.
func builtin(name string, args ...string) string {
	return fmt.Sprintf("system.main.%s(%s)", sqltext.Name(name), sqltext.Commas(args))
}

// maxCastItems bounds the strings of a list that are cast to VARCHAR. Those give the rest their type, and a
// cast doubles the time that DuckDB takes to parse an item.
const maxCastItems = 64

// Expr prints an expression over a scan of sqltext.Input, so that DuckDB binds it to the same types and
// values again. Every call is cast to its type, because binding operands that are already cast can widen a decimal.
func Expr(e *plan.Expr) string {
	args := each.Of(e.Args, Expr)
	call := func(name string) string { return Cast(builtin(name, args...), e.Type) }
	switch e.Op {
	case plan.ColumnRef:
		return column(e.Ref)
	case plan.Constant:
		return Cast(Literal(e.Value, e.Type), e.Type)
	case plan.Call:
		return call(e.Name)
	case plan.Add, plan.Subtract, plan.Multiply, plan.Divide, plan.Quotient, plan.Remainder:
		return call(string(e.Op))
	case plan.Negate:
		return call("-")
	case plan.Shift:
		interval := builtin("+", builtin("to_months", args[1]), builtin("to_days", args[2]))
		return builtin("+", args[0], builtin("+", interval, builtin("to_microseconds", args[3])))
	case plan.Average:
		unscaled := args[0]
		if e.Args[0].Type.Scale > 0 { // multiplying could overflow
			unscaled = builtin("replace", "CAST("+unscaled+" AS VARCHAR)", "'.'", "''")
		}
		return fmt.Sprintf("finalize(to_aggregate_state({count: CAST(%s AS UBIGINT), value: CAST(coalesce(%s, '0') AS HUGEINT)}, 'avg', [%s]))",
			args[1], unscaled, sqltext.Text(e.Args[2].Type.String()))
	case plan.Bucket:
		return builtin("time_bucket", builtin("to_microseconds", args[1]), args[0])
	case plan.Pile:
		return call("%")
	case plan.Sketch:
		hash := builtin("hash", args[0])
		rest := builtin("|", builtin(">>", hash, "CAST(10 AS UBIGINT)"), "CAST(18014398509481984 AS UBIGINT)")
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN CAST(%s %% 1024 AS BIGINT) * 64 + %s END", args[0], hash, builtin("bit_count", builtin("xor", rest, rest+" - CAST(1 AS UBIGINT)")))
	case plan.Magnitude:
		bits := builtin(">>", Cast("CAST("+builtin("abs", args[0])+" AS BIT)", e.Type), args[1])
		return fmt.Sprintf("(least(greatest(%s - %s, 0), %s) * CASE WHEN %s < 0 THEN -1 WHEN %[4]s >= 0 THEN 1 END)", bits, args[2], args[3], args[0])
	case plan.Over:
		return Cast(e.Fill(args), e.Type)
	case plan.Elapsed:
		return builtin("epoch_us", builtin("-", args...))
	case plan.Cast, plan.TryCast:
		return fmt.Sprintf("%s(%s AS %s)", e.Op, args[0], e.Type)
	case plan.Not:
		return "(NOT " + args[0] + ")"
	case plan.IsNull:
		return "(" + args[0] + " IS NULL)"
	case plan.In:
		for i, item := range e.Args {
			if i >= maxCastItems && item.Op == plan.Constant && item.Type.Kind == plan.Varchar {
				args[i] = Literal(item.Value, item.Type)
			}
		}
		return fmt.Sprintf("(%s IN (%s))", args[0], sqltext.Commas(args[1:]))
	case plan.Coalesce, plan.Try:
		return string(e.Op) + "(" + sqltext.Commas(args) + ")"
	case plan.Case:
		var sql strings.Builder
		for ; len(args) > 1; args = args[2:] {
			fmt.Fprintf(&sql, "WHEN %s THEN %s ", args[0], args[1])
		}
		return fmt.Sprintf("CASE %sELSE %s END", sql.String(), args[0])
	}
	return "(" + strings.Join(args, " "+string(e.Op)+" ") + ")"
}

// JoinedName names a column of a join's build side.
func JoinedName(join, column int) string {
	return fmt.Sprintf("j%d_%s", join, sqltext.ColumnName(column))
}

// MarkName names the column that is not NULL where a plan.Mark has found a partner.
func MarkName(join int) string { return fmt.Sprintf("j%d_marked", join) }

func column(ref plan.Ref) string {
	switch ref.From {
	case plan.FromJoins:
		return JoinedName(ref.Join, ref.Column)
	case plan.FromMarks:
		return "(" + MarkName(ref.Join) + " IS NOT NULL)"
	}
	return sqltext.InputName(ref.Column)
}

// fromEpoch holds the SQL that makes a finite date or timestamp of its integer, whatever the
// connection's time zone and calendar.
var fromEpoch = map[plan.Kind]string{
	plan.Date:        "DATE '1970-01-01' + CAST('%d' AS INTEGER)",
	plan.Timestamp:   "system.main.make_timestamp(CAST('%d' AS BIGINT))",
	plan.TimestampTZ: "system.main.make_timestamptz(CAST('%d' AS BIGINT))",
	plan.TimestampS:  "system.main.make_timestamp_ms(CAST('%d000' AS BIGINT))",
	plan.TimestampMS: "system.main.make_timestamp_ms(CAST('%d' AS BIGINT))",
	plan.TimestampNS: "system.main.make_timestamp_ns(CAST('%d' AS BIGINT))",
}

// Literal prints a value that is yet to be cast to its type.
func Literal(v plan.Value, t plan.Type) string {
	switch {
	case v.Null:
		return "NULL"
	case fromEpoch[t.Kind] != "" && v.Int.CmpAbs(big.NewInt(t.Infinity())) != 0:
		return fmt.Sprintf(fromEpoch[t.Kind], v.Int)
	}
	return sqltext.Text(v.Format(t))
}

// Where prints a WHERE clause, or nothing if there is no conjunct.
func Where(conjuncts []*plan.Expr) string {
	if len(conjuncts) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(each.Of(conjuncts, Expr), " AND ")
}

// OrderBy prints ORDER BY, with further terms that break its ties.
func OrderBy(keys []plan.SortKey, tieBreaks ...string) string {
	terms := each.Of(keys, func(key plan.SortKey) string { return Cast(Expr(key.Expr), key.Expr.Type) + key.Direction() })
	for _, term := range tieBreaks {
		terms = append(terms, term+" ASC NULLS LAST")
	}
	if len(terms) == 0 {
		return ""
	}
	return " ORDER BY " + sqltext.Commas(terms)
}

// Try returns a struct with an expression's result, which is NULL where the expression fails. It
// needs an input. The CASE keeps DuckDB from lifting a repeated subexpression out of the TRY.
func Try(sql string) string {
	return fmt.Sprintf("CASE WHEN %[1]s IS DISTINCT FROM %[1]s THEN NULL ELSE TRY({result: %s}) END", sqltext.InputName(0), sql)
}

// HideStatistics hides a column's statistics from DuckDB's optimiser. False ones would have it skip
// rows, count NULLs as values, and even return bytes that were never written.
func HideStatistics(column string) string { return "TRY(" + column + ")" }
