package datafile

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// A delete file of the format puffin is one deletion vector, or a Puffin file of several. Each of those has
// all the positions that were deleted by its snapshot.
const (
	puffinMagic = "PFA1"
	vectorMagic = "\xd1\xd3\x39\x64"
)

// vector is the place of one in its file.
type vector struct {
	Type           string
	Offset, Length int
	Properties     struct {
		Snapshot int64 `json:"ducklake-snapshot-id,string"`
	}
}

// ReadVectors is ReadDeletes for a file of deletion vectors.
func ReadVectors(ctx context.Context, db *duck.Scratch, local string, snapshot int64, visit func([]Deletion) error) error {
	rows, err := db.Texts(ctx, "SELECT content FROM read_blob("+sqltext.Text(sqltext.ExactPath(local))+")")
	if err != nil {
		return err
	}
	if len(rows) == 0 {
		return fmt.Errorf("read the deletion vectors in %s: %w", local, fs.ErrNotExist)
	}
	if err := parseVectors([]byte(rows[0][0].String), snapshot, visit); err != nil {
		return fmt.Errorf("read the deletion vectors in %s: %w", local, err)
	}
	return nil
}

func parseVectors(file []byte, snapshot int64, visit func([]Deletion) error) error {
	vectors, err := findVectors(file)
	if err != nil {
		return err
	}
	sets, all := make([]*roaring.Bitmap, len(vectors)), roaring.New()
	for i, v := range vectors {
		if v.Offset < 0 || v.Length < 0 || v.Length > len(file)-v.Offset {
			return errors.New("one lies outside the file")
		}
		if sets[i], err = parseVector(file[v.Offset:][:v.Length]); err != nil {
			return err
		}
		all.Or(sets[i])
	}
	positions, deletions := make([]uint32, 4096), []Deletion(nil)
	for left := all.ManyIterator(); ; {
		count := left.NextMany(positions)
		if deletions = deletions[:0]; count == 0 {
			break
		}
		for _, position := range positions[:count] {
			first := slices.IndexFunc(sets, func(set *roaring.Bitmap) bool { return set.Contains(position) })
			deletions = append(deletions, Deletion{int64(position), cmp.Or(vectors[first].Properties.Snapshot, snapshot)})
		}
		if err := visit(deletions); err != nil {
			return err
		}
	}
	return nil
}

// findVectors returns those of a file, oldest first. A footer is JSON, its length, flags and the magic.
func findVectors(file []byte) ([]vector, error) {
	if !bytes.HasPrefix(file, []byte(puffinMagic)) {
		return []vector{{Length: len(file)}}, nil
	}
	end := len(file) - 12
	if end < 0 || !bytes.HasSuffix(file, []byte(puffinMagic)) || int(binary.LittleEndian.Uint32(file[end:])) > end {
		return nil, errors.New("its footer is damaged")
	}
	if binary.LittleEndian.Uint32(file[end+4:]) != 0 {
		return nil, fmt.Errorf("its footer is compressed: %w", errors.ErrUnsupported)
	}
	var footer struct{ Blobs []vector }
	if err := json.Unmarshal(file[end-int(binary.LittleEndian.Uint32(file[end:])):end], &footer); err != nil {
		return nil, fmt.Errorf("its footer is damaged: %w", err)
	}
	vectors := slices.DeleteFunc(footer.Blobs, func(v vector) bool { return v.Type != "deletion-vector-v1" })
	if len(vectors) == 0 {
		return nil, errors.New("it has none")
	}
	slices.SortStableFunc(vectors, func(a, b vector) int { return cmp.Compare(a.Properties.Snapshot, b.Properties.Snapshot) })
	return vectors, nil
}

// parseVector reads a length, the magic, a count of Roaring bitmaps, each bitmap after the high half of its
// positions, and a checksum.
func parseVector(blob []byte) (*roaring.Bitmap, error) {
	end := len(blob) - 4
	if end < 16 || string(blob[4:8]) != vectorMagic || crc32.ChecksumIEEE(blob[4:end]) != binary.BigEndian.Uint32(blob[end:]) {
		return nil, errors.New("one is damaged")
	}
	set := roaring.New()
	switch count := binary.LittleEndian.Uint64(blob[8:]); {
	case count == 0:
		return set, nil
	case count > 1 || end < 20 || binary.LittleEndian.Uint32(blob[16:]) != 0:
		return nil, fmt.Errorf("one has a position beyond %d: %w", uint32(math.MaxUint32), errors.ErrUnsupported)
	}
	_, err := set.ReadFrom(bytes.NewReader(blob[20:end]))
	return set, err
}
