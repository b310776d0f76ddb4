package device

import (
	"bytes"
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/duckdb/duckdb-go/v2"
	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/compress"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/cuda"
	"github.com/ducksplit/ducksplit/device/internal/cudatest"
	"github.com/ducksplit/ducksplit/device/resident"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openGPU(t testing.TB) *Device {
	cudatest.Toolkits(t)
	gpu, err := cuda.New(cuda.Options{})
	must(t, err)
	d := New(gpu, Options{Threads: 1, Decode: DecodeOnDevice})
	t.Cleanup(func() { must(t, d.Close()) })
	return d
}

// tally lists the columns of which the kernels have decoded or refused a batch, and of which the reader has kept one for itself.
type tally struct{ decoded, refused, kept []string }

// compare fails the test unless the host's reader accepts whatever the kernels accept, and gives the same values.
func (n *tally) compare(t *testing.T, d *Device, path string, chunkRows int) {
	opened, err := source.OpenParquet(t.Context(), []string{path})
	if err != nil {
		return
	}
	table := resident.NewTable(opened)
	defer table.Retire()
	for _, name := range table.Files()[0].Columns {
		facts, err := table.Facts([]string{name})
		if err != nil {
			continue
		}
		must(t, d.attempt(t.Context(), table, func(int) error {
			r, err := d.newFill(table, facts, false, 0)
			must(t, err)
			r.limits.chunkRows = chunkRows
			workers, err := r.newWorkers(t.Context())
			must(t, err)
			n.compareColumn(t, workers[0], filepath.Base(path)+": "+name)
			return cmp.Or(closeWorkers(workers), r.feed.Close(false))
		}))
	}
}

func (n *tally) compareColumn(t *testing.T, w *worker, name string) {
	encoded, host := w.newReader(), w.newReader()
	defer encoded.Close()
	defer host.Close()
	encoded.Treat(0, source.LeftEncoded)
	encoded.Range(0, min(w.run.table.Rows(), 100_000))
	for batch, err := encoded.Next(); err == nil; batch, err = encoded.Next() {
		if batch.Columns[0].Encoded == nil {
			n.kept = append(n.kept, name)
			continue
		}
		ok, err := w.decodePages(batch)
		if must(t, err); !ok {
			n.refused = append(n.refused, name)
			continue
		}
		n.decoded = append(n.decoded, name)
		var want []string
		host.Range(batch.First, int64(batch.Rows))
		for b, err := host.Next(); !errors.Is(err, io.EOF); b, err = host.Next() {
			if err != nil {
				t.Fatalf("%s: the kernels have accepted what the host does not: %v", name, err)
			}
			want = append(want, spell(b.Columns[0], b.Rows)...)
		}
		for row, got := range spell(fetchDecoded(t, w, batch), batch.Rows) {
			if got != want[row] {
				t.Fatalf("%s: row %d is %.60q, and on the host %.60q", name, batch.First+int64(row), got, want[row])
			}
		}
	}
}

func fetchDecoded(t *testing.T, w *worker, batch *source.Batch) source.Column {
	read := func(at uint64, size int) []byte {
		if at == 0 {
			return nil
		}
		to := make([]byte, size, size+8)
		must(t, w.queue.Read(to, backend.Address(at)))
		return to
	}
	c, decoded := batch.Columns[0], w.pages.decoded[0]
	if c.Data, c.Valid = read(decoded.Data, batch.Rows*c.Width), read(decoded.Valid, batch.Rows); decoded.entries > 0 {
		c.Offsets, c.Bytes = view.As[uint32](read(decoded.Offsets, 4*(decoded.entries+1))), read(decoded.Bytes, int(w.pages.args.OutSize))
		if !slices.IsSorted(c.Offsets) || int(c.Offsets[decoded.entries]) > len(c.Bytes) {
			t.Fatal("some entries are not within the pages")
		}
	}
	return c
}

func spell(c source.Column, rows int) []string {
	values := make([]string, rows)
	for row := range values {
		if values[row] = string(c.Data[row*c.Width:][:c.Width]); c.Valid != nil && c.Valid[row] == 0 {
			values[row] = "NULL " + strings.Trim(values[row], "\x00")
		} else if c.Type.Textual() {
			values[row] = "'" + string(c.Text(row))
		}
	}
	return values
}

type everyEncoding struct {
	Plain     int64    `parquet:"plain,plain"`
	Signed    *int32   `parquet:"signed,optional,plain"`
	Unsigned  uint64   `parquet:"unsigned,plain"`
	Constant  int64    `parquet:"constant,plain"`
	Coded     *int64   `parquet:"coded,optional,dict"`
	Delta     int64    `parquet:"delta,delta"`
	Delta32   int32    `parquet:"delta32,optional,delta"`
	Split     float64  `parquet:"split,optional,split"`
	Float     float32  `parquet:"float,plain"`
	Flag      *bool    `parquet:"flag,optional"`
	Wide      [13]byte `parquet:"wide,decimal(2:30)"`
	Text      *string  `parquet:"text,optional,plain"`
	Lengths   *string  `parquet:"lengths,optional"`
	FewTexts  string   `parquet:"few,dict"`
	ManyTexts *string  `parquet:"many,optional,dict"`
	Blob      []byte   `parquet:"blob,plain"`
}

func encodedFile(t testing.TB, count int, options ...parquet.WriterOption) []byte {
	random, rows := rand.New(rand.NewPCG(1, 2)), make([]everyEncoding, count)
	for i := range rows {
		r, n := &rows[i], random.Uint64()
		*r = everyEncoding{
			Plain: int64(n%5000) - 70, Unsigned: n, Constant: 7, Delta: int64(n >> (i / 200 % 64)), Split: float64(n % 9), Float: float32(math.Sin(float64(i))),
			Delta32: int32(n) >> (i / 100 % 32), FewTexts: "жé€"[:2*(i/50%3)], Blob: bytes.Repeat([]byte{0xFF, byte(n)}, i%4),
		}
		for at := range r.Wide {
			r.Wide[at] = byte(int64(n) >> min(63, 8*(12-at)))
		}
		if text := fmt.Sprint(strings.Repeat("año 😀", i%3), n%90000); n%7 != 0 && i/300%5 != 2 {
			r.Signed, r.Coded, r.Flag, r.Text, r.Lengths, r.ManyTexts = new(int32(n)), new(int64(i/40%300)<<40), new(n%3 == 0), &text, &text, &text
		}
	}
	var file bytes.Buffer
	must(t, parquet.Write(&file, rows, options...))
	return file.Bytes()
}

func save(t testing.TB, name string, file []byte) string {
	path := filepath.Join(t.TempDir(), name)
	must(t, os.WriteFile(path, file, 0o600))
	return path
}

func TestKernelsDecodeEveryEncodingAsTheHostDoes(t *testing.T) {
	d := openGPU(t)
	for i, codec := range []compress.Codec{&parquet.Snappy, &parquet.Lz4Raw, &parquet.Zstd, &parquet.Uncompressed} {
		for version := 1; version <= 2; version++ {
			pageBytes, chunkRows := 1<<20, 1<<20
			if (i+version)%2 == 0 { // chunks then begin and end within pages
				pageBytes, chunkRows = 100, 3500
			}
			var n tally
			file := encodedFile(t, 7000, parquet.Compression(codec), parquet.DataPageVersion(version), parquet.PageBufferSize(pageBytes))
			n.compare(t, d, save(t, fmt.Sprint(codec, version), file), chunkRows)
			if len(slices.Compact(n.decoded)) != 16 || len(n.kept)+len(n.refused) > 0 {
				t.Errorf("%+v", n)
			}
		}
	}
}

func TestKernelsDecodeTheCorpusAsTheHostDoes(t *testing.T) {
	corpus := os.Getenv("DUCKSPLIT_CORPUS")
	if corpus == "" {
		t.Skip("skipped: DUCKSPLIT_CORPUS is not set")
	}
	d, n := openGPU(t), tally{}
	for _, folder := range []string{"parquet-testing", "real"} {
		paths, err := filepath.Glob(filepath.Join(corpus, folder, "*.parquet"))
		must(t, err)
		for _, path := range paths {
			n.compare(t, d, path, 1<<20)
		}
	}
	t.Logf("%d chunks were decoded; the host kept %q; the kernels refused %q", len(n.decoded), n.kept, n.refused)
	if len(n.decoded) < 4*(len(n.kept)+len(n.refused)) || len(n.decoded) == 0 {
		t.Error("the kernels have decoded under four fifths of the chunks")
	}
}

func filesWithoutChecksums(t testing.TB) (files [][]byte) {
	const rows = `SELECT i * i AS n, nullif(i // 9 % 5, 3) AS few, hash(i) % 999 / 7 AS x, nullif(hash(i) % 3, 2) = 0 AS flag, i::DECIMAL(30, 2) AS wide,
		'k' || i % 3 AS tag, if(i % 9 = 0, NULL, 'née ' || i || repeat('!', i % 30)) AS note FROM range(700) r(i)`
	db, err := sql.Open("duckdb", "")
	must(t, err)
	defer db.Close()
	path := filepath.Join(t.TempDir(), "t.parquet")
	for i := range 6 {
		_, err := db.Exec(fmt.Sprintf("COPY (%s) TO '%s' (COMPRESSION %s, PARQUET_VERSION v%d)", rows, path, []string{"snappy", "lz4_raw", "uncompressed"}[i/2], 1+i%2))
		must(t, err)
		file, err := os.ReadFile(path)
		must(t, err)
		files = append(files, file)
	}
	return files
}

// FuzzPages changes bytes of pages. The simulator fails a kernel that hangs or goes out of bounds.
func FuzzPages(f *testing.F) {
	d := openGPU(f)
	files := filesWithoutChecksums(f)
	for seed := range uint64(60) {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, seed uint64) {
		random, file := rand.New(rand.NewPCG(seed, 0)), slices.Clone(files[seed%uint64(len(files))])
		parsed, err := parquet.OpenFile(bytes.NewReader(file), int64(len(file)))
		must(t, err)
		for _, chunk := range parsed.Metadata().RowGroups[0].Columns {
			m := chunk.MetaData
			pages := file[cmp.Or(m.DictionaryPageOffset, m.DataPageOffset):][:m.TotalCompressedSize]
			for range 1 + random.IntN(2) { // the headers of levels, runs and blocks are mostly near the start
				pages[random.IntN(1+random.IntN(len(pages)))] = []byte{0, 0xFF, 0x80, byte(random.Uint32()), byte(random.Uint32())}[random.IntN(5)]
			}
		}
		var n tally
		if n.compare(t, d, save(t, "damaged", file), 1<<20); len(n.decoded)+len(n.refused) == 0 {
			t.Errorf("no page has reached the kernels: %+v", n)
		}
	})
}
