package kernels

import (
	"fmt"

	"github.com/ducksplit/ducksplit/internal/plan"
)

// sort computes a row's record for a sorted run, as src/runs.h describes it.
func (g *generator) sort(order []plan.SortKey) []string {
	var words []string
	cut := []string{"false"}
	for _, key := range order {
		v := g.output(key.Expr)
		var codes []string
		switch {
		case key.Expr.Type.Textual():
			codes = []string{"text_word(" + v.code + ", 0)", "text_word(" + v.code + ", 1)"}
			cut = append(cut, fmt.Sprintf("(!%s & (%s.size > kSortedBytes))", v.isNull(), v.code))
		case v.ctype == "i128":
			codes = []string{"ordered_integer(i64(" + v.code + " >> 64))", v.as("u64")}
		case v.ctype == "f32": // as a DOUBLE it would have 29 more bits to sort by
			codes = []string{"ordered_bits(u64(canonical_bits(" + v.code + ")) << 32) >> 32"}
		case v.ctype == "f64":
			codes = []string{"ordered_bits(canonical_bits(" + v.code + "))"}
		default:
			codes = []string{"ordered_integer(" + v.code + ")"}
		}
		null := "0"
		if v.null != "" {
			words = append(words, fmt.Sprintf("%s != %t", v.null, key.NullsFirst))
			if bounds := v.bounds; bounds.Min != nil && len(codes) == 1 { // so that NULL does not widen the range
				null = "ordered_integer(" + g.parameter("i64", "base", uint64(bounds.Min.Int64())) + ")"
			}
		}
		for _, code := range codes {
			if v.null != "" {
				code = fmt.Sprintf("%s ? %s : %s", v.null, null, code)
			}
			if code = "(" + code + ")"; key.Descending {
				code = "~" + code
			}
			words = append(words, code)
		}
	}
	words = append(words, "a.first_row + i")
	for i, word := range words {
		g.put("record", i, word)
	}
	fmt.Fprintf(&g.body, "  row.cut = %s;\n", g.combine("bool", "%s | %s", cut))
	fmt.Fprintf(&g.declarations, "constexpr int kSortWords = %d;\n", len(words))
	g.members.WriteString("  u64 record[kSortWords];\n  bool cut;\n")
	g.include("prefixes.h")
	g.program.Kernels, g.program.SortWords = []string{Scan}, len(words)
	return []string{"runs.h"}
}

// RunStatus mirrors Status in runs.h.
type RunStatus struct{ Fault, Records, Cut uint64 }

// RunFrame mirrors Frame in runs.h.
type RunFrame struct{ Status, End, Records uint64 }

// The entry points of RadixSource.
const (
	Extent       = "extent"
	List         = "list"
	PackDigits   = "pack_digits"
	CountDigits  = "count_digits"
	SumCounts    = "sum_counts"
	ScatterDigit = "scatter_digit"
)

// RadixSource returns the translation unit of the radix sort.
func RadixSource(target Target) string { return prelude(target) + join(target, "radix.h", "*/radix") }

// RadixBits is the size of the digits that a target sorts by. It is kDigitBits.
func RadixBits(target Target) int { return map[Target]int{CPU: 11, CUDA: 8}[target] }

// RadixArgs mirrors Args in radix.h.
type RadixArgs struct{ Keys, Order, ToKeys, ToOrder, Count, Tiles, Counts uint64 }

// RadixFrame mirrors Frame in radix.h.
type RadixFrame struct{ Begin, End, Shift, Records, Stride, Base, Extent uint64 }
