package lake

import (
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// partition is the place of a file in a partitioning. It is zero for a file of no partition.
type partition struct {
	// values are the texts of the keys. folder is relative to the table's path.
	values []sql.NullString
	folder string
}

func (t Tx) partitioning(table, snapshot int64) (p schema.Partitioning) {
	var k schema.PartitionKey
	t.Each(`SELECT i.partition_id, k.column_id, k."transform", coalesce((SELECT column_name FROM ducklake_column c
			WHERE c.table_id = i.table_id AND c.column_id = k.column_id AND c.begin_snapshot <= ? ORDER BY c.begin_snapshot DESC LIMIT 1), '')
		FROM ducklake_partition_info i JOIN ducklake_partition_column k ON k.partition_id = i.partition_id
		WHERE i.table_id = ? AND `+live("i", snapshot)+" ORDER BY partition_key_index", []any{snapshot, table},
		[]any{&p.ID, &k.Column, &k.Transform, &k.Name}, func() { p.Keys = append(p.Keys, k) })
	return p
}

// Partitioned reports whether the table has a partitioning.
func (t *Table) Partitioned() bool { return len(t.partitioning.Keys) > 0 }

// Bucketed reports whether a key of the table's partitioning is a hash.
func (t *Table) Bucketed() bool {
	return slices.ContainsFunc(t.partitioning.Keys, func(k schema.PartitionKey) bool { return k.Buckets() > 0 })
}

// outdated reports whether the table has lost a column that its partitioning names by id.
func (t *Table) outdated() bool {
	return slices.ContainsFunc(t.partitioning.Keys, func(k schema.PartitionKey) bool { return schema.FindID(t.Columns, k.Column) < 0 })
}

// PartitionKeys returns the keys of the table's partitioning, as Partition takes them.
func (t *Table) PartitionKeys() []string {
	return each.Of(t.partitioning.Keys, schema.PartitionKey.SQL)
}

// Partition has the commit declare a partitioning, by keys such as "region", "month(day)" or "bucket(8, id)". Without
// any it ends the present one. It reports whether that is a change.
func (d *Draft) Partition(keys []string) (bool, error) {
	p := schema.Partitioning{ID: undeclared}
	for _, text := range keys {
		k, err := schema.ParsePartitionKey(text, d.Columns)
		if err == nil && slices.Contains(p.Keys, k) {
			err = errors.New("it is given twice")
		}
		if err != nil {
			return false, fmt.Errorf("cannot partition by %s: %w", text, err)
		}
		p.Keys = append(p.Keys, k)
	}
	if slices.Equal(each.Of(p.Keys, schema.PartitionKey.SQL), d.PartitionKeys()) {
		return false, nil
	}
	d.partitioning = p
	return true, nil
}

// undeclared is the id of a partitioning that the catalog is yet to have.
const undeclared = -1

func (d *Draft) repartitioned() bool { return d.partitioning.ID == undeclared }

// partitioningOf returns the id of a table's partitioning. It declares one that is new, or one in
// which columns have taken the place of those that it names.
func (c *commit) partitioningOf(table *Table, isNew bool) int64 {
	if !isNew && !table.outdated() || slices.ContainsFunc(table.partitioning.Keys, func(k schema.PartitionKey) bool { return k.Find(table.Columns) < 0 }) {
		return table.partitioning.ID
	}
	if c.endRows("ducklake_partition_info", "table_id", table.ID); !table.Partitioned() {
		return undeclared
	}
	id := c.catalogID()
	c.Exec("INSERT INTO ducklake_partition_info VALUES (?, ?, ?, NULL)", id, table.ID, c.next.ID)
	for i, k := range table.partitioning.Keys {
		c.Exec("INSERT INTO ducklake_partition_column VALUES (?, ?, ?, ?, ?)", id, table.ID, i, table.Columns[k.Find(table.Columns)].ID, k.Transform)
	}
	c.note("altered_table", table)
	c.raiseVersion(table)
	return id
}

// addPartitionValues records a file's partition, and returns its partition_id.
func (t Tx) addPartitionValues(table, file, partitioning int64, p partition) sql.NullInt64 {
	for i, value := range p.values {
		t.Exec("INSERT INTO ducklake_file_partition_value VALUES (?, ?, ?, ?)", file, table, i, value)
	}
	return sql.NullInt64{Int64: partitioning, Valid: p.values != nil}
}

// partitionsOf returns a text for each of a table's files that has a partition, which those of one share.
func (t Tx) partitionsOf(table *Table) map[int64]string {
	texts := map[int64]string{}
	var file, id int64
	var value sql.NullString
	t.Each(`SELECT f.data_file_id, partition_id, partition_value FROM ducklake_data_file f JOIN ducklake_file_partition_value v ON v.data_file_id = f.data_file_id
		WHERE f.table_id = ? AND partition_id IS NOT NULL AND `+live("f", table.Snapshot)+" ORDER BY partition_key_index", []any{table.ID}, []any{&file, &id, &value},
		func() { texts[file] += fmt.Sprintf("%d %t %q;", id, value.Valid, value.String) })
	return texts
}

// Stray reports whether we wrote a file of a partitioned table that is in none of its present partitions.
func (l *Lake) Stray(table *Table, f *StoredFile) bool {
	return table.Partitioned() && (f.partitioning != table.partitioning.ID || table.outdated()) && l.Wrote(f.Path)
}
