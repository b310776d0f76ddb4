// Package join holds the build sides of joins in the host's memory, and makes the indexes in which kernels find a row's partners.
//
// [Rows] take the result of the query that computes a build side, from either arm. [NewIndex] then lays them out for one
// join, as kernels/src/index.h describes. Neither changes once it is complete, so any number of runs may share them.
package join

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/device/internal/dictionary"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
)

// ErrTooLarge means that a build side does not fit in its part of the memory.
var ErrTooLarge = errors.New("a join's build side does not fit in its part of memory_limit")

// maxRows lets kernels number the rows in 32 bits.
const maxRows = math.MaxInt32

// Rows is a build side. Its calls come in this order: Add and Reset, from any goroutines, then Finish, then the rest.
type Rows struct {
	types []plan.Type
	limit int64
	full  func(error)
	// texts has an entry for each column of text, whose rows are stored as 32-bit codes.
	texts []*texts

	mu      sync.Mutex
	batches []*source.Batch
	extents []extent // by column
	count   int
	bytes   int64
	failure error
}

// NewRows returns no rows, of which only the columns with portable types are kept. Once they take more
// than limit bytes, they call full and keep no more.
func NewRows(types []plan.Type, limit int64, full func(error)) *Rows {
	r := &Rows{types: types, limit: limit, full: full, texts: make([]*texts, len(types)), extents: make([]extent, len(types))}
	for i, t := range types {
		if t.Textual() {
			r.texts[i] = new(texts)
		}
	}
	return r
}

// Add copies a batch whose columns are not narrow.
func (r *Rows) Add(batch *source.Batch) {
	own := &source.Batch{Rows: batch.Rows, Columns: make([]source.Column, len(r.types))}
	extents := make([]extent, len(r.types))
	var size int64
	var err error
	for i, t := range r.types {
		if !t.Portable() || batch.Rows == 0 {
			continue
		}
		from, to := &batch.Columns[i], &own.Columns[i]
		if *to = (source.Column{Type: t, Width: t.Size()}); bytes.IndexByte(from.Valid, 0) >= 0 {
			to.Valid = slices.Clone(from.Valid[:batch.Rows])
		}
		if t.Textual() {
			codes := make([]uint32, batch.Rows)
			to.Data, to.Width, err = view.As[byte](codes), 4, cmp.Or(err, r.texts[i].code(from, codes))
		} else {
			to.Data = aligned(batch.Rows * to.Width)
			copy(to.Data, from.Data)
		}
		extents[i], size = measure(to, batch.Rows), size+int64(len(to.Data)+len(to.Valid))
	}
	r.keep(own, extents, size, err)
}

func (r *Rows) keep(batch *source.Batch, extents []extent, size int64, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.failure != nil || batch.Rows == 0 {
		return
	}
	r.batches, r.count, r.bytes = append(r.batches, batch), r.count+batch.Rows, r.bytes+size
	for i := range extents {
		r.extents[i].add(extents[i])
	}
	if r.Size() > r.limit || r.count > maxRows {
		err = fmt.Errorf("%w, which is %d bytes", ErrTooLarge, r.limit)
	}
	if r.failure = err; err != nil {
		r.batches = nil
		r.full(err)
	}
}

// aligned returns bytes that may be read as words of any size.
func aligned(size int) []byte { return view.As[byte](make([]uint64, size/8+1))[:size] }

// Reset forgets all batches.
func (r *Rows) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.batches, r.count, r.bytes = nil, 0, 0
	clear(r.extents)
	for _, t := range r.texts {
		if t != nil {
			t.forget()
		}
	}
}

// Finish must be called, even if the rows are of no use. It returns the reason why they are incomplete.
func (r *Rows) Finish() error {
	for i, t := range r.texts {
		if t == nil {
			continue
		}
		t.finish()
		r.bytes += int64(4*len(t.offsets) + len(t.bytes))
		for _, batch := range r.batches {
			batch.Columns[i].Offsets, batch.Columns[i].Bytes = t.offsets, t.bytes
		}
	}
	return r.failure
}

// Count returns the number of rows.
func (r *Rows) Count() int64 { return int64(r.count) }

// Size returns the bytes that the rows take.
func (r *Rows) Size() int64 {
	size := r.bytes
	for _, t := range r.texts {
		if t != nil {
			size += t.entries.Size()
		}
	}
	return size
}

// Batches returns the rows, which must not be changed.
func (r *Rows) Batches() []*source.Batch { return r.batches }

// texts numbers the distinct values of a column.
type texts struct {
	entries dictionary.Dictionary
	// offsets and bytes are the entries once they are complete. There is at least one.
	offsets []uint32
	bytes   []byte

	// mu covers the rest. known has 1 + the code, or 0, for each entry of the dictionary that the last batches have had.
	mu         sync.Mutex
	dictionary uint64
	known      []uint32
}

// code gives each row of a column the code of its text. It looks up only the entries that rows use, and those of a
// dictionary only once.
func (t *texts) code(c *source.Column, codes []uint32) error {
	const entriesPerRow = 16
	if c.Dictionary == 0 {
		return t.codeWith(c, codes, make([]uint32, len(c.Offsets)))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dictionary != c.Dictionary {
		// A large dictionary that is still growing is another one in each batch.
		if t.dictionary, t.known = c.Dictionary, nil; len(c.Offsets) > entriesPerRow*len(codes) {
			return t.codeWith(entryPerRow(c, len(codes)), codes, make([]uint32, len(codes)))
		}
	}
	if t.known == nil {
		t.known = make([]uint32, len(c.Offsets))
	}
	return t.codeWith(c, codes, t.known)
}

func entryPerRow(c *source.Column, rows int) *source.Column {
	numbers := make([]uint32, rows)
	own := &source.Column{Data: view.As[byte](numbers), Width: 4, Valid: c.Valid, Offsets: []uint32{0}}
	for row := range numbers {
		numbers[row], own.Bytes = uint32(row), append(own.Bytes, c.Text(row)...)
		own.Offsets = append(own.Offsets, uint32(len(own.Bytes)))
	}
	return own
}

func (t *texts) codeWith(c *source.Column, codes, known []uint32) error {
	fresh := source.Column{Offsets: []uint32{0}}
	var freshEntries []uint32
	for row := range codes {
		entry := c.Entry(row)
		if codes[row] = uint32(entry); known[entry] == 0 && (c.Valid == nil || c.Valid[row] != 0) {
			known[entry], freshEntries = 1, append(freshEntries, uint32(entry))
			fresh.Bytes = append(fresh.Bytes, c.Bytes[c.Offsets[entry]:c.Offsets[entry+1]]...)
			fresh.Offsets = append(fresh.Offsets, uint32(len(fresh.Bytes)))
		}
	}
	freshCodes := make([]uint32, len(freshEntries))
	if err := t.entries.Intern(&fresh, freshCodes); err != nil {
		return err
	}
	for i, entry := range freshEntries {
		known[entry] = freshCodes[i] + 1
	}
	for row, entry := range codes {
		codes[row] = max(known[entry], 1) - 1
	}
	return nil
}

// forget is for when a dictionary's number may come to stand for other entries.
func (t *texts) forget() { t.dictionary, t.known = 0, nil }

func (t *texts) finish() {
	offsets, bytes := t.entries.Entries()
	if t.offsets, t.bytes = slices.Clone(offsets), slices.Clone(bytes); len(offsets) == 1 {
		t.offsets = []uint32{0, 0}
	}
	t.entries.Free()
	t.forget()
}
