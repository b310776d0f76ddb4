package lake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
)

// conflicts reports whether later snapshots have changed what a draft relies on.
func (c *commit) conflicts(s *staged, later []Snapshot) bool {
	if s.Stored != nil && !c.policy(s.ID).equal(s.Stored.Policy) || c.displaced(s.Draft, later) {
		return true
	}
	return slices.ContainsFunc(later, func(other Snapshot) bool {
		return s.Stored == nil && strings.Contains(other.Changes, "dropped_schema") ||
			slices.ContainsFunc(other.changesTo(s.Table), func(kind string) bool {
				return !slices.Contains(rearranging, kind) && (!s.Blind || s.Altered() || slices.Contains(redefining, kind))
			})
	})
}

// displaced reports whether maintenance among some later snapshots has moved rows that a draft removes.
func (t Tx) displaced(d *Draft, later []Snapshot) bool {
	var kinds []string
	for _, s := range later {
		kinds = append(kinds, s.changesTo(d.Table)...)
	}
	if len(d.removed.inlined) > 0 && containsAny(kinds, flushing) {
		return true
	}
	ids := d.removed.files()
	if len(ids) == 0 || !containsAny(kinds, rewriting) {
		return false
	}
	var live int
	t.One(fmt.Sprintf("SELECT count(*) FROM ducklake_data_file WHERE data_file_id IN (%s) AND end_snapshot IS NULL", FormatIDs(ids)), nil, &live)
	return live < len(ids)
}

// checkAddresses fails if the rows that a draft removes are no longer where it found them. A flush
// moves them in past snapshots too, where the draft would then see them again.
func (d *Draft) checkAddresses(ctx context.Context) error {
	if d.Removed() == 0 {
		return nil
	}
	return d.txn.lake.Read(ctx, func(t Tx) {
		if t.retained(d.txn.Snapshot.ID); t.displaced(d, t.SnapshotsAfter(d.txn.Snapshot.ID)) {
			t.Fail(catalogdb.ErrConflict)
		}
	})
}

func containsAny(items, wanted []string) bool {
	return slices.ContainsFunc(items, func(item string) bool { return slices.Contains(wanted, item) })
}
