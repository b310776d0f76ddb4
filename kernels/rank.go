package kernels

import (
	"cmp"
	"fmt"
	"math"
	"math/big"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// rank computes the sort keys, and returns the skeletons that select rows by them.
func (g *generator) rank(order []plan.SortKey) []string {
	var keys []string
	for i, key := range order {
		v := g.output(key.Expr)
		form, code := "kWord", ""
		switch {
		case key.Expr.Type.Textual():
			form, code = "kText", v.cell()
		case v.ctype == "i128":
			form, code = "kWide", v.cell()
		case key.Expr.Type.Floating():
			code = fmt.Sprintf("{ordered_bits(canonical_bits(%s)), 0, %s}", v.as("f64"), v.isNull())
		default:
			code = fmt.Sprintf("{ordered_integer(%s), 0, %s}", v.code, v.isNull())
		}
		g.put("sort", i, code)
		g.program.ShortKeys = i == 0 && form == "kWord" && v.null == ""
		keys = append(keys, fmt.Sprintf("{SortForm::%s, %t, %t, %t}", form, v.null != "", key.Descending, key.NullsFirst))
	}
	fmt.Fprintf(&g.declarations, "constexpr int kSortKeys = %d;\n", len(keys))
	g.table("SortKey", "sort_of", keys)
	g.members.WriteString("  Cell sort[kSortKeys];\n")
	g.program.Kernels = []string{Scan, Spread, Histogram, Partition, ExportKeys}
	return []string{"ranks.h", "*/ranks"}
}

// cell returns the value as a Cell.
func (v value) cell() string {
	ctype := map[string]string{"Text": "Text", "f32": "f64", "f64": "f64"}[v.ctype]
	return fmt.Sprintf("cell(%s, %s)", v.as(cmp.Or(ctype, "i128")), v.isNull())
}

// Bins is the number of values of the byte by which Histogram counts.
const Bins = 256

// RankStatus mirrors Status in ranks.h.
type RankStatus struct {
	Fault, Chosen, Tied, KeyWords, Ones, Zeros uint64
	Bins                                       [Bins]uint64
}

// RankFrame mirrors Frame in ranks.h.
type RankFrame struct {
	Status, Begin, End, Threshold, Rows, Word, Shift, Bin, Chosen, Tied, Keys, KeyRoom uint64
}

// BestLead returns the least leading word that the sort key of a row can have, given the bounds of
// the query's columns in the whole table and in that row's row group. It mirrors leading_word.
func BestLead(key plan.SortKey, table, group plan.Inputs) uint64 {
	if !key.Expr.Type.Exact() || key.Expr.Bounds(table).Bits() > 64 {
		return 0
	}
	switch bounds := key.Expr.Bounds(group); {
	case bounds.Nullable && key.NullsFirst:
		return 0
	case key.Descending:
		return ^(uint64(bounds.Max.Int64()) ^ signBit)
	default:
		return uint64(bounds.Min.Int64()) ^ signBit
	}
}

// Ordinal returns a BIGINT that is ordered as a number is in SQL, and has the same leading word.
func Ordinal(x float64) *big.Int { return big.NewInt(int64(ordinalBits(x))) }

func ordinalBits(x float64) uint64 {
	bits := math.Float64bits(x)
	switch {
	case x == 0:
		bits = 0
	case math.IsNaN(x):
		bits = 0x7ff8 << 48
	}
	return bits ^ signOf(bits)>>1
}
