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
