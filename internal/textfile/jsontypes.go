package textfile

import (
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// defaultObjectBytes is DuckDB's limit on an object. Its buffers grow with the limit.
const defaultObjectBytes = 16 << 20

func jsonOptions(f file) string {
	format, size := "unstructured", defaultObjectBytes
	if f.array {
		format = "array"
	} else if f.lines {
		format = "newline_delimited" // the only one that is read in parallel
	}
	if f.longest > size/2 {
		size = 2 * maxRowBytes
	}
	return fmt.Sprintf("format = %s, compression = %s, records = true, hive_partitioning = false, maximum_object_size = %d",
		literal(format), literal(f.compression), size)
}

// describeJSON returns DuckDB's names and types. It must see every object: without a header, no
// sample shows that there are no more keys.
func (s *survey) describeJSON(ctx context.Context) (rows [][]string, err error) {
	// Objects with many or rare keys are taken for maps, which suits any but those at the top.
	for _, maps := range []string{"", ", map_inference_threshold = -1, field_appearance_threshold = 0"} {
		from := s.union(jsonOptions, func(run []file, options string) string {
			return fmt.Sprintf("SELECT * FROM read_json(%s, %s, sample_size = -1, maximum_sample_files = -1%s)", paths(run...), options, maps)
		})
		rows, err = s.query(ctx, "SELECT column_name, column_type FROM (DESCRIBE "+from+")")
		if err == nil {
			return rows, nil
		} else if !strings.Contains(err.Error(), "expected records") {
			break
		}
	}
	return nil, s.doubt(s.files[0].failed("cannot read it as JSON", err))
}

// jsonRelation takes DuckDB's types, and mends with the profiles what it leaves as JSON or guesses at.
func (s *survey) jsonRelation(ctx context.Context) (string, error) {
	profiles := map[string]*column{}
	for _, c := range s.columns {
		if twin := profiles[sqltext.Fold(c.name)]; twin != nil || c.name == "" {
			at := Note{File: s.files[0].name, Column: c.name}
			return "", at.because("a key is empty or differs from another only in case, so it cannot name a column; rename it").fail()
		}
		profiles[sqltext.Fold(c.name)] = c
	}
	if len(profiles) == 0 && !s.sampled {
		return "", s.files[0].at(0).because("it is empty: the objects have no keys").fail()
	}
	rows, err := s.describeJSON(ctx)
	if err != nil {
		return "", err
	}
	s.columns = nil
	for _, row := range rows {
		c := profiles[sqltext.Fold(row[0])]
		if c == nil || c.name != row[0] { // the key first appears after the sample
			return "", s.doubt(Note{File: s.files[0].name, Column: row[0], Cause: "the key cannot name a column; rename it"}.fail())
		}
		s.columns = append(s.columns, c)
	}
	if err := s.applyGivenTypes(ctx); err != nil {
		return "", err
	}
	var types, names []string
	for i, c := range s.columns {
		if err := s.chooseJSONType(ctx, c, rows[i][1]); err != nil {
			return "", err
		}
		types, names = append(types, literal(c.name)+": "+literal(c.readType())), append(names, fieldName(i))
	}
	if err := s.addPartitions(ctx); err != nil {
		return "", err
	}
	return s.project(s.union(jsonOptions, func(run []file, options string) string {
		return fmt.Sprintf("SELECT *%s FROM read_json(%s, %s, auto_detect = false, columns = {%s}) AS j(%s)",
			run[0].constants, paths(run...), options, sqltext.Commas(types), sqltext.Commas(names))
	})), nil
}

// temporalType finds dates and timestamps within a nested type, and the quoted names that may hide them.
var temporalType = regexp.MustCompile(`"[^"]*"|\b(DATE|TIMESTAMP|TIMESTAMP WITH TIME ZONE)[,)\[]`)

func (s *survey) chooseJSONType(ctx context.Context, c *column, detected string) error {
	temporal := detected == "DATE" || strings.HasPrefix(detected, "TIMESTAMP")
	switch {
	case s.sampled && (temporal && c.cells == 0 || detected == "DOUBLE" && !c.numbers.fraction[point]):
		return errDoubt // the reason for the type lies outside the sample
	case c.typ != "", detected == "JSON", temporal && c.dates.loose, detected == "DOUBLE" && c.numbers.long.count > 0,
		detected == varchar && c.is(date) && (c.dates.shortYear.count == 0 || s.DateFormat != ""): // 1.2.10 may be a version
		if err := s.chooseType(ctx, c, [marks]bool{point: true}); err != nil {
			return err
		}
	case detected == varchar:
		if _, err := s.readFormatted(ctx, c); err != nil {
			return err
		}
	}
	if c.typ != "" {
		return nil
	}
	if detected == "JSON" {
		s.readText(c)
	}
	if c.typ = detected; c.looseDates {
		c.typ = temporalType.ReplaceAllStringFunc(detected, func(match string) string {
			if match[0] == '"' {
				return match
			}
			return varchar + match[len(match)-1:]
		})
	}
	return nil
}
