package source

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"sort"
	"strings"
	"sync"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/ipc"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
)

// arrowColumn is the filler of a column of Batches.
type arrowColumn struct {
	arrowType
	batches *Batches
	index   int
	// indexType is that of a dictionary array's indexes, and otherwise zero.
	indexType arrowType
	nested    bool

	// checks has an element for each span. Only the first of a record is used if nested, since the
	// children of a slice are the whole record's.
	checks func() []check
	// summaries has an element for each row group.
	summaries func() ([]summary, error)
	// dictionaries maps the arrow.ArrayData of each dictionary to its *arrowDictionary.
	dictionaries sync.Map
}

// check is work that is done once, and whose error is kept.
type check struct {
	once sync.Once
	err  error
}

func (c *check) do(work func() error) error {
	c.once.Do(func() { c.err = work() })
	return c.err
}

func newArrowColumn(b *Batches, index int, field arrow.Field) *arrowColumn {
	c := &arrowColumn{batches: b, index: index}
	values := field.Type
	extension, _ := field.Metadata.GetValue(ipc.ExtensionTypeKeyName)
	if d, ok := values.(*arrow.DictionaryType); ok {
		values, extension, c.indexType = d.ValueType, "", arrowTypeOf(d.IndexType, "")
	}
	c.arrowType = arrowTypeOf(values, extension)
	_, c.nested = values.(arrow.NestedType)
	c.checks = sync.OnceValue(func() []check { return make([]check, len(b.spans)) })
	c.summaries = sync.OnceValues(c.measure)
	return c
}

func (c *arrowColumn) dataType() plan.Type { return c.sqlType }

func (c *arrowColumn) coded() bool { return c.indexType.size > 0 }

// whole returns the column of the record that holds a span.
func (c *arrowColumn) whole(span int) arrow.ArrayData {
	return c.batches.records[c.batches.spans[span].record].Column(c.index).Data()
}

func (c *arrowColumn) slice(span int) arrow.ArrayData {
	s := c.batches.spans[span]
	return array.NewSliceData(c.whole(span), int64(s.offset), int64(s.offset+s.Rows))
}

// validate checks, once, all in a span that a reader follows: lengths, offsets, indexes and UTF-8.
func (c *arrowColumn) validate(span int) error {
	for c.nested && !c.coded() && c.batches.spans[span].offset > 0 {
		span--
	}
	return c.checks()[span].do(func() error {
		if err := safely(func() error { return c.inspect(span) }); err != nil {
			// The library may quote a whole value that is not text.
			return fmt.Errorf("record batch %d: %.200s", c.batches.spans[span].record, strings.ToValidUTF8(err.Error(), "?"))
		}
		return nil
	})
}

func (c *arrowColumn) inspect(span int) error {
	if c.nested && !c.coded() {
		return validateData(c.whole(span))
	}
	data := c.slice(span)
	defer data.Release()
	if !c.coded() {
		return validateData(data)
	}
	indexType := data.DataType().(*arrow.DictionaryType).IndexType
	indexes := array.NewData(indexType, data.Len(), data.Buffers(), nil, data.NullN(), data.Offset())
	defer indexes.Release()
	if err := validateData(indexes); err != nil {
		return err
	}
	d, err := c.dictionary(span)
	if err != nil {
		return err
	}
	size := c.indexType.size
	stored := data.Buffers()[1].Bytes()[data.Offset()*size:][:data.Len()*size]
	low, high := decode.Extent(stored, size, !c.indexType.sqlType.Unsigned(), validity(make([]byte, data.Len()), data, 0))
	if low != nil && (low.Sign() < 0 || !high.IsInt64() || high.Int64() >= int64(d.data.Len())) {
		return fmt.Errorf("indexes from %v to %v refer to a dictionary of %d", low, high, d.data.Len())
	}
	return nil
}

func validateData(data arrow.ArrayData) error {
	if data.DataType().ID() == arrow.NULL { // it has nothing to follow, and may lack even a bitmap
		return nil
	}
	a := array.MakeFromData(data)
	defer a.Release()
	return array.ValidateFull(a)
}

// safely turns a panic into an error. That is how Arrow's library reports much damage.
func safely(run func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
	}()
	return run()
}

// piece is rows of one array.
type piece struct {
	span        int
	data        arrow.ArrayData
	first, rows int // in data
	at          int // the number of rows in the pieces before it
}

// pieces yields rows of a row group, which measure has validated.
func (c *arrowColumn) pieces(group int, row int64, rows int) iter.Seq[piece] {
	return func(yield func(piece) bool) {
		g, spans := c.batches.groups[group], c.batches.spans
		row := row + g.First
		span := g.from + sort.Search(g.to-g.from, func(i int) bool { return spans[g.from+i].First > row }) - 1
		for at := 0; at < rows; span++ {
			skip := int(row + int64(at) - spans[span].First)
			p := piece{span, c.whole(span), spans[span].offset + skip, min(rows-at, spans[span].Rows-skip), at}
			if !yield(p) {
				return
			}
			at += p.rows
		}
	}
}

func (c *arrowColumn) summarise(g *group, _ bool) (summary, error) {
	summaries, err := c.summaries()
	if err != nil {
		return summary{}, err
	}
	return summaries[g.Ordinal], nil
}

// measure validates the column, and finds its bounds.
func (c *arrowColumn) measure() ([]summary, error) {
	if c.batches.Retain() != nil {
		return nil, errReleased
	}
	defer c.batches.Release()
	summaries := make([]summary, len(c.batches.groups))
	return summaries, each.InParallel(context.Background(), len(summaries), each.Cores(), func(_ context.Context, i int) error {
		reader := &cursor{}
		defer reader.release()
		s := &summaries[i]
		s.empty = true
		for p := range c.pieces(i, 0, int(c.batches.groups[i].Rows)) {
			if err := c.validate(p.span); err != nil {
				return err
			}
			values, size, valid, err := c.read(reader, p, reader.memory.valid.Bytes(p.rows))
			if err != nil {
				return err
			}
			s.Nullable, s.empty = s.Nullable || valid != nil, s.empty && valid != nil && bytes.IndexByte(valid, 1) < 0
			if !c.sqlType.Exact() {
				continue
			}
			if low, high := decode.Extent(values, size, !c.sqlType.Unsigned(), valid); low != nil {
				s.Bounds = s.Union(plan.Bounds{Min: low, Max: high})
			}
		}
		if s.Min != nil && !s.Fits(c.sqlType) {
			return errOutsideType
		}
		return nil
	})
}

// read returns a piece's values as arrowType.values does, but none for text, and its validity, in
// room, as validity does. For a dictionary array it leaves the indexes in the cursor's codes.
func (c *arrowColumn) read(to *cursor, p piece, room []byte) (values []byte, size int, valid []byte, err error) {
	valid = validity(room, p.data, p.first)
	m := &to.memory
	if !c.coded() {
		if !c.sqlType.Textual() {
			values, size, err = c.values(p.data, p.first, p.rows, valid, scratch{&m.stored, &m.converted})
		}
		return values, size, valid, err
	}
	d, err := c.entries(p.span)
	if err != nil {
		return nil, 0, nil, err
	}
	size, width := c.indexType.size, d.width
	codes := m.codes.Bytes(p.rows * width)
	decode.Shift(codes, width, p.data.Buffers()[1].Bytes()[(p.data.Offset()+p.first)*size:][:p.rows*size], size, 0, valid)
	if d.valid != nil {
		if valid == nil {
			valid = room
			fill(valid, 1)
		}
		for i := range valid {
			valid[i] &= d.valid[codeAt(codes, width, i)]
		}
	}
	if !c.sqlType.Textual() {
		values = m.converted.Bytes(p.rows * d.size)
		decode.LookUp(values, d.table, d.size, codes, width)
	}
	return values, d.size, valid, nil
}

func (c *arrowColumn) fill(to *cursor, g *group, row int64, rows int) (Column, error) {
	s := &to.shape
	known, err := c.summarise(g, true)
	switch {
	case err != nil:
		return Column{}, err
	case known.Nullable && !s.Nullable:
		return Column{}, errNull
	case known.Min != nil && !s.contains(known.Min, known.Max):
		return Column{}, errOutsideShape
	}
	column := s.column()
	column.Data = to.memory.data.Bytes(rows * s.Width)
	room := to.memory.valid.Bytes(rows)
	if s.Nullable {
		column.Valid = room
	}
	for p := range c.pieces(g.Ordinal, row, rows) {
		values, size, valid, err := c.read(to, p, room[p.at:][:p.rows])
		if err != nil {
			return Column{}, err
		}
		if valid == nil && s.Nullable {
			fill(room[p.at:][:p.rows], 1)
		}
		switch {
		case to.text:
			if err := c.fillText(to, &column, p, valid, rows); err != nil {
				return Column{}, err
			}
		case p.rows == rows && valid == nil && size == s.Width && !s.Narrow && usable(values, size):
			column.Data = values
		default:
			decode.Shift(column.Data[p.at*s.Width:], s.Width, values, size, s.Base, valid)
		}
	}
	return column, nil
}

// usable reports whether a caller's memory is as a Column's must be: aligned, and with the slack
// that loops may read.
func usable(b []byte, size int) bool {
	return cap(b)-len(b) >= buffer.Slack && uintptr(unsafe.Pointer(unsafe.SliceData(b)))%uintptr(min(size, 8)) == 0
}
