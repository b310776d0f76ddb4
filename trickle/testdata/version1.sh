#!/bin/sh
# Makes version1.tar.gz in the working folder: two lakes whose ducksplit tables are of version 1, and
# what the release that wrote them reads there. The argument is the path of dsrun as built at f6dd526.
# The archive stands for what users have stored, so it is never made again with a later build.
set -eu
dsrun=$1 archive=$PWD/version1.tar.gz
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# on COMMAND ARGUMENTS runs a command on the lake.
on() {
	command=$1
	shift
	"$dsrun" "$command" "$lake" "$@" --catalog "$catalog"
}

types() {
	echo "SELECT i::INTEGER AS id, i % 2 = 0 AS yes, i::TINYINT AS tiny, 18446744073709551615::UBIGINT - i::UBIGINT AS huge,
		(i::HUGEINT << 100) AS wide, (i / 3)::FLOAT AS single, if(i = 2, 'nan', i / 7)::DOUBLE AS real,
		(1234567890.12345678 + i)::DECIMAL(20,8) AS exact, nullif('Łódź, \"' || i || '''', 'Łódź, \"3''') AS text,
		('\\x00\\xFF' || i)::BLOB AS bytes, md5(i::TEXT)::UUID AS uuid, DATE '2025-01-01' + i::INTEGER AS day,
		TIME '12:34:56.789' AS clock, TIMESTAMP '2025-01-01 01:02:03.456789' + to_hours(i) AS moment,
		TIMESTAMP_NS '2025-01-01 01:02:03.123456789' AS fine, TIMESTAMPTZ '2025-06-01 00:00:00+02' AS instant,
		to_months(i::INTEGER) + INTERVAL 90 MINUTES AS term, [i, NULL] AS list, {'a': i, 'b': ['x']} AS record,
		MAP {'k': i} AS pairs FROM range($1, $2) r(i)"
}

products() { echo "SELECT i AS id, i % 4 AS shelf, (i * $3)::DECIMAL(9,2) AS price FROM range($1, $2) r(i)"; }

history() {
	on write types "$(types 0 12)"
	on upsert types "$(types 12 14)" --pk id
	on merge products "$(products 0 60 1.5)" --pk id --soft-delete gone --freshness 2025-01-01 --author ann --message 'first load'
	on delta products --consumer early --advance
	on merge products "$(products 15 62 1.5)" --pk id --soft-delete gone --freshness 2025-01-02
	on append log "SELECT i AS id FROM range(12) r(i)" --pk id --freshness 2025-01-01
	on delta log --consumer early --advance
	on append log "SELECT 12::BIGINT AS id" --freshness 2025-01-02
	on append log "SELECT 13::BIGINT AS id, 'new' AS note" --freshness 2025-01-03
	on append log "SELECT 14::BIGINT AS id" --freshness 2025-01-04 --retain-runs 2
	on flush
	on merge products "$(products 15 62 2)" --pk id --soft-delete gone --cluster-by shelf,price --row-group-rows 4096 --freshness 2025-01-03
	on compact products
	on delta products --consumer late --advance
	on merge products "$(products 17 63 2)" --pk id --soft-delete gone --cluster-by shelf,price --row-group-rows 4096 --freshness 2025-01-04
	on merge stock "SELECT i % 5 AS shop, i::TEXT AS item, i % 2 = 0 AS open FROM range(40) r(i)" --pk shop,item
	on delete stock "FROM stock WHERE shop < 2"
	on update stock --set open=true --where "item = '3'"
	on alter stock --add-column 'weight DOUBLE'
	on upsert types "$(types 14 16)"
	on delete types "SELECT 1 AS id"
	on append typo "SELECT 1 AS id" --freshness 2025-01-01
	on append typo "SELECT 2 AS id" --freshness 2205-01-02
	on append typo "SELECT 3 AS id"
	on set log data_inlining_row_limit=5
}

# rows prints a line for each row of each table in each snapshot.
rows() {
	for snapshot in $(on snapshots --format csv | sed '1d; s/,.*//'); do
		script=
		for table in $(on tables --at "$snapshot" --format csv | sed '1d; s/,.*//'); do
			script="$script SELECT $snapshot AS snapshot, '$table' AS name, CAST(r AS VARCHAR) AS text FROM $table r ORDER BY ALL;"
		done
		[ -z "$script" ] || "$dsrun" query --lake "$lake" --catalog "$catalog" --at "$snapshot" --format json "$script" 2>/dev/null
	done
}

export TZ=UTC
for lake in sqlite duckdb; do
	catalog=$lake:$lake/catalog.$lake
	history >/dev/null 2>&1
	rows >$lake/rows.json
	for consumer in early late; do
		for table in products log; do
			on delta $table --consumer $consumer --format csv -o $lake/$consumer-$table.csv 2>/dev/null
		done
	done
	on check
done
tar --sort=name --owner=0 --group=0 --numeric-owner --mtime=2025-01-01 -cf - sqlite duckdb | gzip -9n >"$archive"
