package lake

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/lake/datafile"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// nameMapping is how the catalog describes imported files.
type nameMapping struct {
	fields map[int64]datafile.Field
	// inPath has the ids of the columns that are Hive partitions.
	inPath []int64
}

func (t Tx) nameMapping(id int64) nameMapping {
	var kind string
	if t.One(`SELECT "type" FROM ducklake_column_mapping WHERE mapping_id = ?`, []any{id}, &kind); kind != "map_by_name" {
		t.Fail(fmt.Errorf("a file is imported by a mapping of the kind %q: %w", kind, errors.ErrUnsupported))
	}
	m := nameMapping{fields: map[int64]datafile.Field{}}
	var f datafile.Field
	var target int64
	var inPath bool
	t.Each(`SELECT m.target_field_id, m.source_name, coalesce(p.target_field_id, -1), coalesce(m.is_partition, false) FROM ducklake_name_mapping m
		LEFT JOIN ducklake_name_mapping p ON p.mapping_id = m.mapping_id AND p.column_id = m.parent_column WHERE m.mapping_id = ?`,
		[]any{id}, []any{&target, &f.Name, &f.Parent, &inPath}, func() {
			if m.fields[target] = f; inPath {
				m.inPath = append(m.inPath, target)
			}
		})
	return m
}

// shape returns that of the imported file at a path.
func (m nameMapping) shape(path string) (*datafile.Shape, error) {
	s := &datafile.Shape{Fields: m.fields, ByName: true, Constants: map[int64]*string{}}
	for _, id := range m.inPath {
		for _, folder := range strings.Split(path[:strings.LastIndex(path, "/")+1], "/") {
			if key, value, found := strings.Cut(folder, "="); found && sqltext.SameName(unescaped(key), m.fields[id].Name) {
				if s.Constants[id] = new(unescaped(value)); sqltext.SameName(value, "NULL") || value == "__HIVE_DEFAULT_PARTITION__" {
					s.Constants[id] = nil
				}
			}
		}
		if _, found := s.Constants[id]; !found {
			return nil, fmt.Errorf("the path %s lacks its partition %s", path, m.fields[id].Name)
		}
	}
	return s, nil
}

func unescaped(text string) string {
	if plain, err := url.PathUnescape(text); err == nil {
		return plain
	}
	return text
}

// Shape returns the shape in which some columns are read from a file, which is at a local path.
func (l *Lake) Shape(ctx context.Context, f File, local string, columns []schema.Column) (*datafile.Shape, error) {
	if f.shape != nil || !slices.ContainsFunc(columns, func(c schema.Column) bool { return c.Evolved }) {
		return f.shape, nil
	}
	s, err := datafile.ShapeOf(ctx, l.scratch, local)
	if err != nil || !slices.ContainsFunc(columns, func(c schema.Column) bool { return s.Value(c) != c.Ref() }) {
		return nil, err // it has every field under its present name
	}
	return s, nil
}

// Plain reports whether every file has the columns by their ids, and their nested fields by their present names.
func (c *Contents) Plain() bool {
	return !slices.ContainsFunc(c.Files, func(f File) bool { return f.shape != nil })
}
