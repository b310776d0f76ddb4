package trickle

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/lake"
)

// findKey returns the write's key, which the input must have, and reports whether it is new to the
// table. Only a plain table's can change.
func (w *write) findKey(s incoming) (key []lake.Column, isNew bool, err error) {
	for _, name := range w.opts.Key {
		at := lake.Find(w.Columns, name)
		if at < 0 || lake.Find(key, name) >= 0 {
			return nil, false, fmt.Errorf("%w: %q is named twice, or is not one of the columns %s", ErrKey, name, commas(columnNames(w.Columns)))
		}
		key = append(key, w.Columns[at])
	}
	known := w.Key()
	if key == nil || len(key) == len(known) && !slices.ContainsFunc(key, func(c lake.Column) bool { return lake.FindID(known, c.ID) < 0 }) {
		key = known
	} else if isNew = true; known != nil && Kind(w.Policy.Kind) != Plain {
		return nil, false, fmt.Errorf("%w: the table's is (%s), not (%s)", ErrKey, commas(columnNames(known)), commas(w.opts.Key))
	}
	if key == nil {
		return nil, false, fmt.Errorf("%w: the table has none yet; name its columns", ErrKey)
	}
	for _, c := range key {
		if s.find(c) < 0 {
			return nil, false, fmt.Errorf("%w: the input lacks its column %s", ErrKey, c.Name)
		}
	}
	return key, isNew, nil
}

// takeKey returns the write's key, and makes it the table's if the rows that it has allow that.
func (w *write) takeKey(ctx context.Context, s incoming) ([]lake.Column, error) {
	key, isNew, err := w.findKey(s)
	if err != nil || !isNew {
		return key, err
	}
	return key, w.adopt(ctx, key)
}

func (w *write) adopt(ctx context.Context, key []lake.Column) error {
	if !w.opts.SkipKeyCheck {
		rows, count, err := w.Rows(ctx, w.scope, nil)
		if err == nil && count > 0 {
			err = w.checkKeys(ctx, rows, key, "the table", "delete those rows first")
		}
		if w.Blind = false; err != nil {
			return err
		}
	}
	w.Policy.Key = each(key, func(c lake.Column) int64 { return c.ID })
	return nil
}

func keyTexts(key []lake.Column) string {
	return commas(each(key, func(c lake.Column) string { return "CAST(" + c.Ref() + " AS VARCHAR)" }))
}

// keyError says what is wrong with a value of the key.
func keyError(key []lake.Column, values []sql.NullString, problem string) error {
	pairs := make([]string, len(key))
	for i, c := range key {
		if pairs[i] = c.Name + " = " + values[i].String; !values[i].Valid {
			pairs[i] = c.Name + " = NULL"
		}
	}
	return fmt.Errorf("%w: (%s) %s", ErrKey, commas(pairs), problem)
}

// checkKeys refuses a relation in which a key holds NULL or is repeated.
func (w *write) checkKeys(ctx context.Context, rows string, key []lake.Column, place, remedy string) error {
	null := strings.Join(each(key, func(c lake.Column) string { return c.Ref() + " IS NULL" }), " OR ")
	bad, err := w.scope.Texts(ctx, fmt.Sprintf("SELECT %s FROM %s GROUP BY %s HAVING count(*) > 1 OR %s ORDER BY %[3]s LIMIT 1", keyTexts(key), rows, lake.Refs(key), null))
	if err != nil || len(bad) == 0 {
		return err
	}
	problem := "occurs more than once in"
	if slices.ContainsFunc(bad[0], func(v sql.NullString) bool { return !v.Valid }) {
		problem = "holds NULL in"
	}
	return keyError(key, bad[0], fmt.Sprintf("%s %s; %s", problem, place, remedy))
}

const inputRemedy = "give each row a key of its own"

// candidates returns those of the table's rows that may have a key of a held input, and their
// number. For a small input the catalog rules out files and inlined rows.
func (w *write) candidates(ctx context.Context, key []lake.Column, rows string, count int64) (string, int64, error) {
	const mostProbed = 500
	var probe *lake.Probe
	if w.Blind = false; w.Stored != nil && count <= mostProbed && key[0].Type.Probeable() {
		values, err := w.scope.Texts(ctx, "SELECT "+keyTexts(key[:1])+" FROM "+rows)
		if err != nil {
			return "", 0, err
		}
		if len(values) > 0 && !slices.ContainsFunc(values, func(row []sql.NullString) bool { return !row[0].Valid }) {
			probe = &lake.Probe{Column: key[0], Values: each(values, func(row []sql.NullString) string { return row[0].String })}
		}
	}
	return w.Rows(ctx, w.scope, probe)
}

func (w *write) checkAppended(ctx context.Context, s incoming, rows string) error {
	key, err := w.takeKey(ctx, s)
	if err != nil || w.opts.SkipKeyCheck || s.count == 0 {
		return err
	}
	if err := w.checkKeys(ctx, rows, key, "the input", inputRemedy); err != nil {
		return err
	}
	return w.checkNew(ctx, rows, s.count, key, "is in the table already; leave that row out")
}

// checkNew refuses so many held rows if the table has one of their keys.
func (w *write) checkNew(ctx context.Context, rows string, count int64, key []lake.Column, problem string) error {
	old, count, err := w.candidates(ctx, key, rows, count)
	if err != nil || count == 0 {
		return err
	}
	taken, err := w.scope.Texts(ctx, fmt.Sprintf("SELECT %s FROM %s o SEMI JOIN %s n ON %s ORDER BY %s LIMIT 1",
		keyTexts(key), old, rows, equalKeys(key), lake.Refs(key)))
	if err == nil && len(taken) > 0 {
		err = keyError(key, taken[0], problem)
	}
	return err
}

// equalKeys is the condition that joins old rows, o, with new ones, n.
func equalKeys(key []lake.Column) string {
	return strings.Join(each(key, func(c lake.Column) string { return fmt.Sprintf("o.%s = n.%[1]s", c.Ref()) }), " AND ")
}
