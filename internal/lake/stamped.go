package lake

import (
	"database/sql"
	"fmt"
	"strconv"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/host"
)

// StampedSuffix makes the name of an append table whose rows have their freshness.
const StampedSuffix = "__stamped"

// Stamped returns a query for a relation in the form of Contents.SQL. Each row has the freshness of
// the write that its id comes from, or pending if it has no id yet.
func Stamped(scope *host.Scope, rows string, columns []Column, writes []Write, pending time.Time) (string, error) {
	var ranges [][]sql.NullString
	for _, w := range writes {
		if w.EndRowID > w.FirstRowID {
			ranges = append(ranges, each.Of([]int64{w.FirstRowID, w.EndRowID, w.Freshness.UnixMicro()}, func(n int64) sql.NullString {
				return sql.NullString{String: strconv.FormatInt(n, 10), Valid: true}
			}))
		}
	}
	from, err := scope.HoldTexts(3, ranges)
	return fmt.Sprintf(`SELECT %s, make_timestamptz(CASE WHEN row_id IS NULL THEN %d WHEN row_id < c1 THEN c2 END) AS _freshness
		FROM %s ASOF LEFT JOIN (SELECT CAST(decode(COLUMNS(*)) AS BIGINT) FROM %s) w(c0, c1, c2) ON row_id >= c0`,
		Named(columns), pending.UnixMicro(), rows, from), err
}
