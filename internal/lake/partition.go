package lake

import (
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// partitioning is how another client has declared that a table's rows are divided among files. It has
// no keys if they are not.
type partitioning struct {
	id   int64
	keys []partitionKey
}

// partitionKey is a column, and the transform that gives a row's partition from its value.
type partitionKey struct {
	column    int64
	name      string
	transform string
}

// partition is the place of a file in a partitioning. It is zero for a file of no partition.
type partition struct {
	// values are the texts of the keys. folder is relative to the table's path.
	values []sql.NullString
	folder string
}

func (t *tx) partitioning(table, snapshot int64) (p partitioning) {
	var k partitionKey
	t.each(`SELECT i.partition_id, k.column_id, k."transform", coalesce((SELECT column_name FROM ducklake_column c
			WHERE c.table_id = i.table_id AND c.column_id = k.column_id AND c.begin_snapshot <= ? ORDER BY c.begin_snapshot DESC LIMIT 1), '')
		FROM ducklake_partition_info i JOIN ducklake_partition_column k ON k.partition_id = i.partition_id
		WHERE i.table_id = ? AND `+live("i", snapshot)+" ORDER BY partition_key_index", list(snapshot, table),
		list(&p.id, &k.column, &k.transform, &k.name), func() { p.keys = append(p.keys, k) })
	return p
}

// Partitioned reports whether another client has declared a partitioning for the table.
func (t *Table) Partitioned() bool { return len(t.partitioning.keys) > 0 }

func (k partitionKey) String() string {
	if k.transform == "identity" {
		return k.name
	}
	return k.transform + " of " + k.name
}

// find returns the position of the key's column, or of the one that has taken its place, or -1.
func (k partitionKey) find(columns []Column) int {
	if at := FindID(columns, k.column); at >= 0 {
		return at
	}
	return Find(columns, k.name)
}

// outdated reports whether the table has lost a column that its partitioning names by id.
func (t *Table) outdated() bool {
	return slices.ContainsFunc(t.partitioning.keys, func(k partitionKey) bool { return FindID(t.Columns, k.column) < 0 })
}

// buckets returns the number of buckets that the key hashes into, or 0 if it is of another kind.
func (k partitionKey) buckets() int {
	count, is := strings.CutPrefix(k.transform, "bucket(")
	if buckets, err := strconv.ParseUint(strings.TrimSuffix(count, ")"), 10, 31); is && err == nil {
		return int(buckets)
	}
	return 0
}

// text returns the SQL for the key's value as the catalog holds it, over columns under their own names.
func (k partitionKey) text(columns []Column) (string, error) {
	at := k.find(columns)
	if at < 0 {
		return "", fmt.Errorf("it is partitioned by %s, so it needs the column %s; keep that, or reset the partitioning in DuckDB: %w", k, k.name, errors.ErrUnsupported)
	}
	value, t := sqltext.Name(columns[at].Name), columns[at].Type
	switch {
	case k.transform == "identity" && t.Name == "timestamptz":
		return t.text(value), nil
	case k.transform == "identity":
	case slices.Contains([]string{"year", "month", "day", "hour"}, k.transform):
		if t.Name == "timestamptz" { // in UTC, so that every writer agrees
			value = fmt.Sprintf("CASE WHEN isfinite(%s) THEN make_timestamp(epoch_us(%[1]s)) END", value)
		}
		value = k.transform + "(" + value + ")"
	case k.buckets() > 0 && t.hashed(value) != "":
		value = bucket(t.hashed(value), k.buckets())
	default:
		return "", fmt.Errorf("it is partitioned by %s, which cannot be computed for %s; change the partitioning in DuckDB, or write the table there: %w",
			k, t.SQL(), errors.ErrUnsupported)
	}
	return "CAST(" + value + " AS VARCHAR)", nil
}

// folder returns that of a partition's files. DuckDB's extension fails to merge those of one partition
// unless they have the folder that it would give them.
func (p partitioning) folder(values []sql.NullString) (folder string) {
	const longestName = 255
	escape := func(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
	var names []string
	for i, k := range p.keys {
		name, _, _ := strings.Cut(k.transform, "(")
		if name == "identity" {
			name = k.name
		}
		if slices.ContainsFunc(names, func(used string) bool { return sqltext.SameName(used, name) }) {
			name += "_" + k.name
		}
		names = append(names, name)
		level := escape(name) + "=" + escape(values[i].String)
		if !values[i].Valid {
			level += "__HIVE_DEFAULT_PARTITION__"
		}
		if len(level) > longestName {
			return ""
		}
		folder += level + "/"
	}
	return folder
}

// partitioningOf returns the id of a table's partitioning, which it declares afresh if columns have
// taken the place of those that it names.
func (c *commit) partitioningOf(table *Table) int64 {
	if !table.outdated() || slices.ContainsFunc(table.partitioning.keys, func(k partitionKey) bool { return k.find(table.Columns) < 0 }) {
		return table.partitioning.id
	}
	id := c.catalogID()
	c.exec("UPDATE ducklake_partition_info SET end_snapshot = ? WHERE table_id = ? AND end_snapshot IS NULL", c.next.ID, table.ID)
	c.exec("INSERT INTO ducklake_partition_info VALUES (?, ?, ?, NULL)", id, table.ID, c.next.ID)
	for i, k := range table.partitioning.keys {
		c.exec("INSERT INTO ducklake_partition_column VALUES (?, ?, ?, ?, ?)", id, table.ID, i, table.Columns[k.find(table.Columns)].ID, k.transform)
	}
	c.note("altered_table", table)
	c.raiseVersion(table)
	return id
}

// addPartitionValues records a file's partition, and returns its partition_id.
func (t *tx) addPartitionValues(table, file, partitioning int64, p partition) sql.NullInt64 {
	for i, value := range p.values {
		t.exec("INSERT INTO ducklake_file_partition_value VALUES (?, ?, ?, ?)", file, table, i, value)
	}
	return sql.NullInt64{Int64: partitioning, Valid: p.values != nil}
}

// partitionsOf returns a text for each of a table's files that has a partition, which those of one share.
func (t *tx) partitionsOf(table *Table) map[int64]string {
	texts := map[int64]string{}
	var file, id int64
	var value sql.NullString
	t.each(`SELECT f.data_file_id, partition_id, partition_value FROM ducklake_data_file f JOIN ducklake_file_partition_value v ON v.data_file_id = f.data_file_id
		WHERE f.table_id = ? AND partition_id IS NOT NULL AND `+live("f", table.Snapshot)+" ORDER BY partition_key_index", list(table.ID), list(&file, &id, &value),
		func() { texts[file] += fmt.Sprintf("%d %t %q;", id, value.Valid, value.String) })
	return texts
}

// stray reports whether we wrote a file of a partitioned table that is in none of its present partitions.
func (l *Lake) stray(table *Table, f *storedFile) bool {
	return table.Partitioned() && (f.partitioning != table.partitioning.id || table.outdated()) && l.wrote(f.Path)
}

func (p partitioning) String() string { return sqltext.Commas(each.Of(p.keys, partitionKey.String)) }
