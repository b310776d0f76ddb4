package kernels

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
