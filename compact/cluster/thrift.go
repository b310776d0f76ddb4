package cluster

import (
	"encoding/binary"
	"errors"
)

// The kinds of value in Thrift's compact protocol that Parquet uses.
const (
	trueKind = 1 + iota
	falseKind
	byteKind
	i16Kind
	i32Kind
	i64Kind
	doubleKind
	binaryKind
	listKind
	structKind = 12
)

// longList in a list's header says that its length follows.
const longList = 15

// transcriber copies Thrift values byte for byte, but for the integers that its caller changes.
// Decoding into parquet-go's structs and back would lose the fields that those lack, and the
// difference between an absent statistic and a zero one.
//
// The first error sticks, and ends every loop.
type transcriber struct {
	in, out []byte
	err     error
}

func (t *transcriber) fail(reason string) {
	if t.in = nil; t.err == nil {
		t.err = errors.New(reason)
	}
}

// bytes copies some bytes, and returns the last.
func (t *transcriber) bytes(count uint64) (last byte) {
	if count > uint64(len(t.in)) {
		t.fail("a footer is cut short")
		return 0
	}
	t.out, t.in = append(t.out, t.in[:count]...), t.in[count:]
	return t.out[len(t.out)-1]
}

func (t *transcriber) unsigned() uint64 {
	n, size := binary.Uvarint(t.in)
	if size <= 0 {
		t.fail("a footer has a damaged number")
		return 0
	}
	t.bytes(uint64(size))
	return n
}

func (t *transcriber) signed() int64 {
	zigzag := t.unsigned()
	return int64(zigzag>>1) ^ -int64(zigzag&1)
}

func (t *transcriber) integer(change func(int64) int64) {
	start := len(t.out)
	n := change(t.signed())
	t.out = binary.AppendVarint(t.out[:start], n)
}

// fields copies a struct. field copies the value of each of its fields.
func (t *transcriber) fields(field func(id int, kind byte)) {
	for id, header := 0, t.bytes(1); header != 0; header = t.bytes(1) {
		if id += int(header >> 4); header>>4 == 0 {
			id = int(t.signed())
		}
		field(id, header&0xf)
	}
}

// items copies a list. item copies each of its items.
func (t *transcriber) items(item func(kind byte)) {
	header := t.bytes(1)
	count, kind := uint64(header>>4), max(header&0xf, byteKind) // a boolean takes a byte here
	if count == longList {
		count = t.unsigned()
	}
	for ; count > 0 && t.err == nil; count-- {
		item(kind)
	}
}

func (t *transcriber) value(kind byte) {
	switch kind {
	case trueKind, falseKind:
	case byteKind:
		t.bytes(1)
	case i16Kind, i32Kind, i64Kind:
		t.unsigned()
	case doubleKind:
		t.bytes(8)
	case binaryKind:
		t.bytes(t.unsigned())
	case listKind:
		t.items(t.value)
	case structKind:
		t.fields(func(_ int, kind byte) { t.value(kind) })
	default:
		t.fail("a footer has a kind of value that Parquet does not use")
	}
}

func appendListHeader(out []byte, kind byte, count int64) []byte {
	if count < longList {
		return append(out, byte(count)<<4|kind)
	}
	return binary.AppendUvarint(append(out, longList<<4|kind), uint64(count))
}
