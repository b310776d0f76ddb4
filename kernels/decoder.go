package kernels

import (
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
)

const signBit = 1 << 63

// signOf returns the high word of a 64-bit integer that is widened to 128.
func signOf(low uint64) uint64 { return uint64(int64(low) >> 63) }

// Dictionaries returns the entries that the codes of a column, of a look-up's results or of a build side's column number.
type Dictionaries func(plan.Ref) (offsets []uint32, bytes []byte)

// Decoder turns exported records into partials, a column at a time. It reuses its memory, so a
// batch lasts until the next. One goroutine uses it at a time.
type Decoder struct {
	Dictionary Dictionaries

	words, keys   []uint64
	arena         []byte
	count, stride int
	// vectors holds scratch space, of which the column at hand has taken the first few.
	vectors [][]uint64
	taken   int
	batch   source.Batch
}

// reader fills one column of a partial.
type reader func(*Decoder, *source.Column) error

// Decode reads records, whose picks keep their text in the arena. It fails only for a state
// that has no value, such as a sum that overflows its type.
func (d *Decoder) Decode(l *Layout, words []uint64, arena []byte) (*source.Batch, error) {
	d.words, d.arena, d.stride, d.count = words, arena, l.RecordWords, len(words)/l.RecordWords
	if l.presence {
		d.words = d.expand(words)
		d.stride, d.count = 1, len(d.words)
	}
	d.batch.Rows = d.count
	d.batch.Columns = slices.Grow(d.batch.Columns[:0], len(l.readers))[:len(l.readers)]
	for i, read := range l.readers {
		d.taken = 0
		if err := read(d, &d.batch.Columns[i]); err != nil {
			return nil, err
		}
	}
	return &d.batch, nil
}

// vector returns scratch space for a word of each record.
func (d *Decoder) vector() []uint64 {
	if d.taken == len(d.vectors) {
		d.vectors = append(d.vectors, nil)
	}
	v := slices.Grow(d.vectors[d.taken][:0], d.count)[:d.count]
	d.vectors[d.taken] = v
	d.taken++
	return v
}

// field returns some bits of each record.
func (d *Decoder) field(f field) []uint64 {
	v, mask, shift, at := d.vector(), uint64(math.MaxUint64)>>(64-f.bits), uint(f.shift)&63, f.word
	words, stride := d.words, d.stride
	for i := range v {
		v[i] = words[at] >> shift & mask
		at += stride
	}
	return v
}

// values is a column as words: integers, the bits of DOUBLEs, or the numbers of text entries.
type values struct {
	low []uint64
	// high is nil where low is the whole value, with its sign.
	high []uint64
	// valid is zero for a NULL, or nil if there is none.
	valid []uint64
}

// store puts the values into a column of a type.
func (v values) store(t plan.Type, c *source.Column) {
	rows, width := len(v.low), t.Size()
	if t.Textual() {
		width = 4
	}
	c.Type, c.Width = t, width
	if cap(c.Data) < rows*width {
		c.Data = view.As[byte](make([]uint64, rows*width/8+1))
	}
	c.Data = c.Data[:rows*width]
	if v.valid == nil {
		c.Valid = nil
	} else {
		c.Valid = slices.Grow(c.Valid[:0], rows)[:rows]
		for i, valid := range v.valid {
			if c.Valid[i] = 1; valid == 0 {
				c.Valid[i], v.low[i] = 0, 0
			}
		}
	}
	if t.Kind == plan.Float {
		for i, bits := range v.low {
			v.low[i] = uint64(math.Float32bits(float32(math.Float64frombits(bits))))
		}
	}
	switch width {
	case 1:
		narrow[uint8](c.Data, v.low)
	case 2:
		narrow[uint16](c.Data, v.low)
	case 4:
		narrow[uint32](c.Data, v.low)
	case 8:
		narrow[uint64](c.Data, v.low)
	default:
		to := view.As[[2]uint64](c.Data)
		for i, low := range v.low {
			if to[i] = [2]uint64{low, signOf(low)}; v.high != nil && (v.valid == nil || v.valid[i] != 0) {
				to[i][1] = v.high[i]
			}
		}
	}
}

func narrow[T uint8 | uint16 | uint32 | uint64](data []byte, words []uint64) {
	to := view.As[T](data)[:len(words)]
	for i, word := range words {
		to[i] = T(word)
	}
}

// storeText fills a text column with an entry for each record.
func (d *Decoder) storeText(t plan.Type, c *source.Column, valid []uint64, text func(i int) []byte) {
	entries := d.vector()
	c.Offsets, c.Bytes = append(c.Offsets[:0], 0), c.Bytes[:0]
	for i := range entries {
		if entries[i] = uint64(i); valid == nil || valid[i] != 0 {
			c.Bytes = append(c.Bytes, text(i)...)
		}
		c.Offsets = append(c.Offsets, uint32(len(c.Bytes)))
	}
	values{low: entries, valid: valid}.store(t, c)
}
