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

// Walker visits Thrift values in order. It replaces parquet-go's decoding into structs, which
// cannot tell an absent field from a zero one, loses those that it does not know, and recurses without
// limit on damaged bytes.
//
// The first error sticks, ends every loop and makes every value zero.
type Walker struct {
	in   thrift.BytesReader
	Err  error
	next thrift.Type // of the value that comes next; STOP once it has been taken
	// inField says that the next value is a struct's field, where a boolean is part of the type.
	inField bool
}

// Reset starts on some bytes, which begin with a struct.
func (w *Walker) Reset(data []byte) {
	if w.in == nil {
		w.in = new(thrift.CompactProtocol).NewReaderFromBytes(nil)
	}
	w.in.ResetBytes(data)
	w.Err, w.next = nil, thrift.STRUCT
}

// Offset returns the number of bytes that it has passed.
func (w *Walker) Offset() int { return w.in.BytesRead() }

// Fail records an error, unless it is nil or there is one already.
func (w *Walker) Fail(err error) {
	if err == nil || w.Err != nil {
		return
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	w.Err = err
}

// take claims the next value, whose type must be in the given range.
func (w *Walker) take(from, to thrift.Type) bool {
	if w.Err == nil && (w.next < from || w.next > to) {
		w.Err = fmt.Errorf("a value has Thrift type %d where %d belongs", w.next, to)
	}
	w.next = thrift.STOP
	return w.Err == nil
}

// Fields yields the numbers of a struct's fields, and skips the values that the loop leaves.
func (w *Walker) Fields() iter.Seq[int16] {
	return func(yield func(int16) bool) {
		w.take(thrift.STRUCT, thrift.STRUCT)
		for id := int16(0); w.field(&id) && yield(id); {
			w.skip(0)
		}
	}
}

func (w *Walker) field(id *int16) bool {
	if w.Err != nil {
		return false
	}
	f, err := w.in.ReadField()
	w.Fail(err)
	if f.Delta {
		f.ID += *id
	}
	*id, w.next, w.inField = f.ID, f.Type, true
	return w.Err == nil && f.Type != thrift.STOP
}

// Items yields once for each item of a list, which the loop must take.
func (w *Walker) Items() iter.Seq[int] {
	return func(yield func(int) bool) {
		if !w.take(thrift.LIST, thrift.SET) {
			return
		}
		list, err := w.in.ReadList()
		w.Fail(err)
		for i := 0; i < int(list.Size) && w.item(list.Type) && yield(i); {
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
	v, err := w.in.ReadInt64()
	w.Fail(err)
	return v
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
	v, err := w.in.ReadBytes()
	w.Fail(err)
	return v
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
	var err error
	switch w.next {
	case thrift.STOP:
	case thrift.TRUE, thrift.FALSE:
		if !w.inField {
			_, err = w.in.ReadBool()
		}
	case thrift.I8:
		_, err = w.in.ReadInt8()
	case thrift.I16, thrift.I32, thrift.I64:
		w.Integer()
	case thrift.DOUBLE:
		_, err = w.in.ReadFloat64()
	case thrift.BINARY:
		w.Bytes()
	case thrift.LIST, thrift.SET:
		var list thrift.List
		list, err = w.in.ReadList()
		for i := int32(0); i < list.Size && w.item(list.Type); i++ {
			w.skip(depth + 1)
		}
	case thrift.STRUCT:
		for id := int16(0); w.field(&id); {
			w.skip(depth + 1)
		}
	default:
		err = fmt.Errorf("a value has Thrift type %d, which Parquet does not use", w.next)
	}
	w.Fail(err)
	w.next = thrift.STOP
}

// AppendStructsHeader appends what comes before a list of so many structs.
func AppendStructsHeader(out []byte, count int64) []byte {
	const long = 15 // in the place of a length, it says that the length follows
	if count < long {
		return append(out, byte(count)<<4|byte(thrift.STRUCT))
	}
	return binary.AppendUvarint(append(out, long<<4|byte(thrift.STRUCT)), uint64(count))
}
