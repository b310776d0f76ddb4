package datafile

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"testing"

	"github.com/RoaringBitmap/roaring/v2"
)

func vectorOf(t *testing.T, positions ...uint32) []byte {
	set, err := roaring.BitmapOf(positions...).ToBytes()
	if err != nil {
		t.Fatal(err)
	}
	body := slices.Concat([]byte(vectorMagic), []byte{1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}, set)
	return binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...), crc32.ChecksumIEEE(body))
}

func TestVectorsDateEachDeletion(t *testing.T) {
	late, early := vectorOf(t, 1, 5, 70000), vectorOf(t, 5)
	const entry = `{"type": "deletion-vector-v1", "offset": %d, "length": %d, "properties": {"ducklake-snapshot-id": "%d"}}`
	footer := fmt.Sprintf(`{"blobs": [`+entry+", "+entry+"]}", 4, len(late), 9, 4+len(late), len(early), 3)
	puffin := slices.Concat([]byte(puffinMagic), late, early, []byte(puffinMagic+footer), binary.LittleEndian.AppendUint64(nil, uint64(len(footer))), []byte(puffinMagic))
	for want, file := range map[string][]byte{"[{1 9} {5 3} {70000 9}]": puffin, "[{5 2}]": early} {
		var got []Deletion
		collect := func(some []Deletion) error { got = append(got, some...); return nil }
		if err := parseVectors(file, 2, collect); err != nil || fmt.Sprint(got) != want {
			t.Errorf("got %v and %v, want %s", got, err, want)
		}
		for length := range len(file) {
			if parseVectors(file[:length], 2, collect) == nil {
				t.Errorf("the first %d of %d bytes were taken for a file", length, len(file))
			}
		}
	}
}
