package layout

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"

	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
)

var errSize = errors.New("the page does not expand to the size in its header")

// Expands reports whether pages with the codec can be read. These are the codecs that DuckDB reads.
func Expands(codec format.CompressionCodec) bool {
	switch codec {
	case format.Uncompressed, format.Snappy, format.Gzip, format.Brotli, format.Zstd, format.Lz4, format.Lz4Raw:
		return true
	}
	return false
}

// zstdDecoder is safe for concurrent use, starts no goroutine, and keeps its own pool of state.
var zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true)) // it fails only for bad options
	return decoder
})

// codecs holds the state that decompressors reuse from page to page.
type codecs struct {
	source bytes.Reader
	gzip   *gzip.Reader
	brotli *brotli.Reader
}

// expand decompresses src, which must fill dst exactly. Both have buffer.Slack.
func (c *codecs) expand(codec format.CompressionCodec, dst, src []byte) error {
	switch codec {
	case format.Snappy:
		return decode.Snappy(dst, src)
	case format.Zstd:
		out, err := zstdDecoder().DecodeAll(src, dst[:0])
		return filled(dst, len(out), err)
	case format.Lz4, format.Lz4Raw:
		// Under the older name, Hadoop wrote framed blocks and other writers a bare one.
		if codec == format.Lz4 && expandHadoop(dst, src) {
			return nil
		}
		n, err := lz4.UncompressBlock(src, dst)
		return filled(dst, n, err)
	case format.Gzip:
		if c.source.Reset(src); c.gzip == nil {
			c.gzip = new(gzip.Reader)
		}
		if err := c.gzip.Reset(&c.source); err != nil {
			return err
		}
		return drain(dst, c.gzip)
	case format.Brotli:
		if c.source.Reset(src); c.brotli == nil {
			c.brotli = brotli.NewReader(nil)
		}
		if err := c.brotli.Reset(&c.source); err != nil {
			return err
		}
		return drain(dst, c.brotli)
	}
	return unsupported("the codec is not supported")
}

// expandHadoop reads LZ4 blocks that each follow their sizes after and before decompression.
func expandHadoop(dst, src []byte) bool {
	for len(src) >= 8 {
		out, in := int(binary.BigEndian.Uint32(src)), int(binary.BigEndian.Uint32(src[4:]))
		if src = src[8:]; out > len(dst) || in > len(src) {
			return false
		}
		if n, err := lz4.UncompressBlock(src[:in], dst[:out]); err != nil || n != out {
			return false
		}
		dst, src = dst[out:], src[in:]
	}
	return len(dst) == 0 && len(src) == 0
}

func filled(dst []byte, n int, err error) error {
	if err == nil && n != len(dst) {
		return errSize
	}
	return err
}

// drain asks for a byte too many, so that the stream reaches its end and checks its checksum.
func drain(dst []byte, stream io.Reader) error {
	for n := 0; n <= len(dst); {
		got, err := stream.Read(dst[n : len(dst)+1])
		if n += got; errors.Is(err, io.EOF) {
			return filled(dst, n, nil)
		} else if err != nil {
			return err
		}
	}
	return errSize
}
