package datafile

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Shape says how a file holds a table's columns, where ids alone do not find them. DuckDB matches nested fields by
// name, and an imported file has no ids at all. A nil Shape is that of any other file.
type Shape struct {
	// Fields has the file's columns and nested fields, by their ids.
	Fields map[int64]Field
	// ByName says that its columns are found by their names.
	ByName bool
	// Constants has the columns whose values are in the file's path. Nil is NULL.
	Constants map[int64]*string
}

// Field is a column of a file, or a nested field. Parent is the id of the one that it is in, or -1.
type Field struct {
	Name   string
	Parent int64
}

// ShapeOf reads the names of a file's fields from its footer.
func ShapeOf(ctx context.Context, db *duck.Scratch, local string) (*Shape, error) {
	rows, err := db.Texts(ctx, "SELECT name, CAST(field_id AS VARCHAR), CAST(num_children AS VARCHAR) FROM parquet_schema("+sqltext.Text(sqltext.ExactPath(local))+")")
	if err != nil {
		return nil, err
	}
	s := &Shape{Fields: map[int64]Field{}}
	var visit func(parent int64)
	visit = func(parent int64) {
		row := rows[0]
		if rows = rows[1:]; row[1].Valid {
			id := schema.ParseInt(row[1])
			s.Fields[id], parent = Field{row[0].String, parent}, id
		}
		for children := schema.ParseInt(row[2]); children > 0 && len(rows) > 0; children-- {
			visit(parent)
		}
	}
	for len(rows) > 0 {
		visit(-1)
	}
	return s, nil
}

// stored returns a column's type with the fields that the file has, under their names there.
func (s *Shape) stored(c schema.Column) schema.Type {
	t := schema.Type{Name: c.Type.Name}
	for _, f := range c.Type.Fields {
		if field, has := s.Fields[f.ID]; has || t.Name != "struct" {
			t.Fields = append(t.Fields, schema.Column{ID: f.ID, Name: field.Name, Type: s.stored(f)})
		}
	}
	if t.Name != "struct" || t.Fields != nil {
		return t
	}
	// Every field has been dropped. One of them still tells whether the struct is NULL.
	for _, id := range slices.Sorted(maps.Keys(s.Fields)) {
		if s.Fields[id].Parent == c.ID {
			t.Fields = []schema.Column{{ID: id, Name: s.Fields[id].Name, Type: schema.Type{Name: "varchar"}}}
			return t
		}
	}
	return c.Type
}

// source returns the name and the type under which the file has a column, and its value if the file lacks it.
func (s *Shape) source(c schema.Column) (key string, stored schema.Type, initial *string) {
	if key = fmt.Sprint(c.ID); s == nil {
		return key, c.Type, c.Initial
	}
	field, has := s.Fields[c.ID]
	initial, constant := s.Constants[c.ID]
	if !constant {
		initial = c.Initial
	}
	if stored = s.stored(c); !has || constant {
		field.Name, stored = "_ducklake_internal_absent_"+c.Ref(), c.Type
	}
	if s.ByName {
		key = sqltext.Text(field.Name)
	}
	return key, stored, initial
}

// Reading is how some columns are read from files. Files whose readings are equal can be read together.
type Reading struct{ schema, values string }

// Reading returns that of some columns, which the result has by Ref. Each is then its Value.
func (s *Shape) Reading(columns []schema.Column) Reading {
	var entries, values []string
	for _, c := range columns {
		key, stored, initial := s.source(c)
		text := "CAST(NULL AS VARCHAR)"
		if initial != nil {
			text = sqltext.Text(*initial)
		}
		entries = append(entries, fmt.Sprintf("%s: {name: %s, type: %s, default_value: %s}", key, sqltext.Text(c.Ref()), sqltext.Text(stored.SQL()), text))
		values = append(values, s.Value(c)+" AS "+c.Ref())
	}
	return Reading{"schema = MAP {" + sqltext.Commas(entries) + "}", sqltext.Commas(values)}
}

// Value returns the SQL for a column in the result of a Reading.
func (s *Shape) Value(c schema.Column) string {
	_, stored, _ := s.source(c)
	return c.Type.From(stored, c.Ref())
}

// Call returns DuckDB's call that reads some files.
func (r Reading) Call(paths []string) string { return duck.ReadParquet(paths, r.schema) }

// Read returns a relation of some columns of a file, by Ref.
func (s *Shape) Read(local string, columns []schema.Column) string {
	r := s.Reading(columns)
	return "(SELECT " + r.values + " FROM " + r.Call([]string{local}) + ")"
}

// Read returns DuckDB's call that reads columns of files by their ids.
func Read(paths []string, columns []schema.Column) string {
	return (*Shape)(nil).Reading(columns).Call(paths)
}
