package source

import (
	"encoding/binary"
	"errors"

	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
)

// Packed is a column's rows as their pages encode them: runs of codes into a dictionary. No row is
// NULL. The dictionary has been verified against the column's shape, but the codes have not been:
// one that is not below Entries means that the file is damaged.
type Packed struct {
	// Pieces are in the order of their rows, and the first starts at row 0.
	Pieces []Piece
	// Bits holds the packed codes, the least significant bit first. It ends in whole 32-bit words,
	// with one to spare.
	Bits    []byte
	Entries int
	// Table holds each entry as Data would. It is nil for text, whose codes are its Data.
	Table []byte
}

// Piece is part of a run. It starts at Row, and either repeats the code At, if Bits is 0, or has
// codes of that many bits, from bit At of Packed.Bits on.
type Piece = decode.Piece

// LeavePacked has the reader leave a column of a batch Packed wherever its pages allow, and that is
// smaller. Whoever unpacks it then has that work, and the host has not.
func (r *Reader) LeavePacked() {
	const maxRows = 1 << 26 // so that a place in Bits fits a Piece
	for _, c := range r.cursors {
		c.mayPack = r.chunkRows <= maxRows
	}
}

// minPieceRows is the average length below which runs take more room as pieces than decoded.
const minPieceRows = 32

// pack adds the page's next rows to the batch as they are, if it can. If not, the batch is decoded
// from then on, and so is what it has.
func (c *cursor) pack(rows int) (packed bool, err error) {
	if !c.packing {
		return false, nil
	}
	p := &c.packed
	if c.source == fromCodes && !c.hasNulls && c.entries > 0 && (c.coded || c.narrowed) {
		if p.Pieces, p.Bits, packed = c.codes.List(p.Pieces, p.Bits, c.filled, rows, 2+rows/minPieceRows); packed {
			return true, nil
		}
	}
	if c.packing = false; c.filled == 0 {
		return false, nil
	}
	width := c.width()
	return false, c.finishPacked().Unpack(c.data[:c.filled*width], width)
}

func (c *cursor) finishPacked() *Packed {
	p := &c.packed
	p.Bits = append(p.Bits, make([]byte, 8-len(p.Bits)%4)...)
	if p.Entries, p.Table = c.entries, nil; !c.text {
		p.Table = c.table
	}
	return p
}

// Unpack fills a column's Data, one value at a time.
func (p *Packed) Unpack(data []byte, width int) error {
	pieces := p.Pieces
	for row := range len(data) / width {
		if len(pieces) > 1 && int(pieces[1].Row) == row {
			pieces = pieces[1:]
		}
		piece := pieces[0]
		code := uint64(piece.At)
		if piece.Bits > 0 {
			bit := int(piece.At) + (row-int(piece.Row))*int(piece.Bits)
			code = binary.LittleEndian.Uint64(p.Bits[bit/32*4:]) >> (bit % 32) & (1<<piece.Bits - 1)
		}
		if code >= uint64(p.Entries) {
			return errors.New("a code is beyond its dictionary")
		}
		value := binary.LittleEndian.AppendUint64(make([]byte, 0, 8), code)
		if p.Table != nil {
			value = p.Table[int(code)*width:]
		}
		copy(data[row*width:][:width], value)
	}
	return nil
}
