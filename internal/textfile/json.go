package textfile

import (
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

// addJSON profiles the values at the top of a file's objects.
func (s *survey) addJSON(ctx context.Context, in input) error {
	src, err := in.open(ctx, s.Encoding)
	if err != nil {
		return err
	}
	defer src.close()
	r := newObjectReader(in, src)
	legacy, err := s.observeObjects(r)
	f := file{input: in, compression: src.compression, array: r.array, lines: r.oneEachLine, longest: r.longest}
	switch {
	case errors.Is(err, errEnough):
		s.sampled, err = true, nil
	case err != nil:
		return err
	case r.objects == 0:
		return in.at(0).because("it is empty: there is no object").fail()
	case legacy > 0 && src.utf8:
		return in.at(legacy).because("the file is UTF-8, but this object is not").set(OptionEncoding, "if it is all in another").fail()
	case legacy > 0, r.untidy:
		s.noteLegacy(in, legacy)
		f.compression = "none"
		f.path, err = s.copyOf(in, func(to io.Writer) error { return s.copyText(ctx, in, legacy > 0, to) })
	}
	s.files = append(s.files, f)
	return err
}

// observeObjects shows each value to its column. It returns the line of the first object that is not
// UTF-8, or 0, and errEnough if it stops at a sample.
func (s *survey) observeObjects(r *objectReader) (legacy int, err error) {
	columns := map[string]*column{}
	for _, c := range s.columns {
		columns[c.name] = c
	}
	for r.more() {
		if !r.untidy && legacy == 0 && s.enough(r.objects, r.window.bytes) {
			return 0, errEnough
		}
		for key, raw := range r.next() {
			if legacy == 0 && (!utf8.Valid(raw) || strings.ContainsRune(key, utf8.RuneError)) {
				legacy = r.line
			}
			if columns[key] == nil {
				columns[key] = &column{name: key}
				s.columns = append(s.columns, columns[key])
			}
			s.observeJSON(columns[key], raw, r.in, r.line)
		}
		if len(columns) > maxColumns {
			return 0, r.in.at(r.line).because("the objects have more than the limit of %d keys", maxColumns).fail()
		}
	}
	return legacy, r.end()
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
