package drivers

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/trickle"
)

// served is a lake in a local folder, whose catalog is in PostgreSQL.
type served struct {
	*trickle.Lake
	t               *testing.T
	folder, catalog string
}

func newServed(t *testing.T) served {
	catalog, err := startPostgres(t).Catalog()
	check(t, err)
	l := served{t: t, folder: t.TempDir(), catalog: catalog}
	l.Lake, err = trickle.Open(ctx, l.folder, trickle.Options{Catalog: catalog})
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

// write appends a query's rows, or with a key upserts them.
func (l served) write(table, query string, key ...string) error {
	_, err := l.Run(ctx, trickle.RunOptions{}, func(run *trickle.Run) error {
		write := run.Append
		if key != nil {
			write = run.Upsert
		}
		_, err := write(ctx, table, trickle.SQL(query), trickle.WriteOptions{Key: key})
		return err
	})
	return err
}

func (l served) ask(query string) string {
	l.t.Helper()
	rows, err := l.Query(ctx, query)
	check(l.t, err)
	defer rows.Release()
	cells, err := rows.Text(ctx, 0, rows.NumRows())
	check(l.t, err)
	return format(cells)
}

func (l served) connect() *pgx.Conn {
	conn, err := pgx.Connect(ctx, l.catalog)
	check(l.t, err)
	l.t.Cleanup(func() { check(l.t, conn.Close(ctx)) })
	return conn
}

// insertAsExtension commits an inlined row to table 1 as DuckDB's extension does. It takes no lock,
// and relies on the key of the snapshots. between runs once it has changed the table's statistics.
func insertAsExtension(conn *pgx.Conn, values string, between func()) error {
	return pgx.BeginTxFunc(ctx, conn, pgx.TxOptions{IsoLevel: pgx.RepeatableRead}, func(tx pgx.Tx) error {
		var last, rowID int64
		err := tx.QueryRow(ctx, "SELECT (SELECT max(snapshot_id) FROM ducklake_snapshot), next_row_id FROM ducklake_table_stats WHERE table_id = 1").Scan(&last, &rowID)
		if err == nil {
			_, err = tx.Exec(ctx, fmt.Sprintf("UPDATE ducklake_table_stats SET next_row_id = %d, record_count = %[1]d WHERE table_id = 1", rowID+1))
		}
		if between(); err == nil {
			_, err = tx.Exec(ctx, fmt.Sprintf(`INSERT INTO ducklake_snapshot SELECT %[1]d + 1, now(), schema_version, next_catalog_id, next_file_id + 1
					FROM ducklake_snapshot WHERE snapshot_id = %[1]d;
				INSERT INTO ducklake_snapshot_changes VALUES (%[1]d + 1, 'inlined_insert:1');
				INSERT INTO ducklake_inlined_data_1_1 VALUES (%d, %[1]d + 1, NULL, %[3]s);
				DELETE FROM ducklake_table_column_stats WHERE table_id = 1`, last, rowID, values))
		}
		return err
	})
}

func TestWritersBesideAClientThatTakesNoLock(t *testing.T) {
	const each = 30
	l := newServed(t)
	check(t, l.write("t", "SELECT 0 AS n"))
	var writers errgroup.Group
	for w := range 4 {
		conn := l.connect()
		other, err := trickle.Open(ctx, l.folder, trickle.Options{Catalog: l.catalog})
		check(t, err)
		defer other.Close()
		writers.Go(func() (err error) {
			for n := w*each + 1; n <= (w+1)*each && err == nil; n++ {
				if w < 2 {
					err = served{Lake: other}.write("t", fmt.Sprintf("SELECT %d AS n", n))
					continue
				}
				err = insertAsExtension(conn, fmt.Sprint(n), func() { time.Sleep(5 * time.Millisecond) })
				if e, lost := errors.AsType[*pgconn.PgError](err); lost && (e.Code == "23505" || strings.HasPrefix(e.Code, "40")) {
					n, err = n-1, nil
				}
			}
			return err
		})
	}
	check(t, writers.Wait())
	equal(t, "rows", l.ask("SELECT count(*), count(DISTINCT n) FROM t"), fmt.Sprint(4*each+1, 4*each+1))
	var ids, snapshots int
	check(t, l.connect().QueryRow(ctx, "SELECT count(DISTINCT row_id), count(DISTINCT begin_snapshot) FROM ducklake_inlined_data_1_1").Scan(&ids, &snapshots))
	equal(t, "row ids and snapshots", fmt.Sprint(ids, snapshots), fmt.Sprint(4*each+1, 4*each+1))
}

// The extension does not try again after a deadlock, so we must be the one to give way. Our write
// then starts afresh, and finds the key that the other has inserted.
func TestAWriterGivesWayToAClientThatItWouldDeadlockWith(t *testing.T) {
	l := newServed(t)
	check(t, l.write("t", "SELECT 1 AS id, 'first' AS v", "id"))
	var ours errgroup.Group
	watcher := l.connect()
	check(t, insertAsExtension(l.connect(), "2, 'theirs'", func() {
		ours.Go(func() error { return l.write("t", "SELECT 2 AS id, 'ours' AS v", "id") })
		for waiting := false; !waiting; time.Sleep(time.Millisecond) {
			check(t, watcher.QueryRow(ctx, "SELECT count(*) > 0 FROM pg_locks WHERE NOT granted").Scan(&waiting))
		}
	}))
	check(t, ours.Wait())
	equal(t, "rows", l.ask("FROM t ORDER BY id"), "1 first; 2 ours")
}

// The values are spelt as in the extension's INSERT.
func TestTheExtensionsInlinedValuesAreRead(t *testing.T) {
	l := newServed(t)
	types := []string{"BOOLEAN", "UBIGINT", "FLOAT", "DOUBLE", "DECIMAL(9,3)", "TIME", "TIMESTAMPTZ", "INTERVAL", "UUID", "VARCHAR", "BLOB", "INTEGER[]"}
	check(t, l.write("t", "SELECT NULL::"+strings.Join(types, ", NULL::")))
	check(t, insertAsExtension(l.connect(), `true, 18446744073709551615, CAST('-inf' AS REAL), 0.30000000000000004, -0.010, CAST('10:11:12.5' AS TIME),
		CAST('2025-03-27 10:11:12+02' AS VARCHAR), CAST('-14 months 3 days -9000000000001 microseconds' AS INTERVAL),
		CAST('80000000-0000-0000-0000-00000000000a' AS UUID), '\x5c78c3bc', '\x00ff', '[1, NULL]'`, func() {}))
	equal(t, "the row", l.ask("FROM t OFFSET 1"), l.ask(`SELECT true, 18446744073709551615, '-inf'::FLOAT, 0.1::DOUBLE + 0.2, '-0.010'::DECIMAL(9,3), TIME '10:11:12.5',
		TIMESTAMPTZ '2025-03-27 08:11:12+00', to_months(-14) + to_days(3) + to_microseconds(-9000000000001),
		'80000000-0000-0000-0000-00000000000a', '\xü', '\x00\xFF'::BLOB, [1, NULL]`))
}

func TestRowsThatPostgreSQLCannotHoldGoToFiles(t *testing.T) {
	l := newServed(t)
	var wide []string
	for i := range 600 {
		wide = append(wide, fmt.Sprintf("'%022d' AS c%[1]d", i))
	}
	for i, c := range []struct {
		row   string
		files int
	}{
		{"1 AS xmin", 1}, {"1 AS " + strings.Repeat("n", 64), 1}, {"['a' || chr(0)] AS l", 1}, {"TIME_NS '10:11:12.123456789' AS t", 1}, {strings.Join(wide, ", "), 1},
		{strings.Join(wide[:300], ", "), 0}, {`1 AS "what?", 2 AS "it's $1?"`, 0}, {"'a' || chr(0) AS v", 0},
	} {
		table := fmt.Sprint("t", i)
		check(t, l.write(table, "SELECT "+c.row))
		equal(t, table, l.ask("FROM "+table), l.ask("SELECT "+c.row))
		files, err := filepath.Glob(filepath.Join(l.folder, "data", "main", table, "*"))
		check(t, err)
		equal(t, "files of "+table, len(files), c.files)
	}
}

// In English, a comes before Z. The first table's bounds are not numbers, as the second's key is.
func TestKeysAreFoundWhateverTheCollation(t *testing.T) {
	l := newServed(t)
	check(t, l.write("t", "SELECT CASE WHEN i < 9 THEN 'Z' ELSE 'a' END || i AS k, 0 AS v FROM range(20) r(i)", "k"))
	check(t, l.write("u", "SELECT i AS k, 0 AS v FROM range(20) r(i)", "k"))
	for v := range 2 {
		for _, key := range []string{"'a10'", "'Z3'", "'Z3' || chr(0)", `'\x'`, "(SELECT string_agg(md5(i::VARCHAR), '' ORDER BY i) FROM range(500) r(i))"} {
			check(t, l.write("t", fmt.Sprintf("SELECT %s AS k, %d AS v", key, v+1), "k"))
		}
		check(t, l.write("u", fmt.Sprintf("SELECT 3 AS k, %d AS v", v+1), "k"))
	}
	equal(t, "t", l.ask("SELECT count(*), sum(v) FROM t"), "23 10")
	equal(t, "u", l.ask("SELECT count(*), sum(v) FROM u"), "20 2")
}

func TestACatalogServesOneLake(t *testing.T) {
	l := newServed(t)
	check(t, l.write("t", "FROM range(20)"))
	_, err := trickle.Open(ctx, t.TempDir(), trickle.Options{Catalog: l.catalog})
	refused(t, err, nil, "is that of the lake "+l.folder)

	link := filepath.Join(t.TempDir(), "link")
	check(t, os.Symlink(l.folder, link))
	c := l.connect().Config()
	l.Lake, err = trickle.Open(ctx, link, trickle.Options{Catalog: fmt.Sprintf("ducklake:postgres:host=%s port=%d dbname=%s user=%s password=%s search_path=%s",
		c.Host, c.Port, c.Database, c.User, c.Password, c.RuntimeParams["search_path"])})
	check(t, err)
	defer l.Close()
	equal(t, "by another spelling of each", l.ask("SELECT count(*) FROM t"), "20")

	empty, err := startPostgres(t).Catalog()
	check(t, err)
	_, err = trickle.Open(ctx, l.folder, trickle.Options{Catalog: empty, MustExist: true})
	refused(t, err, trickle.ErrNotFound)
}

// The test server also has unusual settings of its own for dates, intervals and floating point.
func TestTheServersSettingsChangeNoValue(t *testing.T) {
	l := newServed(t)
	options := ""
	for _, setting := range []string{"bytea_output=escape", "standard_conforming_strings=off", "client_encoding=LATIN1", "DateStyle=SQL,DMY",
		"IntervalStyle=sql_standard", "extra_float_digits=-10", "TimeZone=Africa/Monrovia", "default_transaction_isolation=serializable",
		"synchronous_commit=off", "transform_null_equals=on", "quote_all_identifiers=on", "array_nulls=off"} {
		options += "%20-c%20" + url.QueryEscape(setting)
	}
	const row = `SELECT 'a\b Žluť 🦆' AS k, '\x00\x5C\xFF'::BLOB AS b, '{"a": "\\"}'::JSON AS j, 0.1::DOUBLE + 0.2 AS d, '-0.0'::FLOAT AS f, ['\'] AS l,
		DATE '2025-03-04' AS day, TIMESTAMPTZ '1970-03-04 10:00:00+00' AS z, INTERVAL '14 months 3 days 04:05:06.007' AS i, 1 AS n`
	check(t, l.write("t", row, "k"))
	conn := l.connect()
	_, err := conn.Exec(ctx, `UPDATE ducklake_inlined_data_1_1 SET i = '-3 days +04:00:00';
		CREATE FUNCTION durable() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN ASSERT current_setting('synchronous_commit') = 'on'; RETURN NEW; END $$;
		CREATE TRIGGER durable BEFORE INSERT ON ducklake_snapshot FOR EACH ROW EXECUTE FUNCTION durable()`)
	check(t, err)
	want := l.ask("SELECT * REPLACE (2 AS n, INTERVAL '-3 days 04:00:00' AS i) FROM (" + row + ")")

	odd := served{t: t}
	odd.Lake, err = trickle.Open(ctx, l.folder, trickle.Options{Catalog: l.catalog + "&options=" + options})
	check(t, err)
	defer odd.Close()
	check(t, odd.write("t", "SELECT k, 2 AS n FROM ("+row+")", "k"))
	check(t, odd.write("Ž", row))
	for _, through := range []served{odd, l} {
		equal(t, "an updated row", through.ask("FROM t"), want)
		equal(t, "a new row", through.ask("FROM Ž"), l.ask(row))
	}
}

func TestALakeLeavesThoseFurtherAlongTheSearchPathAlone(t *testing.T) {
	l := newServed(t)
	check(t, l.write("t", "SELECT id, 0 AS v FROM range(20) r(id)", "id"))
	check(t, l.write("t", "SELECT 1 AS id, 1 AS v", "id"))
	conn := l.connect()
	schema := conn.Config().RuntimeParams["search_path"]
	_, err := conn.Exec(ctx, "CREATE SCHEMA before_"+schema)
	check(t, err)
	first := served{t: t, catalog: strings.Replace(l.catalog, "search_path=", "search_path=before_"+schema+",", 1)}
	first.Lake, err = trickle.Open(ctx, t.TempDir(), trickle.Options{Catalog: first.catalog})
	check(t, err)
	defer first.Close()
	check(t, errors.Join(first.write("dropped", "SELECT 1"), first.write("kept", "SELECT 1"), first.Set(ctx, "", "expire_older_than", "0s")))
	_, err = first.connect().Exec(ctx, "UPDATE ducklake_table SET end_snapshot = 2 WHERE table_id = 1")
	check(t, err)
	_, err = first.Checkpoint(ctx)
	check(t, err)
	equal(t, "the other lake's rows", l.ask("SELECT count(*) FROM t"), "20")
}

func TestARestoredCatalogDeletesNoFile(t *testing.T) {
	l := newServed(t)
	check(t, errors.Join(l.write("t", "FROM range(20)"), l.Set(ctx, "", "delete_older_than", "0s")))
	_, err := l.Checkpoint(ctx)
	check(t, err)
	_, err = l.connect().Exec(ctx, "ALTER TABLE ducklake_metadata RENAME TO dumped; CREATE TABLE ducklake_metadata AS TABLE dumped")
	check(t, err)
	_, err = l.Checkpoint(ctx)
	refused(t, err, nil, "another copy", "ducksplit_location")
}
