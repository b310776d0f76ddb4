package decode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/klauspost/compress/snappy"

	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
)

// onEachPath runs a test with the portable loops and, where the processor has them, the vector ones.
func onEachPath(t *testing.T, test func(*testing.T, *rand.Rand)) {
	available := vector
	defer func() { vector = available }()
	for vector = false; ; vector = true {
		t.Run(fmt.Sprint("vector=", vector), func(t *testing.T) { test(t, rand.New(rand.NewPCG(1, 2))) })
		if vector == available {
			return
		}
	}
}

// padded copies data to a slice with exactly the promised slack, and fails the test if anything
// writes beyond that.
func padded(t *testing.T, data []byte) []byte {
	const guard = "beyond the slack"
	memory := slices.Concat(data, bytes.Repeat([]byte{0xFF}, buffer.Slack), []byte(guard))
	t.Cleanup(func() {
		if !bytes.HasSuffix(memory, []byte(guard)) {
			t.Error("a loop wrote beyond the slack")
		}
	})
	return memory[: len(data) : len(data)+buffer.Slack]
}

func randomBytes(random *rand.Rand, n int) []byte {
	data := make([]byte, n)
	for i := range data {
		data[i] = byte(random.Uint32())
	}
	return data
}

// encodeRuns makes values below a limit, in runs of both kinds.
func encodeRuns(random *rand.Rand, bits int, limit uint64) (data []byte, values []uint32) {
	for range 12 {
		n := 1 + random.IntN(20)
		if random.IntN(3) == 0 {
			value := uint32(random.Uint64N(limit))
			data = append(binary.AppendUvarint(data, uint64(9*n<<1)), binary.LittleEndian.AppendUint32(nil, value)[:(bits+7)/8]...)
			values = append(values, slices.Repeat([]uint32{value}, 9*n)...)
			continue
		}
		packed := make([]byte, n*bits)
		for i := range 8 * n {
			value := uint32(random.Uint64N(limit))
			for b := range bits {
				packed[(i*bits+b)/8] |= byte(value>>b&1) << ((i*bits + b) % 8)
			}
			values = append(values, value)
		}
		data = append(binary.AppendUvarint(data, uint64(n<<1|1)), packed...)
	}
	return data, values
}

func TestRuns(t *testing.T) {
	onEachPath(t, func(t *testing.T, random *rand.Rand) {
		for bits := range 33 {
			for _, width := range []int{1, 2, 4} {
				data, values := encodeRuns(random, bits, 1<<min(bits, 8*width))
				data = padded(t, data)
				greatest := int(slices.Max(values))
				var r Runs
				if err := r.Reset(data, uint8(bits)); err != nil {
					t.Fatal(err)
				}
				start := r
				for rest := values; len(rest) > 0; {
					skip := random.IntN(min(len(rest), 12))
					n := 1 + random.IntN(min(len(rest)-skip, 200))
					got := padded(t, make([]byte, n*width))
					if err := errors.Join(r.Skip(skip), r.Read(got, width, greatest+1)); err != nil {
						t.Fatal(err)
					}
					for i, want := range rest[skip:][:n] {
						if !bytes.Equal(got[i*width:][:width], binary.LittleEndian.AppendUint32(nil, want)[:width]) {
							t.Fatalf("%d bits to width %d: got %x, want %d", bits, width, got[i*width:][:width], want)
						}
					}
					rest = rest[skip+n:]
				}
				if err := r.Skip(1); !errors.Is(err, errShort) {
					t.Errorf("%d bits: reading past the end gives %v", bits, err)
				}
				if err := start.Read(padded(t, make([]byte, len(values)*width)), width, greatest); !errors.Is(err, errRange) {
					t.Errorf("%d bits to width %d: a value at the limit gives %v", bits, width, err)
				}
			}
		}
		var r Runs // 256 in nine bits must not pass for 0 in a byte
		if err := errors.Join(r.Reset(padded(t, []byte{3, 0, 1}), 9), r.Read(padded(t, []byte{0}), 1, 256)); !errors.Is(err, errRange) {
			t.Errorf("a value too wide for a byte gives %v", err)
		}
	})
}

func TestLookUpAndSpread(t *testing.T) {
	onEachPath(t, func(t *testing.T, random *rand.Rand) {
		for _, width := range []int{1, 2, 4, 8, 16} {
			for _, size := range [][2]int{{1, 1}, {16, 1}, {17, 1}, {256, 1}, {300, 2}, {300, 4}} {
				entries, codeWidth := size[0], size[1]
				table, valid := randomBytes(random, entries*width), make([]byte, 999)
				var codes, want []byte
				for row := range valid {
					value := make([]byte, width)
					if code := random.IntN(entries); random.IntN(4) > 0 {
						codes = append(codes, binary.LittleEndian.AppendUint32(nil, uint32(code))[:codeWidth]...)
						valid[row], value = 1, table[code*width:][:width]
					}
					want = append(want, value...)
				}
				got, values := padded(t, randomBytes(random, len(want))), len(codes)/codeWidth
				LookUp(got[:values*width], padded(t, table), width, padded(t, codes), codeWidth)
				if Spread(got, width, values, padded(t, valid)); !bytes.Equal(got, want) {
					t.Errorf("width %d, %d entries: wrong values", width, entries)
				}
			}
		}
	})
}

func TestNarrow(t *testing.T) {
	sizes := map[Form][]int{Signed: {4, 8}, Unsigned: {1, 4, 8}, BigEndian: {1, 3, 4, 7, 8, 9, 15, 16}}
	one := big.NewInt(1)
	littleEndian := func(v *big.Int, size int) []byte {
		data := new(big.Int).Mod(v, new(big.Int).Lsh(one, uint(8*size))).FillBytes(make([]byte, size))
		slices.Reverse(data)
		return data
	}
	onEachPath(t, func(t *testing.T, random *rand.Rand) {
		for _, form := range []Form{Signed, Unsigned, BigEndian} {
			for _, size := range sizes[form] {
				for _, width := range []int{1, 2, 4, 8, 16} {
					base := (random.Int64N(1000) - 500) * int64(1-width/16)
					var src, want []byte
					var values []*big.Int
					for range 70 {
						v := new(big.Int).SetBytes(randomBytes(random, size))
						if form != Unsigned {
							v.Sub(v, new(big.Int).Lsh(one, uint(8*size-1)))
						}
						stored := littleEndian(v, size)
						if form == BigEndian {
							slices.Reverse(stored)
						}
						src, values = append(src, stored...), append(values, v)
						want = append(want, littleEndian(new(big.Int).Sub(v, big.NewInt(base)), width)...)
					}
					low, high := slices.MinFunc(values, (*big.Int).Cmp), slices.MaxFunc(values, (*big.Int).Cmp)
					got := padded(t, make([]byte, len(want)))
					within := func(low, high *big.Int) bool {
						bounds := NewBounds(low, high, base)
						return bounds.Narrow(got, width, padded(t, src), size, form)
					}
					if within(new(big.Int).Add(low, one), high) || within(low, new(big.Int).Sub(high, one)) ||
						!within(low, high) || !bytes.Equal(got, want) {
						t.Errorf("form %d of %d bytes to width %d: wrong values or verdict", form, size, width)
					}
				}
			}
		}
	})
}

// snappyBlock strings together elements of every kind, length and distance.
func snappyBlock(random *rand.Rand) []byte {
	var body []byte
	size := 0
	for range random.IntN(1500) {
		length, offset := 1+random.IntN(64>>random.IntN(4)), 1+random.IntN(max(min(size, 2047>>random.IntN(9)), 1))
		switch kind := random.IntN(9); {
		case size == 0 || kind < 3:
			length = min(length, 60)
			body = append(append(body, byte(length-1)<<2), randomBytes(random, length)...)
		case kind == 3:
			extra := 1 + random.IntN(4)
			length *= 4
			body = append(append(body, byte(59+extra)<<2), binary.LittleEndian.AppendUint32(nil, uint32(length-1))[:extra]...)
			body = append(body, randomBytes(random, length)...)
		case kind < 6:
			length = 4 + length%8
			body = append(body, byte(offset>>8<<5|(length-4)<<2|1), byte(offset))
		case kind < 8:
			body = binary.LittleEndian.AppendUint16(append(body, byte(length-1)<<2|2), uint16(offset))
		default:
			body = binary.LittleEndian.AppendUint32(append(body, byte(length-1)<<2|3), uint32(offset))
		}
		size += length
	}
	return append(binary.AppendUvarint(nil, uint64(size)), body...)
}

// agreeOnSnappy compares the outcome for any bytes with that of klauspost/compress.
func agreeOnSnappy(t *testing.T, block []byte) (valid bool) {
	size, err := snappy.DecodedLen(block)
	if err != nil || size > 1<<20 {
		return false
	}
	want, wantErr := snappy.DecodeStrict(nil, block)
	got := padded(t, make([]byte, size))
	if err := Snappy(got, padded(t, block)); (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
		t.Fatalf("got error %v, want %v, or other bytes, for %x", err, wantErr, block)
	}
	return wantErr == nil
}

func TestSnappy(t *testing.T) {
	onEachPath(t, func(t *testing.T, random *rand.Rand) {
		for range 300 {
			block := snappyBlock(random)
			if !agreeOnSnappy(t, block) {
				t.Fatal("the test made an invalid block")
			}
			agreeOnSnappy(t, block[:random.IntN(len(block))])
			block[random.IntN(len(block))] = byte(random.Uint32())
			agreeOnSnappy(t, block)
		}
	})
}

// Any four bytes at the limits of UTF-8's ranges, at the ends of a text and across a block's boundary.
func TestValidUTF8(t *testing.T) {
	limits := []byte{'a', 0x80, 0x8F, 0x90, 0x9F, 0xA0, 0xBF, 0xC1, 0xC2, 0xDF, 0xE0, 0xED, 0xEF, 0xF0, 0xF4, 0xF5}
	onEachPath(t, func(t *testing.T, _ *rand.Rand) {
		for _, place := range []struct{ size, at int }{{4, 0}, {1030, 2}, {2060, 1024}, {2060, 1025}, {2060, 1026}, {1027, 1023}} {
			text := bytes.Repeat([]byte("a"), place.size)
			for n := range 1 << 16 {
				for i := range 4 {
					text[place.at+i] = limits[n>>(4*i)%16]
				}
				if place.size == 4 {
					for size := range 4 {
						if ValidUTF8(text[:size]) != utf8.Valid(text[:size]) {
							t.Fatalf("% x is misjudged", text[:size])
						}
					}
				}
				if ValidUTF8(text) != utf8.Valid(text) {
					t.Fatalf("% x is misjudged at %+v", text[place.at:][:4], place)
				}
			}
		}
	})
}
