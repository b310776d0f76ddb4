package textfile

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// defaultObjectBytes is DuckDB's limit on an object. Its buffers grow with the limit.
const defaultObjectBytes = 16 << 20

var (
	// risky is what DuckDB may take for a date in an order of its choice, or for a time that it rounds.
	risky = regexp.MustCompile(`^"(\d\d?-\d\d?-\d{2,4}[" ]|[-\d]*[T ]?\d\d:\d\d:\d\d\.\d{6}0*[1-9])`)
	// temporalType finds dates and times within a nested type, and the quoted names that may hide them.
	temporalType = regexp.MustCompile(`"[^"]*"|\b(DATE|TIME|TIMESTAMP|TIMESTAMP WITH TIME ZONE)[,)\[]`)
)

// sampleObjects is two of DuckDB's vectors.
const sampleObjects = 4096

func (s *survey) surveyJSON(ctx context.Context, f *file) error {
	var skim func(text, ending string) skimmed
	if s.table.Large && s.Whole && !f.transcoded {
		skim = s.skim
	}
	err := f.objects(ctx, skim, func(text string, values []token) error {
		if s.objects += count(strings.HasSuffix(text, "}")); s.objects > sampleObjects && s.table.Large && !s.Whole {
			return errEnough
		}
		return s.observeObject(f, values)
	})
	if errors.Is(err, errEnough) {
		s.sampled, s.where = true, fmt.Sprintf(" QUALIFY CASE WHEN row_number() OVER () > %d THEN %s ELSE true END", sampleObjects, misfit)
		return nil
	}
	return err
}

// readJSON writes the reader of JSON files.
func (s *survey) readJSON(ctx context.Context) error {
	respelt := slices.ContainsFunc(s.columns, func(c *column) bool { return c.needsSpelling() || c.has(roundedWithin) })
	if s.sampled && (respelt || len(s.columns) == 0) {
		return errDoubt
	} else if len(s.columns) == 0 {
		return s.files[0].at(0).because("it is empty: there is no object with a key").fail()
	}
	if respelt {
		for _, f := range s.files {
			var err error
			if f.copied, err = s.table.save(f.input, func(to *bufio.Writer) error { return s.quoteNumbers(ctx, f, to) }); err != nil {
				return err
			}
		}
	}
	reader := fmt.Sprintf("read_json(%s, format = 'auto', records = true, maximum_object_size = %d", s.paths(), max(defaultObjectBytes, 3*s.longest()))
	err := s.typeNatively(ctx, reader)
	s.from = fmt.Sprintf("%s, auto_detect = false, columns = {%s}) AS t", reader, sqltext.Commas(each.Of(s.columns, func(c *column) string {
		return literal(c.name) + ": " + literal([]string{varchar, c.sqlType}[count(c.native)])
	})))
	return err
}

func (s *survey) observeObject(f *file, values []token) error {
	for _, t := range values {
		c, at := s.columnNamed(t.column), Note{File: f.name, Line: t.line, Column: t.column, Value: t.text}
		switch {
		case c == nil && len(s.columns) == maxColumns:
			return f.at(t.line).because("the objects have more than the limit of %d keys", maxColumns).fail()
		case t.column == "" || c != nil && c.name != t.column:
			return Note{File: f.name, Line: t.line, Column: t.column}.because("a key is empty or differs from another only in case, so it cannot name a column; rename it").fail()
		case c == nil:
			c = s.newColumn(t.column, "t."+sqltext.Name(t.column))
		}
		if t.nested && t.isNumber() {
			if shown := t.numberTraits(&s.value); shown != 0 && len(c.within) < maxColumns {
				c.within[t.key] |= shown
			}
			c.add(roundedWithin.when(c.roundsWithin(t.key)), &at)
			continue
		}
		shown, cell, isCell := t.shows(c, &s.value)
		was := c.has(bare)
		if c.add(shown, &at); !was && c.has(bare) && c.values > 0 {
			s.choose(c) // its mark is now the point
		}
		if isCell {
			s.observe(c, cell, f, t.line)
		}
	}
	return nil
}

// numberTraits returns those of a nested number, if they may make DuckDB round it or others under its key.
func (t *token) numberTraits(v *value) traits {
	if !v.parse(point, t.text) || v.traits&(fraction|inexact) == 0 {
		return 0
	}
	return v.traits | fraction.when(v.whole > 19)
}

// shows returns the traits that any other value has as JSON, and the cell that it is, if it is one.
func (t *token) shows(c *column, v *value) (shown traits, cell string, isCell bool) {
	switch first := t.text[0]; {
	case t.nested:
		return riskyDate.when(len(t.text) > 7 && t.text[1] <= '9' && !c.has(riskyDate) && risky.MatchString(t.text)), "", false
	case first == '{', first == '[':
		return nested, "", false
	case first == '"':
		cell = unquoted(t.text)
		return quoted | notUUID.when(len(cell) != 36 || c.has(notUUID) || uuid.Validate(cell) != nil), cell, true
	case t.text == "null":
		return 0, "", false
	}
	fractional, exponent := false, false
	for i := 0; i < len(t.text) && t.isNumber(); i++ {
		exponent = exponent || t.text[i]|0x20 == 'e'
		fractional = fractional || exponent || t.text[i] == '.'
	}
	long := !c.has(bareInexact) && (len(t.text) > doubleDigits || exponent) && v.parse(point, t.text) && v.traits&inexact != 0
	return bare | notUUID | bareFraction.when(fractional) | bareInexact.when(long), t.text, true
}

// needsSpelling reports whether a column needs its numbers as they are spelt. DuckDB's parser makes a
// DOUBLE of any that has a fraction.
func (c *column) needsSpelling() bool {
	return c.has(bareFraction) && (c.has(bareInexact) || c.want != "" && c.want != "DOUBLE" && c.want != "JSON")
}

// roundsWithin reports whether DuckDB would round some of the nested numbers under a key. Past the limit of keys it may.
func (c *column) roundsWithin(key string) bool {
	return c.within[key]&(inexact|fraction) == inexact|fraction || len(c.within) >= maxColumns && c.within[key] == 0
}

// quoteNumbers copies a file's objects, with strings in the place of the numbers that DuckDB would alter.
func (s *survey) quoteNumbers(ctx context.Context, f *file, to *bufio.Writer) error {
	return f.objects(ctx, nil, func(object string, values []token) error {
		done := 0
		for _, t := range values {
			if c := s.columnNamed(t.column); t.isNumber() && (t.nested && c.roundsWithin(t.key) || !t.nested && c.needsSpelling()) {
				_, _ = fmt.Fprintf(to, `%s"%s"`, object[done:t.at], t.text)
				done = t.at + len(t.text)
			}
		}
		_, err := to.WriteString(object[done:])
		return err
	})
}

// typeNatively gives their types to the columns that DuckDB's reader can type by itself. Nested ones get its sniffer's.
func (s *survey) typeNatively(ctx context.Context, reader string) error {
	var sniffed [][]string
	reader += fmt.Sprintf(", maximum_sample_files = -1, sample_size = %d", []int{-1, sampleObjects}[count(s.sampled)])
	for _, c := range s.columns {
		switch {
		case c.want == "JSON", c.has(nested) && c.given:
			c.sqlType = c.want
		case c.has(nested) && c.want != varchar:
			// Objects with many or rare keys are taken for maps, which suits any but those at the top.
			named := func(row []string) bool { return row[0] == c.name }
			for _, maps := range []string{"", ", map_inference_threshold = -1, field_appearance_threshold = 0"} {
				if !slices.ContainsFunc(sniffed, named) {
					rows, err := s.table.query(ctx, "SELECT column_name, column_type FROM (DESCRIBE FROM "+reader+maps+"))")
					if sniffed = append(sniffed, rows...); err != nil && maps != "" {
						return s.files[0].failed("cannot read it as JSON", err)
					}
				}
			}
			if at := slices.IndexFunc(sniffed, named); at >= 0 {
				c.sqlType = temporalType.ReplaceAllStringFunc(sniffed[at][1], func(match string) string {
					return []string{match, varchar + match[len(match)-1:]}[count(match[0] != '"' && c.has(riskyDate))]
				})
			}
		case c.want != "":
		case c.has(quoted) && !c.has(notUUID):
			c.sqlType = "UUID"
		case c.has(bare) && c.spelling == text:
			c.sqlType = "JSON"
		case !c.has(bare) && spellings[c.spelling].kind != dates && spellings[c.spelling].kind != times: // JSON has its own spelling of the others
			c.spelling, c.typ = text, cellType{}
		case !c.has(quoted) && len(s.Null) == 0 && (c.typ.name == "BIGINT" || c.typ.name == "DOUBLE" || c.typ.name == "BOOLEAN"):
			c.sqlType = c.typ.name
		}
		if c.has(roundedWithin) {
			s.note(c.first[roundedWithin].because("a DOUBLE would round some numbers under this one's key, so those were read as text"))
		}
		if c.native, c.value = c.sqlType != "", c.field; len(s.Null) > 0 {
			c.field = fmt.Sprintf("CASE WHEN %s NOT IN (%s) THEN %[1]s END", c.field, literals(s.Null))
		}
	}
	return nil
}
