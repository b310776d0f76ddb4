package layout

import (
	"encoding/binary"
	"errors"

	"github.com/parquet-go/parquet-go/format"
)

// Block is part of a page as it is stored. It expands on its own, to Size bytes.
type Block struct {
	// Codec is Uncompressed, Snappy or Lz4Raw. Snappy's Data lacks the size with which it began.
	Codec format.CompressionCodec
	Data  []byte
	Size  int
}

// The values of LevelBytes that are no size.
const (
	NoLevels = -1
	// PrefixedLevels follow their own size, in four bytes.
	PrefixedLevels = -2
)

// Hold reads the chunk's leading bytes into some memory, in one go, before its first page. The blocks within it then lie there.
func (p *Pages) Hold(memory []byte) error {
	if err := readAt(p.file, memory, p.next); err != nil {
		return err
	}
	p.window, p.windowAt = memory, p.next
	return nil
}

// LoadStored is Load for one who will decompress Snappy and LZ4 elsewhere. It appends blocks that expand to the current
// page's levels and then its values, and last until the next call.
func (p *Pages) LoadStored(blocks []Block) (_ []Block, levelBytes int, err error) {
	h := &p.header
	data, err := p.content()
	if err != nil {
		return nil, 0, err
	}
	levels := h.repetition + h.definition
	switch {
	case !p.optional || h.Dictionary:
		levelBytes = NoLevels
	case h.kind == format.DataPageV2:
		levelBytes, blocks = h.definition, append(blocks, Block{format.Uncompressed, data[h.repetition:levels], h.definition})
	case h.levelEncoding == format.RLE:
		levelBytes = PrefixedLevels
	default:
		return nil, 0, errors.ErrUnsupported
	}
	b := Block{p.chunk.Codec, data[levels:], h.expandedSize - levels}
	switch {
	case b.Codec == format.Uncompressed || h.stored || len(b.Data) == 0:
		b.Codec, err = format.Uncompressed, filled(b.Data, b.Size, nil)
	case b.Codec == format.Snappy:
		size, n := binary.Uvarint(b.Data)
		if n <= 0 || size != uint64(b.Size) {
			return nil, 0, errSize
		}
		b.Data = b.Data[n:]
	case b.Codec == format.Lz4 || b.Codec == format.Lz4Raw:
		if framed, ok := hadoopBlocks(blocks, b.Data, b.Size); ok && b.Codec == format.Lz4 {
			return framed, levelBytes, nil
		}
		b.Codec = format.Lz4Raw
	default:
		out := p.output.Bytes(b.Size)
		b, err = Block{format.Uncompressed, out, b.Size}, p.codecs.expand(b.Codec, out, b.Data)
	}
	return append(blocks, b), levelBytes, err
}

// hadoopBlocks appends LZ4 blocks that each follow their sizes after and before decompression, if they add up.
func hadoopBlocks(blocks []Block, src []byte, size int) ([]Block, bool) {
	for len(src) >= 8 {
		out, in := int(binary.BigEndian.Uint32(src)), int(binary.BigEndian.Uint32(src[4:]))
		if src = src[8:]; out > size || in > len(src) {
			return nil, false
		}
		blocks, size, src = append(blocks, Block{format.Lz4Raw, src[:in], out}), size-out, src[in:]
	}
	return blocks, size == 0 && len(src) == 0
}
