package diff

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"unsafe"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/columnar"
	"github.com/ducksplit/ducksplit/internal/duck/flat"
)

// Records are dealt into partitions by their hashes, so that equal rows meet in a partition that fits the
// processor's cache. A partition grows by pages.
const pageBytes = 32 << 10

// page is count whole records: in memory, or so many bytes at a place in a file.
type page struct {
	memory      []byte
	file        *os.File
	at          int64
	size, count int
}

// appendTo adds the records to a buffer.
func (p page) appendTo(buffer []byte) ([]byte, error) {
	if p.file == nil {
		return append(buffer, p.memory...), nil
	}
	buffer = slices.Grow(buffer, p.size)[:len(buffer)+p.size]
	_, err := p.file.ReadAt(buffer[len(buffer)-p.size:], p.at)
	return buffer, err
}

type partition []page

func (p partition) bytes() (bytes int) {
	for _, page := range p {
		bytes += page.size
	}
	return bytes
}

// visit shows use each page's records, which last until it returns. It may read them into buffer.
func (p partition) visit(buffer *[]byte, use func(records []byte) error) (err error) {
	for _, page := range p {
		records := page.memory
		if page.file != nil {
			if *buffer, err = page.appendTo((*buffer)[:0]); err != nil {
				return err
			}
			records = *buffer
		}
		if err := use(records); err != nil {
			return err
		}
	}
	return nil
}

// dealer deals records into partitions, for one thread at a time. Full pages stay in the shared arena while it
// lasts, and then go to a temporary file of the dealer's own, since writers of one file take turns.
type dealer struct {
	packer
	shared *arena
	// own has the open pages that the shared arena could not give.
	own     *arena
	open    [partitionCount][]byte
	cursors *[partitionCount]cursor
	full    [partitionCount]partition
	file    *os.File
	end     int64

	// every counts from 0, and buffer serves packOne.
	every  []uint32
	buffer []byte
}

func newDealer(shared *arena, columns []packedColumn) *dealer {
	return &dealer{packer: packer{columns: columns}, shared: shared, cursors: new([partitionCount]cursor)}
}

// filled returns the records of an open page.
func (d *dealer) filled(number int) page {
	c, open := d.cursors[number], d.open[number]
	size := cap(open) - int(c.end-c.at)
	return page{memory: open[:size], size: size, count: c.count}
}

// partition returns one of the partitions, once all is dealt.
func (d *dealer) partition(number int) partition {
	if last := d.filled(number); last.count > 0 {
		return append(slices.Clip(d.full[number]), last)
	}
	return d.full[number]
}

func (d *dealer) close() {
	if d.own != nil {
		d.own.free()
	}
	if d.file != nil {
		_ = d.file.Close() // nothing in it is wanted
		_ = os.Remove(d.file.Name())
	}
}

// dealChunk packs the given rows of a chunk, or all if that is nil. From the column first on, it has
// the hash and then the dealer's columns.
func (d *dealer) dealChunk(chunk duckdb.DataChunk, first int, rows []uint32) error {
	hashes := flat.Integers(chunk, first)
	if rows == nil {
		for row := len(d.every); row < len(hashes); row++ {
			d.every = append(d.every, uint32(row))
		}
		rows = d.every[:len(hashes)]
	}
	for d.bind(chunk, first+1); len(rows) > 0; rows = rows[1:] {
		if rows = d.packAll(d.cursors, hashes, rows); len(rows) == 0 {
			break
		}
		hash := uint64(hashes[rows[0]])
		r, err := d.packOne(&d.buffer, hash, rows[0])
		if err == nil {
			err = d.deal(int(hash%partitionCount), r)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deal adds a record to a partition.
func (d *dealer) deal(number int, r record) error {
	if len(r) > pageBytes {
		if memory := d.shared.take(len(r)); memory != nil {
			d.full[number] = append(d.full[number], page{memory: append(memory, r...), size: len(r), count: 1})
			return nil
		}
		return d.spill(number, page{memory: slices.Clip(r), size: len(r), count: 1})
	}
	c := &d.cursors[number]
	if len(r) > int(c.end-c.at) {
		if err := d.turn(number); err != nil {
			return err
		}
	}
	copy(d.open[number][pageBytes-int(c.end-c.at):pageBytes], r)
	c.at, c.count = c.at+uintptr(len(r)), c.count+1
	return nil
}

// turn gives a partition an empty open page.
func (d *dealer) turn(number int) (err error) {
	// Pages that lay a power of two apart would compete for the same few sets of the cache.
	const stride = pageBytes + 64
	last, next := d.filled(number), d.shared.take(stride)
	switch {
	case last.count > 0 && next != nil:
		d.full[number] = append(d.full[number], last)
	case last.count > 0:
		next, err = d.open[number], d.spill(number, last)
	case next == nil:
		if d.own == nil {
			if d.own, err = newArena(partitionCount * stride); err != nil {
				return err
			}
		}
		next = d.own.take(stride)
	}
	start := uintptr(unsafe.Pointer(unsafe.SliceData(next)))
	d.open[number], d.cursors[number] = next[:0:pageBytes], cursor{at: start, end: start + pageBytes}
	return err
}

func (d *dealer) spill(number int, full page) (err error) {
	if d.file == nil {
		if d.file, err = os.CreateTemp("", "ducksplit-rows-"); err == nil {
			_ = os.Remove(d.file.Name()) // where an open file can be removed, not even a crash leaves it
		}
	}
	// The system is quickest with whole blocks.
	const blockBytes = 4 << 10
	padded := (full.size + blockBytes - 1) &^ (blockBytes - 1)
	if err == nil {
		_, err = d.file.WriteAt(full.memory[:min(padded, cap(full.memory))], d.end)
	}
	if err != nil {
		return fmt.Errorf("set rows aside to compare them: %w; make room there, or set TMPDIR to another folder", err)
	}
	d.full[number] = append(d.full[number], page{file: d.file, at: d.end, size: full.size, count: full.count})
	d.end += int64(padded)
	return nil
}

// arena is memory for pages, which the garbage collector does not move. It is given out once, and
// is safe for concurrent use.
type arena struct {
	memory []byte
	used   atomic.Int64
}

func newArena(size int) (*arena, error) {
	memory, err := columnar.Allocate(size)
	if err != nil {
		return nil, fmt.Errorf("reserve memory to compare rows: %w", err)
	}
	return &arena{memory: memory[:size]}, nil
}

func (a *arena) free() { columnar.Free(a.memory) }

// take returns an empty slice of some capacity, or nil from the first time that there is too little.
func (a *arena) take(size int) []byte {
	end := a.used.Add(int64(size))
	if end > int64(len(a.memory)) {
		return nil
	}
	return a.memory[end-int64(size):][:0:size]
}
