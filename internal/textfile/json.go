package textfile

import (
	"bufio"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// innerKey is a key within the nested values of a column.
type innerKey struct{ column, key string }

func (t *token) isNumber() bool {
	return t.value && (t.text[0] == '-' || t.text[0] >= '0' && t.text[0] <= '9')
}

var risky = regexp.MustCompile(`^"(\d\d?-\d\d?-\d{2,4}[" ]|[-\d]*[T ]?\d\d:\d\d:\d\d\.\d{6}0*[1-9])`)

// profileJSON shows each value of a file's objects to its column. It must see them all, since no
// sample shows that there are no more keys.
func (s *survey) profileJSON(ctx context.Context, f *file) error {
	columns := map[string]*column{}
	for _, c := range s.columns {
		columns[c.name] = c
	}
	return f.tokens(ctx, func(t *token) error {
		if !t.value {
			return nil
		}
		c := columns[t.column]
		if c == nil {
			at := Note{File: f.name, Line: t.line, Column: t.column}
			if len(columns) == maxColumns {
				return at.because("the objects have more than the limit of %d keys", maxColumns).fail()
			} else if t.column == "" || s.columnNamed(t.column) != nil {
				return at.because("a key is empty or differs from another only in case, so it cannot name a column; rename it").fail()
			}
			c = s.newColumn(t.column, "t."+sqltext.Name(t.column))
			columns[c.name] = c
		}
		at := &Note{File: f.name, Line: t.line, Column: c.name, Value: t.text}
		switch first := t.text[0]; {
		case t.depth > 1 && t.isNumber():
			if s.value.parse(point, t.text) && s.value.traits&(fraction|inexact) != 0 {
				s.innerProfile(t).add(s.value.traits|fraction.when(s.value.whole > 19), at)
			}
		case t.depth > 1:
			c.add(riskyDate.when(len(t.text) > 7 && t.text[1] <= '9' && risky.MatchString(t.text)), at)
		case first == '{', first == '[':
			c.add(nested, at)
		case first == '"':
			text := unquoted(t.text)
			c.add(quoted|notUUID.when(len(text) != 36 || c.has(notUUID) || uuid.Validate(text) != nil), at)
			s.observe(c, text, f, t.line)
		case t.text != "null":
			c.add(bare|notUUID|fraction.when(t.isNumber() && strings.ContainsAny(t.text, ".eE")), at)
			s.observe(c, t.text, f, t.line)
		}
		return nil
	})
}

// innerProfile returns that of a nested number. Past a limit, a column's further keys share one.
func (s *survey) innerProfile(t *token) *sightings {
	key := innerKey{t.column, t.key}
	if s.inner[key] == nil && len(s.inner) >= maxColumns {
		key.key = ""
	}
	if s.inner[key] == nil {
		s.inner[key] = &sightings{}
	}
	return s.inner[key]
}

// needsSpelling reports whether a column needs its numbers as they are spelt. DuckDB's parser makes a
// DOUBLE of any that has a fraction, so these become strings in a copy.
func (c *column) needsSpelling() bool {
	return c.has(fraction) && (c.profiles[point].has(inexact) || c.want != "" && c.want != "DOUBLE" && c.want != "JSON")
}

// rounded reports whether DuckDB would round some nested numbers, which then become strings too.
func (g *sightings) rounded() bool { return g.has(inexact) && g.has(fraction) }

func (s *survey) copyJSON(ctx context.Context, f *file, spelt map[string]bool, to *bufio.Writer) error {
	return f.tokens(ctx, func(t *token) error {
		text := t.text
		if t.isNumber() && (t.depth == 1 && spelt[t.column] || t.depth > 1 && s.innerProfile(t).rounded()) {
			text = `"` + text + `"`
		} else if t.depth == 0 && text == "}" {
			text = "}\n"
		} else if t.value { // so that two values with no comma between them stay a fault
			text += " "
		}
		_, err := to.WriteString(string(t.before) + text)
		return err
	})
}

// defaultObjectBytes is DuckDB's limit on an object. Its buffers grow with the limit.
const defaultObjectBytes = 16 << 20

// prepareJSON writes the reader, and gives their types to the columns that are more than cells of text.
func (s *survey) prepareJSON(ctx context.Context) error {
	if len(s.columns) == 0 {
		return s.files[0].at(0).because("it is empty: the objects have no keys").fail()
	}
	spelt, form := map[string]bool{}, s.files[0].form
	for _, c := range s.columns {
		if c.needsSpelling() {
			spelt[c.name] = true
		}
	}
	for key, inner := range s.inner {
		if inner.rounded() && !spelt[key.column] {
			spelt[key.column] = true
			s.note(inner.first[inexact].because("a DOUBLE would round this, so the numbers under its key were read as text"))
		}
	}
	for _, f := range s.files {
		if f.untidy || len(spelt) > 0 {
			if err := s.copyFile(f, func(to *bufio.Writer) error { return s.copyJSON(ctx, f, spelt, to) }); err != nil {
				return err
			}
		}
		if f.form != form {
			form = "auto"
		}
	}
	reader := fmt.Sprintf("read_json(%s, format = '%s', records = true, maximum_object_size = %d",
		s.paths(), form, defaultObjectBytes+3*maxRowBytes*count(s.longest() > defaultObjectBytes/3))
	if err := s.sniffJSON(ctx, reader); err != nil {
		return err
	}
	s.from = fmt.Sprintf("%s, auto_detect = false, columns = {%s}) AS t", reader, sqltext.Commas(each.Of(s.columns, func(c *column) string {
		if c.native {
			return literal(c.name) + ": " + literal(c.typ)
		}
		return literal(c.name) + ": 'VARCHAR'"
	})))
	return nil
}

// temporalType finds dates and times within a nested type, and the quoted names that may hide them.
var temporalType = regexp.MustCompile(`"[^"]*"|\b(DATE|TIME|TIMESTAMP|TIMESTAMP WITH TIME ZONE)[,)\[]`)

// sniffJSON finds the columns that DuckDB's reader can type by itself. Nested ones get its sniffer's types.
func (s *survey) sniffJSON(ctx context.Context, reader string) error {
	var unknown []*column
	for _, c := range s.columns {
		typ, p, pure := "", &c.profiles[point], c.has(bare) && !c.has(quoted) && len(s.Null) == 0
		switch {
		case c.want == "JSON", c.has(nested) && c.given:
			typ = c.want
		case c.has(nested) && c.want != varchar:
			unknown = append(unknown, c)
		case c.want != "":
		case c.has(quoted) && !c.has(notUUID):
			typ = "UUID"
		case c.has(bare) && c.isText():
			typ = "JSON"
		case pure && p.alive() && !p.has(inexact) && p.whole < 19:
			typ = []string{"BIGINT", "DOUBLE"}[count(p.has(fraction))]
		}
		if c.native, c.typ, c.value = typ != "", typ, c.field; len(s.Null) > 0 {
			c.field = fmt.Sprintf("CASE WHEN %s NOT IN (%s) THEN %[1]s END", c.field, literals(s.Null))
		}
	}
	// Objects with many or rare keys are taken for maps, which suits any but those at the top.
	for _, maps := range []string{"", ", map_inference_threshold = -1, field_appearance_threshold = 0"} {
		if len(unknown) == 0 {
			break
		}
		rows, err := s.query(ctx, fmt.Sprintf("SELECT column_name, column_type FROM (DESCRIBE FROM %s, sample_size = -1, maximum_sample_files = -1%s))", reader, maps))
		if err != nil && maps != "" {
			return s.files[0].failed("cannot read it as JSON", err)
		}
		unknown = slices.DeleteFunc(unknown, func(c *column) bool {
			at := slices.IndexFunc(rows, func(row []string) bool { return row[0] == c.name })
			if c.native = at >= 0; c.native {
				c.typ = temporalType.ReplaceAllStringFunc(rows[at][1], func(match string) string {
					if match[0] == '"' || !c.has(riskyDate) {
						return match
					}
					return varchar + match[len(match)-1:]
				})
			}
			return c.native
		})
	}
	return nil
}
