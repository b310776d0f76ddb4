package source

import (
	"bytes"
	"errors"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/format"
)

func TestBadFiles(t *testing.T) {
	good := craft(t, element(format.Int32), one(plainPage[int32](1, 2, 3)))
	data := load(t, good)
	folder := t.TempDir()
	signed := format.FileMetaData{Version: 1}
	signed.EncryptionAlgorithm.Value = new(format.AesGcmV1)
	for _, test := range []struct {
		path   string
		kind   error
		reason string
	}{
		{filepath.Join(folder, "absent.parquet"), fs.ErrNotExist, ""},
		{folder, ErrUnsupported, "not a regular file"},
		{save(t, nil), ErrDamaged, "empty"},
		{save(t, data[:7]), ErrDamaged, "too few"},
		{save(t, data[:len(data)-1]), ErrDamaged, "truncated"},
		{save(t, data[40:]), ErrDamaged, "footer claims"},
		{save(t, slices.Concat(data[:len(data)-4], []byte("PARE"))), ErrUnsupported, "encrypted"},
		{save(t, withFooter([]byte("PAR1"), marshal(t, &signed))), ErrUnsupported, "encrypted"},
		{save(t, withFooter([]byte("PAR1"), bytes.Repeat([]byte{0xCC}, 1<<20))), ErrDamaged, "nest too deeply"},
	} {
		_, err := OpenParquet(t.Context(), []string{good, test.path})
		wantError(t, err, test.kind, test.path, test.reason)
	}
}

func TestBadPages(t *testing.T) {
	integer, text := element(format.Int32), element(format.ByteArray, deprecated.UTF8)
	dictionary := dictionaryOf(plainPage[int32](1, 2))
	for reason, test := range map[string]struct {
		element format.SchemaElement
		pages   []page
	}{
		"ends before":       {integer, []page{{count: 3, data: little[int32](1, 2)}}},
		"code":              {integer, []page{dictionary, codePage(0, 2)}},
		"level":             {optional(integer), []page{withLevels(plainPage[int32](1, 2), 1, 2)}},
		"levels do not fit": {optional(integer), []page{plainPage[int32](100)}},
		"missing":           {integer, []page{codePage(0)}},
		"two dictionary":    {integer, []page{dictionary, dictionary, codePage(0)}},
		"claims":            {integer, []page{{dictionary: true, count: 1 << 30}, codePage(0)}},
		"32 bits":           {integer, []page{dictionary, {count: 1, encoding: format.RLEDictionary, data: []byte{33, 2, 0, 0, 0, 0, 0}}}},
		"has encoding":      {integer, []page{{count: 1, encoding: format.DeltaByteArray}}},
		"length":            {text, []page{{count: 1, data: little[int32](-1)}}},
		"UTF-8":             {text, []page{arrayPage("a", "\xC3", "\xA9")}},
		"not valid":         {text, []page{dictionaryOf(arrayPage("a", "\xED\xA0\x80")), codePage(0)}},
	} {
		path := craft(t, test.element, one(), one(test.pages...))
		table := mustOpen(t, path)
		_, err := readAll(t, table, allShapes(t, table)...)
		wantError(t, err, ErrDamaged, path, `column "v"`, "row group 1", reason)
	}
}

func TestChecksum(t *testing.T) {
	path := everyEncoding(t, 20)
	data := load(t, path)
	data[bytes.Index(data, []byte("\x00née"))+1] = 'b'
	overwrite(t, path, data)
	table := mustOpen(t, path)
	_, err := readAll(t, table, allShapes(t, table)...)
	wantError(t, err, ErrDamaged, "checksum")
}

// survive reads all of a file that may be damaged. Without a checksum a changed value cannot be
// noticed, but the outcome must be whole, well-formed columns or an error that names the file.
func survive(t *testing.T, path string) (failures int) {
	check := func(err error) bool {
		known := errors.Is(err, ErrDamaged) || errors.Is(err, ErrUnsupported) || errors.Is(err, ErrStatistics)
		if err != nil {
			if failures++; !known || !strings.Contains(err.Error(), path) {
				t.Fatalf("unexpected error: %v", err)
			}
		}
		return err == nil
	}
	table, err := OpenParquet(t.Context(), []string{path})
	if !check(err) {
		return failures
	}
	for i, name := range table.Files()[0].Columns {
		if shape, err := table.Shape(name, i%2 == 0); check(err) {
			r := table.NewReader([]Shape{shape}, 40)
			first := min(table.Rows(), int64(i%3))
			_, err := readRange(t, r, first, min(table.Rows()-first, 1000))
			check(err)
			// What is left for a GPU to unpack must lie within its bytes, whatever its codes are.
			r.LeavePacked()
			r.Range(first, table.Rows()-first)
			if batch, err := r.Next(); err == nil && batch.Columns[0].Packed != nil {
				_ = batch.Columns[0].Packed.Unpack(make([]byte, batch.Rows*batch.Columns[0].Width), batch.Columns[0].Width)
			}
			r.Close()
		}
	}
	return failures
}

// samples are small files in every encoding and codec. DuckDB writes no checksums, so damage to
// its files reaches the decoders.
func samples(t testing.TB) (files [][]byte) {
	db := openDuckDB(t)
	const query = `SELECT i, hash(i) AS h, nullif(i % 5, 2)::INT AS n, i % 3 = 0 AS b, i / 7 AS f, (i * 3)::DECIMAL(30,2) AS d,
		'é' || i % 4 AS s, if(i % 9 = 0, NULL, 'row ' || i) AS u FROM range(60) t(i)`
	for _, options := range []string{
		"uncompressed", "uncompressed, PARQUET_VERSION v2", "snappy", "zstd", "gzip", "brotli", "lz4_raw",
	} {
		files = append(files, load(t, copyTo(t, db, query, ", DICTIONARY_SIZE_LIMIT 10, COMPRESSION "+options)))
	}
	shared, err := parquet.DeltaByteArray.EncodeByteArray(nil, []byte("abcabdabdéb"), []uint32{0, 3, 6, 11, 12})
	if err != nil {
		t.Fatal(err)
	}
	text := optional(element(format.ByteArray, deprecated.UTF8))
	return append(files, load(t, craft(t, text, one(withLevels(page{encoding: format.DeltaByteArray, data: shared}, 1, 0, 1, 1, 1)))))
}

func damage(random *rand.Rand, good []byte) []byte {
	data := slices.Clone(good)
	switch at := random.IntN(len(data)); random.IntN(4) {
	case 0:
		data[at] ^= 1 << random.IntN(8)
	case 1:
		data[at] = byte(random.Uint32())
	case 2:
		copy(data[at:], "\xFE\xFF\xFF\xFF\x07") // a huge count or size
	default:
		clear(data[at:min(at+20, len(data))])
	}
	return data
}

func TestRandomDamage(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 5))
	path := save(t, nil)
	for sample, good := range samples(t) {
		if overwrite(t, path, good); survive(t, path) != 0 {
			t.Fatalf("sample %d fails before any damage", sample)
		}
		failures := 0
		var before, after runtime.MemStats
		for range 600 {
			data := damage(random, good)
			overwrite(t, path, data)
			runtime.ReadMemStats(&before)
			failures += survive(t, path)
			if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 64<<20 {
				t.Fatalf("sample %d: a file of %d bytes took %d", sample, len(data), after.TotalAlloc-before.TotalAlloc)
			}
		}
		if failures == 0 {
			t.Errorf("sample %d: no damage was noticed", sample)
		}
	}
}

func FuzzFile(f *testing.F) {
	for _, data := range samples(f) {
		f.Add(data)
	}
	path := save(f, nil)
	f.Fuzz(func(t *testing.T, data []byte) {
		overwrite(t, path, data)
		survive(t, path)
	})
}
