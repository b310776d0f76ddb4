// Package thrift walks the values of Thrift's compact protocol, in which Parquet keeps its metadata.
package thrift

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// maxDepth limits the nesting of skipped values. Parquet's own structures nest eight deep.
const maxDepth = 32

// longList, in the place of a list's length, says that the length follows.
const longList = 15

// Walker visits Thrift values in order. It replaces parquet-go's decoding into structs, which
// cannot tell an absent field from a zero one, loses those that it does not know, and recurses without
// limit on damaged bytes. That package's reader of single values takes over twice as long for a footer.
//
// The first error sticks, ends every loop and makes every value zero.
type Walker struct {
	data []byte
	at   int
	Err  error
	next thrift.Type // of the value that comes next; STOP once it has been taken
	// inField says that the next value is a struct's field, where a boolean is part of the type.
	inField bool
}

// Reset starts on some bytes, which begin with a struct.
func (w *Walker) Reset(data []byte) {
	*w = Walker{data: data, next: thrift.STRUCT}
}

// Offset returns the number of bytes that it has passed.
func (w *Walker) Offset() int { return w.at }

// Fail records an error, unless it is nil or there is one already.
func (w *Walker) Fail(err error) {
	if w.Err == nil {
		w.Err = err
	}
}

// take claims the next value, whose type must be in the given range.
func (w *Walker) take(from, to thrift.Type) bool {
	if w.next < from || w.next > to {
		w.mistyped(to)
	}
	w.next = thrift.STOP
	return w.Err == nil
}

func (w *Walker) mistyped(want thrift.Type) {
	w.Fail(fmt.Errorf("a value has Thrift type %d where %d belongs", w.next, want))
}

// read returns the next bytes, or nil if there are too few.
func (w *Walker) read(size uint64) []byte {
	if size > uint64(len(w.data)-w.at) {
		w.Fail(io.ErrUnexpectedEOF)
		return nil
	}
	w.at += int(size)
	return w.data[w.at-int(size) : w.at : w.at]
}

func (w *Walker) byte() byte {
	if w.at == len(w.data) {
		w.Fail(io.ErrUnexpectedEOF)
		return 0
	}
	w.at++
	return w.data[w.at-1]
}

func (w *Walker) unsigned() uint64 {
	v, size := binary.Uvarint(w.data[w.at:])
	if size == 0 {
		w.Fail(io.ErrUnexpectedEOF)
	} else if size < 0 {
		w.Fail(errors.New("an integer has over 64 bits"))
	}
	w.at += max(size, 0)
	return v
}

func (w *Walker) signed() int64 {
	v := w.unsigned()
	return int64(v>>1) ^ -int64(v&1)
}

// list reads what comes before a list's items, each of which has at least a byte.
func (w *Walker) list() (size int, of thrift.Type) {
	head := w.byte()
	count := uint64(head >> 4)
	if count == longList {
		count = w.unsigned()
	}
	if count > uint64(len(w.data)-w.at) {
		w.Fail(io.ErrUnexpectedEOF)
		return 0, thrift.STOP
	}
	return int(count), thrift.Type(head & 0xf)
}

// Fields yields the numbers of a struct's fields, and skips the values that the loop leaves.
func (w *Walker) Fields() iter.Seq[int16] {
	return func(yield func(int16) bool) {
		w.take(thrift.STRUCT, thrift.STRUCT)
		for id := int16(0); w.field(&id) && yield(id); {
			if w.next != thrift.STOP {
				w.skip(0)
			}
		}
	}
}

func (w *Walker) field(id *int16) bool {
	if w.Err != nil {
		return false
	}
	head := w.byte()
	if w.next, w.inField = thrift.Type(head&0xf), true; w.next == thrift.STOP {
		return false
	}
	if *id += int16(head >> 4); head>>4 == 0 {
		*id = int16(w.signed())
	}
	return w.Err == nil
}

// Items yields once for each item of a list, which the loop must take.
func (w *Walker) Items() iter.Seq[int] {
	return func(yield func(int) bool) {
		if !w.take(thrift.LIST, thrift.SET) {
			return
		}
		size, of := w.list()
		for i := 0; i < size && w.item(of) && yield(i); {
			i++
		}
	}
}

func (w *Walker) item(t thrift.Type) bool {
	if t == thrift.STOP {
		w.Fail(errors.New("a list's items have no type"))
	}
	w.next, w.inField = t, false
	return w.Err == nil
}

// Integer takes an integer of 16 to 64 bits.
func (w *Walker) Integer() int64 {
	if !w.take(thrift.I16, thrift.I64) {
		return 0
	}
	return w.signed()
}

// Int32 takes an integer that must fit 32 bits.
func (w *Walker) Int32() int32 {
	v := w.Integer()
	if v != int64(int32(v)) {
		w.Fail(fmt.Errorf("%d is too large for its field", v))
		return 0
	}
	return int32(v)
}

// Boolean takes a boolean that is a struct's field.
func (w *Walker) Boolean() bool {
	v := w.next == thrift.TRUE
	return w.take(thrift.TRUE, thrift.FALSE) && v
}

// Bytes takes a string, which it does not copy.
func (w *Walker) Bytes() []byte {
	if !w.take(thrift.BINARY, thrift.BINARY) {
		return nil
	}
	return w.read(w.unsigned())
}

// Skip passes over the next value, unless it has been taken.
func (w *Walker) Skip() { w.skip(0) }

func (w *Walker) skip(depth int) {
	if depth > maxDepth {
		w.Fail(errors.New("values nest too deeply"))
	}
	if w.Err != nil {
		return
	}
	switch w.next {
	case thrift.STOP:
	case thrift.TRUE, thrift.FALSE:
		if !w.inField {
			w.byte()
		}
	case thrift.I8:
		w.byte()
	case thrift.I16, thrift.I32, thrift.I64:
		w.unsigned()
	case thrift.DOUBLE:
		w.read(8)
	case thrift.BINARY:
		w.Bytes()
	case thrift.LIST, thrift.SET:
		for size, of := w.list(); size > 0 && w.item(of); size-- {
			w.skip(depth + 1)
		}
	case thrift.STRUCT:
		for id := int16(0); w.field(&id); {
			w.skip(depth + 1)
		}
	default:
		w.Fail(fmt.Errorf("a value has Thrift type %d, which Parquet does not use", w.next))
	}
	w.next = thrift.STOP
}

// AppendStructsHeader appends what comes before a list of so many structs.
func AppendStructsHeader(out []byte, count int64) []byte {
	if count < longList {
		return append(out, byte(count)<<4|byte(thrift.STRUCT))
	}
	return binary.AppendUvarint(append(out, longList<<4|byte(thrift.STRUCT)), uint64(count))
}
