package textfile

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// jsonWindow feeds a decoder, and bounds how much of it one value may take.
type jsonWindow struct {
	io.Reader
	bytes, lines, limit int
}

var errLongValue = errors.New("long value")

func (w *jsonWindow) Read(p []byte) (int, error) {
	if w.bytes > w.limit {
		return 0, errLongValue
	}
	n, err := w.Reader.Read(p[:min(len(p), 4096)])
	w.bytes, w.lines = w.bytes+n, w.lines+bytes.Count(p[:n], []byte("\n"))
	return n, err
}

// line returns the line of the first token that a decoder has not taken.
func (w *jsonWindow) line(d *json.Decoder) int {
	var unread bytes.Buffer
	_, _ = unread.ReadFrom(d.Buffered()) // memory does not fail
	return 1 + w.lines - bytes.Count(bytes.TrimLeft(unread.Bytes(), ", \t\r\n"), []byte("\n"))
}

// addJSON profiles the values at the top of a file's objects.
func (s *survey) addJSON(ctx context.Context, in input) error {
	src, err := in.open(ctx, s.Encoding)
	if err != nil {
		return err
	}
	defer src.close()
	array := bytes.HasPrefix(bytes.TrimSpace(src.head), []byte("["))
	f := file{input: in, compression: src.compression, header: array}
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
		if line, w.limit = w.line(d), start+maxRowBytes; d.Decode(&object) != nil || object == nil {
			err = errors.New("expected a whole JSON object")
		}
		f.longest = max(f.longest, w.bytes-start+4096)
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
		line = w.line(d)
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

func (s *survey) observeJSON(c *column, raw json.RawMessage, in input, line int) {
	text := string(raw)
	switch {
	case text == "null":
		return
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

// jsonRelation takes names and types from DuckDB, which must see every object: without a header, no
// sample shows that there are no more keys. The profiles mend what it leaves as JSON or would guess at.
func (s *survey) jsonRelation(ctx context.Context) (string, error) {
	options := func(f file) string {
		return fmt.Sprintf("compression = '%s', records = true, hive_partitioning = false, maximum_object_size = %d", f.compression, maxRowBytes)
	}
	detect := s.union(options, func(run []file, options string) string {
		return fmt.Sprintf("SELECT * FROM read_json(%s, %s, sample_size = -1, maximum_sample_files = -1)", paths(run...), options)
	})
	rows, err := s.query(ctx, "SELECT column_name, column_type FROM (DESCRIBE "+detect+")")
	if err != nil {
		return "", s.doubt(s.files[0].failed("cannot read it as JSON", err))
	}
	profiles, detected := s.columns, map[*column]string{}
	s.columns = nil
	for _, row := range rows {
		c := &column{name: row[0]}
		if i := slices.IndexFunc(profiles, func(p *column) bool { return p.name == c.name }); i >= 0 {
			c = profiles[i]
		}
		s.columns, detected[c] = append(s.columns, c), row[1]
	}
	if err := s.applyGivenTypes(ctx); err != nil {
		return "", err
	}
	var types, items []string
	for i, c := range s.columns {
		if err := s.chooseJSONType(ctx, c, detected[c]); err != nil {
			return "", err
		}
		types = append(types, literal(c.name)+": "+literal(c.readType()))
		items = append(items, fmt.Sprintf("c%d", i))
	}
	explicit := func(f file) string {
		return fmt.Sprintf("%s, auto_detect = false, format = '%s', columns = {%s}", options(f), [2]string{"unstructured", "array"}[count(f.header)], strings.Join(types, ", "))
	}
	return s.project(s.union(explicit, func(run []file, options string) string {
		return fmt.Sprintf("SELECT * FROM read_json(%s, %s) AS j(%s)", paths(run...), options, strings.Join(items, ", "))
	})), nil
}

func (s *survey) chooseJSONType(ctx context.Context, c *column, detected string) error {
	temporal := detected == "DATE" || strings.HasPrefix(detected, "TIMESTAMP")
	switch {
	case c.typ != "", detected == "JSON", detected == varchar && (c.is(date) || s.DateFormat != ""), temporal && c.dates.loose,
		detected == "DOUBLE" && c.numbers.long.count > 0:
		if err := s.chooseType(ctx, c, [marks]bool{point: true}); err != nil {
			return err
		}
	}
	if c.typ == "" {
		if detected == "JSON" {
			s.readText(c)
		}
		c.typ = detected
	}
	return nil
}
