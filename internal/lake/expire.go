package lake

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// catalogued is a data file or a delete file, as the catalog names it.
type catalogued struct {
	id, table int64
	path      string
}

// catalogued returns the files of a kind, "data" or "delete", that meet a condition on f, whether
// or not a snapshot has their tables.
func (l *Lake) catalogued(t *tx, kind, condition string) (files []catalogued) {
	var f catalogued
	var schema, table string
	var relative [3]bool
	t.each(fmt.Sprintf(`SELECT f.%s_file_id, f.table_id, coalesce(s.path, ''), coalesce(s.path_is_relative, true),
			coalesce(t.path, ''), coalesce(t.path_is_relative, true), f.path, f.path_is_relative
		FROM ducklake_%[1]s_file f JOIN ducklake_table t ON t.table_id = f.table_id JOIN ducklake_schema s ON s.schema_id = t.schema_id
		WHERE %s ORDER BY 1`, kind, condition), nil, list(&f.id, &f.table, &schema, &relative[0], &table, &relative[1], &f.path, &relative[2]), func() {
		f.path = resolve(resolve(resolve(l.dataPath, schema, relative[0]), table, relative[1]), f.path, relative[2])
		files = append(files, f)
	})
	return slices.CompactFunc(files, func(a, b catalogued) bool { return a.id == b.id }) // a renamed table has several rows
}

// release schedules the deletion of a file that the catalog no longer names.
func (l *Lake) release(t *tx, id int64, path string) {
	path, relative := strings.CutPrefix(path, l.dataPath)
	t.exec("INSERT INTO ducklake_files_scheduled_for_deletion VALUES (?, ?, ?, "+t.parameter(timeType)+")", id, path, relative, formatTime(time.Now()))
}

// Expire removes the snapshots before the first that was made after a time, but never the latest, and
// with them all that only they see. It returns their number, and that of the files which it releases.
func (l *Lake) Expire(ctx context.Context, cutoff time.Time) (snapshots, files int, err error) {
	var all []Snapshot
	find := func(t *tx) {
		all = t.snapshotsAfter(Never)
		snapshots = slices.IndexFunc(all, func(s Snapshot) bool { return s.Time.After(cutoff) || s.ID == all[len(all)-1].ID })
	}
	if err := l.catalog.read(ctx, find); err != nil || snapshots <= 0 {
		return 0, 0, err
	}
	err = l.catalog.write(ctx, func(t *tx) {
		if find(t); snapshots > 0 {
			t.carryPositions(all[:snapshots+1])
			files = l.expire(t, all[snapshots].ID)
		}
	})
	if err != nil {
		return 0, 0, err
	}
	return snapshots, files, nil
}

// carryPositions moves steps' positions in a table up to the last of some snapshots, where none on the
// way has changed that table. Their next deltas then need not be full.
func (t *tx) carryPositions(snapshots []Snapshot) {
	var tables []int64
	var id int64
	if t.isExtended() {
		t.each("SELECT DISTINCT table_id FROM ducksplit_position", nil, list(&id), func() { tables = append(tables, id) })
	}
	last := snapshots[len(snapshots)-1].ID
	for _, id := range tables {
		same := last
		for i := len(snapshots) - 1; i > 0 && snapshots[i-1].ID == same-1 && !snapshots[i].Modifies(&Table{ID: id}); i-- {
			same--
		}
		for _, column := range []string{"start_snapshot", "read_snapshot"} {
			t.exec(fmt.Sprintf("UPDATE ducksplit_position SET %s = ? WHERE table_id = ? AND %[1]s >= ? AND %[1]s < ?", column), last, id, same, last)
		}
	}
}

// expire makes a snapshot the oldest, and counts the files that it releases.
func (l *Lake) expire(t *tx, oldest int64) (released int) {
	remove := func(condition string, tables ...string) {
		for _, table := range tables {
			t.exec("DELETE FROM " + table + " WHERE " + condition)
		}
	}
	ended := fmt.Sprint("end_snapshot <= ", oldest)
	var id int64
	var name string
	tables, dropped := []int64{}, []int64{-1}
	t.each("SELECT DISTINCT table_id FROM ducklake_table", nil, list(&id), func() { tables = append(tables, id) })
	t.each(fmt.Sprintf("SELECT table_id FROM ducklake_table GROUP BY table_id HAVING max(coalesce(end_snapshot, %d)) <= %d", Latest, oldest),
		nil, list(&id), func() { dropped = append(dropped, id) })
	ofDropped := "table_id IN (" + formatIDs(dropped) + ")"

	deadData := fmt.Sprintf("(f.%s OR f.%s)", ended, ofDropped)
	deadIDs := " IN (SELECT f.data_file_id FROM ducklake_data_file f WHERE " + deadData + ")"
	for _, f := range slices.Concat(l.catalogued(t, "data", deadData), l.catalogued(t, "delete", "f."+ended+" OR f.data_file_id"+deadIDs)) {
		l.release(t, f.id, f.path)
		released++
	}
	for _, table := range tables {
		var inlined []string
		t.each("SELECT table_name FROM ducklake_inlined_data_tables WHERE table_id = ?", list(table), list(&name),
			func() { inlined = append(inlined, Inlined{table: name}.quoted()) })
		if deletes := inlinedDeletes(table); slices.Contains(dropped, table) {
			for _, name := range append(inlined, deletes) {
				t.exec("DROP TABLE IF EXISTS " + name)
			}
		} else if remove(ended, inlined...); t.exists(deletes) {
			remove("file_id"+deadIDs, deletes)
		}
	}
	remove(ended, "ducklake_delete_file")
	remove("data_file_id"+deadIDs, "ducklake_delete_file", "ducklake_file_column_stats", "ducklake_file_variant_stats", "ducklake_file_partition_value")
	remove(ended+" OR "+ofDropped, "ducklake_data_file")

	remove(fmt.Sprint("snapshot_id < ", oldest), "ducklake_snapshot", "ducklake_snapshot_changes")
	remove(ended, "ducklake_view", "ducklake_tag", "ducklake_macro")
	remove("macro_id NOT IN (SELECT macro_id FROM ducklake_macro)", "ducklake_macro_impl", "ducklake_macro_parameters")
	if len(dropped) > 1 {
		remove(ofDropped, "ducklake_table", "ducklake_table_stats", "ducklake_table_column_stats", "ducklake_column", "ducklake_column_tag",
			"ducklake_column_mapping", "ducklake_partition_info", "ducklake_partition_column", "ducklake_sort_info", "ducklake_sort_expression",
			"ducklake_schema_versions", "ducklake_inlined_data_tables")
		remove("mapping_id NOT IN (SELECT mapping_id FROM ducklake_column_mapping)", "ducklake_name_mapping")
	}
	remove(ended+" AND schema_id NOT IN (SELECT schema_id FROM ducklake_table)", "ducklake_schema")
	if t.exists("ducksplit_offer") {
		remove(ofDropped, "ducksplit_offer")
	}
	if t.isExtended() {
		remove("table_id NOT IN (SELECT table_id FROM ducklake_table)", "ducksplit_table", "ducksplit_backlog", "ducksplit_write", "ducksplit_position")
		// An append table's rows have their freshness from these, and a retry needs those of its attempts.
		remove(fmt.Sprintf(`snapshot_id < %d AND table_id NOT IN (SELECT table_id FROM ducksplit_table WHERE kind = 'append')
			AND freshness NOT IN (SELECT freshness FROM ducksplit_step)`, oldest), "ducksplit_write")
	}
	return released
}
