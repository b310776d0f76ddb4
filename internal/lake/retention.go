package lake

import (
	"context"
	"fmt"
	"sort"
	"time"
)

// Expire lets go of the table's writes that are older than a freshness, and of all but the last so
// many freshnesses if runs is not zero. It moves the horizon past them. With trim it removes the
// rows that they inserted, and returns their number.
func (d *Draft) Expire(ctx context.Context, before time.Time, runs int, trim bool) (int64, error) {
	if d.Stored == nil {
		return 0, nil
	}
	var expired []Write
	err := d.txn.lake.Read(ctx, func(t Tx) {
		if own := d.txn.Freshness.UnixMicro(); runs > 0 && t.IsExtended() {
			var last int64
			// A write from the future would count as one of the last for ever, in the place of a true one.
			kept := fmt.Sprint("SELECT freshness FROM ducksplit_write WHERE table_id = ? AND freshness <= ", max(own, FreshnessLimit().UnixMicro()))
			if d.Changed() {
				kept += fmt.Sprint(" UNION SELECT ", own)
			}
			if t.One("SELECT DISTINCT freshness FROM ("+kept+") w ORDER BY freshness DESC LIMIT 1 OFFSET ?", []any{d.ID, runs - 1}, &last) &&
				time.UnixMicro(min(last, own)).After(before) {
				before = time.UnixMicro(min(last, own))
			}
		}
		expired = t.writes(d.ID, before)
	})
	if err != nil || len(expired) == 0 {
		return 0, err
	}
	d.Blind, d.Policy.Horizon = false, max(d.Policy.Horizon, expired[len(expired)-1].Snapshot)
	if before.After(d.expired) {
		d.expired = before
	}
	if d.trimmed = trim; !trim {
		return 0, nil
	}
	return d.RemoveWritten(ctx, expired, &Probe{Before: before})
}

// RemoveWritten removes the rows that some writes inserted, and returns their number. The writes are
// oldest first, and the probe may be nil.
func (d *Draft) RemoveWritten(ctx context.Context, writes []Write, probe *Probe) (int64, error) {
	scope := d.txn.lake.NewScope()
	defer scope.Close()
	rows, _, err := d.Rows(ctx, scope, probe)
	if err != nil {
		return 0, err
	}
	return d.Remove(ctx, fmt.Sprintf("SELECT source, pos FROM %s WHERE %s", rows, scope.Ask(func(_, ids []int64, old []bool) {
		for i, id := range ids {
			at := sort.Search(len(writes), func(w int) bool { return writes[w].EndRowID > id })
			old[i] = at < len(writes) && writes[at].FirstRowID <= id
		}
	}, "0", "coalesce(row_id, -1)")))
}
