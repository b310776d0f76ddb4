package remotecache

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sparsefile"
	"github.com/ducksplit/ducksplit/internal/storage"
)

// oneObject is a bucket that serves the same bytes under every key.
type oneObject struct {
	storage.Bucket
	data            []byte
	requests, bytes atomic.Int64
}

func (b *oneObject) Close() error { return nil }

func (b *oneObject) Open(_ context.Context, _, _ string, offset, length int64) (io.ReadCloser, error) {
	b.requests.Add(1)
	b.bytes.Add(length)
	return io.NopCloser(bytes.NewReader(b.data[offset : offset+length])), nil
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// proxy returns the contents of a proxy file for some bytes.
func proxy(t *testing.T, data []byte) (*Cache, *oneObject, io.ReaderAt) {
	b := &oneObject{data: data}
	storage.Register("test", func(context.Context, string) (storage.Bucket, error) { return b, nil })
	sparsefile.Intercepted()
	m := New(nil)
	t.Cleanup(func() { check(t, m.Close()) })
	path, err := m.Proxy(t.Context(), storage.Object{Path: "test://bucket/key", Size: int64(len(data))})
	check(t, err)
	file, err := os.Open(path)
	check(t, err)
	defer file.Close()
	return m, b, sparsefile.Contents(file)
}

// table returns a file of four columns of 8 bytes.
func table(t *testing.T, groups, rows int) []byte {
	type row struct{ A, B, C, D int64 }
	var file bytes.Buffer
	all := make([]row, groups*rows)
	for i := range all {
		all[i] = row{rand.Int64(), rand.Int64(), rand.Int64(), rand.Int64()}
	}
	check(t, parquet.Write(&file, all, parquet.MaxRowsPerRowGroup(int64(rows))))
	return file.Bytes()
}

func TestAnyRangeReadsRightWithinTheBudget(t *testing.T) {
	noise := make([]byte, 2*pieceBytes+12345)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	long := table(t, 500, 10)
	damaged := bytes.Clone(long)
	for range 20 {
		damaged[len(damaged)-9-rand.N(100_000)]++
	}
	for name, data := range map[string][]byte{"small": table(t, 1, 10), "groups": table(t, 6, 10_000), "long footer": long, "damaged": damaged, "noise": noise} {
		m, _, contents := proxy(t, data)
		m.cache.budget = int64(len(data)) * 3 / 4
		var readers errgroup.Group
		for range 3 {
			readers.Go(func() error {
				for range 30 {
					offset, got := rand.N(len(data)), make([]byte, 1+rand.N(1<<rand.N(20)))
					n, err := contents.ReadAt(got, int64(offset))
					if want := data[offset:min(offset+len(got), len(data))]; !bytes.Equal(got[:n], want) || (err == nil) != (n == len(got)) {
						t.Errorf("%s: %d bytes at %d are wrong: %v", name, len(got), offset, err)
					}
				}
				return nil
			})
		}
		if check(t, readers.Wait()); m.cache.bytes > m.cache.budget && m.cache.order.Len() > 1 {
			t.Errorf("%s: the cache holds %d bytes of %d", name, m.cache.bytes, m.cache.budget)
		}
	}
}

func TestAnObjectWithoutAVersionIsFetchedAfresh(t *testing.T) {
	m, b, _ := proxy(t, make([]byte, 1000))
	for _, fill := range []byte{1, 2} {
		m.cache.fetches.Wait()
		b.data = bytes.Repeat([]byte{fill}, 1000)
		path, err := m.Proxy(t.Context(), storage.Object{Path: "test://bucket/key", Size: 1000})
		check(t, err)
		file, err := os.Open(path)
		check(t, err)
		var got [1]byte
		_, err = sparsefile.Contents(file).ReadAt(got[:], 0)
		if check(t, errors.Join(err, file.Close())); got[0] != fill {
			t.Errorf("the object holds %d, and its proxy file %d", fill, got[0])
		}
	}
}

func TestASparseReadFetchesNoMore(t *testing.T) {
	data := table(t, 2, 10_000)
	m, b, contents := proxy(t, data)
	m.cache.fetches.Wait()
	b.bytes.Store(0)
	got := make([]byte, 100)
	_, err := contents.(*object).Sparse().ReadAt(got, 4)
	if check(t, err); !bytes.Equal(got, data[4:104]) || b.bytes.Load() != 100 {
		t.Errorf("%d bytes were fetched for %x", b.bytes.Load(), got)
	}
}

func TestAScanIsForeseenForItsOwnColumns(t *testing.T) {
	data := table(t, 12, 10_000)
	groups, err := source.Extents(bytes.NewReader(data), int64(len(data)))
	check(t, err)
	m, b, contents := proxy(t, data)
	scan := func(groups [][]source.Extent, columns ...int) int64 {
		m.Restart()
		for _, group := range groups {
			for _, c := range columns {
				_, err := contents.ReadAt(make([]byte, group[c].Size+100), group[c].Start)
				check(t, err)
			}
		}
		m.cache.fetches.Wait()
		return b.requests.Swap(0)
	}
	if requests := scan(groups[:5], 0, 2); requests != 1+2*(5+2) {
		t.Errorf("%d requests, want the tail, and two columns of five row groups and of the next two", requests)
	}
	if requests := scan(groups[9:10], 1); requests != 1 {
		t.Errorf("%d requests for one chunk, after a statement on others", requests)
	}
}

// A lake's writer runs again if a file that it was reading has gone, so it must be told just that.
func TestAProxyFileThatIsForgottenWhileOpenIsMissing(t *testing.T) {
	const url = "test://bucket/key"
	m, _, _ := proxy(t, table(t, 1, 10))
	file, err := os.Open(m.Local(url))
	check(t, err)
	defer file.Close()
	m.Forget(url)
	if _, err := sparsefile.Contents(file).ReadAt(make([]byte, 4), 0); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("reading it gave %v", err)
	}
	err = m.Cause(`IO Error: Could not read from file "` + m.Local(url) + `": Input/output error`)
	if !errors.Is(err, fs.ErrNotExist) || !strings.Contains(err.Error(), url) {
		t.Errorf("the cause of DuckDB's failure is %v", err)
	}
	if err := m.Cause("Conversion Error: in " + m.Local(url)); err != nil {
		t.Errorf("another failure has the cause %v", err)
	}
}

func TestGlobs(t *testing.T) {
	for _, c := range []struct {
		glob, path string
		matches    bool
	}{
		{"a/*.pq", "a/b.pq", true}, {"a/*.pq", "a/b/c.pq", false}, {"a/*.pq", "a/bxpq", false}, {"a/**/*.pq", "a/c.pq", true}, {"a/**", "a/b/c", true},
		{"[a-c]?", "bü", true}, {"[!a-c]", "b", false}, {"[[]x[*]", "[x*", true}, {"[]]", "]", true}, {"(a+[", "(a+[", true},
	} {
		if got := compileGlob(c.glob).MatchString(c.path); got != c.matches {
			t.Errorf("%s against %s: %v", c.path, c.glob, got)
		}
	}
}
