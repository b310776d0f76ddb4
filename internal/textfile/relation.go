package textfile

import (
	"fmt"
	"slices"
	"strings"
)

func enclose(text, quote string) string {
	return quote + strings.ReplaceAll(text, quote, quote+quote) + quote
}

// literal quotes text for a statement, which travels as a C string of UTF-8.
func literal(text string) string {
	return strings.ReplaceAll(enclose(strings.ToValidUTF8(text, "\ufffd"), "'"), "\x00", "' || chr(0) || '")
}

func literals(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = literal(text)
	}
	return strings.Join(quoted, ", ")
}

func list(texts []string) string { return "[" + literals(texts) + "]" }

// paths lists files for DuckDB, which takes each path for a pattern.
func paths(files ...file) string {
	escape := strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]")
	patterns := make([]string, len(files))
	for i, f := range files {
		patterns[i] = escape.Replace(f.path)
	}
	return list(patterns)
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
		items[i] += " AS " + enclose(c.name, `"`)
	}
	return "SELECT " + strings.Join(items, ", ") + " FROM (" + from + ") AS t"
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

// defaultLineBytes is DuckDB's limit on a row. Its buffers grow with the limit.
const defaultLineBytes = 2_000_000

// readerOptions leaves out new_line: given '\r\n' and a header, DuckDB 2.0.0 returns no rows. It then
// takes the end of each file's first line, which recordReader has seen to be that of the rest.
func (s *survey) readerOptions(f file) string {
	character := func(b byte) string { return literal(strings.Trim(string(b), "\x00")) }
	options := fmt.Sprintf("delim = %s, quote = %s, escape = %s, comment = '', skip = 0, header = %t, nullstr = %s, "+
		"compression = '%s', strict_mode = true, null_padding = false, hive_partitioning = false",
		character(f.delimiter), character(f.quote), character(f.escape),
		f.header, list(append([]string{""}, s.Null...)), f.compression)
	if f.longest >= defaultLineBytes {
		options += fmt.Sprintf(", max_line_size = %d, buffer_size = %d", f.longest+16, 2*f.longest+32)
	}
	return options
}

func (s *survey) delimitedRelation() string {
	options := func(f file) string {
		types := make([]string, len(f.fields))
		for i, c := range f.fields {
			if types[i] = fmt.Sprintf("'spare%d': 'VARCHAR'", i); c >= 0 {
				types[i] = fmt.Sprintf("'c%d': %s", c, literal(s.columns[c].readType()))
			}
		}
		return fmt.Sprintf("auto_detect = false, %s, columns = {%s}", s.readerOptions(f), strings.Join(types, ", "))
	}
	check, width := s.rowCheck(), len(s.columns)
	s.addPartitions()
	return s.project(s.union(options, func(run []file, options string) string {
		items := make([]string, width)
		for i := range items {
			if items[i] = fieldName(i); s.columns[i].spare && !slices.Contains(run[0].fields, i) {
				items[i] = "NULL AS " + items[i]
			}
		}
		return fmt.Sprintf("SELECT %s%s FROM read_csv(%s, %s)", strings.Join(items, ", "), run[0].constants, paths(run...), options)
	})) + check
}

// rowCheck is a filter that fails on a row outside the sample that a walk might have left out: a
// blank one, a footnote, totals, or the header again. If it can it looks at two columns only, since
// DuckDB need not convert the others.
func (s *survey) rowCheck() string {
	if !s.sampled || len(s.columns) == 1 {
		return ""
	}
	var empty []string
	for i, c := range s.columns[1:] {
		if empty = append(empty, field(i+1)+" IS NULL"); c.nulls == 0 {
			empty = empty[i:]
			break
		}
	}
	suspect := strings.Join(empty, " AND ")
	if first := s.columns[0]; first.readType() != varchar { // DuckDB's reader refuses words in it
		suspect += fmt.Sprintf(" AND %s IS NULL", field(0))
	} else {
		labels := []string{first.name, "Grand Total"}
		for _, label := range totalLabels {
			labels = append(labels, strings.ToUpper(label), strings.ToUpper(label[:1])+label[1:])
		}
		suspect += fmt.Sprintf(" AND coalesce(contains(%s, ' '), true) OR %[1]s IN (%s)", field(0), literals(labels))
	}
	message := fmt.Sprintf("read %s: a row that may be blank, a header or a footer %s those at the start", s.subject(), misfitSign)
	return fmt.Sprintf(" WHERE CASE WHEN %s THEN error(%s) ELSE true END", suspect, literal(message))
}
