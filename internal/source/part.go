package source

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/parquet-go/parquet-go/format"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// part finds a part of a column. A lake's structs have their fields by id, and are left to DuckDB.
func (p *fragment) part(part plan.Part) (origin, error) {
	file, paged := p.store.(*parquetStore)
	if _, hidden := p.Constant(part.Column); hidden || !paged || p.Fields != nil && (part.Fields != nil || part.List) {
		return nil, unsupported("only DuckDB reads a part of this column")
	}
	field, err := file.field(part.Column)
	for i := 0; i < len(part.Fields) && err == nil; i++ {
		field, err = member(file.footer, field, part.Fields[i])
	}
	switch {
	case err != nil:
		return nil, err
	case part.List:
		return newListColumn(file, field)
	}
	column, err := file.flatColumn(field)
	if err != nil {
		return nil, err
	} else if part.Slices != nil && column.sqlType.Kind != plan.Varchar {
		return nil, unsupported("it is not text")
	}
	column.slices, column.member = part.Slices, part.Fields != nil
	return column, nil
}

// member finds the field of a struct that has a name.
func member(footer *layout.Footer, of *layout.Field, name string) (*layout.Field, error) {
	named := slices.DeleteFunc(footer.Members(of), func(f *layout.Field) bool { return !sqltext.SameName(f.Name, name) })
	if len(named) != 1 || of.Repetition == format.Repeated || of.Annotation != 0 || of.Converted != layout.Absent {
		return nil, unsupported("it is not a struct with one such field")
	}
	return named[0], nil
}

// slice cuts every entry down in place.
func (l *entryList) slice(all []plan.Slice) {
	for _, s := range all {
		cut, start, used := slicer(s), uint32(0), 0
		for i, end := range l.offsets[1:] {
			used += copy(l.bytes[used:], cut(l.bytes[start:end]))
			start, l.offsets[i+1] = end, uint32(used)
		}
		l.bytes = l.bytes[:used]
	}
}

// slicer returns a slice's function, for valid UTF-8.
func slicer(s plan.Slice) func(text []byte) []byte {
	trimmed := func(r rune) bool { return unicode.Is(unicode.Zs, r) }
	if characters := []rune(s.Text); len(characters) > 0 {
		trimmed = func(r rune) bool { return slices.Contains(characters, r) }
	}
	switch separator := []byte(s.Text); s.Function {
	case plan.SplitPart:
		return func(text []byte) []byte { return splitPart(text, separator, s.At) }
	case plan.Substring:
		return func(text []byte) []byte {
			text = text[endOfCharacters(text, s.At-1):]
			return text[:endOfCharacters(text, s.Length)]
		}
	case plan.Right:
		return func(text []byte) []byte { return text[endOfCharacters(text, utf8.RuneCount(text)-s.Length):] }
	case plan.LeftTrim:
		return func(text []byte) []byte { return bytes.TrimLeftFunc(text, trimmed) }
	case plan.RightTrim:
		return func(text []byte) []byte { return bytes.TrimRightFunc(text, trimmed) }
	default:
		return func(text []byte) []byte { return bytes.TrimFunc(text, trimmed) }
	}
}

// endOfCharacters returns the size of a text's first characters.
func endOfCharacters(text []byte, count int) int {
	for at := 0; at < len(text) && count < len(text); at++ {
		if utf8.RuneStart(text[at]) {
			if count--; count < 0 {
				return at
			}
		}
	}
	return len(text)
}

func splitPart(text, separator []byte, at int) []byte {
	if at < 0 {
		at += bytes.Count(text, separator) + 2
	}
	if len(separator) == 1 && at > 0 { // most parts are too short to repay a call that searches by vectors
		const ones, lows = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f
		start := 0
		for word := 0; word+8 <= len(text); word += 8 {
			differs := binary.LittleEndian.Uint64(text[word:]) ^ ones*uint64(separator[0])
			for marks := ^(differs&lows + lows | differs | lows); marks != 0; marks &= marks - 1 {
				end := word + bits.TrailingZeros64(marks)/8
				if at--; at == 0 {
					return text[start:end]
				}
				start = end + 1
			}
		}
		text = text[start:]
	}
	for ; at > 0; at-- {
		part, rest, found := bytes.Cut(text, separator)
		if text = rest; at == 1 {
			return part
		} else if !found {
			break
		}
	}
	return nil
}
