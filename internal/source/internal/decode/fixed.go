package decode

import (
	"errors"
	"fmt"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
)

// Block is the number of values to decode at once: their intermediate forms stay in the cache.
const Block = 8192

// Fixed reads a page's values of one size, in any encoding that uses no dictionary.
type Fixed struct {
	encoding format.Encoding // RLE for all booleans
	size     int
	data     []byte
	next     int // the number of the next value
	runs     Runs
	deltas   deltas
	scratch  buffer.Buffer
}

// Reset starts on a page whose values have size bytes each. A boolean has one.
func (f *Fixed) Reset(data []byte, encoding format.Encoding, physical format.Type, size int) error {
	f.encoding, f.size, f.data, f.next = encoding, size, data, 0
	integer := physical == format.Int32 || physical == format.Int64
	switch {
	case physical == format.Boolean && encoding == format.Plain:
		f.encoding = format.RLE
		f.runs.resetBits(data)
	case physical == format.Boolean && encoding == format.RLE:
		return f.runs.Reset(data[min(4, len(data)):], 1) // after their length
	case integer && encoding == format.DeltaBinaryPacked:
		return f.deltas.reset(data)
	case physical != format.Boolean && encoding == format.ByteStreamSplit:
		if len(data)%size != 0 {
			return errors.New("a page's byte streams differ in length")
		}
	case encoding != format.Plain:
		return mismatch(encoding, physical)
	}
	return nil
}

func mismatch(encoding format.Encoding, physical format.Type) error {
	return fmt.Errorf("a page of %v has encoding %d (%v)", physical, encoding, encoding)
}

// Read returns n values as the plain encoding holds them, until the next call.
func (f *Fixed) Read(n int) ([]byte, error) {
	switch f.encoding {
	case format.RLE:
		out := f.scratch.Bytes(n)
		return out, f.runs.Read(out, 1, 2)
	case format.DeltaBinaryPacked:
		out := f.scratch.Bytes(n * f.size)
		if f.size == 4 {
			return out, readDeltas(&f.deltas, buffer.As[int32](out))
		}
		return out, readDeltas(&f.deltas, buffer.As[int64](out))
	}
	first := f.next
	if err := f.Skip(n); err != nil {
		return nil, err
	}
	if f.encoding == format.Plain {
		return f.data[first*f.size : f.next*f.size], nil
	}
	out, size := f.scratch.Bytes(n*f.size), f.size
	for stream := range size {
		for i, b := range f.data[stream*(len(f.data)/size)+first:][:n] {
			out[i*size+stream] = b
		}
	}
	return out, nil
}

// Skip passes over n values, at most Block.
func (f *Fixed) Skip(n int) error {
	switch f.encoding {
	case format.RLE:
		return f.runs.Skip(n)
	case format.DeltaBinaryPacked:
		_, err := f.Read(n)
		return err
	}
	if f.next += n; f.next*f.size > len(f.data) {
		return errShort
	}
	return nil
}

// Release gives the buffers back.
func (f *Fixed) Release() { f.scratch.Release() }
