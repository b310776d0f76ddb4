package cluster

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"sync"
)

const magic = "PAR1"

// The fields of Parquet's FileMetaData.
const schemaField, rowsField, rowGroupsField = 2, 3, 4

// joiner makes one Parquet file of several with the same schema. Their pages and Bloom filters are
// copied as they are, and the offsets in their footers are moved.
type joiner struct {
	mu sync.Mutex
	// waiting has the parts that have come before their turn. busy says that a caller is appending.
	waiting map[int]groupFile
	next    int
	busy    bool

	to   *os.File
	size int64
	// model is the first part's footer.
	model, schema []byte
	// rowGroups has those of all the parts, encoded.
	rowGroups   []byte
	count, rows int64
}

func newJoiner(to *os.File) *joiner { return &joiner{to: to, waiting: map[int]groupFile{}} }

// backlog returns the number of parts that wait for their turn.
func (j *joiner) backlog() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return len(j.waiting)
}

// add takes over the part with a number. It is safe for concurrent use, and waits for no other call.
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

// discard drops the parts whose turn has not come, once no add is under way.
func (j *joiner) discard() {
	for _, p := range j.waiting {
		p.discard()
	}
}

func (j *joiner) append(part *os.File) error {
	footer, end, err := readFooter(part)
	if err != nil {
		return err
	}
	// Only the first part keeps its opening magic.
	start := min(j.size, int64(len(magic)))
	if err := j.note(footer, j.size-start); err != nil {
		return fmt.Errorf("join the row groups of %s: %w", j.to.Name(), err)
	}
	if err := copyRange(j.to, part, start, end); err != nil {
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

// note takes in the footer of a part whose bytes move on by shift.
func (j *joiner) note(footer []byte, shift int64) error {
	t := &transcriber{in: footer}
	t.fields(func(id int, kind byte) {
		start := len(t.out)
		switch id {
		case rowsField:
			t.integer(func(rows int64) int64 { j.rows += rows; return rows })
		case rowGroupsField:
			t.items(func(byte) {
				start := len(t.out)
				t.rowGroup(shift, j.count)
				j.rowGroups, j.count = append(j.rowGroups, t.out[start:]...), j.count+1
			})
		case schemaField:
			if t.value(kind); j.model == nil {
				j.model, j.schema = footer, bytes.Clone(t.out[start:])
			} else if !bytes.Equal(j.schema, t.out[start:]) {
				t.fail("their schemas differ")
			}
		default:
			t.value(kind)
		}
	})
	return t.err
}

// rowGroup transcribes a RowGroup. The numbers are those of the fields in parquet.thrift.
func (t *transcriber) rowGroup(shift, ordinal int64) {
	moved := func(offset int64) int64 { return offset + shift*min(offset, 1) } // zero stands for none
	columnMetaData := func(id int, kind byte) {
		switch id {
		case 9, 10, 11, 14: // of the data, index and dictionary pages, and of the Bloom filter
			t.integer(moved)
		default:
			t.value(kind)
		}
	}
	columnChunk := func(id int, kind byte) {
		switch id {
		case 2, 6: // file_offset, column_index_offset
			t.integer(moved)
		case 3:
			t.fields(columnMetaData)
		case 4:
			t.fail("they have an offset index, which cannot be moved")
		default:
			t.value(kind)
		}
	}
	t.fields(func(id int, kind byte) {
		switch id {
		case 1:
			t.items(func(byte) { t.fields(columnChunk) })
		case 5: // file_offset
			t.integer(moved)
		case 7:
			t.integer(func(int64) int64 { return ordinal })
		default:
			t.value(kind)
		}
	})
}

// finish writes the footer, once all the parts have been added.
func (j *joiner) finish() error {
	t := &transcriber{in: j.model}
	t.fields(func(id int, kind byte) {
		start := len(t.out)
		switch t.value(kind); id {
		case rowsField:
			t.out = binary.AppendVarint(t.out[:start], j.rows)
		case rowGroupsField:
			t.out = append(appendListHeader(t.out[:start], structKind, j.count), j.rowGroups...)
		}
	})
	if t.err != nil {
		return t.err
	}
	_, err := j.to.Write(append(binary.LittleEndian.AppendUint32(t.out, uint32(len(t.out))), magic...))
	return err
}
