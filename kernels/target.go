package kernels

import "sync"

// Target is a kind of processor that has its own skeletons.
type Target string

// The targets.
const (
	CPU  Target = "cpu"
	CUDA Target = "cuda"
)

// BlockThreads is the size of the one-dimensional blocks that every CUDA kernel is launched with.
const BlockThreads = 256

// ThreadRows is the number of rows that a CUDA thread scans at a time.
const ThreadRows = 4

// sharedWords is a block's shared memory for groups. At 32 KiB, two blocks fit on a multiprocessor
// of the smallest supported GPU, and seven on an H100's.
const sharedWords = 4096

// Partitions is the number of partitions into which the host cuts very many groups. Of ten million, one
// then fits the second-level cache.
const Partitions = 1024

// RunHeadWords is kRunHeadWords in partitions.h.
const RunHeadWords = Partitions/2 + 1

// The entry points of a Program. The comments in src describe them.
const (
	Scan     = "scan"
	Tabulate = "tabulate"
	Match    = "match"

	Materialise  = "materialise"
	ExportGroups = "export_groups"
	Absorb       = "absorb"

	CountDistinct = "count_distinct"

	ScanRecords    = "scan_records"
	SortRun        = "sort_run"
	MergePartition = "merge_partition"

	Spread     = "spread"
	Histogram  = "histogram"
	Partition  = "partition"
	ExportKeys = "export_keys"
)

// The entry points of ColumnSource.
const (
	Gather = "gather"
	Unpack = "unpack"
)

// ColumnSource returns the translation unit of the kernels that move a column's values about.
func ColumnSource(target Target) string { return columnSources()[target] }

// columnSources are joined once, since a top-k asks for one for each column that it fetches.
var columnSources = sync.OnceValue(func() map[Target]string {
	sources := map[Target]string{}
	for _, target := range []Target{CPU, CUDA} {
		sources[target] = prelude(target) + join(target, "columns.h")
	}
	return sources
})

// ColumnArgs mirrors Args in columns.h.
type ColumnArgs struct{ Values, Width, To, Count uint64 }

// ColumnFrame mirrors Frame in columns.h.
type ColumnFrame struct{ Rows, Pieces, PieceCount, Bits, Entries, CodeTable, Damaged uint64 }
