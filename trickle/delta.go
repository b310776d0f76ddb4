package trickle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Delta is the net change to a table between two snapshots: the difference of their states, however
// many commits lie between and however the rows are stored. Its rows are worked out when they are
// read, at a cost in proportion to the change.
type Delta struct {
	// IsFull says that the delta is the whole table, and takes the place of all that was read before.
	// That is so on a first read, after Refresh, behind the table's retention or an expired snapshot,
	// after Replace or SetKey, and after a column was dropped, renamed, retyped, or added with a value for old rows.
	IsFull bool
	// IsFirst says that it is full only because nothing came before: there was no earlier read, or no
	// such table then. Any other full delta may hide deletes.
	IsFirst bool
	// From and To are the snapshots. From is -1 if there was no earlier read.
	From, To int64

	lake *lake.Lake
	// table is as of To. since is From, or -1 for a full delta, whatever becomes of the fields.
	table *lake.Table
	since int64
}

// Relation is one of the three forms of a delta's rows.
type Relation int

// The relations, which the Delta's methods of the same names return.
const (
	ZSet Relation = iota
	Upserts
	Deletes
)

// String returns the name that follows a table's in SQL: zset, upserts or deletes.
func (r Relation) String() string { return strings.TrimPrefix(deltaSuffixes[r], "__") }

// deltaSuffixes has, for each relation, what follows a table's name to make its own.
var deltaSuffixes = []string{ZSet: "__zset", Upserts: "__upserts", Deletes: "__deletes"}

// bit stands for the relation in an offer.
func (r Relation) bit() int64 { return 1 << r }

// other returns the deletes for the upserts, and the reverse.
func (r Relation) other() Relation { return Upserts + Deletes - r }

const weightColumn = "_weight"

func (n *names) delta(ctx context.Context, table *lake.Table, from int64) (*Delta, error) {
	d := &Delta{IsFull: true, From: from, To: table.Snapshot, lake: n.lake, table: table, since: lake.Never}
	if d.IsFirst = from == lake.Never; !d.IsFirst {
		then, err := n.lake.At(ctx, table, from)
		if err == nil && then == nil {
			d.IsFirst, err = n.wasUnknown(ctx, table.Name, from)
		}
		if err != nil {
			return nil, fmt.Errorf("delta of %s: %w", table.Name, err)
		}
		if then != nil && (from >= table.Policy.Horizon || from == d.To) && extends(table.Columns, then.Columns) {
			d.IsFull, d.since = false, from
		}
	}
	n.deltas[table] = d
	return d, nil
}

// wasUnknown reports whether a snapshot is known to have had no table of a name.
func (n *names) wasUnknown(ctx context.Context, name string, snapshot int64) (bool, error) {
	if _, err := n.lake.Snapshot(ctx, snapshot); errors.Is(err, ErrNotFound) {
		return snapshot == 0, nil
	} else if err != nil {
		return false, err
	}
	tables, err := n.lake.Tables(ctx, snapshot)
	return lake.Lookup(tables, name) == nil, err
}

// extends reports whether old rows read under the present columns as they did, with NULLs added.
func extends(now, then []schema.Column) bool {
	changed := func(old schema.Column) bool {
		at := schema.FindID(now, old.ID)
		return at < 0 || now[at].Name != old.Name || now[at].Type.SQL() != old.Type.SQL()
	}
	return !slices.ContainsFunc(then, changed) && !slices.ContainsFunc(schema.Without(now, then), func(c schema.Column) bool { return c.Initial != nil })
}

// ZSet returns the changed rows: the table's columns and then _weight, which is +1 for a row that
// came and -1 for one that went. An update is both.
func (d *Delta) ZSet(ctx context.Context) (*Rows, error) { return d.Read(ctx, ZSet) }

// Upserts returns the rows that were inserted or updated, as they are now.
func (d *Delta) Upserts(ctx context.Context) (*Rows, error) { return d.Read(ctx, Upserts) }

// Deletes returns the keys that are gone, or the whole rows if the table has no key.
func (d *Delta) Deletes(ctx context.Context) (*Rows, error) { return d.Read(ctx, Deletes) }

// Read returns the rows of a relation.
func (d *Delta) Read(ctx context.Context, relation Relation) (rows *Rows, err error) {
	scope := d.lake.NewScope()
	defer scope.Close()
	query, err := d.sql(ctx, scope, relation)
	if err == nil {
		rows, err = read(ctx, scope, query)
	}
	if err != nil {
		return nil, fmt.Errorf("delta of %s: %w", d.table.Name, err)
	}
	return rows, nil
}

// count returns the number of rows in a relation.
func (d *Delta) count(ctx context.Context, relation Relation) (count int64, err error) {
	scope := d.lake.NewScope()
	defer scope.Close()
	query, err := d.sql(ctx, scope, relation)
	if err == nil {
		err = scope.Pairs(ctx, "SELECT count(*), 0::BIGINT FROM ("+query+")", func(rows, _ int64) { count = rows })
	}
	return count, err
}

// sql returns the query for one of the delta's relations.
func (d *Delta) sql(ctx context.Context, scope *duck.Scope, relation Relation) (string, error) {
	zset, err := d.zset(ctx, scope)
	columns, key := d.table.Columns, d.table.Key()
	switch {
	case err != nil:
		return "", err
	case relation == Upserts:
		return fmt.Sprintf("SELECT %s FROM (%s) WHERE weight > 0", lake.Named(columns), zset), nil
	case relation == Deletes && key == nil:
		return fmt.Sprintf("SELECT %s FROM (%s) WHERE weight < 0", lake.Named(columns), zset), nil
	case relation == Deletes:
		return fmt.Sprintf("SELECT %s FROM (%s) GROUP BY %s HAVING max(weight) < 0 ORDER BY %[3]s", lake.Named(key), zset, schema.Refs(key)), nil
	case schema.Find(columns, weightColumn) >= 0:
		return "", fmt.Errorf("the table has a column %s of its own; read the upserts and deletes instead", weightColumn)
	}
	return fmt.Sprintf("SELECT %s, weight AS %s FROM (%s)", lake.Named(columns), weightColumn, zset), nil
}

// zset returns the query for the changed rows, by Ref, and their weight.
func (d *Delta) zset(ctx context.Context, scope *duck.Scope) (string, error) {
	var came *lake.Contents
	var err error
	went := &lake.Contents{Columns: d.table.Columns}
	if d.since == lake.Never {
		came, err = d.lake.Contents(ctx, d.table)
	} else {
		came, went, err = d.lake.Difference(ctx, d.table, d.since)
	}
	if err != nil {
		return "", err
	}
	refs := schema.Refs(d.table.Columns)
	both := fmt.Sprintf("SELECT %s, -1 AS weight FROM %s UNION ALL SELECT %[1]s, 1 FROM %[3]s", refs, went.SQL(scope), came.SQL(scope))
	if came.Count() == 0 || went.Count() == 0 {
		return both, nil
	}
	// Equal rows cancel. A table without a key may have several copies left.
	order := "weight"
	if key := d.table.Key(); key != nil {
		order = schema.Refs(key) + ", weight"
	}
	return fmt.Sprintf(`SELECT %s, weight FROM (SELECT %[1]s, CAST(sign(total) AS INTEGER) AS weight, unnest(range(abs(total)))
		FROM (SELECT %[1]s, CAST(sum(weight) AS BIGINT) AS total FROM (%s) GROUP BY %[1]s, %[4]s) WHERE total <> 0) ORDER BY %[3]s`,
		refs, both, order, schema.ExactRefs(d.table.Columns)), nil
}
