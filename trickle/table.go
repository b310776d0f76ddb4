package trickle

import (
	"context"
	"fmt"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/lake"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
)

// Kind says how a table is written. A table keeps the kind of our first write to it. One that only
// other clients have written has the empty kind.
type Kind string

// The kinds of table.
const (
	// Plain tables are written by Replace, and changed by Upsert, Delete and Update.
	Plain Kind = "plain"
	// Append tables are written by Append alone.
	Append Kind = "append"
	// Merge tables are written by Merge, Upsert, Delete and Update.
	Merge Kind = "merge"
)

// Table describes a table at a snapshot.
type Table struct {
	// Name is "schema.table" for one outside the schema main.
	Name string
	Kind Kind
	// Key names the columns that identify a row, if there are any.
	Key []string
	// SoftDelete and ClusterBy are what the table remembers of the [WriteOptions] of those names. Like
	// the kind and the key, they are as they are now, whatever the snapshot.
	SoftDelete string
	ClusterBy  []string
	// PartitionBy has the keys of the partitioning that the table has in the snapshot.
	PartitionBy []string
	Columns     []Column
	// Definition is the present query of a derived table, and is empty for any other.
	Definition string
	// Rows counts all the rows. InlinedRows of them are in the catalog.
	Rows, InlinedRows int64
	// Files counts the Parquet files that hold the rest.
	Files int
}

// Column is a column's name, and its type as DuckDB spells it.
type Column struct{ Name, Type string }

// Tables describes the tables, in the order of their names.
func (v *View) Tables(ctx context.Context) ([]Table, error) {
	var tables []Table
	for _, t := range v.names.txn.Tables {
		if lake.IsReserved(t.Name) {
			continue
		}
		var contents *lake.Contents
		err := v.names.lake.Describe(ctx, t)
		if err == nil {
			contents, err = v.names.lake.Contents(ctx, t)
		}
		if err != nil {
			return nil, fmt.Errorf("table %s: %w", t.Name, err)
		}
		var soft string
		if flag := flagOf(t); flag != nil {
			soft = flag.Name
		}
		tables = append(tables, Table{
			Name: t.Name, Kind: Kind(t.Policy.Kind), Key: schema.Names(t.Key()), SoftDelete: soft,
			ClusterBy: schema.Names(t.Clustered()), PartitionBy: t.PartitionKeys(), Definition: t.Policy.Derivation.Query,
			Columns: each.Of(t.Columns, func(c schema.Column) Column { return Column{c.Name, c.Type.SQL()} }),
			Rows:    contents.Count(), InlinedRows: (&lake.Contents{Inlined: contents.Inlined}).Count(), Files: len(contents.Files),
		})
	}
	return tables, nil
}
