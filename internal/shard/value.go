package shard

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"io"
	"math/big"
	"strconv"
	"unicode/utf8"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source"
)

// column has its type as DuckDB spells it.
type column struct {
	Name string `json:"name,omitempty"`
	Type string `json:"type"`
}

func (c column) decode() plan.Column {
	return plan.Column{Name: c.Name, Type: duck.ParseType(c.Type)}
}

// constant has its value as text, or nil for NULL.
type constant struct {
	column
	Value *string `json:"value"`
}

// field is a column of a lake's table, with the value that it has in a file that lacks it.
type field struct {
	ID int64 `json:"id"`
	constant
}

func encodeConstant(c source.Constant) constant {
	var text string
	switch v, t := c.Value, c.Type; {
	case v.Null:
		return constant{column: column{c.Name, t.String()}}
	case t.Exact():
		text = v.Int.String()
	case t.Floating():
		text = strconv.FormatFloat(v.Float, 'g', -1, 64)
	case t.Kind == plan.Blob:
		text = hex.EncodeToString([]byte(v.Text))
	default:
		text = v.Text
	}
	return constant{column{c.Name, c.Type.String()}, &text}
}

// decode makes sure that the value is one of its type.
func (c constant) decode() (source.Constant, error) {
	t, v := c.column.decode().Type, plan.Value{Null: c.Value == nil}
	var err error
	valid := t.Kind != plan.Decimal || 0 <= t.Scale && max(t.Scale, 1) <= t.Precision && t.Precision <= 38
	switch {
	case v.Null || !valid:
	case t.Exact():
		least, greatest := t.Limits()
		v.Int, valid = new(big.Int).SetString(*c.Value, 10)
		valid = valid && v.Int.Cmp(least) >= 0 && v.Int.Cmp(greatest) <= 0
	case t.Floating():
		v.Float, err = strconv.ParseFloat(*c.Value, 64)
	case t.Kind == plan.Blob:
		var data []byte
		data, err = hex.DecodeString(*c.Value)
		v.Text = string(data)
	default:
		v.Text, valid = *c.Value, t.Kind == plan.Varchar && utf8.ValidString(*c.Value)
	}
	if err != nil || !valid {
		return source.Constant{}, damagedPlan(fmt.Errorf("constant %q is no %s", c.Name, c.Type))
	}
	return source.Constant{Name: c.Name, Type: t, Value: v}, nil
}

func decodeConstants(constants []constant) (decoded []source.Constant, err error) {
	decoded = make([]source.Constant, len(constants))
	for i := 0; i < len(constants) && err == nil; i++ {
		decoded[i], err = constants[i].decode()
	}
	return decoded, err
}

func deflate(bitmap []uint64) []byte {
	if bitmap == nil {
		return nil
	}
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestSpeed) // nothing here can fail
	_ = binary.Write(w, binary.LittleEndian, bitmap)
	_ = w.Close()
	return packed.Bytes()
}

func inflate(packed []byte, rows int64) ([]uint64, error) {
	if packed == nil {
		return nil, nil
	}
	data, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(packed)), (rows+63)/64*8))
	if err != nil {
		return nil, damagedPlan(fmt.Errorf("a file's deleted rows: %w", err))
	}
	bitmap := make([]uint64, len(data)/8)
	_, err = binary.Decode(data, binary.LittleEndian, bitmap)
	return bitmap, err
}
