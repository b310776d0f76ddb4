package textfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// objectReader yields the objects of JSON text: those of one array, or one after another. Call next
// while there are more, and then end, which reports the first fault.
type objectReader struct {
	in      input
	window  *jsonWindow
	decoder *json.Decoder
	err     error

	array       bool
	untidy      bool // DuckDB cannot read the file as it is
	oneEachLine bool // so far
	objects     int
	line        int // on which the last one starts
	longest     int // bytes in an object
}

func newObjectReader(in input, src *source) *objectReader {
	r := &objectReader{in: in, window: &jsonWindow{Reader: src, limit: maxRowBytes}, untidy: src.foreign || src.marked, line: 1}
	r.array = bytes.HasPrefix(bytes.TrimSpace(src.head), []byte("["))
	r.decoder, r.oneEachLine = json.NewDecoder(r.window), !r.array
	if r.array {
		_, r.err = r.decoder.Token()
	}
	return r
}

func (r *objectReader) more() bool { return r.err == nil && r.decoder.More() }

func (r *objectReader) next() (object map[string]json.RawMessage) {
	start, previous := r.window.bytes, r.line
	_, r.line = r.window.place(r.decoder)
	r.window.limit = start + maxRowBytes
	r.err = r.decoder.Decode(&object)
	if _, wrong := errors.AsType[*json.UnmarshalTypeError](r.err); wrong || r.err == nil && object == nil {
		r.err = errors.New("expected an object")
	} else if errors.Is(r.err, io.EOF) {
		r.err = io.ErrUnexpectedEOF
	}
	end, _ := r.window.place(r.decoder)
	r.oneEachLine = r.oneEachLine && end == r.line && (r.objects == 0 || r.line > previous)
	r.objects, r.longest = r.objects+1, max(r.longest, r.window.bytes-start)
	return object
}

func (r *objectReader) end() error {
	err := r.err
	if err == nil && r.array {
		if _, err = r.decoder.Token(); errors.Is(err, io.EOF) {
			err = errors.New("the array is not closed")
		}
	}
	if err == nil {
		_, r.line = r.window.place(r.decoder)
		if _, err = r.decoder.Token(); err == nil {
			err = errors.New("expected nothing more")
		}
	}
	switch at := r.in.at(r.line); {
	case r.window.bytes > r.window.limit:
		return at.because("the object is longer than the limit of %d MiB", maxRowBytes>>20).fail()
	case !errors.Is(err, io.EOF):
		return &Error{at.because("the JSON is cut short or malformed: %v", err).set(OptionFormat, "if it is not JSON"), err}
	}
	return nil
}

// jsonWindow feeds a decoder, and bounds how much of it one value may take.
type jsonWindow struct {
	io.Reader
	bytes, lines, limit int
	unread              bytes.Buffer
	quoted, escaped     bool
	word                int // letters read of a NaN or an Infinity
}

var errLongValue = errors.New("long value")

func (w *jsonWindow) Read(p []byte) (int, error) {
	if w.bytes > w.limit {
		return 0, errLongValue
	}
	n, err := w.Reader.Read(p[:min(len(p), 4096)])
	w.bytes, w.lines = w.bytes+n, w.lines+bytes.Count(p[:n], []byte("\n"))
	w.hideNonFinite(p[:n])
	return n, err
}

// hideNonFinite overwrites NaN and Infinity, which Python writes and DuckDB reads, with 1.0 and the like.
func (w *jsonWindow) hideNonFinite(text []byte) {
	for i, b := range text {
		switch {
		case w.quoted:
			w.quoted, w.escaped = w.escaped || b != '"', !w.escaped && b == '\\'
		case b == 'N', b == 'I', w.word > 0 && b >= 'a' && b <= 'z':
			text[i] = "1.0"[min(w.word, 2)]
			w.word++
		default:
			w.quoted, w.word = b == '"', 0
		}
	}
}

// place returns the line on which a decoder's last token ended, and that on which the next starts.
func (w *jsonWindow) place(d *json.Decoder) (last, next int) {
	w.unread.Reset()
	_, _ = w.unread.ReadFrom(d.Buffered()) // memory does not fail
	unread := w.unread.Bytes()
	gap := unread[:len(unread)-len(bytes.TrimLeft(unread, ", \t\r\n"))]
	last = 1 + w.lines - bytes.Count(unread, []byte("\n"))
	return last, last + bytes.Count(gap, []byte("\n"))
}
