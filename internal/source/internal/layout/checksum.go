package layout

import (
	"errors"
	"fmt"
	"hash/crc32"
	"sync/atomic"
)

// Verified reports whether some reader has been through all the chunk's pages, and each that has a
// checksum has matched it.
func (c *Chunk) Verified() bool { return atomic.LoadUint32(&c.verified) != 0 }

// content returns the current page as it is stored, if it matches its checksum or has none.
func (p *Pages) content() ([]byte, error) {
	h := &p.header
	data, err := p.read(p.body, h.size)
	if err != nil {
		return nil, err
	}
	if h.hasChecksum {
		if crc32.ChecksumIEEE(data) != h.checksum {
			return nil, errors.New("the checksum does not match")
		}
		p.unverified--
	}
	if p.rows == 0 && p.unverified == 0 {
		atomic.StoreUint32(&p.chunk.verified, 1)
	}
	return data, nil
}

// Verify checks the pages of a chunk that has just been opened against their checksums. It
// decompresses nothing.
func (p *Pages) Verify() error {
	for p.rows > 0 {
		if _, err := p.Next(); err != nil {
			return err
		}
		if _, err := p.content(); err != nil {
			return fmt.Errorf("page at offset %d: %w", p.body, err)
		}
	}
	return nil
}

// Checksummed reports whether a chunk that has just been opened has a checksum on its dictionary or
// its first data page. It reads only their headers.
func (p *Pages) Checksummed() (bool, error) {
	for {
		if h, err := p.Next(); err != nil || h.hasChecksum || !h.Dictionary {
			return h.hasChecksum, err
		}
	}
}
