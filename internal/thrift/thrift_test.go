package thrift

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/parquet-go/parquet-go/encoding/thrift"
)

type item struct {
	N int64 `thrift:"1,required"`
}

type record struct {
	Flag    bool      `thrift:"1,required"`
	Skipped []float64 `thrift:"2,required"`
	Bits    []bool    `thrift:"3,required"`
	Items   []item    `thrift:"4,required"`
	// Its number is too far from the last to be written as a difference.
	Name string `thrift:"40,required"`
}

func encode(t *testing.T, r record) []byte {
	t.Helper()
	data, err := thrift.Marshal(new(thrift.CompactProtocol), r)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// decode leaves the fields Skipped and Bits to the walker.
func decode(data []byte) (r record, w Walker) {
	w.Reset(data)
	for id := range w.Fields() {
		switch id {
		case 1:
			r.Flag = w.Boolean()
		case 4:
			for range w.Items() {
				for range w.Fields() {
					r.Items = append(r.Items, item{w.Integer()})
				}
			}
		case 40:
			r.Name = string(w.Bytes())
		}
	}
	return r, w
}

func TestWalkTakesSomeValuesAndSkipsTheRest(t *testing.T) {
	want := record{true, []float64{1.5}, []bool{true, false}, []item{{-1 << 40}, {0}, {7}}, "name"}
	data := encode(t, want)
	got, w := decode(append(slices.Clip(data), "what follows"...))
	if w.Err != nil || !got.Flag || got.Name != want.Name || !slices.Equal(got.Items, want.Items) || w.Offset() != len(data) {
		t.Errorf("got %+v in %d of %d bytes: %v", got, w.Offset(), len(data), w.Err)
	}
	for size := range len(data) {
		if _, w := decode(data[:size]); !errors.Is(w.Err, io.ErrUnexpectedEOF) || w.Offset() > size {
			t.Errorf("cut to %d bytes, it stops at %d with %v", size, w.Offset(), w.Err)
		}
	}
}

func TestDamageIsAnError(t *testing.T) {
	for name, data := range map[string][]byte{
		"a number for a boolean": {0x16, 2, 0},
		"deep nesting":           slices.Concat([]byte{0x2c}, bytes.Repeat([]byte{0x1c}, 2*maxDepth), make([]byte, 2*maxDepth+2)),
		"items without a type":   {0x29, 0x10, 0},
		"a map":                  {0x2b, 0, 0},
	} {
		if _, w := decode(data); w.Err == nil {
			t.Errorf("%s is accepted", name)
		}
	}
}

func TestStructsHeaderIsTheLibrarys(t *testing.T) {
	for _, count := range []int32{0, 14, 15, 300} {
		var want bytes.Buffer
		if err := new(thrift.CompactProtocol).NewWriter(&want).WriteList(thrift.List{Size: count, Type: thrift.STRUCT}); err != nil {
			t.Fatal(err)
		}
		if got := AppendStructsHeader(nil, int64(count)); !bytes.Equal(got, want.Bytes()) {
			t.Errorf("%d structs: got %x, want %x", count, got, want.Bytes())
		}
	}
}
