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

const blockBytes = 1 << 16

// input is a file that DuckDB can open: one in UTF-8, which is compressed as its name says.
type input struct {
	name, path string // what messages call it, and where it is
	json       bool
	transcoded bool // so that U+FFFD stands for bytes that its own encoding lacks
}

// decoded is a stream's text in UTF-8. It had a byte-order mark, if any, and the compression that an ending names.
type decoded struct {
	*bufio.Reader
	mark, ending string
}

var (
	byteOrderMark = regexp.MustCompile(`^(\x{feff}|\x{fffd}\x{fffd})`) // UTF-16's is two bytes that UTF-8 lacks
	jsonStart     = regexp.MustCompile(`^\s*(\[\s*)?\{\s*["}]`)
)

func decode(ctx context.Context, r io.Reader, from encoding.Encoding) (d decoded, err error) {
	packed := bufio.NewReader(cancellable{ctx, r})
	r = packed
	switch head, _ := packed.Peek(10); { // a failure comes again, to whoever reads on
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		d.ending = ".gz"
		r, err = gzip.NewReader(packed)
	case bytes.HasPrefix(head, []byte("\x28\xb5\x2f\xfd")): // with one goroutine there is nothing to close
		d.ending = ".zst"
		r, err = zstd.NewReader(packed, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(1<<27))
	case bytes.HasPrefix(head, []byte("BZh")) && bytes.HasSuffix(head, []byte("1AY&SY")):
		d.ending, r = ".bz2", bzip2.NewReader(packed)
	}
	if err != nil {
		return d, err
	}
	plain := bufio.NewReader(r)
	head, _ := plain.Peek(3)
	d.mark = string(byteOrderMark.Find(head))
	d.Reader = bufio.NewReaderSize(transform.NewReader(plain, unicode.BOMOverride(from.NewDecoder())), blockBytes)
	return d, nil
}

func (t *Table) addFile(ctx context.Context, path string) error {
	in := input{name: path}
	f, err := os.Open(path)
	if err != nil {
		return in.failed("cannot open it", err)
	}
	defer f.Close()
	// A pipe can be read only once. DuckDB's patterns have no escape for a backslash, and its statements are UTF-8.
	if info, err := f.Stat(); err == nil && info.Mode().IsRegular() && utf8.ValidString(path) && !strings.Contains(path, `\`) {
		in.path, _ = filepath.Abs(path)
	}
	return t.add(ctx, in, f)
}

// add takes a stream as one of the table's inputs, and saves its text unless DuckDB can open its path.
func (t *Table) add(ctx context.Context, in input, r io.Reader) error {
	from, _ := htmlindex.Get(cmp.Or(t.options.Encoding, "utf-8"))
	if from == unicode.UTF8 {
		from = encoding.Nop
	}
	text, err := decode(ctx, r, from)
	if err != nil {
		return in.damaged(err)
	}
	head, err := text.Peek(blockBytes)
	controls := 0
	for _, b := range head {
		controls += count(b < '\t' || b > '\r' && b < 0x1a)
	}
	in.json = t.options.Format == JSON || t.options.Format == "" && (jsonStart.Match(head) || strings.Contains(strings.ToLower(textName.FindString(in.name)), "json"))
	in.transcoded = text.mark != "\ufeff" && (text.mark != "" || from != encoding.Nop)
	switch ending := filepath.Ext(in.path); {
	case err != nil && !errors.Is(err, io.EOF):
		return in.damaged(err)
	case bytes.HasPrefix(head, []byte("PK\x03\x04")), bytes.HasPrefix(head, []byte("\xd0\xcf\x11\xe0")):
		return in.at(0).because("it is a workbook or a zip archive; save it as CSV, or unpack it").fail()
	case t.options.Format == "" && controls > 1+len(head)/50:
		return in.at(0).because("it is not UTF-8 text, or is packed with other than gzip, zstd or bzip2").
			set(OptionEncoding, "if it is text in another, such as utf-16le").fail()
	case len(t.inputs) > 0 && in.json != t.inputs[0].json:
		return in.at(0).because("only one of this file and %q is JSON; read them as two tables", t.inputs[0].name).fail()
	case in.path == "", in.transcoded, in.json && text.mark != "", text.ending == ".bz2",
		ending != text.ending && (text.ending != "" || ending == ".gz" || ending == ".zst"):
		if in.path, err = t.save(in, func(w *bufio.Writer) error { _, err := io.Copy(struct{ io.Writer }{w}, text); return err }); err != nil {
			return err
		}
	}
	t.inputs = append(t.inputs, in)
	return nil
}

// save fills a temporary file for an input, in folders that name the same partitions. fill may leave the writer's errors to it.
func (t *Table) save(in input, fill func(*bufio.Writer) error) (_ string, err error) {
	defer func() { err = in.failed("cannot copy it to a temporary file", err) }()
	if t.dir == "" {
		if t.dir, err = os.MkdirTemp(t.options.TempDir, "ducksplit-text-"); err != nil {
			return "", err
		}
	}
	folder, err := filepath.Abs(filepath.Join(t.dir, keyFolders(in.name)))
	if err = errors.Join(err, os.MkdirAll(folder, 0o700)); err != nil {
		return "", err
	}
	f, err := os.CreateTemp(folder, "")
	if err != nil {
		return "", err
	}
	w := bufio.NewWriterSize(f, blockBytes)
	if err = fill(w); w.Flush() == nil {
		err = in.damaged(err) // the fault is not the writer's
	}
	return f.Name(), cmp.Or(err, w.Flush(), f.Close())
}

type cancellable struct {
	ctx context.Context
	io.Reader
}

func (r cancellable) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}
