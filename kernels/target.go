package kernels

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

// The entry points. Every program has Scan; the comments in src describe them all.
const (
	Scan = "scan"

	Settle       = "settle"
	ExportGroups = "export_groups"
	Absorb       = "absorb"

	Spread     = "spread"
	Histogram  = "histogram"
	Partition  = "partition"
	ExportKeys = "export_keys"
)
