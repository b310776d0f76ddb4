package lake

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/ducksplit/ducksplit/internal/lake/catalogdb"
	"github.com/ducksplit/ducksplit/internal/lake/schema"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// checkColumnName fails unless a name is free for the column at a position, or for a new one at -1.
func (d *Draft) checkColumnName(name string, at int) error {
	reserved := "_ducklake_internal_"
	if d.txn.lake.catalog.Version() == catalogdb.Version11 {
		reserved = "_ducklake_"
	}
	switch other := schema.Find(d.Columns, name); {
	case other >= 0 && other != at:
		return fmt.Errorf("there is a column %s already", name)
	case name == "" || strings.ContainsRune(name, 0) || strings.HasPrefix(sqltext.Fold(name), reserved):
		return fmt.Errorf("a column cannot be called %q; rename it", name)
	}
	return nil
}

// AddColumn gives a column its ids and adds it at the end.
func (d *Draft) AddColumn(c schema.Column) error {
	if err := d.checkColumnName(c.Name, -1); err != nil {
		return err
	}
	d.Columns = append(d.Columns, d.number(c))
	return nil
}

// RenameColumn gives the column at a position another name. It keeps its id, and so its values.
func (d *Draft) RenameColumn(at int, name string) error {
	if err := d.checkColumnName(name, at); err != nil {
		return err
	}
	d.Columns[at].Name = name
	d.nameKeys()
	return nil
}

// nameKeys gives the keys of the partitioning the present names of their columns.
func (d *Draft) nameKeys() {
	d.partitioning.Keys = slices.Clone(d.partitioning.Keys)
	for i, k := range d.partitioning.Keys {
		if at := schema.FindID(d.Columns, k.Column); at >= 0 {
			d.partitioning.Keys[i].Name = d.Columns[at].Name
		}
	}
}

// Retype puts a new, empty column of another type in the place of one, whose default and constraint it
// keeps. The commit gives it that one's tags too, and its place in the partitioning.
func (d *Draft) Retype(at int, t schema.Type) {
	old := d.Columns[at]
	c := d.number(schema.Column{Name: old.Name, Type: t, Default: old.Default, Declared: old.Declared, NotNull: old.NotNull})
	c.Order = old.Order
	d.Columns[at] = c
}

// Widens reports whether the column at a position can take a type with no change to any file. The format
// allows that for FLOAT to DOUBLE too, but the bounds that the catalog has of a FLOAT are none of its DOUBLE.
// A bucket depends on the type that is hashed.
func (d *Draft) Widens(at int, t schema.Type) bool {
	c := d.Columns[at]
	return len(t.Fields) == 0 && !t.IsFloat() && t.SQL() != c.Type.SQL() && t.Includes(c.Type) &&
		!slices.ContainsFunc(d.partitioning.Keys, func(k schema.PartitionKey) bool { return k.Column == c.ID && k.Buckets() > 0 })
}

// Reshape gives the draft the names, types and order of the columns that a table had. A present column
// stays, with its values, if it has the type and either the id or the name of one. The others are new and empty.
func (d *Draft) Reshape(like *Table) {
	var kin []schema.Column // ids mean nothing in another table
	if like.ID == d.ID {
		kin = like.Columns
	}
	present, others := d.Columns, schema.Without(d.Columns, kin)
	d.Columns = nil
	for _, then := range like.Columns {
		var c schema.Column
		if at := schema.FindID(present, then.ID); at >= 0 && kin != nil {
			c = present[at]
		} else if at := schema.Find(others, then.Name); at >= 0 {
			c = others[at]
		}
		if c.Type.SQL() != then.Type.SQL() {
			c = d.number(schema.Column{Type: then.Type, Default: then.Default, Declared: then.Declared, NotNull: then.NotNull})
		}
		c.Name, c.Order = then.Name, then.Order
		d.Columns = append(d.Columns, c)
		d.lastColumn = max(d.lastColumn, c.Order) // which keeps the place of a later column free
	}
	d.nameKeys()
}

func (d *Draft) number(c schema.Column) schema.Column {
	d.lastColumn++
	c.ID, c.Order, c.Type.Fields = d.lastColumn, d.lastColumn, slices.Clone(c.Type.Fields)
	for i, field := range c.Type.Fields {
		c.Type.Fields[i] = d.number(field)
	}
	return c
}

// renamed reports whether the commit will change the name of a stored table.
func (d *Draft) renamed() bool { return d.Stored != nil && d.name != d.Stored.name }

// Rename gives the table another name in its schema, which may come first.
func (d *Draft) Rename(name string) error {
	name = d.schema.trim(name)
	if err := checkTableName(name); err != nil {
		return err
	}
	if strings.Contains(name, ".") {
		return fmt.Errorf("a table stays in its schema, %s; give a name without a dot", d.schema.name)
	}
	full := d.schema.qualify(name)
	if other := Lookup(d.txn.Tables, full); other != nil && other != d.Table && other != d.Stored {
		return fmt.Errorf("there is a table %s already", other.Name)
	}
	d.txn.Tables[d.place()] = d.Table
	d.Name, d.name, d.Blind = full, name, false
	return nil
}

// place returns the position of the draft's table among those of its transaction.
func (d *Draft) place() int {
	return slices.IndexFunc(d.txn.Tables, func(t *Table) bool { return t == d.Table || t == d.Stored })
}

// Drop has the commit end the table, whose name is free from now on. Earlier snapshots keep it.
func (d *Draft) Drop() {
	x, at := d.txn, d.place()
	x.Tables = slices.Delete(x.Tables, at, at+1)
	x.Drafts = slices.DeleteFunc(x.Drafts, func(other *Draft) bool { return other == d })
	if d.Reset(); d.Stored != nil {
		x.Dropped = append(x.Dropped, d.Stored)
	}
}

// Namesakes returns the ids of the other tables that have had a table's name, as far as the catalog remembers.
func (l *Lake) Namesakes(ctx context.Context, table *Table) (ids []int64, err error) {
	err = l.Read(ctx, func(t Tx) {
		var id int64
		var name string
		ids = nil
		t.Each("SELECT table_id, table_name FROM ducklake_table WHERE schema_id = ? AND table_id <> ?", []any{table.schema.id, table.ID}, []any{&id, &name}, func() {
			if sqltext.SameName(name, table.name) {
				ids = append(ids, id)
			}
		})
	})
	return ids, err
}
