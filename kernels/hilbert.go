package kernels

import "fmt"

// HilbertKeys is the entry point of HilbertSource.
const HilbertKeys = "hilbert_keys"

// HilbertSource returns the translation unit that computes rank-Hilbert keys from some columns.
// Its Args are a HilbertAxis for each, and then the bits of a rank.
func HilbertSource(target Target, axes int) string {
	return prelude(target) + fmt.Sprintf("constexpr int kAxes = %d;\n", axes) + join(target, "hilbert.h")
}

// AxisKind mirrors Kind in hilbert.h.
type AxisKind uint64

// The kinds of value that can be ranked.
const (
	SignedAxis AxisKind = iota
	UnsignedAxis
	FloatAxis
	WordsAxis
)

// HilbertAxis mirrors Axis in hilbert.h.
type HilbertAxis struct {
	Values, Valid, Skip         uint64
	Kind                        AxisKind
	Width, Bounds, Count, Ranks uint64
	Guides, Least, Shift, Steps uint64
}

// HilbertGuides is kGuides in hilbert.h.
const HilbertGuides = 4096

// HilbertFrame mirrors Frame in hilbert.h.
type HilbertFrame struct{ Rows, Keys uint64 }
