package trickle

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/internal/transfer"
)

// Input is the rows that a write takes, from [SQL], [File], [Stream] or [Batches]. It can be used again.
type Input struct {
	query func(context.Context, *write) (string, error)
	// isFile is set for rows that come from outside the program, where they may have been cut short.
	isFile bool
}

// SQL returns the rows of a SELECT, which sees what Run.Query sees. Each write runs it once.
func SQL(query string) Input {
	return Input{query: func(ctx context.Context, w *write) (string, error) {
		return w.run.compute(ctx, w.scope, query)
	}}
}

// Batches returns the rows of Arrow record batches. They stay the caller's, and are not needed once
// the write has returned.
func Batches(schema *arrow.Schema, records ...arrow.RecordBatch) Input {
	return Input{query: func(_ context.Context, w *write) (string, error) {
		batches, err := source.NewBatches("the input", schema, records)
		if err != nil {
			return "", err
		}
		w.scope.Defer(batches.Release)
		query, end := transfer.ExposeBatches(w.run.db.DB, batches)
		w.scope.Defer(end)
		return query, nil
	}}
}

// incoming is an input on its way into a table.
type incoming struct {
	// from reads it, with the columns c0, c1 and on.
	from   string
	fields []duck.Field
	// held is zero for an input that has only been described.
	held   duck.Held
	isFile bool
}

func (w *write) inputSQL(ctx context.Context, in Input) (string, error) {
	if in.query == nil {
		return "", errors.New("there is no input: use SQL, File or Batches")
	}
	return in.query(ctx, w)
}

// hold runs an input, and keeps its rows until the run ends. It then opens the table.
func (w *write) hold(ctx context.Context, in Input) (incoming, error) {
	query, err := w.inputSQL(ctx, in)
	if err != nil {
		return incoming{}, err
	}
	return w.holdQuery(ctx, query, in.isFile)
}

func (w *write) holdQuery(ctx context.Context, query string, isFile bool) (incoming, error) {
	held, err := w.run.txn.Scope.Hold(ctx, query)
	if err != nil {
		return incoming{}, err
	}
	return w.admit(ctx, incoming{held.From, held.Fields, held, isFile})
}

// describe is like hold, but only finds an input's columns. One statement may then read it, or for a file any number.
func (w *write) describe(ctx context.Context, in Input) (incoming, error) {
	query, err := w.inputSQL(ctx, in)
	if err != nil {
		return incoming{}, err
	}
	fields, err := w.scope.Describe(ctx, query)
	if err != nil {
		return incoming{}, err
	} else if duck.Unresolved(fields) {
		return w.holdQuery(ctx, query, in.isFile)
	}
	from := fmt.Sprintf("(%s) input(%s)", query, sqltext.Commas(sqltext.Numbered(len(fields), sqltext.ColumnName)))
	return w.admit(ctx, incoming{from: from, fields: fields, isFile: in.isFile})
}

// admit opens the table for an input, unless that is refused for having no rows.
func (w *write) admit(ctx context.Context, s incoming) (incoming, error) {
	if err := w.checkRows(ctx, s); err != nil {
		return s, err
	}
	return s, w.open(ctx)
}

// find returns the position of the field for a column, or -1.
func (s incoming) find(c schema.Column) int {
	return slices.IndexFunc(s.fields, func(f duck.Field) bool { return sqltext.SameName(c.Name, f.Name) })
}

// grow adds the columns that the input has and the table lacks.
func (w *write) grow(s incoming) error {
	for _, f := range s.fields {
		if schema.Find(w.Columns, f.Name) >= 0 {
			continue
		}
		t, err := schema.TypeOf(f)
		if err != nil {
			return fmt.Errorf("column %s: %w", f.Name, err)
		}
		if err := w.AddColumn(schema.Column{Name: f.Name, Type: t}); err != nil {
			return err
		}
	}
	return nil
}

// absent returns the value of a column that an input lacks.
func absent(c schema.Column) string {
	return fit(c, cmp.Or(c.Default, "NULL"))
}

// fit casts a value as SQL's assignment does, and then holds it to the column's other rules.
func fit(c schema.Column, expr string) string {
	return c.Convert("CAST("+expr+" AS "+c.Type.SQL()+")", duck.Field{Type: c.Type.SQL()}, "true")
}

// convert returns the query for an input as some columns of the table, by Ref. It also reports
// whether that query is sure to succeed, with the same rows each time that it reads held ones.
func (w *write) convert(s incoming, columns []schema.Column) (query string, sure bool) {
	mistyped := w.scope.Notify(func(int) { w.mistyped.Store(true) })
	sure = true
	values := each.Of(columns, func(c schema.Column) string {
		at := s.find(c)
		if at < 0 {
			sure = sure && c.Default == "" && !c.NotNull
			return absent(c) + " AS " + c.Ref()
		}
		sure = sure && c.Takes(s.fields[at])
		return c.Convert(sqltext.ColumnName(at), s.fields[at], mistyped) + " AS " + c.Ref()
	})
	return "SELECT " + sqltext.Commas(values) + " FROM " + s.from, sure
}

// batch is held rows with some columns of the table.
type batch struct {
	// from reads them, by Ref.
	from    string
	count   int64
	columns []schema.Column
	// texts, if not nil, is the same rows as text.
	texts [][]sql.NullString
}

func batchOf(held duck.Held, columns []schema.Column) batch {
	return batch{fmt.Sprintf("(SELECT %s FROM %s t(%[1]s))", schema.Refs(columns), held.From), held.Count, columns, held.Spell()}
}

// converted returns a held input as some columns of the table. Any value that does not fit fails
// now, and not at the commit.
func (w *write) converted(ctx context.Context, s incoming, columns []schema.Column) (batch, error) {
	query, sure := w.convert(s, columns)
	if !sure {
		held, err := w.run.txn.Scope.Hold(ctx, query)
		return batchOf(held, columns), err
	}
	b, places := batch{from: "(" + query + ")", count: s.held.Count, columns: columns}, each.Of(columns, s.find)
	for i, at := range places {
		if at >= 0 && !columns[i].Spells(s.fields[at]) {
			return b, nil
		}
	}
	b.texts = each.Of(s.held.Spell(), func(row []sql.NullString) []sql.NullString {
		return each.Of(places, func(at int) sql.NullString {
			if at < 0 {
				return sql.NullString{}
			}
			return row[at]
		})
	})
	return b, nil
}

// insert adds a batch that has all the table's columns, as new rows.
func (w *write) insert(b batch) {
	w.Add("SELECT NULL, * FROM "+b.from, b.count, each.Of(b.texts, func(row []sql.NullString) []sql.NullString {
		return append([]sql.NullString{{}}, row...)
	}))
	w.Inserted = b.count
}
