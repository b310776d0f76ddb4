package lake

import (
	"fmt"
	"slices"

	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Policy is what our own catalog tables hold of a table. It is not versioned, and is zero for a
// table that only other clients have written.
type Policy struct {
	Kind string
	// Key holds the ids of the key's columns.
	Key []int64
	// Base is the snapshot up to which a merge table's changes have been folded into its base, or
	// the next that has not expired.
	Base int64
	// Horizon is the oldest snapshot that a consumer can have changes from.
	Horizon int64
	Layout  Layout
	// Flag is the id of the column that marks soft deletes, or did until SoftDelete was turned off. It
	// is 0 if there is none, or UnknownFlag.
	Flag       int64
	SoftDelete bool
	Derivation Derivation
}

// UnknownFlag is the Flag of a table whose last merge left no record of its soft deletes.
const UnknownFlag = -1

// equal leaves out the base, which maintenance moves.
func (p Policy) equal(q Policy) bool {
	return p.Kind == q.Kind && slices.Equal(p.Key, q.Key) && p.Horizon == q.Horizon && p.Layout.String() == q.Layout.String() &&
		p.Flag == q.Flag && p.SoftDelete == q.SoftDelete && p.Derivation == q.Derivation
}

// Key returns the columns of the key, or none if the table has lost one of them.
func (t *Table) Key() []schema.Column {
	if key := schema.WithIDs(t.Columns, t.Policy.Key); len(key) == len(t.Policy.Key) {
		return key
	}
	return nil
}

// BaseSuffix makes the name of a table's compacted part.
const BaseSuffix = "__base"

// Base returns the table whose contents are a merge table's compacted part: its rows at the last
// compaction, or before any, at our first write. Any other table is its own base.
func (t *Table) Base() *Table {
	base := *t
	if t.Policy.Base > 0 {
		base.Snapshot = min(t.Snapshot, t.Policy.Base)
	}
	return &base
}

func (t Tx) policy(table int64) (p Policy) {
	var key, cluster string
	version, soft := t.Additions(), "flag_column, soft_delete"
	if version == 1 {
		soft = fmt.Sprint(UnknownFlag, ", 0")
	}
	derived, d := "derived_query, derived_id, derived_signature", &p.Derivation
	if version < derivationsSince {
		derived = "'', '', ''"
	}
	if version > 0 && t.One(`SELECT `+derived+`, `+soft+`, kind, key_columns,
			CASE WHEN base_snapshot > 0 THEN (SELECT min(snapshot_id) FROM ducklake_snapshot WHERE snapshot_id >= base_snapshot) ELSE 0 END,
			horizon_snapshot, cluster_columns, cluster_sort, cluster_bits, row_group_rows FROM ducksplit_table WHERE table_id = ?`,
		[]any{table}, &d.Query, &d.ID, &d.Signature, &p.Flag, &p.SoftDelete, &p.Kind, &key, &p.Base, &p.Horizon, &cluster, &p.Layout.Sort, &p.Layout.Bits, &p.Layout.RowGroupRows) {
		p.Key, p.Layout.Cluster = t.parseIDs(key), t.parseIDs(cluster)
	}
	return p
}

// savePolicy stores a table's policy, but keeps any base that it has.
func (t Tx) savePolicy(table int64, p Policy) {
	t.Exec(`INSERT INTO ducksplit_table VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (table_id) DO UPDATE SET kind = excluded.kind,
		key_columns = excluded.key_columns, horizon_snapshot = excluded.horizon_snapshot, cluster_columns = excluded.cluster_columns,
		cluster_sort = excluded.cluster_sort, cluster_bits = excluded.cluster_bits, row_group_rows = excluded.row_group_rows,
		flag_column = excluded.flag_column, soft_delete = excluded.soft_delete,
		derived_query = excluded.derived_query, derived_id = excluded.derived_id, derived_signature = excluded.derived_signature,
		base_snapshot = CASE WHEN ducksplit_table.base_snapshot > 0 THEN ducksplit_table.base_snapshot ELSE excluded.base_snapshot END`,
		table, p.Kind, FormatIDs(p.Key), p.Base, p.Horizon, FormatIDs(p.Layout.Cluster), Bit(p.Layout.Sort), p.Layout.Bits, p.Layout.RowGroupRows,
		p.Flag, Bit(p.SoftDelete), p.Derivation.Query, p.Derivation.ID, p.Derivation.Signature)
}
