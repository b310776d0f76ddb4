//go:build unix

package decode

import (
	"bytes"
	"encoding/binary"
	"math/big"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/klauspost/compress/snappy"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sys/unix"

	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
)

// fence hands out memory beside pages that cannot be touched, so that a loop which reads or writes
// beyond its arrays kills the process.
type fence struct {
	// before puts the page before an array's start, rather than after its slack.
	before bool
	taken  int
	arenas [8][]byte
}

const arenaBytes = 1 << 20

func newFence(f *testing.F) *fence {
	page, g := os.Getpagesize(), &fence{}
	for i := range g.arenas {
		memory, err := unix.Mmap(-1, 0, arenaBytes+2*page, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err == nil {
			g.arenas[i] = memory[page:][:arenaBytes]
			err = unix.Mprotect(g.arenas[i], unix.PROT_READ|unix.PROT_WRITE)
		}
		if err != nil {
			f.Fatal(err)
		}
		f.Cleanup(func() { _ = unix.Munmap(memory) })
	}
	return g
}

// hold copies data to the next arena, with some slack.
func (g *fence) hold(data []byte, slack int) []byte {
	arena, size := g.arenas[g.taken%len(g.arenas)], len(data)+slack
	if g.taken++; !g.before {
		arena = arena[arenaBytes-size:]
	}
	return arena[:copy(arena, data):size]
}

func (g *fence) pad(data []byte) []byte { return g.hold(data, buffer.Slack) }
func (g *fence) room(n int) []byte      { return g.pad(make([]byte, n)) }

// agree runs decode with the portable and the vector loops, each with the fence on either side. All
// must give the same bytes, which are nil for an error.
func (g *fence) agree(t *testing.T, input []byte, decode func() []byte) {
	if len(input) > arenaBytes/32 {
		t.Skip()
	}
	available := vector
	defer func() { vector = available }()
	var first []byte
	for i := range 4 {
		vector, g.before = available && i >= 2, i%2 == 1
		if got := decode(); i == 0 {
			first = slices.Clone(got)
		} else if !bytes.Equal(got, first) {
			t.Fatalf("run %d gives %x, and the first %x", i, got, first)
		}
	}
}

func FuzzSnappy(f *testing.F) {
	f.Add(snappy.Encode(nil, bytes.Repeat([]byte("1, 22, 333, 22, 1, 4444, "), 20)))
	f.Add(snappyBlock(rand.New(rand.NewPCG(3, 3))))
	g := newFence(f)
	f.Fuzz(func(t *testing.T, block []byte) {
		size, err := snappy.DecodedLen(block)
		if err != nil || size > arenaBytes/8 {
			return
		}
		want, wantErr := snappy.DecodeStrict(nil, block)
		g.agree(t, block, func() []byte {
			got := g.room(size)
			if err := Snappy(got, g.pad(block)); (err == nil) != (wantErr == nil) || err == nil && !bytes.Equal(got, want) {
				t.Fatalf("got error %v, want %v, or other bytes", err, wantErr)
			}
			return nil
		})
	})
}

// FuzzRuns reads codes, lists them as pieces, and then looks them up as a page's are.
func FuzzRuns(f *testing.F) {
	for _, bits := range []int{0, 1, 3, 8, 11, 17, 32} {
		data, values := encodeRuns(rand.New(rand.NewPCG(1, 1)), bits, min(uint64(1)<<bits, 300))
		f.Add(data, uint8(bits), uint16(5), uint16(len(values)-5), uint16(300), uint8(bits))
	}
	g := newFence(f)
	f.Fuzz(func(t *testing.T, data []byte, bits uint8, skip, count, entries uint16, choice uint8) {
		n, limit, width, codeWidth := int(count)%Block+1, int(entries)%4096, 1<<(choice%5), 4
		for choice&8 == 0 && codeWidth > 1 && limit <= 1<<(4*codeWidth) {
			codeWidth /= 2
		}
		g.agree(t, data, func() []byte {
			var r Runs
			if r.Reset(g.pad(data), bits) != nil || r.Skip(int(skip)) != nil {
				return nil
			}
			ahead, codes := r, g.room(n*codeWidth)
			pieces, packed, listed := ahead.List(nil, nil, 0, n, n/4+1)
			if r.Read(codes, codeWidth, limit) != nil {
				return nil
			}
			for row := range n {
				code := number(codes[row*codeWidth:][:codeWidth])
				if len(pieces) > 1 && int(pieces[1].Row) == row {
					pieces = pieces[1:]
				}
				if code >= uint64(limit) || listed && code != pieceValue(pieces[0], packed, row) {
					t.Fatalf("row %d has code %d of %d, which its piece may not give", row, code, limit)
				}
			}
			table, values := g.room(limit*width), g.room(n*width)
			for i := range table {
				table[i] = byte(i * 7)
			}
			LookUp(values, table, width, codes, codeWidth)
			return values
		})
	})
}

func number(b []byte) uint64 {
	var word [8]byte
	copy(word[:], b)
	return binary.LittleEndian.Uint64(word[:])
}

func pieceValue(p Piece, packed []byte, row int) uint64 {
	if p.Bits == 0 {
		return uint64(p.At)
	}
	bit := int(p.At) + (row-int(p.Row))*int(p.Bits)
	return number(packed[bit/8:]) >> (bit % 8) & (1<<p.Bits - 1)
}

// FuzzValues reads a page without a dictionary, in any encoding.
func FuzzValues(f *testing.F) {
	text, offsets := []byte("abcabdabdéb"), []uint32{0, 3, 6, 11, 12}
	add := func(encoding format.Encoding, physical format.Type) func([]byte, error) {
		return func(data []byte, _ error) {
			f.Add(data, uint8(encoding), uint8(physical), uint8(0), uint16(1), uint16(2))
		}
	}
	add(format.DeltaByteArray, format.ByteArray)(parquet.DeltaByteArray.EncodeByteArray(nil, text, offsets))
	add(format.DeltaLengthByteArray, format.ByteArray)(parquet.DeltaLengthByteArray.EncodeByteArray(nil, text, offsets))
	add(format.Plain, format.ByteArray)(parquet.Plain.EncodeByteArray(nil, text, offsets))
	add(format.DeltaBinaryPacked, format.Int64)(parquet.DeltaBinaryPacked.EncodeInt64(nil, []int64{7, -1 << 62, 9, 1 << 40}))
	add(format.DeltaBinaryPacked, format.Int32)(parquet.DeltaBinaryPacked.EncodeInt32(nil, []int32{7, -1 << 30, 9, 10}))
	add(format.ByteStreamSplit, format.Float)(parquet.ByteStreamSplit.EncodeFloat(nil, []float32{1, 2, 3, 4}))
	add(format.RLE, format.Boolean)(parquet.RLE.EncodeBoolean(nil, []byte{0x35, 0xFF}))
	g := newFence(f)
	f.Fuzz(func(t *testing.T, data []byte, encoding, physical, length uint8, skip, count uint16) {
		n, kind := int(count)%Block+1, format.Type(physical%8)
		g.agree(t, data, func() []byte {
			if size := []int{1, 4, 8, 12, 4, 8, 0, 0}[kind]; size > 0 {
				var fixed Fixed
				defer fixed.Release()
				if fixed.Reset(g.pad(data), format.Encoding(encoding%11), kind, size) != nil || fixed.Skip(int(skip)%Block) != nil {
					return nil
				}
				values, err := fixed.Read(n)
				if err != nil {
					return nil
				}
				return slices.Clone(values)
			}
			copyArrays(g.room(int(skip))[:int(skip)/2], buffer.As[uint32](g.hold(make([]byte, 4*n), 0)), g.pad(data))
			var arrays Arrays
			var text buffer.Buffer
			defer arrays.Release()
			defer text.Release()
			if arrays.Reset(g.pad(data), format.Encoding(encoding%11), int(length)) != nil || arrays.Skip(int(skip)) != nil {
				return nil
			}
			ends := make([]uint32, max(arrays.Fit(n, arenaBytes), 1))
			if arrays.Append(&text, 0, ends) != nil {
				return nil
			}
			if !slices.IsSorted(ends) {
				t.Fatalf("the arrays end at %v", ends)
			}
			return slices.Clone(text.Grow(int(ends[len(ends)-1]), int(ends[len(ends)-1])))
		})
	})
}

// FuzzIntegers narrows, spreads, measures and shifts the same values, and compares the outcomes.
func FuzzIntegers(f *testing.F) {
	for choice := range uint8(20) {
		f.Add(randomBytes(rand.New(rand.NewPCG(1, 1)), 300), []byte{1, 0, 1, 1}, choice, int64(-5))
	}
	g := newFence(f)
	f.Fuzz(func(t *testing.T, data, nulls []byte, choice uint8, base int64) {
		size := 1 << (choice % 5)
		width, n := min(size, 1<<(choice/5%5)), len(data)/size
		if data = data[:n*size]; width == 16 {
			base = 0
		}
		valid := bytes.Repeat([]byte{1}, n)
		var dense, want []byte
		var least, greatest *big.Int
		for i := range valid {
			value, shifted := data[i*size:][:size], make([]byte, 16)
			if len(nulls) > 0 && nulls[i%len(nulls)]%2 == 0 {
				valid[i], want = 0, append(want, shifted[:width]...)
				continue
			}
			copy(shifted, value)
			binary.LittleEndian.PutUint64(shifted, number(value)-uint64(base))
			reversed := slices.Clone(value)
			slices.Reverse(reversed)
			v := new(big.Int).SetBytes(reversed)
			if reversed[0] >= 0x80 {
				v.Sub(v, new(big.Int).Lsh(big.NewInt(1), uint(8*size)))
			}
			if least == nil || v.Cmp(least) < 0 {
				least = v
			}
			if greatest == nil || v.Cmp(greatest) > 0 {
				greatest = v
			}
			dense, want = append(dense, reversed...), append(want, shifted[:width]...)
		}
		g.agree(t, data, func() []byte {
			src, marks, got := g.hold(data, 0), g.hold(valid, 0), g.hold(want, 0)
			clear(got)
			Shift(got, width, src, size, base, marks)
			if low, high := Extent(src, size, true, marks); !bytes.Equal(got, want) || low.String() != least.String() || high.String() != greatest.String() {
				t.Fatalf("got %x from %v to %v, want %x from %v to %v", got, low, high, want, least, greatest)
			}
			if least == nil {
				return nil
			}
			bounds, values, got := NewBounds(least, greatest, base), len(dense)/size, g.room(n*width)
			inside := bounds.Narrow(got[:values*width], width, g.pad(dense), size, BigEndian)
			if Spread(got, width, values, g.pad(valid)); !inside || !bytes.Equal(got, want) {
				t.Fatalf("narrowing gives %x and %v, want %x", got, inside, want)
			}
			if got = g.room(n * width); size == 4 || size == 8 {
				bounds.Narrow(got, width, g.pad(data), size, Form(choice>>7))
			}
			return got
		})
	})
}
