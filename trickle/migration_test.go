package trickle

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ducksplit/ducksplit/internal/each"
)

// storedLake is a copy of a lake in testdata/version1.tar.gz, which version1.sh describes.
type storedLake struct {
	*rig
	// rows has what the release that wrote it read, by snapshot and table.
	rows map[int64]map[string][]string
}

func (s storedLake) file(name string) []byte {
	data, err := os.ReadFile(filepath.Join(s.folder, name))
	check(s.t, err)
	return data
}

func openStored(t *testing.T, folder, catalog string) storedLake {
	s := storedLake{openRig(t, folder, Options{Catalog: catalog, MustExist: true}, nil), map[int64]map[string][]string{}}
	for lines := json.NewDecoder(bytes.NewReader(s.file("rows.json"))); lines.More(); {
		var row struct {
			Snapshot   int64
			Name, Text string
		}
		check(t, lines.Decode(&row))
		if s.rows[row.Snapshot] == nil {
			s.rows[row.Snapshot] = map[string][]string{}
		}
		s.rows[row.Snapshot][row.Name] = append(s.rows[row.Snapshot][row.Name], row.Text)
	}
	equal(t, "recorded snapshots", len(s.rows), 22)
	return s
}

func (s storedLake) hasSnapshot(snapshot int64) {
	v := s.at(snapshot)
	equal(s.t, fmt.Sprint("tables in snapshot ", snapshot), len(v.names.txn.Tables), len(s.rows[snapshot]))
	for name, want := range s.rows[snapshot] {
		from := name
		if name == "types" { // the release read them in UTC
			from = "(SELECT * REPLACE ((instant AT TIME ZONE 'UTC') || '+00' AS instant) FROM types)"
		}
		equal(s.t, fmt.Sprint(name, " in snapshot ", snapshot), sorted(query(s.t, v, "SELECT CAST(r AS VARCHAR) FROM "+from+" r")), sorted(want))
	}
}

func (s storedLake) hasItsConsumers() {
	for _, consumer := range []string{"early", "late"} {
		run, err := s.Begin(ctx, RunOptions{Step: consumer})
		check(s.t, err)
		for _, table := range []string{"products", "log"} {
			d, err := run.Delta(ctx, table)
			check(s.t, err)
			rows, err := d.ZSet(ctx)
			check(s.t, err)
			var got strings.Builder
			check(s.t, rows.Export(ctx, &got, "csv"))
			rows.Release()
			equal(s.t, consumer+"'s delta of "+table, sorted(strings.Fields(got.String())), sorted(strings.Fields(string(s.file(consumer+"-"+table+".csv")))))
		}
		run.Rollback()
	}
}

func (r *rig) declarations() string {
	tables, err := r.at(Latest).Tables(ctx)
	check(r.t, err)
	return strings.Join(each.Of(tables, func(t Table) string { return fmt.Sprint(t.Name, " ", t.Kind, " ", t.Key, t.ClusterBy, t.SoftDelete) }), "; ")
}

func TestALakeOfVersion1OpensWhole(t *testing.T) {
	onDiskOnly(t)
	t.Parallel()
	all := t.TempDir()
	check(t, exec.CommandContext(ctx, "tar", "-xzf", "testdata/version1.tar.gz", "-C", all).Run())
	for _, kind := range []string{"sqlite", "duckdb"} {
		t.Run(kind, func(t *testing.T) {
			folder := filepath.Join(all, kind)
			catalog := filepath.Join(folder, "catalog."+kind)
			before, err := os.ReadFile(catalog)
			check(t, err)
			s := openStored(t, folder, kind+":"+catalog)
			for snapshot := range s.rows {
				s.hasSnapshot(snapshot)
			}
			s.isSound()
			s.hasItsConsumers()
			const declared = "log append [id] []; products merge [id] [shelf price]%s; stock merge [shop item] []; types plain [id] []; typo append [] []"
			equal(t, "kinds, keys and clustering", s.declarations(), fmt.Sprintf(declared, ""))
			s.holds("SELECT count(*) FROM products__base", "62")
			s.holds("SELECT id, day(_freshness AT TIME ZONE 'UTC') FROM log__stamped", "13 3; 14 4")
			check(t, s.Close())
			equal(t, "reading leaves the catalog as it was", slices.Equal(s.file("catalog."+kind), before), true)

			s = openStored(t, folder, kind+":"+catalog)
			const products = "SELECT id, shelf, price FROM products WHERE NOT gone AND id <> 62"
			s.refuses((*Run).Merge, "products", products, WriteOptions{}, ErrSoftDelete, "gone")
			s.refuses((*Run).Merge, "products", "FROM products WHERE NOT gone", WriteOptions{}, ErrSoftDelete, "gone")
			s.refuses((*Run).Append, "log", "SELECT 14 AS id", WriteOptions{}, ErrKey)
			equal(t, "a table without soft deletes", s.write((*Run).Merge, "stock", "FROM stock WHERE shop > 2"), Result{Changed: true, Deleted: 8})
			s.hasItsConsumers()
			replay, err := s.try(RunOptions{Step: "dsrun:log", Freshness: day(4), ReplayOnly: true}, (*Run).Append, "log", "SELECT 14 AS id", WriteOptions{RetainRuns: 2})
			equal(t, "a replay", fmt.Sprint(replay, err), fmt.Sprint(Result{}, nil))
			_, err = s.try(RunOptions{}, (*Run).Merge, "products", products, WriteOptions{SoftDelete: "gone"})
			check(t, err)
			s.write((*Run).Merge, "products", products+" AND id <> 61")
			s.holds("SELECT count(*), count(*) FILTER (gone) FROM products", "63 19")
			s.write((*Run).Upsert, "types", "SELECT * REPLACE (99 AS id) FROM types WHERE id = 0")
			equal(t, "after the migration", s.declarations(), fmt.Sprintf(declared, "gone"))
			s.loadsAgainAfterATypo()
			const counts = "SELECT gone, count(*), sum(price) FROM products GROUP BY gone"
			s.derive("counts", counts)
			s.write((*Run).Delete, "products", "SELECT 62 AS id")
			s.refreshes("counts incremental 0 1 0")
			s.equalsQuery("counts", counts)
			s.hasSnapshot(8)
			s.hasSnapshot(22)
			s.isSound()
		})
	}
}

// loadsAgainAfterATypo writes to a table whose last two loads have a freshness in 2205.
func (s storedLake) loadsAgainAfterATypo() {
	load := func(n int) error {
		_, err := s.try(RunOptions{Step: "dsrun:typo", Freshness: day(n)}, (*Run).Append, "typo", fmt.Sprint("SELECT ", 10*n, " AS id"), WriteOptions{RetainRuns: 2})
		return err
	}
	refused(s.t, load(1), ErrStale, "2025-01-01")
	check(s.t, load(3))
	s.holds("FROM typo", "1; 2; 3; 30")
	check(s.t, load(4))
	s.holds("FROM typo", "2; 3; 30; 40")
}

const toVersion2 = `ALTER TABLE ducksplit_table DROP COLUMN derived_query; ALTER TABLE ducksplit_table DROP COLUMN derived_id;
	ALTER TABLE ducksplit_table DROP COLUMN derived_signature; UPDATE ducksplit_version SET version = 2;`

func TestALakeOfVersion2TakesDerivedTables(t *testing.T) {
	r := newShop(t)
	declared, db := r.declarations(), r.catalog()
	_, err := db.Exec(toVersion2)
	check(t, err)
	version := func() string { return sorted(catalogRows(t, db, "SELECT version FROM ducksplit_version")) }

	one, other := openRig(t, r.folder, Options{}, nil), openRig(t, r.folder, Options{}, nil)
	equal(t, "kinds and keys", other.declarations(), declared)
	none, err := other.RefreshDerived(ctx)
	equal(t, "a refresh, and the version after it", fmt.Sprint(none, err, " ", version()), "[] <nil> 2")
	one.derive("z", revenue)
	equal(t, "the version after a write", version(), "3")
	equal(t, "kinds and keys", other.declarations(), declared+"; z merge [kind] []")
	other.write((*Run).Delete, "sale", "SELECT 3 AS id")
	other.refreshes("z incremental 0 0 1")
}

// This one runs on PostgreSQL too. A lake that was opened before the migration must see it.
func TestTheFirstWriteMigrates(t *testing.T) {
	r := newRig(t)
	_, err := r.try(RunOptions{}, (*Run).Merge, "t", "SELECT id, false AS gone FROM range(3) r(id)", WriteOptions{Key: byID.Key, SoftDelete: "gone"})
	check(t, err)
	r.write((*Run).Merge, "t", "FROM range(2) r(id)")
	db := r.catalog()
	_, err = db.Exec(toVersion2 + `ALTER TABLE ducksplit_table DROP COLUMN flag_column; ALTER TABLE ducksplit_table DROP COLUMN soft_delete;
		UPDATE ducksplit_version SET version = 1`)
	check(t, err)
	version := func() string { return sorted(catalogRows(t, db, "SELECT version FROM ducksplit_version")) }

	one, other := openRig(t, r.folder, Options{}, nil), openRig(t, r.folder, Options{}, nil)
	one.holds("FROM t", "0 false; 1 false; 2 true")
	other.holds("SELECT count(*) FROM t", "3")
	one.give("looker", ConsumeOptions{})
	one.refuses((*Run).Merge, "t", "FROM range(2) r(id)", WriteOptions{}, ErrMissingColumn, "gone", "SoftDelete")
	one.refuses((*Run).Merge, "t", "FROM t WHERE NOT gone", WriteOptions{}, ErrSoftDelete, "gone")
	equal(t, "the version after reading", version(), "1")
	_, err = one.try(RunOptions{}, (*Run).Merge, "t", "FROM range(2) r(id)", WriteOptions{SoftDelete: "gone"})
	check(t, err)
	equal(t, "the version after a write", version(), "3")
	other.write((*Run).Merge, "t", "FROM range(1) r(id)")
	one.holds("FROM t", "0 false; 1 true; 2 true")
}
