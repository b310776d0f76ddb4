package kernels

import (
	"fmt"
	"sync"
)

// The entry points of PageSource, in the order in which they run.
const (
	Measure = "measure"
	Walk    = "walk"
	Link    = "link"
	Resolve = "resolve"
	Decode  = "decode"
)

// TileBytes is how much compressed input a block of threads parses at a time.
const TileBytes = 2048

// PageSource returns the translation unit of the CUDA kernels that decompress and decode Parquet pages.
var PageSource = sync.OnceValue(func() string {
	return prelude(CUDA) + fmt.Sprintf("constexpr u32 kTileBytes = %d;\n", TileBytes) +
		join(CUDA, "pages/bytes.cuh", "pages/expand.cuh", "pages/encodings.cuh", "pages/decode.cuh")
})

// These mirror the structures in pages/bytes.cuh. The constants of source.Codec, source.Encoding and source.Form mirror
// its enumerations.
type (
	// PageStatus is all zeros unless a page is damaged, or has a value outside its column's shape.
	PageStatus struct{ Walked, Linked, Decoded uint64 }
	// PageBlock is Block.
	PageBlock struct{ Codec, In, InSize, Out, OutSize, FirstTile uint64 }
	// Page is Page.
	Page struct {
		Column, At, Size, Encoding  uint64
		LevelBytes, FirstRow        int64
		Count, FirstSlot, FirstText uint64
	}
	// PageColumn is Column.
	PageColumn struct {
		Form, Size, Width    uint64
		Least, Greatest      [2]uint64
		Base, Table, Entries uint64
		Data, Valid, Offsets uint64
	}
	// PageArgs is Args.
	PageArgs struct {
		In, Blocks, Pages, Columns                           uint64
		BlockCount, TileCount, PageCount, OutSize, Rows      uint64
		Status, Exits, Entries, Sources, Out, Ranks, Numbers uint64
	}
)
