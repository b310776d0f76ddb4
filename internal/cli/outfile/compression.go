package outfile

import (
	"bytes"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// codec is the compression that a file's name ends in.
type codec string

const (
	uncompressed codec = ""
	gzipCodec    codec = ".gz"
	zstdCodec    codec = ".zst"
)

// unwritten are the endings that promise what no command writes.
var unwritten = []string{
	".7z", ".br", ".bz2", ".lz4", ".lzma", ".rar", ".snappy", ".sz", ".tar", ".tgz", ".xz", ".z", ".zip",
	".arrows", ".avro", ".db", ".duckdb", ".htm", ".html", ".ods", ".orc", ".pdf", ".sqlite", ".sqlite3",
	".tab", ".tsv", ".xls", ".xlsx", ".xml", ".yaml", ".yml",
}

// endings returns a name's compression, and in lower case the extension of what that holds.
func endings(path string) (c codec, extension string) {
	path = strings.ToLower(path)
	switch extension = filepath.Ext(path); extension {
	case ".gz", ".gzip":
		c = gzipCodec
	case ".zst", ".zstd":
		c = zstdCodec
	default:
		return uncompressed, extension
	}
	return c, filepath.Ext(strings.TrimSuffix(path, extension))
}

// Extension returns in lower case the extension of what a file holds, under any compression.
func Extension(path string) string {
	_, extension := endings(path)
	return extension
}

// EndingError refuses an output whose name its contents would belie.
type EndingError struct{ path, extension string }

func (e EndingError) Error() string {
	return fmt.Sprintf("cannot write %s as a %s file: give it another ending, such as .csv, .csv.gz or .parquet, or use DuckDB's COPY statement", e.path, e.extension)
}

// codecFor returns the compression for an output.
func codecFor(path string) (codec, error) {
	c, extension := endings(path)
	if twice, _ := endings(extension); twice != uncompressed || slices.Contains(unwritten, extension) {
		return c, EndingError{path, extension}
	}
	return c, nil
}

// writer compresses to another writer, which its Close leaves open. It is nil for no compression.
func (c codec) writer(to io.Writer) io.WriteCloser {
	switch c {
	case gzipCodec:
		return gzip.NewWriter(to)
	case zstdCodec:
		// It fails only for bad options. A frame even for no bytes keeps the file valid.
		w, _ := zstd.NewWriter(to, zstd.WithZeroFrames(true), zstd.WithEncoderConcurrency(1))
		return w
	}
	return nil
}

// Expand undoes the compression that a file of some name was written with.
func Expand(path string, data []byte) ([]byte, error) {
	var r io.Reader
	var err error
	switch c, _ := endings(path); {
	case c == gzipCodec && bytes.HasPrefix(data, []byte("\x1f\x8b")):
		r, err = gzip.NewReader(bytes.NewReader(data))
	case c == zstdCodec && bytes.HasPrefix(data, []byte("\x28\xb5\x2f\xfd")):
		r, err = zstd.NewReader(bytes.NewReader(data), zstd.WithDecoderConcurrency(1)) // so it starts nothing that needs closing
	default:
		return data, nil
	}
	if err == nil {
		data, err = io.ReadAll(r)
	}
	if err != nil {
		return nil, fmt.Errorf("read %s: %w", path, err)
	}
	return data, nil
}
