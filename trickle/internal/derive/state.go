package derive

import (
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// address has the columns that say where a stored row is, and which it is.
var address = []string{"source", "pos", "row_id"}

// state describes the table in which an operator keeps its rows, and what else it needs of each.
type state struct {
	// number is its place among a plan's.
	number int
	// ids and types are those of the values, and columns are what stores them.
	ids, types []string
	columns    []schema.Column
}

func (s *state) add(id string, f duck.Field) error {
	sqlType, err := typeOf(f, false)
	if err != nil {
		return err
	}
	if f.Type == "INTERVAL" { // Parquet does not hold them all
		f.Type = "VARCHAR"
	}
	stored, err := schema.TypeOf(f)
	s.columns = append(s.columns, schema.Column{Name: sqltext.ColumnName(len(s.ids)), Type: stored})
	s.ids, s.types = append(s.ids, id), append(s.types, sqlType)
	return err
}

// storing casts values for the table.
func (s *state) storing(values []string) []string {
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = fmt.Sprintf("CAST(%s AS %s)", value, s.columns[i].Type.SQL())
	}
	return items
}

// loading gives the first of the table's columns, which have some names, their own types and ids.
func (s *state) loading(names []string) []string {
	items := make([]string, len(names))
	for i, name := range names {
		if s.types[i] != s.columns[i].Type.SQL() {
			name = fmt.Sprintf("CAST(%s AS %s)", name, s.types[i])
		}
		items[i] = name + " AS " + s.ids[i]
	}
	return items
}

// contents returns what the last refresh left.
func (s *state) contents(e *evaluation) *lake.Contents {
	table := e.States[s.number].Stored
	if e.sources[table.ID] == nil {
		e.sources[table.ID] = &source{Source: Source{Table: table}}
	}
	return e.present(table.ID)
}

// stored returns the rows that the last refresh left, after their address.
func (s *state) stored(e *evaluation) string { return s.read(e, s.contents(e).SQL(e.scope)) }

// drafted returns the rows as this refresh has made them.
func (s *state) drafted(e *evaluation) string {
	d := e.States[s.number]
	if !d.Changed() {
		return s.stored(e)
	}
	rows, _, err := d.Rows(e.ctx, e.scope, nil)
	e.fail(err)
	return s.read(e, rows)
}

func (s *state) read(e *evaluation, rows string) string {
	return selectFrom(slices.Concat(address, s.loading(each.Of(e.States[s.number].Columns, schema.Column.Ref))), rows)
}
