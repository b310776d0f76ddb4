package lake

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"slices"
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
	// derivedInliningLimit is the default of a derived table and its states. A refresh is often small, and would spend
	// most of its time on writing files.
	derivedInliningLimit = "250"
)

func checkSetting(table *Table, key string) error {
	switch ofLake := key == ExpireOlderThan || key == DeleteOlderThan || key == Location; {
	case !ofLake && key != InliningLimit && storageSettings[key] == nil:
		return fmt.Errorf("unknown setting %q: use %s, %s, %s, %s", key, InliningLimit, ExpireOlderThan, DeleteOlderThan, sqltext.Commas(slices.Sorted(maps.Keys(storageSettings))))
	case ofLake && table != nil:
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
	values, err := l.settings(ctx, table)
	return values[key], err
}

// settings returns all that are in force, those that only other clients set included.
func (l *Lake) settings(ctx context.Context, table *Table) (map[string]string, error) {
	if table == nil {
		table = &Table{ID: -1, schema: namespace{id: -1}}
	}
	scopes := map[string]map[string]string{"lake": {}, "schema": {}, "table": {}}
	var scope, key, value string
	err := l.Read(ctx, func(t Tx) {
		t.Each(`SELECT coalesce(scope, 'lake'), "key", "value" FROM ducklake_metadata WHERE scope IS NULL OR scope = 'schema' AND scope_id = ? OR scope = 'table' AND scope_id = ?`,
			[]any{table.schema.id, table.ID}, []any{&scope, &key, &value}, func() { scopes[scope][key] = value })
	})
	values := map[string]string{InliningLimit: defaultInliningLimit}
	if table.Policy.Derivation.ID != "" || IsReserved(table.Name) {
		values[InliningLimit] = derivedInliningLimit
	}
	if maps.Copy(values, scopes["lake"]); l.inliningLimit != nil {
		values[InliningLimit] = strconv.Itoa(*l.inliningLimit)
	}
	maps.Copy(values, scopes["schema"])
	maps.Copy(values, scopes["table"])
	return values, err
}

// checkMessage fails a snapshot without a message, if another client has required one.
func (t Tx) checkMessage(s Snapshot) {
	if s.Message == "" && t.Finds(`SELECT 1 FROM ducklake_metadata WHERE "key" = 'require_commit_message' AND "value" = 'true' AND scope IS NULL`) {
		t.Fail(errors.New("the lake's setting require_commit_message is on; give the commit a message"))
	}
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
	} else if value != "" && storageSettings[key] != nil {
		if value, err = new(Storage).read(key, value); err != nil {
			return err
		}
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
