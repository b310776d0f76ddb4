package lake

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
	"time"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Write is the record of a commit that changed a table's rows.
type Write struct {
	Snapshot  int64
	Freshness time.Time
	// The rows that it inserted have the ids from FirstRowID up to EndRowID.
	FirstRowID, EndRowID int64
}

// FreshnessLimit returns the latest freshness that can be true. A day allows for a local time that is
// given as UTC, which is at most 14 hours ahead, and for clocks that differ.
func FreshnessLimit() time.Time { return time.Now().Add(24 * time.Hour) }

func (t Tx) writes(table int64, before time.Time) (writes []Write) {
	var w Write
	var freshness int64
	if t.IsExtended() {
		t.Each("SELECT snapshot_id, freshness, first_row_id, end_row_id FROM ducksplit_write WHERE table_id = ? AND freshness < ? ORDER BY snapshot_id",
			[]any{table, before.UnixMicro()}, []any{&w.Snapshot, &freshness, &w.FirstRowID, &w.EndRowID}, func() {
				w.Freshness = time.UnixMicro(freshness).UTC()
				writes = append(writes, w)
			})
	}
	return writes
}

// Writes returns the retained writes of a table, oldest first.
func (l *Lake) Writes(ctx context.Context, table *Table) (writes []Write, err error) {
	err = l.Read(ctx, func(t Tx) { writes = t.writes(table.ID, time.UnixMicro(Latest)) })
	return writes, err
}

// StampedSuffix makes the name of an append table whose rows have their freshness.
const StampedSuffix = "__stamped"

// Stamped returns a query for a relation in the form of Contents.SQL. Each row has the freshness of
// the write that its id comes from, or pending if it has no id yet.
func Stamped(scope *duck.Scope, rows string, columns []schema.Column, writes []Write, pending time.Time) string {
	var ranges [][]sql.NullString
	for _, w := range writes {
		if w.EndRowID > w.FirstRowID {
			ranges = append(ranges, each.Of([]int64{w.FirstRowID, w.EndRowID, w.Freshness.UnixMicro()}, func(n int64) sql.NullString {
				return sql.NullString{String: strconv.FormatInt(n, 10), Valid: true}
			}))
		}
	}
	return fmt.Sprintf(`SELECT %s, make_timestamptz(CASE WHEN row_id IS NULL THEN %d WHEN row_id < c1 THEN c2 END) AS _freshness
		FROM %s ASOF LEFT JOIN (SELECT CAST(decode(COLUMNS(*)) AS BIGINT) FROM %s) w(c0, c1, c2) ON row_id >= c0`,
		Named(columns), pending.UnixMicro(), rows, scope.HoldTexts(3, ranges))
}
