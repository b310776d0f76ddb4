package layout

import (
	"errors"
	"fmt"
	"io"
	"iter"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

// maxDepth limits the nesting of skipped values. Parquet's own structures nest eight deep.
const maxDepth = 32

// walker visits Thrift values in order. It replaces parquet-go's decoding into structs, which
// cannot tell an absent field from a zero one and recurses without limit on damaged bytes.
//
// The first error sticks, ends every loop and makes every value zero.
type walker struct {
	in   thrift.BytesReader
	err  error
	next thrift.Type // of the value that comes next; STOP once it has been taken
	// inField says that the next value is a struct's field, where a boolean is part of the type.
	inField bool
}

func (w *walker) reset(data []byte) {
	if w.in == nil {
		w.in = new(thrift.CompactProtocol).NewReaderFromBytes(nil)
	}
	w.in.ResetBytes(data)
	w.err, w.next = nil, thrift.STRUCT
}

func (w *walker) fail(err error) {
	if err == nil || w.err != nil {
		return
	}
	if errors.Is(err, io.EOF) {
		err = io.ErrUnexpectedEOF
	}
	w.err = err
}

// take claims the next value, whose type must be in the given range.
func (w *walker) take(from, to thrift.Type) bool {
	if w.err == nil && (w.next < from || w.next > to) {
		w.err = fmt.Errorf("a value has Thrift type %d where %d belongs", w.next, to)
	}
	w.next = thrift.STOP
	return w.err == nil
}

// fields yields the numbers of a struct's fields, and skips the values that the loop leaves.
func (w *walker) fields() iter.Seq[int16] {
	return func(yield func(int16) bool) {
		w.take(thrift.STRUCT, thrift.STRUCT)
		for id := int16(0); w.field(&id) && yield(id); {
			w.skip(0)
		}
	}
}

func (w *walker) field(id *int16) bool {
	if w.err != nil {
		return false
	}
	f, err := w.in.ReadField()
	w.fail(err)
	if f.Delta {
		f.ID += *id
	}
	*id, w.next, w.inField = f.ID, f.Type, true
	return w.err == nil && f.Type != thrift.STOP
}

// items yields once for each item of a list, which the loop must take.
func (w *walker) items() iter.Seq[int] {
	return func(yield func(int) bool) {
		if !w.take(thrift.LIST, thrift.SET) {
			return
		}
		list, err := w.in.ReadList()
		w.fail(err)
		for i := 0; i < int(list.Size) && w.item(list.Type) && yield(i); {
			i++
		}
	}
}

func (w *walker) item(t thrift.Type) bool {
	if t == thrift.STOP {
		w.fail(errors.New("a list's items have no type"))
	}
	w.next, w.inField = t, false
	return w.err == nil
}

func (w *walker) integer() int64 {
	if !w.take(thrift.I16, thrift.I64) {
		return 0
	}
	v, err := w.in.ReadInt64()
	w.fail(err)
	return v
}

func (w *walker) int32() int32 {
	v := w.integer()
	if v != int64(int32(v)) {
		w.fail(fmt.Errorf("%d is too large for its field", v))
		return 0
	}
	return int32(v)
}

func (w *walker) boolean() bool {
	v := w.next == thrift.TRUE
	return w.take(thrift.TRUE, thrift.FALSE) && v
}

// bytes returns part of the input.
func (w *walker) bytes() []byte {
	if !w.take(thrift.BINARY, thrift.BINARY) {
		return nil
	}
	v, err := w.in.ReadBytes()
	w.fail(err)
	return v
}

// skip passes over the next value, unless it has been taken.
func (w *walker) skip(depth int) {
	if depth > maxDepth {
		w.fail(errors.New("values nest too deeply"))
	}
	if w.err != nil {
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
		w.integer()
	case thrift.DOUBLE:
		_, err = w.in.ReadFloat64()
	case thrift.BINARY:
		w.bytes()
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
	w.fail(err)
	w.next = thrift.STOP
}
