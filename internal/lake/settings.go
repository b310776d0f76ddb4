package lake

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"time"

	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// The settings, by the format's names.
const (
	InliningLimit   = "data_inlining_row_limit"
	ExpireOlderThan = "expire_older_than"
	DeleteOlderThan = "delete_older_than"
	// Location is our own. A commit records it, and a user can only remove it.
	Location = "ducksplit_location"

	defaultInliningLimit = "10"
)

func checkSetting(table *Table, key string) error {
	switch {
	case key != InliningLimit && key != ExpireOlderThan && key != DeleteOlderThan && key != Location:
		return fmt.Errorf("unknown setting %q: use %s, %s or %s", key, InliningLimit, ExpireOlderThan, DeleteOlderThan)
	case key != InliningLimit && table != nil:
		return fmt.Errorf("%s is set for a whole lake, not for a table", key)
	}
	return nil
}

// Setting returns the value in force for a table, or for the lake if table is nil. It is empty if
// there is none. A table's own comes first, then its schema's, the one given to Open, and the lake's.
func (l *Lake) Setting(ctx context.Context, table *Table, key string) (string, error) {
	if err := checkSetting(table, key); err != nil {
		return "", err
	}
	return l.setting(ctx, table, key)
}

// setting is Setting for any key, those that only other clients set included.
func (l *Lake) setting(ctx context.Context, table *Table, key string) (string, error) {
	if table == nil {
		table = &Table{ID: -1, schema: namespace{id: -1}}
	}
	values := map[string]string{}
	var scope, value string
	err := l.Read(ctx, func(t Tx) {
		t.Each(`SELECT coalesce(scope, 'lake'), "value" FROM ducklake_metadata WHERE "key" = ?
			AND (scope IS NULL OR scope = 'schema' AND scope_id = ? OR scope = 'table' AND scope_id = ?)`,
			[]any{key, table.schema.id, table.ID}, []any{&scope, &value}, func() { values[scope] = value })
	})
	if key == InliningLimit {
		if values["default"] = defaultInliningLimit; l.inliningLimit != nil {
			values["open"] = strconv.Itoa(*l.inliningLimit)
		}
	}
	for _, scope := range []string{"table", "schema", "open", "lake", "default"} {
		if value, set := values[scope]; set {
			return value, err
		}
	}
	return "", err
}

// Set stores a setting of a table, or of the lake if table is nil. An empty value removes it.
func (l *Lake) Set(ctx context.Context, table *Table, key, value string) (err error) {
	if err := checkSetting(table, key); err != nil {
		return err
	}
	if key == Location {
		if value != "" {
			return fmt.Errorf("%s can only be removed, and the next commit then records it", key)
		}
		defer func() { err = cmp.Or(err, l.readLocation(ctx)) }()
	}
	if value != "" && key == InliningLimit {
		limit, err := strconv.ParseUint(value, 10, 31)
		if err != nil {
			return fmt.Errorf("%s is a number of rows, not %q", key, value)
		}
		value = strconv.FormatUint(limit, 10)
	} else if value != "" {
		age, ok, err := l.ofAge(ctx, "age", value)
		if !ok {
			return cmp.Or(err, fmt.Errorf("%s is an interval such as '7 days', not %q", key, value))
		}
		value = age.String
	}
	scope, where := "NULL, NULL", "scope IS NULL"
	if table != nil {
		scope, where = fmt.Sprint("'table', ", table.ID), fmt.Sprint("scope = 'table' AND scope_id = ", table.ID)
	}
	return l.Write(ctx, func(t Tx) {
		if t.Exec(`DELETE FROM ducklake_metadata WHERE "key" = ? AND `+where, key); value != "" {
			t.Exec("INSERT INTO ducklake_metadata VALUES (?, ?, "+scope+")", key, value)
		}
	})
}

// ofAge returns an expression's text for an interval, which it knows as age. ok is false if the text is
// no interval, or a negative one.
func (l *Lake) ofAge(ctx context.Context, expr, age string) (value sql.NullString, ok bool, err error) {
	rows, err := l.scratch.Texts(ctx, fmt.Sprintf("SELECT CAST(%s AS VARCHAR) FROM (SELECT TRY_CAST(%s AS INTERVAL) AS age) WHERE age >= INTERVAL 0 DAY",
		expr, sqltext.Text(age)))
	if err != nil || len(rows) == 0 {
		return value, false, err
	}
	return rows[0][0], true, nil
}

// Cutoff returns the time that is as long ago as one of the two ages that a lake may have set.
func (l *Lake) Cutoff(ctx context.Context, key string) (cutoff time.Time, set bool, err error) {
	age, err := l.Setting(ctx, nil, key)
	if err != nil || age == "" {
		return cutoff, false, err
	}
	now := time.Now().UnixMicro()
	// An age that goes back beyond the calendar spares everything.
	then, ok, err := l.ofAge(ctx, fmt.Sprintf("coalesce(epoch_us(TRY(make_timestamp(%d) - age)), 0)", now), age)
	if !ok {
		return cutoff, false, cmp.Or(err, fmt.Errorf("%s is %q; set it to an interval such as '7 days'", key, age))
	}
	return time.UnixMicro(min(schema.ParseInt(then), now)), true, nil
}
