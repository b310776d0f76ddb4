package laketable

import (
	"context"
	"encoding/hex"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/sqlparse"
)

const filterTag = " where "

// prune has a query read only the partitions of a table that its filters admit, where the arms could not tell those
// by the bounds in their footers. A table that is read whole keeps its columns on the device.
func (l loader) prune(ctx context.Context, sql string) (string, error) {
	if c := sqlparse.NewCursor(sql); !c.Accept("SELECT", "FROM", "WITH", "(") ||
		!slices.ContainsFunc(sqlparse.TableNames(sql), func(t sqlparse.TableName) bool { return t.Filters() != nil }) {
		return sql, nil
	}
	// In an altered session a name or a comparison may mean something else.
	if altered, err := catalog.InSession(ctx, l.db, func(s *catalog.Session) (bool, error) { return s.Altered(), nil }); altered || err != nil {
		return sql, err
	}
	tables, err := l.lake.Tables(ctx, l.at)
	if err != nil {
		return "", err
	}
	// Any failure comes again when the table is loaded.
	return sqlparse.RenameTables(sql, func(t sqlparse.TableName) string {
		table := lake.Lookup(tables, t.Path[0])
		if table == nil || len(t.Path) > 1 || t.Filters() == nil || sqlparse.DefinesCTE(sql, t.Path[0]) || l.lake.Describe(ctx, table) != nil {
			return ""
		}
		filters := table.Hidden(t.Filters())
		if len(filters) == 0 {
			return ""
		}
		if _, taken, err := l.db.VersionOf(ctx, table.Name); taken || err != nil {
			return ""
		}
		return table.Name + filterTag + hex.EncodeToString([]byte(strings.Join(each.Of(filters, sqlparse.Filter.String), " AND ")))
	}), nil
}
