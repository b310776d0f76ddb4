package textfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// literal writes text from the input for a statement, which must be UTF-8.
func literal(text string) string { return sqltext.Text(strings.ToValidUTF8(text, "\ufffd")) }

func literals(texts []string) string { return sqltext.Commas(each.Of(texts, literal)) }

func list(texts []string) string { return "[" + literals(texts) + "]" }

// paths lists files for DuckDB, which takes each path for a pattern.
func paths(files ...file) string {
	return list(each.Of(files, func(f file) string { return sqltext.ExactPath(f.path) }))
}

func cast(sql, typ string) string { return "CAST(" + sql + " AS " + typ + ")" }

func matches(text, pattern string) string {
	return "regexp_full_match(" + text + ", " + literal(pattern) + ")"
}

// misfitSign is in the message of every check that a relation makes.
const misfitSign = "does not fit"

// refusing is value where a condition holds of a cell's text, and otherwise an error.
func (s *survey) refusing(c *column, text, condition, value string) string {
	message := fmt.Sprintf("read %s, column %s: a value %s its type, %s: ", s.subject(), excerpt(c.name), misfitSign, c.typ)
	return fmt.Sprintf("CASE WHEN %s OR %s IS NULL THEN %s ELSE error(%s || left(%[2]s, 60)) END", condition, text, value, literal(message))
}

// checked is refusing, unless every row is known to pass.
func (s *survey) checked(c *column, text, condition, value string) string {
	if !s.sampled {
		return value
	}
	return s.refusing(c, text, condition, value)
}

func (s *survey) subject() string {
	if len(s.files) > 1 {
		return fmt.Sprintf("%q and %d more", s.files[0].name, len(s.files)-1)
	}
	return fmt.Sprintf("%q", s.files[0].name)
}

// readType is the type that DuckDB's reader is asked for.
func (c *column) readType() string {
	if c.convert != nil {
		return varchar
	}
	return c.typ
}

func fieldName(i int) string { return fmt.Sprintf("c%d", i) }

// field names a column within the relation. Its qualifier keeps it apart from the file's own names.
func field(i int) string { return "t." + fieldName(i) }

// project converts and names the fields of a subquery.
func (s *survey) project(from string) string {
	items := make([]string, len(s.columns))
	for i, c := range s.columns {
		if items[i] = field(i); c.convert != nil {
			items[i] = c.convert(field(i))
		}
		items[i] += " AS " + sqltext.Name(c.name)
	}
	return "SELECT " + sqltext.Commas(items) + " FROM (" + from + ") AS t"
}

// union reads each run of files that have the same options with one call, keeping their order.
func (s *survey) union(options func(file) string, read func(run []file, options string) string) string {
	var reads []string
	for files := s.files; len(files) > 0; {
		n, first := 1, options(files[0])
		for n < len(files) && files[n].constants == files[0].constants && options(files[n]) == first {
			n++
		}
		reads, files = append(reads, read(files[:n], first)), files[n:]
	}
	for len(reads) > 1 { // a balanced tree, since DuckDB limits the depth of a statement
		var pairs []string
		for pair := range slices.Chunk(reads, 2) {
			pairs = append(pairs, "("+strings.Join(pair, " UNION ALL BY NAME ")+")")
		}
		reads = pairs
	}
	return reads[0]
}
