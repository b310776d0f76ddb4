package textfile

import (
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// headBytes is how much of a file is looked at to tell what it is.
const headBytes = 1 << 16

// source is a file's text, unpacked and without a byte-order mark. It is UTF-8 if the encoding is
// marked or given, and otherwise as it was.
type source struct {
	*bufio.Reader
	head        []byte // valid until the first read
	compression string // as DuckDB calls it
	foreign     bool   // DuckDB cannot read the file's bytes
	marked      bool   // it starts with UTF-8's mark
	utf8        bool   // it must be UTF-8, since it is so marked or its encoding is given
	closers     []io.Closer
}

func (s *source) close() {
	for _, c := range s.closers {
		_ = c.Close() // nothing was written
	}
}

func (in input) open(ctx context.Context, encodingName string) (*source, error) {
	f, err := os.Open(in.path)
	if err != nil {
		return nil, in.failed("cannot open it", err)
	}
	s := &source{compression: "none", closers: []io.Closer{f}}
	// DuckDB's patterns have no escape for a backslash, and its statements are UTF-8.
	s.foreign = !utf8.ValidString(in.path) || strings.Contains(filepath.ToSlash(in.path), `\`)
	if err = s.from(cancellable{ctx, f}); err == nil {
		err = s.unpack()
	}
	if err == nil {
		err = s.decode(encodingName)
	}
	if err != nil {
		s.close()
		return nil, in.damaged(err)
	}
	s.utf8 = s.marked || encodingName != ""
	return s, nil
}

// from makes the source read on from r, and looks at its head.
func (s *source) from(r io.Reader) (err error) {
	s.Reader = bufio.NewReaderSize(r, headBytes)
	if s.head, err = s.Peek(headBytes); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (s *source) starts(magic string) bool { return bytes.HasPrefix(s.head, []byte(magic)) }

func (s *source) unpack() error {
	switch {
	case s.starts("\x1f\x8b"):
		r, err := gzip.NewReader(s.Reader)
		if err != nil {
			return err
		}
		s.compression = "gzip"
		return s.from(r)
	case s.starts("\x28\xb5\x2f\xfd"):
		r, err := zstd.NewReader(s.Reader, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<27))
		if err != nil {
			return err
		}
		s.compression, s.closers = "zstd", append(s.closers, r.IOReadCloser())
		return s.from(r)
	case s.starts("BZh") && len(s.head) > 10 && string(s.head[4:10]) == "1AY&SY":
		s.foreign = true
		return s.from(bzip2.NewReader(s.Reader))
	}
	return nil
}

func (s *source) decode(name string) (err error) {
	const mark = "\ufeff"
	var from encoding.Encoding
	switch h := s.head; {
	case s.starts(mark):
		s.head, s.marked = h[len(mark):], true
		_, err = s.Discard(len(mark))
		return err
	case s.starts("\xff\xfe"), s.starts("\xfe\xff"):
		from = unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM)
	case name != "":
		if from, err = htmlindex.Get(name); err != nil || from == unicode.UTF8 {
			return err
		}
	case len(h) >= 4 && h[0] != 0 && h[1] == 0 && h[2] != 0 && h[3] == 0:
		from = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case len(h) >= 4 && h[0] == 0 && h[1] != 0 && h[2] == 0 && h[3] != 0:
		from = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	default:
		return nil
	}
	s.foreign = true
	return s.from(transform.NewReader(s.Reader, from.NewDecoder()))
}

var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["}]`)

// format tells what kind of text a source holds, if it is text.
func (s *source) format(in input, given Format) (Format, error) {
	controls := 0
	for _, b := range s.head {
		if b < '\t' || b > '\r' && b < 0x1a {
			controls++
		}
	}
	switch {
	case s.starts("PK\x03\x04"), s.starts("\xd0\xcf\x11\xe0"):
		return "", in.at(0).because("it is a workbook or a zip archive; save it as CSV, or unpack it").fail()
	case given == "" && controls > 1+len(s.head)/50:
		return "", in.at(0).because("it is not text, or is packed with other than gzip, zstd or bzip2").
			set(OptionEncoding, "if it is text").fail()
	case given != "":
		return given, nil
	case jsonStart.Match(s.head), FormatOf(in.name) == JSON:
		return JSON, nil
	}
	return CSV, nil
}
