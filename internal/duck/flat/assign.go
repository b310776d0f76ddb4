package flat

/*
#include <stdint.h>

void duckdb_unsafe_vector_assign_string_element_len(void *vector, uint64_t index, const char *text, uint64_t size);

typedef struct { uint32_t row, start, size; } long_text;

static void assign_all(void *vector, const char *bytes, const long_text *texts, uint64_t count) {
	for (uint64_t i = 0; i < count; ++i) {
		duckdb_unsafe_vector_assign_string_element_len(vector, texts[i].row, bytes + texts[i].start, texts[i].size);
	}
}
*/
import "C"

import (
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"
)

// LongText is a row's text that does not fit its cell, as a part of some bytes.
type LongText struct{ Row, Start, Size uint32 }

// Assign has DuckDB copy texts into a vector. One call into C for each would take longer than the copies.
func Assign(vector duckdb.Vector, bytes []byte, texts []LongText) {
	if len(texts) > 0 {
		C.assign_all(vector.Ptr, (*C.char)(unsafe.Pointer(&bytes[0])), (*C.long_text)(unsafe.Pointer(&texts[0])), C.uint64_t(len(texts)))
	}
}
