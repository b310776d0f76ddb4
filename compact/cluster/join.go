package cluster

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/ducksplit/ducksplit/internal/thrift"
)

const magic = "PAR1"

// The fields of Parquet's FileMetaData.
const schemaField, rowsField, rowGroupsField = 2, 3, 4

// joiner makes one Parquet file of several with the same schema. Their pages and Bloom filters are
// copied as they are, and the offsets in their footers are moved.
type joiner struct {
	mu sync.Mutex
	// waiting has the files that have come before their turn. busy says that a caller is appending.
	waiting map[int]groupFile
	next    int
	busy    bool

	to   *os.File
	size int64
	// model is the first file's footer.
	model, schema []byte
	// rowGroups has those of all the files, encoded.
	rowGroups   []byte
	count, rows int64
}

func newJoiner(to *os.File) *joiner { return &joiner{to: to, waiting: map[int]groupFile{}} }

// backlog returns the number of files that wait for their turn.
func (j *joiner) backlog() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.waiting)
}

// add takes over the file with a number. It is safe for concurrent use, and waits for no other call.
func (j *joiner) add(number int, p groupFile) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.waiting[number] = p; j.busy {
		return nil
	}
	for j.busy = true; j.waiting[j.next].File != nil; j.next++ {
		p := j.waiting[j.next]
		delete(j.waiting, j.next)
		j.mu.Unlock()
		err := j.append(p.File)
		p.discard()
		if j.mu.Lock(); err != nil {
			return err
		}
	}
	j.busy = false
	return nil
}

// discard drops the files whose turn has not come, once no add is under way.
func (j *joiner) discard() {
	for _, p := range j.waiting {
		p.discard()
	}
}

func (j *joiner) append(file *os.File) error {
	footer, end, err := readFooter(file)
	if err != nil {
		return err
	}
	// Only the first file keeps its opening magic.
	start := min(j.size, int64(len(magic)))
	if err := j.note(footer, j.size-start); err != nil {
		return fmt.Errorf("join the row groups of %s: %w", j.to.Name(), err)
	}
	if err := copyRange(j.to, file, start, end); err != nil {
		return err
	}
	startWriteback(j.to, j.size, end-start)
	j.size += end - start
	return nil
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
func (j *joiner) note(footer []byte, shift int64) error {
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

// finish writes the footer, once all the files have been added.
func (j *joiner) finish() error {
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
		return e.Err
	}
	_, err := j.to.Write(append(binary.LittleEndian.AppendUint32(e.out, uint32(len(e.out))), magic...))
	return err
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
