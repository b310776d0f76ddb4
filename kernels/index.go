package kernels

import (
	"math"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// IndexShape is what a program must know of the index of a build side, which src/index.h describes.
type IndexShape struct {
	// Hashed says that the directory is indexed by the top DirectoryBits of a key's hash, and not by the key.
	Hashed        bool
	DirectoryBits int
	// NoKey is a key that a direct directory has a bit for, and that is not set.
	NoKey uint64
	// LongestRun is the most rows that have one key, if those must be told apart. Otherwise it is 1.
	LongestRun int64
	// Lanes are packed into a key of KeyWords words.
	Lanes    []Lane
	KeyWords int
	// TextBits holds, for each key that is text, the bits of a slot's number in its table.
	TextBits []int
	// Columns has the shape of each of the join's. That of text has the bounds and the Width of its entries' numbers.
	Columns []source.Shape
}

// Lane is a 64-bit part of one of a join's keys. It is packed as its distance from Base, which is at most Span.
type Lane struct {
	Key         int
	Part        LanePart
	Base, Span  uint64
	Word, Shift int
}

// LanePart says which part of a value a lane has.
type LanePart int

// The parts. Those of a NULL are their bases, but for NullLane.
const (
	// LowLane is an integer's low word, a floating-point number's canonical bits, or the number of a text's entry.
	LowLane LanePart = iota
	HighLane
	// NullLane is 1 for NULL. A key has one only if a NULL can find a partner.
	NullLane
)

// ValueLanes returns the parts in which values of a type can differ.
func ValueLanes(t plan.Type) []LanePart {
	if t.Size() > 8 {
		return []LanePart{LowLane, HighLane}
	}
	return []LanePart{LowLane}
}

// AnyIndex returns a shape that the index of a join's build side might have.
func AnyIndex(join plan.Join) IndexShape {
	shape := IndexShape{Hashed: true, DirectoryBits: 1, LongestRun: 1, KeyWords: max(len(join.Keys), 1), TextBits: make([]int, len(join.Keys))}
	for i := range join.Keys {
		shape.Lanes = append(shape.Lanes, Lane{Key: i, Span: math.MaxUint64, Word: i})
	}
	shape.Columns = each.Of(join.Columns, func(c plan.BuildColumn) source.Shape {
		bounds, width := c.Type.Bounds(), c.Type.Size()
		if c.Type.Textual() {
			bounds, width = plan.Between(0, math.MaxUint8), 1
		}
		return source.Shape{Type: c.Type, Min: bounds.Min, Max: bounds.Max, Width: width}
	})
	return shape
}

// Index holds the addresses of an index's arrays.
type Index struct {
	Directory, Keys, Starts uint64
	// Texts has, for each key that is text, its entries, and as Data their TextSlots.
	Texts   []Column
	Columns []Column
}

// HashWord mirrors hash_word in values.h.
func HashWord(hash, word uint64) uint64 {
	hash = (hash ^ word) * 0x9e3779b97f4a7c15
	return (hash ^ hash>>32) * 0xd6e8feb86659fd93
}

// HashTag mirrors hash_tag in index.h.
func HashTag(hash uint64) uint64 { return 1<<(hash>>8&31) | 1<<(hash>>13&31) | 1<<(hash>>18&31) }
