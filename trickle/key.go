package trickle

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// findKey returns the write's key, which the input must have, and reports whether it is new to the
// table. Only a plain table's can change.
func (w *write) findKey(s incoming) (key []schema.Column, isNew bool, err error) {
	if key, err = w.keyColumns(w.opts.Key); err != nil {
		return nil, false, err
	}
	known := w.Key()
	if key == nil || len(key) == len(known) && len(schema.Without(key, known)) == 0 {
		key = known
	} else if isNew = true; known != nil && Kind(w.Policy.Kind) != Plain {
		return nil, false, fmt.Errorf("%w: the table's is (%s), not (%s)", ErrKey, sqltext.Commas(schema.Names(known)), sqltext.Commas(w.opts.Key))
	}
	if key == nil {
		return nil, false, ErrNoKey
	}
	for _, c := range key {
		if s.find(c) < 0 {
			return nil, false, fmt.Errorf("%w: the input lacks its column %s", ErrKey, c.Name)
		}
	}
	return key, isNew, nil
}

func (w *write) keyColumns(names []string) (key []schema.Column, err error) {
	for _, name := range names {
		at := schema.Find(w.Columns, name)
		if at < 0 || schema.Find(key, name) >= 0 {
			return nil, fmt.Errorf("%w: %q is named twice, or is not one of the columns %s", ErrKey, name, sqltext.Commas(schema.Names(w.Columns)))
		}
		key = append(key, w.Columns[at])
	}
	return key, nil
}

// takeKey returns the write's key, and makes it the table's if the rows that it has allow that.
func (w *write) takeKey(ctx context.Context, s incoming) ([]schema.Column, error) {
	key, isNew, err := w.findKey(s)
	if err != nil || !isNew {
		return key, err
	}
	return key, w.adopt(ctx, key)
}

// adopt makes a key the table's, unless the rows that it has refuse that.
func (w *write) adopt(ctx context.Context, key []schema.Column) error {
	if !w.opts.SkipKeyCheck {
		rows, count, err := w.Rows(ctx, w.scope, nil)
		if err == nil && count > 0 {
			err = w.checkKeys(ctx, rows, key, "the table", "delete those rows first")
		}
		if w.Blind = false; err != nil {
			return err
		}
	}
	w.Policy.Key = schema.IDs(key)
	return nil
}

func keyTexts(key []schema.Column) string {
	return sqltext.Commas(each.Of(key, func(c schema.Column) string { return "CAST(" + c.Ref() + " AS VARCHAR)" }))
}

// keyError says what is wrong with a value of the key.
func keyError(key []schema.Column, values []sql.NullString, problem string) error {
	pairs := make([]string, len(key))
	for i, c := range key {
		if pairs[i] = c.Name + " = " + values[i].String; !values[i].Valid {
			pairs[i] = c.Name + " = NULL"
		}
	}
	return fmt.Errorf("%w: (%s) %s", ErrKey, sqltext.Commas(pairs), problem)
}

// checkKeys refuses a relation in which a key holds NULL or is repeated.
func (w *write) checkKeys(ctx context.Context, rows string, key []schema.Column, place, remedy string) error {
	null := strings.Join(each.Of(key, func(c schema.Column) string { return c.Ref() + " IS NULL" }), " OR ")
	bad, err := w.scope.Texts(ctx, fmt.Sprintf("SELECT %s FROM %s GROUP BY %s HAVING count(*) > 1 OR %s ORDER BY %[3]s LIMIT 1", keyTexts(key), rows, schema.Refs(key), null))
	if err != nil || len(bad) == 0 {
		return err
	}
	problem := "occurs more than once in"
	if slices.ContainsFunc(bad[0], isNull) {
		problem = "holds NULL in"
	}
	return keyError(key, bad[0], fmt.Sprintf("%s %s; %s", problem, place, remedy))
}

const inputRemedy = "give each row a key of its own"

// checkInput refuses a batch in which a key holds NULL or is repeated.
func (w *write) checkInput(ctx context.Context, b batch, key []schema.Column) error {
	// Keys of these types are equal only if their texts are.
	if b.texts != nil && !slices.ContainsFunc(key, func(c schema.Column) bool { return !c.Type.Probeable() }) {
		distinct := map[string]bool{}
		for _, row := range b.texts {
			values := each.Of(key, func(c schema.Column) sql.NullString { return row[schema.FindID(b.columns, c.ID)] })
			if !slices.ContainsFunc(values, isNull) {
				distinct[sqltext.Commas(each.Of(values, func(v sql.NullString) string { return strconv.Quote(v.String) }))] = true
			}
		}
		if len(distinct) == len(b.texts) {
			return nil
		}
	}
	return w.checkKeys(ctx, b.from, key, "the input", inputRemedy)
}

func isNull(v sql.NullString) bool { return !v.Valid }

// candidates returns those of the table's rows that may have a key of a batch, and their number. For
// a small batch the catalog rules out files and inlined rows.
func (w *write) candidates(ctx context.Context, b batch, key []schema.Column) (_ string, _ int64, err error) {
	const mostProbed = 500
	var probe *lake.Probe
	if w.Blind = false; w.Stored != nil && b.count <= mostProbed && key[0].Type.Probeable() {
		rows, at := b.texts, schema.FindID(b.columns, key[0].ID)
		if rows == nil {
			if rows, err = w.scope.Texts(ctx, "SELECT "+keyTexts(key[:1])+" FROM "+b.from); err != nil {
				return "", 0, err
			}
			at = 0
		}
		if values := each.Of(rows, func(row []sql.NullString) sql.NullString { return row[at] }); len(values) > 0 && !slices.ContainsFunc(values, isNull) {
			probe = &lake.Probe{Column: key[0], Values: each.Of(values, func(v sql.NullString) string { return v.String })}
		}
	}
	return w.Rows(ctx, w.scope, probe)
}

// checkNew refuses a batch if the table has one of its keys.
func (w *write) checkNew(ctx context.Context, b batch, key []schema.Column, problem string) error {
	old, count, err := w.candidates(ctx, b, key)
	if err != nil || count == 0 {
		return err
	}
	taken, err := w.scope.Texts(ctx, fmt.Sprintf("SELECT %s FROM %s o SEMI JOIN %s n ON %s ORDER BY %s LIMIT 1",
		keyTexts(key), old, b.from, equalKeys(key), schema.Refs(key)))
	if err == nil && len(taken) > 0 {
		err = keyError(key, taken[0], problem)
	}
	return err
}

// equalKeys is the condition that joins old rows, o, with new ones, n.
func equalKeys(key []schema.Column) string {
	return strings.Join(each.Of(key, func(c schema.Column) string { return fmt.Sprintf("o.%s = n.%[1]s", c.Ref()) }), " AND ")
}

// growKeyed gives the table the input's columns, makes it a merge table if it has no kind, and returns its key.
func (w *write) growKeyed(ctx context.Context, s incoming) ([]schema.Column, error) {
	if err := w.grow(s); err != nil {
		return nil, err
	}
	w.claim(Merge)
	return w.takeKey(ctx, s)
}
