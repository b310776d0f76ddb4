//go:build linux && !duckdb_use_lib

package intercept

// #cgo LDFLAGS: -Wl,--wrap=pread
// #include <stddef.h>
// #include <stdint.h>
// void ducksplit_intercept(void);
import "C"

import (
	"errors"
	"io"
	"unsafe"

	"github.com/ducksplit/ducksplit/internal/sparsefile"
)

// Start has DuckDB read the contents of sparse files from now on.
func Start() {
	C.ducksplit_intercept()
	sparsefile.Intercepted()
}

// ducksplitReadSparse returns the number of bytes that it has read, or -1.
//
//export ducksplitReadSparse
func ducksplitReadSparse(mark, buffer unsafe.Pointer, size C.size_t, offset C.int64_t) C.int64_t {
	n, err := sparsefile.Find(*(*sparsefile.Mark)(mark)).ReadAt(unsafe.Slice((*byte)(buffer), size), int64(offset))
	if err != nil && !errors.Is(err, io.EOF) {
		return -1
	}
	return C.int64_t(n)
}
