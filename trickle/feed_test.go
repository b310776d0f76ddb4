package trickle

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/each"
)

// feedDeletes returns the snapshot and the row id of each delete, and of each update's old row, that the
// table_changes of DuckDB's extension reports for table 1 between two snapshots. It reports:
//
//   - the inlined rows that ended;
//   - the positions in delete files, and the inlined ones, at their own snapshots;
//   - for a file that ended, all that is in no delete file which began earlier. If that file has inlined
//     deletes in the range, it takes those instead, and they come again with its delete file.
//
// All the versions of a row that one file has get the same snapshot.
func (r *rig) feedDeletes(from, to int64) (deletes []string) {
	r.download()
	db := r.catalog()
	defer db.Close()
	ask := func(format string, args ...any) [][]string {
		return catalogCells(r.t, db, fmt.Sprintf(format, args...))
	}
	within := func(snapshot string) bool {
		s, err := strconv.ParseInt(snapshot, 10, 64)
		return err == nil && from <= s && s <= to
	}
	for _, table := range ask("SELECT table_name FROM ducklake_inlined_data_tables WHERE table_id = 1") {
		deletes = append(deletes, catalogRows(r.t, db, fmt.Sprintf("SELECT end_snapshot, row_id FROM %s WHERE end_snapshot BETWEEN %d AND %d", table[0], from, to))...)
	}
	folder := filepath.Join(r.folder, "data", "main", ask("SELECT path FROM ducklake_table WHERE table_id = 1")[0][0])
	// fields returns two columns of a file by their ids, and NULL for one that it lacks.
	fields := func(file string, first, second int) [][]string {
		const field = "%d: {name: 'c%[1]d', type: 'BIGINT', default_value: NULL}"
		from := duck.ReadParquet([]string{filepath.Join(folder, file)}, "schema = MAP {"+fmt.Sprintf(field, first)+", "+fmt.Sprintf(field, second)+"}")
		return each.Of(query(r.t, r, "FROM "+from), strings.Fields)
	}
	const rowIDField, snapshotField, positionField = 2147483540, 2147483539, 2147483645
	_, noneInlined := db.Exec("SELECT 1 FROM ducklake_inlined_delete_1")
	for _, file := range ask("SELECT data_file_id, path, coalesce(row_id_start, 0), end_snapshot FROM ducklake_data_file WHERE table_id = 1") {
		ids := fields(file[1], rowIDField, snapshotField)
		dates := map[string]string{}
		report := func(position, snapshot string) {
			at, _ := strconv.Atoi(position)
			first, _ := strconv.Atoi(file[2])
			if id := strings.Replace(ids[at][0], "NULL", fmt.Sprint(first+at), 1); within(snapshot) {
				dates[id] = cmp.Or(dates[id], snapshot)
				deletes = append(deletes, dates[id]+" "+id)
			}
		}
		var inlined [][]string
		if noneInlined == nil {
			inlined = ask("SELECT row_id, begin_snapshot FROM ducklake_inlined_delete_1 WHERE file_id = %s AND begin_snapshot BETWEEN %d AND %d", file[0], from, to)
		}
		earlier, scans := map[string]bool{}, 0
		for _, d := range ask("SELECT path, begin_snapshot FROM ducklake_delete_file WHERE data_file_id = %s AND begin_snapshot <= %d", file[0], to) {
			for _, row := range fields(d[0], positionField, snapshotField) {
				report(row[0], strings.Replace(row[1], "NULL", d[1], 1))
				earlier[row[0]] = earlier[row[0]] || d[1] != file[3]
			}
			scans++
		}
		if within(file[3]) {
			for at := 0; at < len(ids) && inlined == nil; at++ {
				if !earlier[fmt.Sprint(at)] {
					report(fmt.Sprint(at), file[3])
				}
			}
			scans++
		}
		for _, row := range slices.Repeat(inlined, max(scans, 1)) {
			report(row[0], row[1])
		}
	}
	return deletes
}

func TestTheModelOfTheFeedIsTheExtensions(t *testing.T) {
	eachForeignLake(t, func(t *testing.T, r *rig, _, _ string, snapshots []int64) {
		_, changes := r.expected("changes")
		var want []string
		for _, change := range each.Of(changes, strings.Fields) {
			if change[2] == "delete" || change[2] == "update_preimage" {
				want = append(want, change[0]+" "+change[1])
			}
		}
		equal(t, "deletes", sorted(r.feedDeletes(snapshots[0], r.head())), sorted(want))
	})
}

func TestTheExtensionsFeedShowsEachDeleteOnce(t *testing.T) {
	type write struct {
		verb
		ids string
		key []string
	}
	upsert := func(ids string) write { return write{(*Run).Upsert, ids, byID.Key} }
	remove := func(ids string) write { return write{(*Run).Delete, ids, byID.Key} }
	replace := func(ids string) write { return write{(*Run).Replace, ids, nil} }
	for name, writes := range map[string][]write{
		"inlined rows go at once":      {upsert("0, 3"), remove("0, 3")},
		"inlined rows go in turn":      {upsert("0, 3"), remove("0, 1"), remove("1, 3")},
		"rows change before they go":   {upsert("0, 3"), upsert("0, 2"), upsert("1, 3"), remove("0, 2")},
		"some inlined rows stay":       {upsert("0, 3"), remove("0, 1")},
		"a file loses rows, then ends": {upsert("0, 40"), remove("0, 12"), remove("12, 14"), remove("14, 40")},
		"a table is replaced":          {replace("0, 20"), remove("0, 2"), replace("30, 33"), replace("40, 42")},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			var want [][]string
			var before []string
			for i, w := range writes {
				r.write(w.verb, "t", fmt.Sprintf("SELECT id, %d AS v FROM range(%s) r(id)", i, w.ids), w.key...)
				after := r.identified("t", Latest)
				gone := slices.DeleteFunc(before, func(row string) bool { return slices.Contains(after, row) })
				want, before = append(want, each.Of(gone, func(row string) string { return fmt.Sprint(r.head(), " ", strings.Fields(row)[0]) })), after
			}
			for range 2 {
				for from := range want {
					for _, to := range []int{from + 1, len(want)} {
						equal(t, fmt.Sprint("from ", from+1, " to ", to), sorted(r.feedDeletes(int64(from+1), int64(to))), sorted(slices.Concat(want[from:to]...)))
					}
				}
				r.preserves("t", 1, func() { r.flush() })
			}
			r.checkFormat(0)
		})
	}
}

func TestAFlushOfABusyRowWritesFewFiles(t *testing.T) {
	r := newRig(t)
	for v := range 20 {
		r.write((*Run).Upsert, "t", fmt.Sprintf("SELECT 1 AS id, %d AS v", v), "id")
	}
	r.preserves("t", 1, func() { r.flush() })
	equal(t, "live files", r.describe("t").Files, 1)
	equal(t, "with one delete file for the oldest versions", len(r.parquetFiles()), 17)
}
