package cli

import "github.com/ducksplit/ducksplit/internal/each"

// ballast puts off the first collections, of which a small heap would have several in its first query. It is never
// touched, so it takes no memory.
var ballast []byte //nolint:unused // only the collector looks at it

// tuneRuntime suits Go's runtime to a process that is all ducksplit's.
func tuneRuntime() {
	each.AddSpareProcessor()
	ballast = make([]byte, 32<<20)
}
