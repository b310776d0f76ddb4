// Package parquetjoin makes one Parquet file of several with the same schema. Their pages and Bloom filters are
// copied as they are, and the offsets in their footers are moved. The other metadata is the first file's.
package parquetjoin

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/ducksplit/ducksplit/internal/thrift"
)

const magic = "PAR1"

// The fields of Parquet's FileMetaData.
const schemaField, rowsField, rowGroupsField = 2, 3, 4

// Joiner gathers the footer of a joined file, whose other bytes its caller copies.
type Joiner struct {
	size int64
	// model is the first file's footer.
	model, schema []byte
	// rowGroups has those of all the files, encoded.
	rowGroups   []byte
	count, rows int64
}

// Add takes in the next file, and returns the range of its bytes that is to be appended to the joined one.
func (j *Joiner) Add(file *os.File) (start, end int64, err error) {
	footer, end, err := readFooter(file)
	if err != nil {
		return 0, 0, err
	}
	// Only the first file keeps its opening magic.
	start = min(j.size, int64(len(magic)))
	if err := j.note(footer, j.size-start); err != nil {
		return 0, 0, fmt.Errorf("join the row groups of Parquet files: %w", err)
	}
	j.size += end - start
	return start, end, nil
}

// readFooter returns a file's FileMetaData, and where that starts.
func readFooter(file *os.File) (footer []byte, start int64, err error) {
	var tail [4 + len(magic)]byte
	if start, err = file.Seek(-int64(len(tail)), io.SeekEnd); err == nil {
		_, err = file.ReadAt(tail[:], start)
	}
	if err != nil {
		return nil, 0, err
	}
	size := int64(binary.LittleEndian.Uint32(tail[:]))
	if string(tail[4:]) != magic || size > start {
		return nil, 0, fmt.Errorf("%s is not a whole Parquet file", file.Name())
	}
	footer = make([]byte, size)
	_, err = file.ReadAt(footer, start-size)
	return footer, start - size, err
}

// note takes in the footer of a file whose bytes move on by shift.
func (j *Joiner) note(footer []byte, shift int64) error {
	e := newEditor(footer, j.rowGroups)
	for id := range e.Fields() {
		switch id {
		case rowsField:
			j.rows += e.Integer()
		case rowGroupsField:
			for range e.Items() {
				e.drop()
				e.rowGroup(shift, j.count)
				e.keep()
				j.count++
			}
		case schemaField:
			start := e.Offset()
			if e.Skip(); j.model == nil {
				j.model, j.schema = footer, footer[start:e.Offset()]
			} else if !bytes.Equal(j.schema, footer[start:e.Offset()]) {
				e.Fail(errors.New("their schemas differ"))
			}
		}
	}
	j.rowGroups = e.out
	return e.Err
}

// Footer returns the bytes that end the file, once all its pieces have been added.
func (j *Joiner) Footer() ([]byte, error) {
	e := newEditor(j.model, nil)
	for id := range e.Fields() {
		switch id {
		case rowsField:
			e.change(func(int64) int64 { return j.rows })
		case rowGroupsField:
			e.keep()
			e.Skip()
			e.drop()
			e.out = append(thrift.AppendStructsHeader(e.out, j.count), j.rowGroups...)
		}
	}
	if e.keep(); e.Err != nil {
		return nil, e.Err
	}
	return append(binary.LittleEndian.AppendUint32(e.out, uint32(len(e.out))), magic...), nil
}

// editor copies a footer byte for byte, but for what its caller drops or changes.
type editor struct {
	thrift.Walker
	in, out []byte
	// done is how much of in has been kept or dropped.
	done int
}

func newEditor(in, out []byte) *editor {
	e := &editor{in: in, out: out}
	e.Reset(in)
	return e
}

// keep copies the bytes that have been passed since the last keep or drop, and drop leaves them out.
func (e *editor) keep() { e.out, e.done = append(e.out, e.in[e.done:e.Offset()]...), e.Offset() }
func (e *editor) drop() { e.done = e.Offset() }

// change replaces the integer that comes next.
func (e *editor) change(to func(int64) int64) {
	e.keep()
	e.out = binary.AppendVarint(e.out, to(e.Integer()))
	e.drop()
}

// rowGroup moves the offsets of a RowGroup. The numbers are those of the fields in parquet.thrift.
func (e *editor) rowGroup(shift, ordinal int64) {
	moved := func(offset int64) int64 { return offset + shift*min(offset, 1) } // zero stands for none
	for id := range e.Fields() {
		switch id {
		case 1:
			for range e.Items() {
				e.columnChunk(moved)
			}
		case 5: // file_offset
			e.change(moved)
		case 7:
			e.change(func(int64) int64 { return ordinal })
		}
	}
}

func (e *editor) columnChunk(moved func(int64) int64) {
	for id := range e.Fields() {
		switch id {
		case 2, 6: // file_offset, column_index_offset
			e.change(moved)
		case 3:
			for id := range e.Fields() {
				if id == 9 || id == 10 || id == 11 || id == 14 { // of the data, index and dictionary pages, and of the Bloom filter
					e.change(moved)
				}
			}
		case 4:
			e.Fail(errors.New("they have an offset index, which cannot be moved"))
		}
	}
}
