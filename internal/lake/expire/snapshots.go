// Package expire reclaims the space of a lake's past. [Snapshots] releases the files that only old
// snapshots see, [DeleteReleased] removes those, and [DeleteOrphans] removes what crashed commits left.
package expire

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Snapshots removes the snapshots before the first that was made after a time, but never the latest, and
// with them all that only they see. It returns their number, and that of the files which it releases.
func Snapshots(ctx context.Context, l *lake.Lake, cutoff time.Time) (snapshots, files int, err error) {
	var all []lake.Snapshot
	find := func(t lake.Tx) {
		all = t.SnapshotsAfter(lake.Never)
		snapshots = slices.IndexFunc(all, func(s lake.Snapshot) bool { return s.Time.After(cutoff) || s.ID == all[len(all)-1].ID })
	}
	if err := l.Read(ctx, find); err != nil || snapshots <= 0 {
		return 0, 0, err
	}
	err = l.Write(ctx, func(t lake.Tx) {
		if find(t); snapshots > 0 {
			carryPositions(t, all[:snapshots+1])
			files = expire(l, t, all[snapshots].ID)
		}
	})
	if err != nil {
		return 0, 0, err
	}
	return snapshots, files, nil
}

// carryPositions moves steps' positions in a table up to the last of some snapshots, where none on the
// way has changed that table. Their next deltas then need not be full.
func carryPositions(t lake.Tx, snapshots []lake.Snapshot) {
	if !t.IsExtended() {
		return
	}
	last := snapshots[len(snapshots)-1].ID
	for _, id := range catalogdb.Values[int64](t.Tx, "SELECT DISTINCT table_id FROM ducksplit_position") {
		same := last
		for i := len(snapshots) - 1; i > 0 && snapshots[i-1].ID == same-1 && !snapshots[i].Modifies(&lake.Table{ID: id}); i-- {
			same--
		}
		for _, column := range []string{"start_snapshot", "read_snapshot"} {
			t.Exec(fmt.Sprintf("UPDATE ducksplit_position SET %s = ? WHERE table_id = ? AND %[1]s >= ? AND %[1]s < ?", column), last, id, same, last)
		}
	}
}

// Expirable returns the counts that Snapshots would, and changes nothing. With superseded, the latest
// snapshot may go too, as it would after another commit.
func Expirable(ctx context.Context, l *lake.Lake, cutoff time.Time, superseded bool) (snapshots, files int, err error) {
	err = l.Read(ctx, func(t lake.Tx) {
		all := t.SnapshotsAfter(lake.Never)
		snapshots, files = slices.IndexFunc(all, func(s lake.Snapshot) bool { return s.Time.After(cutoff) }), 0
		if snapshots < 0 {
			if snapshots = len(all); !superseded {
				snapshots--
			}
		}
		if snapshots > 0 {
			files = len(pastOf(l, t, all[min(snapshots, len(all)-1)].ID).files)
		}
	})
	return snapshots, files, err
}

// past is what only the snapshots before one can see.
type past struct {
	dropped []int64
	files   []lake.FileRef
	// ended and ofDropped are conditions on a row. deadIDs follows the id of a data file.
	ended, ofDropped, deadIDs string
}

func pastOf(l *lake.Lake, t lake.Tx, oldest int64) (p past) {
	p.ended = fmt.Sprint("end_snapshot <= ", oldest)
	p.dropped = catalogdb.Values[int64](t.Tx, fmt.Sprintf("SELECT table_id FROM ducklake_table GROUP BY table_id HAVING max(coalesce(end_snapshot, %d)) <= %d", lake.Latest, oldest))
	p.ofDropped = "table_id IN (" + cmp.Or(lake.FormatIDs(p.dropped), "-1") + ")"
	deadData := fmt.Sprintf("(f.%s OR f.%s)", p.ended, p.ofDropped)
	p.deadIDs = " IN (SELECT f.data_file_id FROM ducklake_data_file f WHERE " + deadData + ")"
	p.files = slices.Concat(l.FileRefs(t, "data", deadData), l.FileRefs(t, "delete", "f."+p.ended+" OR f.data_file_id"+p.deadIDs))
	return p
}

// expire makes a snapshot the oldest, and counts the files that it releases.
func expire(l *lake.Lake, t lake.Tx, oldest int64) (released int) {
	remove := func(condition string, tables ...string) {
		for _, table := range tables {
			t.Exec("DELETE FROM " + table + " WHERE " + condition)
		}
	}
	p := pastOf(l, t, oldest)
	ended, dropped, ofDropped, deadIDs := p.ended, p.dropped, p.ofDropped, p.deadIDs
	for _, f := range p.files {
		l.Release(t, f.ID, f.Path)
		released++
	}
	for _, table := range catalogdb.Values[int64](t.Tx, "SELECT DISTINCT table_id FROM ducklake_table") {
		inlined := each.Of(catalogdb.Values[string](t.Tx, "SELECT table_name FROM ducklake_inlined_data_tables WHERE table_id = ?", table), sqltext.Name)
		if deletes := lake.InlinedDeletesTable(table); slices.Contains(dropped, table) {
			for _, name := range append(inlined, deletes) {
				t.Exec("DROP TABLE IF EXISTS " + name)
			}
		} else if remove(t.Inlined(ended), inlined...); t.Exists(deletes) {
			remove("file_id"+deadIDs, deletes)
		}
	}
	remove(ended, "ducklake_delete_file")
	remove("data_file_id"+deadIDs, "ducklake_delete_file", "ducklake_file_column_stats", "ducklake_file_variant_stats", "ducklake_file_partition_value")
	remove(ended+" OR "+ofDropped, "ducklake_data_file")

	remove(fmt.Sprint("snapshot_id < ", oldest), "ducklake_snapshot", "ducklake_snapshot_changes")
	remove(ended, "ducklake_view", "ducklake_tag", "ducklake_macro")
	if t.Is11() {
		remove(ended, "ducklake_view_column_tag")
	}
	remove("macro_id NOT IN (SELECT macro_id FROM ducklake_macro)", "ducklake_macro_impl", "ducklake_macro_parameters")
	if len(dropped) > 0 {
		remove(ofDropped, "ducklake_table", "ducklake_table_stats", "ducklake_table_column_stats", "ducklake_column", "ducklake_column_tag",
			"ducklake_column_mapping", "ducklake_partition_info", "ducklake_partition_column", "ducklake_sort_info", "ducklake_sort_expression",
			"ducklake_schema_versions", "ducklake_inlined_data_tables")
		remove("mapping_id NOT IN (SELECT mapping_id FROM ducklake_column_mapping)", "ducklake_name_mapping")
	}
	remove(ended+" AND schema_id NOT IN (SELECT schema_id FROM ducklake_table)", "ducklake_schema")
	if t.Exists("ducksplit_offer") {
		remove(ofDropped, "ducksplit_offer")
	}
	if t.IsExtended() {
		remove("table_id NOT IN (SELECT table_id FROM ducklake_table)", "ducksplit_table", "ducksplit_backlog", "ducksplit_write", "ducksplit_position")
		// An append table's rows have their freshness from these, and a retry needs those of its attempts.
		remove(fmt.Sprintf(`snapshot_id < %d AND table_id NOT IN (SELECT table_id FROM ducksplit_table WHERE kind = 'append')
			AND freshness NOT IN (SELECT freshness FROM ducksplit_step)`, oldest), "ducksplit_write")
	}
	return released
}
