package trickle

import (
	"database/sql"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// eachForeignLake runs a test on a copy of each lake that DuckDB's extension wrote.
func eachForeignLake(t *testing.T, test func(t *testing.T, r *rig, table, key string, snapshots []int64)) {
	onDiskOnly(t)
	corpus := os.Getenv("DUCKSPLIT_CORPUS")
	if corpus == "" {
		t.Skip("DUCKSPLIT_CORPUS is not set")
	}
	lakes, err := filepath.Glob(filepath.Join(corpus, "lakes", "*", "catalog.sqlite"))
	if err != nil || len(lakes) == 0 {
		t.Fatalf("no lakes in %s: %v", corpus, err)
	}
	for _, catalog := range lakes {
		t.Run(filepath.Base(filepath.Dir(catalog)), func(t *testing.T) {
			folder := t.TempDir()
			check(t, os.CopyFS(folder, os.DirFS(filepath.Dir(catalog))))
			var meta struct {
				Table     string
				Key       []string
				Snapshots []int64
			}
			data, err := os.ReadFile(filepath.Join(folder, "expected", "meta.json"))
			check(t, err)
			check(t, json.Unmarshal(data, &meta))
			test(t, openRig(t, folder, Options{MustExist: true}, nil), meta.Table, meta.Key[0], meta.Snapshots)
		})
	}
}

// expected returns the header and the rows of one of a lake's expected files.
func (r *rig) expected(name string) (header string, rows []string) {
	data, err := os.ReadFile(filepath.Join(r.folder, "expected", name+".csv"))
	check(r.t, err)
	records, err := csv.NewReader(strings.NewReader(string(data))).ReadAll()
	check(r.t, err)
	rows = each.Of(records, func(record []string) string { return strings.ReplaceAll(strings.Join(record, " "), `\N`, "NULL") })
	return rows[0], rows[1:]
}

func (r *rig) holdsExpected(table string, snapshots []int64) {
	for _, snapshot := range snapshots {
		header, want := r.expected(fmt.Sprint("snapshot-", snapshot))
		v := r.at(snapshot)
		equal(r.t, fmt.Sprint("snapshot ", snapshot), sorted(query(r.t, v, "FROM "+table)), sorted(want))
		tables, err := v.Tables(ctx)
		check(r.t, err)
		equal(r.t, "columns", strings.Join(each.Of(tables[0].Columns, func(c Column) string { return c.Name }), " "), header)
		equal(r.t, "count", tables[0].Rows, int64(len(want)))
	}
}

func TestForeignLakesRead(t *testing.T) {
	eachForeignLake(t, func(t *testing.T, r *rig, table, key string, snapshots []int64) {
		before, err := os.ReadFile(filepath.Join(r.folder, "catalog.sqlite"))
		check(t, err)
		r.holdsExpected(table, snapshots)

		stored, err := r.table(ctx, table)
		check(t, err)
		scope := r.lake.NewScope()
		defer scope.Close()
		relation, _, err := r.lake.Rows(ctx, scope, stored)
		check(t, err)
		rows, err := read(ctx, scope, fmt.Sprintf("SELECT row_id, %s FROM %s", stored.Columns[schema.Find(stored.Columns, key)].Ref(), relation))
		_, want := r.expected("rowids")
		equal(t, "row ids", sorted(texts(t, rows, err)), sorted(want))

		after, err := os.ReadFile(filepath.Join(r.folder, "catalog.sqlite"))
		check(t, err)
		equal(t, "reading left the catalog alone", slices.Equal(before, after), true)
	})
}

// difference returns the Z-set that leads from one state to another.
func difference(from, to []string) (zset []string) {
	weights := map[string]int{}
	for _, row := range from {
		weights[row]--
	}
	for _, row := range to {
		weights[row]++
	}
	for row, weight := range maps.All(weights) {
		zset = append(zset, slices.Repeat([]string{row + " 1"}, max(weight, 0))...)
		zset = append(zset, slices.Repeat([]string{row + " -1"}, max(-weight, 0))...)
	}
	return zset
}

// checkDeltas holds the delta between any two snapshots to the difference of their states.
func (r *rig) checkDeltas(table string, first int64) (partial int) {
	for to := first; to <= r.head(); to++ {
		v := r.at(to)
		now, state := v.names.txn.Tables[0], query(r.t, v, "FROM "+table)
		for from := first; from <= to; from++ {
			d, err := v.Delta(ctx, table, from)
			check(r.t, err)
			var old []string
			if !d.IsFull {
				partial++
				then, err := r.lake.At(ctx, now, from)
				check(r.t, err)
				columns := each.Of(now.Columns, func(c schema.Column) string {
					if at := schema.FindID(then.Columns, c.ID); at >= 0 {
						return fmt.Sprintf("CAST(%s AS %s)", sqltext.Name(then.Columns[at].Name), c.Type.SQL())
					}
					return "NULL"
				})
				old = query(r.t, r.at(from), "SELECT "+sqltext.Commas(columns)+" FROM "+table)
			}
			rows, err := d.ZSet(ctx)
			equal(r.t, fmt.Sprintf("delta from %d to %d", from, to), sorted(texts(r.t, rows, err)), sorted(difference(old, state)))
		}
	}
	return partial
}

func TestForeignLakesGiveDeltas(t *testing.T) {
	eachForeignLake(t, func(t *testing.T, r *rig, table, _ string, snapshots []int64) {
		if partial := r.checkDeltas(table, snapshots[0]); partial < 2*len(snapshots) {
			t.Errorf("only %d deltas were not full", partial)
		}
	})
}

func TestForeignLakesTakeWrites(t *testing.T) {
	for _, limit := range []string{"0", "10"} {
		eachForeignLake(t, func(t *testing.T, r *rig, table, key string, snapshots []int64) {
			check(t, r.Set(ctx, "", lake.InliningLimit, limit))
			last := r.head()
			equal(t, "the same state", r.write((*Run).Merge, table, "FROM "+table, key), Result{})
			equal(t, "snapshot", r.head(), last)
			tables, err := r.at(Latest).Tables(ctx)
			check(t, err)
			equal(t, "kind and key", fmt.Sprint(tables[0].Kind, tables[0].Key), "merge["+key+"]")

			// Each end of the keys loses a row, and copies of two others arrive.
			for round := range 2 {
				state := fmt.Sprintf(`SELECT * FROM %[1]s WHERE %[2]s NOT IN ((SELECT min(%[2]s) FROM %[1]s), (SELECT max(%[2]s) FROM %[1]s WHERE %[2]s < 1000))
					UNION ALL (SELECT * REPLACE (%[2]s + %[3]d AS %[2]s) FROM %[1]s ORDER BY %[2]s LIMIT 2)`, table, key, 1000+4000*round)
				want := query(t, r, state)
				equal(t, "merge", r.write((*Run).Merge, table, state), Result{Changed: true, Inserted: 2, Deleted: 2})
				r.holds("FROM "+table, sorted(want))
			}
			r.holdsExpected(table, snapshots)
			r.checkDeltas(table, last-1)
			r.checkFormat(last)
		})
	}
}

// A catalog's tables must be exactly those that the extension makes.
func TestCatalogHasTheExtensionsTables(t *testing.T) {
	onDiskOnly(t)
	layout := func(db *sql.DB) string {
		return sorted(catalogRows(t, db, `SELECT m.name, c.cid, c.name, c.type, c."notnull", c.pk FROM sqlite_master m, pragma_table_info(m.name) c
			WHERE m.type = 'table' AND m.name LIKE 'ducklake%' AND m.name NOT GLOB '*[0-9]'`))
	}
	ours := layout(newRig(t).catalog())
	eachForeignLake(t, func(t *testing.T, r *rig, _, _ string, _ []int64) { equal(t, "tables", ours, layout(r.catalog())) })
}
