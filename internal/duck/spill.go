package duck

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/duck/flat"
)

// overflow is the part of some Rows that the budget has had no room for. It follows their Chunks.
type overflow struct {
	// codec is nil until the second chunk comes, so that a small result pays nothing.
	codec *flat.Codec
	// unbounded is set for rows that cannot spill, for their types or for lack of a folder.
	unbounded bool
	// reserved is what the Chunks have of the budget.
	reserved int64
	// file has no name, so that it goes with the process. It is nil until a chunk has spilled.
	file    *os.File
	extents []extent
	// failure says that a chunk has been lost, and makes the rows unreadable.
	failure error
}

// extent is a chunk's place in the file.
type extent struct {
	offset      int64
	bytes, rows int
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Add takes over a chunk as Append does, but within the database's budget: once that is used up, chunks go to a
// temporary file. Such rows are read by Expose, Query, ArrowBatch and WithChunk, which also report any failure here.
func (r *Rows) Add(chunk duckdb.DataChunk) {
	o := &r.overflow
	if o.file == nil && r.holds(chunk) {
		r.Append(chunk)
		return
	}
	defer duckdb.DestroyDataChunk(&chunk)
	if o.failure != nil {
		return
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = o.codec.Encode((*buffer)[:0], chunk)
	at := extent{bytes: len(*buffer), rows: int(duckdb.DataChunkGetSize(chunk))}
	if n := len(o.extents); n > 0 {
		at.offset = o.extents[n-1].offset + int64(o.extents[n-1].bytes)
	}
	if _, err := o.file.WriteAt(*buffer, at.offset); err != nil {
		o.failure = fmt.Errorf("spill rows that do not fit in memory_limit: %w: make room there, or set temp_directory", err)
	}
	o.extents, r.count = append(o.extents, at), r.count+int64(at.rows)
}

// holds reports whether a chunk is to stay in memory, and otherwise opens the file.
func (r *Rows) holds(chunk duckdb.DataChunk) bool {
	o := &r.overflow
	if len(r.Chunks) == 0 || o.unbounded {
		return true
	}
	if o.codec == nil {
		o.codec = flat.NewCodec(r.Types)
	}
	if o.codec != nil {
		if size := o.codec.Size(chunk); r.db.budget.ReserveRows(size) {
			o.reserved += size
			return true
		}
		o.file = r.db.spillFile()
	}
	o.unbounded = o.file == nil
	return o.unbounded
}

// spillFile returns a file where DuckDB itself spills, or nil if there can be none.
func (db *DB) spillFile() *os.File {
	folder := db.setting("temp_directory")
	if folder == "" {
		return nil
	}
	file, err := os.CreateTemp(folder, "ducksplit-")
	if err != nil { // DuckDB makes the folder only when it needs it
		if file, err = os.CreateTemp(filepath.Dir(filepath.Clean(folder)), "ducksplit-"); err != nil {
			return nil
		}
	}
	os.Remove(file.Name())
	return file
}

func (r *Rows) clearOverflow() {
	if r.overflow.reserved > 0 {
		r.db.budget.ReleaseRows(r.overflow.reserved)
	}
	if r.overflow.file != nil {
		r.overflow.file.Close()
	}
	r.overflow = overflow{}
}

// Spilled reports whether some of the rows are in a file.
func (r *Rows) Spilled() bool { return r.overflow.file != nil }

// ChunkCount returns the number of chunks, in memory or not.
func (r *Rows) ChunkCount() int { return len(r.Chunks) + len(r.overflow.extents) }

// chunkRows returns the size of chunk number i.
func (r *Rows) chunkRows(i int) int64 {
	if i < len(r.Chunks) {
		return int64(duckdb.DataChunkGetSize(r.Chunks[i]))
	}
	return int64(r.overflow.extents[i-len(r.Chunks)].rows)
}

// WithChunk lends chunk number i to use. Several goroutines may call it at once.
func (r *Rows) WithChunk(i int, use func(duckdb.DataChunk) error) error {
	o := &r.overflow
	switch {
	case o.failure != nil:
		return o.failure
	case i < len(r.Chunks):
		return use(r.Chunks[i])
	}
	at, buffer := o.extents[i-len(r.Chunks)], buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], at.bytes)[:at.bytes]
	if _, err := o.file.ReadAt(*buffer, at.offset); err != nil {
		return fmt.Errorf("read spilled rows: %w", err)
	}
	chunk := duckdb.CreateDataChunk(r.Types)
	defer duckdb.DestroyDataChunk(&chunk)
	o.codec.Decode(chunk, at.rows, *buffer)
	return use(chunk)
}
