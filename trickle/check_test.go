package trickle

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestCheckFindsDamage(t *testing.T) {
	onDiskOnly(t)
	r := newRig(t)
	r.write((*Run).Merge, "t", "SELECT id, CASE id WHEN 30 THEN 'nan'::DOUBLE WHEN 31 THEN NULL ELSE id END AS v FROM range(40) r(id)", "id")
	r.write((*Run).Delete, "t", "FROM range(10) r(id)")
	r.write((*Run).Upsert, "t", "SELECT 20 AS id, 0 AS v")
	r.isSound()
	check(t, r.Close())

	finds := func(want string, damage func(*rig)) {
		folder := t.TempDir()
		check(t, os.CopyFS(folder, os.DirFS(r.folder)))
		damaged := openRig(t, folder, Options{}, nil)
		damage(damaged)
		found, err := damaged.Check(ctx)
		check(t, err)
		if got := fmt.Sprint(found.Problems); !strings.Contains(got, want) {
			t.Errorf("got %s, want %q", got, want)
		}
	}
	for want, change := range map[string]string{
		"40 rows, and the catalog says 41":      "UPDATE ducklake_data_file SET record_count = 41",
		"its footer has":                        "UPDATE ducklake_data_file SET footer_size = footer_size + 8",
		"10 positions, and the catalog says 9":  "UPDATE ducklake_delete_file SET delete_count = 9",
		"two delete files":                      "INSERT INTO ducklake_delete_file SELECT -1, table_id, 3, NULL, data_file_id, path, 1, format, 10, NULL, NULL, NULL, NULL FROM ducklake_delete_file",
		"row 5 is deleted twice":                "UPDATE ducklake_inlined_delete_1 SET row_id = 5",
		"row 40 of":                             "UPDATE ducklake_inlined_delete_1 SET row_id = 40",
		"several rows have the id 20":           "DELETE FROM ducklake_inlined_delete_1",
		"several rows have the key 21":          "UPDATE ducklake_inlined_data_1_1 SET id = 21",
		"Conversion Error":                      "UPDATE ducklake_inlined_data_1_1 SET v = 'x'",
		"id runs from 0 to 39":                  "UPDATE ducklake_file_column_stats SET max_value = '38'",
		"id runs from 10 to 39":                 "UPDATE ducklake_table_column_stats SET max_value = '38'",
		"v has NULLs":                           "UPDATE ducklake_file_column_stats SET null_count = 0",
		"v has NaNs":                            "UPDATE ducklake_table_column_stats SET contains_nan = false",
		"not from the snapshots":                "UPDATE ducklake_data_file SET partial_max = 2",
		"1 rows have ids that the next commit":  "UPDATE ducklake_table_stats SET next_row_id = 39",
		"file 1 has an id that the next commit": "UPDATE ducklake_snapshot SET next_file_id = 1",
		"scheduled for deletion":                "INSERT INTO ducklake_files_scheduled_for_deletion SELECT 9, path, 1, '2020-01-01' FROM ducklake_data_file",
		"no such table":                         "DROP TABLE ducklake_inlined_data_1_1",
	} {
		finds(want, func(r *rig) {
			_, err := r.catalog().Exec(change)
			check(t, err)
		})
	}
	for i, path := range r.parquetFiles() {
		data, err := os.ReadFile(path)
		check(t, err)
		name := filepath.Base(path)
		finds(name+": file does not exist", func(r *rig) { check(t, os.Remove(r.parquetFiles()[i])) })
		finds(name+": it has 100 bytes", func(r *rig) { check(t, os.Truncate(r.parquetFiles()[i], 100)) })
		copy(data[4:], bytes.Repeat([]byte{0xff}, 150))
		finds(name, func(r *rig) { check(t, os.WriteFile(r.parquetFiles()[i], data, 0o666)) })
	}
}
