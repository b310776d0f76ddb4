package textfile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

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

// addJSON profiles the values at the top of a file's objects.
func (s *survey) addJSON(ctx context.Context, in input) error {
	src, err := in.open(ctx, s.Encoding)
	if err != nil {
		return err
	}
	defer src.close()
	array := bytes.HasPrefix(bytes.TrimSpace(src.head), []byte("["))
	f := file{input: in, compression: src.compression, array: array, lines: !array}
	w := &jsonWindow{Reader: src, limit: maxRowBytes}
	d := json.NewDecoder(w)
	if array {
		_, err = d.Token()
	}
	columns := map[string]*column{}
	for _, c := range s.columns {
		columns[c.name] = c
	}
	legacy, line, rows := 0, 1, 0
	for ; err == nil && d.More(); rows++ {
		if !src.foreign && legacy == 0 && s.enough(rows, w.bytes) {
			s.sampled, s.files = true, append(s.files, f)
			return nil
		}
		var object map[string]json.RawMessage
		start := w.bytes
		previous := line
		_, line = w.place(d)
		w.limit = start + maxRowBytes
		err = d.Decode(&object)
		if _, wrong := errors.AsType[*json.UnmarshalTypeError](err); wrong || err == nil && object == nil {
			err = errors.New("expected an object")
		} else if errors.Is(err, io.EOF) {
			err = io.ErrUnexpectedEOF
		}
		end, _ := w.place(d)
		f.lines, f.longest = f.lines && end == line && (rows == 0 || line > previous), max(f.longest, w.bytes-start)
		for key, raw := range object {
			if legacy == 0 && (!utf8.Valid(raw) || strings.ContainsRune(key, utf8.RuneError)) {
				legacy = line
			}
			if columns[key] == nil {
				columns[key] = &column{name: key}
				s.columns = append(s.columns, columns[key])
			}
			s.observeJSON(columns[key], raw, in, line)
		}
		if len(columns) > maxColumns {
			return in.at(line).because("the objects have more than the limit of %d keys", maxColumns).fail()
		}
	}
	if err == nil && array {
		if _, err = d.Token(); errors.Is(err, io.EOF) {
			err = errors.New("the array is not closed")
		}
	}
	if err == nil {
		_, line = w.place(d)
		if _, err = d.Token(); err == nil {
			err = errors.New("expected nothing more")
		}
	}
	switch {
	case w.bytes > w.limit:
		return in.at(line).because("the object is longer than the limit of %d MiB", maxRowBytes>>20).fail()
	case !errors.Is(err, io.EOF):
		return &Error{in.at(line).because("the JSON is cut short or malformed: %v", err).set(OptionFormat, "if it is not JSON"), err}
	case rows == 0:
		return in.at(0).because("it is empty: there is no object").fail()
	case legacy > 0 && (src.marked || s.Encoding != ""):
		return in.at(legacy).because("the file is UTF-8, but this object is not").set(OptionEncoding, "if it is all in another").fail()
	case legacy > 0:
		s.noteEncoding(&lineReader{in: in, legacy: legacy})
	}
	if err = nil; src.foreign || src.marked || legacy > 0 {
		f.compression = "none"
		f.path, err = s.copyOf(in, func(to io.Writer) error { return s.copyText(ctx, in, legacy > 0, to) })
	}
	s.files = append(s.files, f)
	return err
}

// looseDate is a string that DuckDB may take for a date, in an order of its own choice.
var looseDate = regexp.MustCompile(`"\d\d?-\d\d?-\d{2,4}[" ]`)

func (s *survey) observeJSON(c *column, raw json.RawMessage, in input, line int) {
	text := string(raw)
	switch {
	case text == "null":
		return
	case raw[0] == '{', raw[0] == '[':
		c.looseDates = c.looseDates || looseDate.Match(raw)
	case raw[0] == '"':
		if text = text[1 : len(text)-1]; strings.Contains(text, `\`) {
			_ = json.Unmarshal(raw, &text) // the decoder has checked it
		}
		if text == "" && !slices.Contains(c.markers, "") {
			c.markers = append(c.markers, "")
		}
	}
	s.observe(c, text, in, line)
}

func (s *survey) copyText(ctx context.Context, in input, legacy bool, to io.Writer) error {
	src, err := in.open(ctx, s.Encoding)
	if err != nil {
		return err
	}
	defer src.close()
	var r io.Reader = src
	if legacy {
		r = charmap.Windows1252.NewDecoder().Reader(r)
	}
	_, err = io.Copy(to, r)
	return err
}
