package textfile

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"os"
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

// file is an input as a survey has found it.
type file struct {
	input
	json       bool
	encoding   encoding.Encoding
	transcoded bool // it is not UTF-8
	marked     bool // it starts with UTF-8's byte-order mark
	// untidy says that DuckDB would not read the file as it is, and copied is then the path of a tidy copy.
	untidy  bool
	copied  string
	commas  bool // they separate the fields, or would if there were several
	longest int  // bytes in a row
	layout
	form string // of JSON, as DuckDB calls it
}

// source is a file's text, unpacked and decoded.
type source struct {
	*bufio.Reader
	io.Closer
}

func (f *file) open(ctx context.Context) (source, error) {
	raw, err := os.Open(f.path)
	if err != nil {
		return source{}, f.failed("cannot open it", err)
	}
	r, err := f.unpack(bufio.NewReaderSize(cancellable{ctx, raw}, headBytes))
	if err != nil {
		raw.Close()
		return source{}, f.damaged(err)
	}
	mark, _ := r.Peek(3) // a failure comes again, to whoever reads on
	f.marked = string(mark) == "\ufeff"
	f.transcoded = !f.marked && (f.encoding != encoding.Nop || bytes.HasPrefix(mark, []byte("\xff\xfe")) || bytes.HasPrefix(mark, []byte("\xfe\xff")))
	return source{bufio.NewReaderSize(transform.NewReader(r, unicode.BOMOverride(f.encoding.NewDecoder())), headBytes), raw}, nil
}

// unpack goes by the content. DuckDB goes by the name, so where they disagree it gets a copy.
func (f *file) unpack(r *bufio.Reader) (_ *bufio.Reader, err error) {
	var unpacked io.Reader = r
	head, _ := r.Peek(10)
	gzipped, zstded := bytes.HasPrefix(head, []byte("\x1f\x8b")), bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd"))
	switch {
	case gzipped:
		unpacked, err = gzip.NewReader(r)
	case zstded: // with one goroutine there is nothing to close
		unpacked, err = zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<27))
	case bytes.HasPrefix(head, []byte("BZh")) && bytes.HasSuffix(head, []byte("1AY&SY")):
		unpacked, f.untidy = bzip2.NewReader(r), true
	}
	f.untidy = f.untidy || gzipped != strings.HasSuffix(f.path, ".gz") || zstded != strings.HasSuffix(f.path, ".zst")
	return bufio.NewReaderSize(unpacked, headBytes), err
}

func (f *file) damaged(err error) error {
	return f.failed("it is cut short or damaged, and must be fetched or saved again", err)
}

// checkText refuses bytes that the encoding lacks. A decoder leaves U+FFFD in their place.
func (f *file) checkText(text string, line int) error {
	if utf8.ValidString(text) && (!f.transcoded || !strings.Contains(text, "\ufffd")) {
		return nil
	}
	at := Note{File: f.name, Line: line, Value: strings.TrimSpace(text), Cause: "the text is not UTF-8"}
	if f.transcoded {
		at.Cause = "the text has bytes that its encoding lacks"
	}
	return at.set(OptionEncoding, "to the file's, such as windows-1252, windows-1250 or shift_jis").fail()
}

var jsonStart = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["}]`)

// identify tells what kind of text an input holds, if it is text.
func (s *survey) identify(ctx context.Context, in input) (*file, error) {
	f := &file{input: in, encoding: encoding.Nop}
	if named, _ := htmlindex.Get(cmp.Or(s.Encoding, "utf-8")); named != unicode.UTF8 {
		f.encoding = named
	}
	src, err := f.open(ctx)
	if err != nil {
		return nil, err
	}
	defer src.Close()
	head, err := src.Peek(headBytes)
	controls := 0
	for _, b := range head {
		controls += count(b < '\t' || b > '\r' && b < 0x1a)
	}
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return nil, f.damaged(err)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		return nil, in.at(0).because("it is a workbook or a zip archive; save it as CSV, or unpack it").fail()
	case s.Format == "" && controls > 1+len(head)/50:
		return nil, in.at(0).because("it is not UTF-8 text, or is packed with other than gzip, zstd or bzip2").
			set(OptionEncoding, "if it is text in another, such as utf-16le").fail()
	}
	f.json = s.Format == JSON || s.Format == "" && (jsonStart.Match(head) || FormatOf(in.name) == JSON)
	// DuckDB's patterns have no escape for a backslash, and its statements are UTF-8.
	f.untidy = f.untidy || f.transcoded || f.marked && f.json || !utf8.ValidString(in.path) || strings.Contains(in.path, `\`)
	return f, nil
}
