package ducksplit

import (
	"cmp"
	"context"
	"slices"

	"github.com/ducksplit/ducksplit/internal/catalog"
	"github.com/ducksplit/ducksplit/internal/confine"
	"github.com/ducksplit/ducksplit/internal/memory"
)

type (
	// Table describes a table or a view. It has these fields, and the method Temporary:
	//
	//	Catalog, Schema, Name string
	//	View    bool      false for a registered table and for a lake's
	//	SQL     string    the statement that has made it, if one has
	//	Columns []Column  empty if it cannot be read at present
	Table = catalog.Table
	// Column has a Name, and a Type as DuckDB spells it.
	Column = catalog.Column
	// MemoryUse has the budget's Limit, and the bytes that are held of it: by the Database, by the Rows of results
	// and partials, and by the Devices in the host's memory.
	MemoryUse = memory.Use
)

// Tables lists the tables and views that a statement can name, in the order of their qualified names.
func (e *Engine) Tables(ctx context.Context) ([]Table, error) {
	release, err := e.lake.Hold(ctx, e.db, "SHOW TABLES")
	if err != nil {
		return nil, err
	}
	defer release()
	tables, err := e.db.Tables(ctx)
	return slices.DeleteFunc(tables, func(t Table) bool { return t.SQL == "" && confine.IsPast(t.Name) }), err
}

// ResidentColumn is what one device holds of a column.
type ResidentColumn struct {
	// Table is a table's name, or the path by which a statement has read it.
	Table  string `json:"table"`
	Column string `json:"column"`
	// Device is CUDA or CPU, and GPU is the ordinal of a CUDA device.
	Device Device `json:"device"`
	GPU    int    `json:"gpu"`
	// Rows are there, of the table's TableRows.
	Rows      int64 `json:"rows"`
	TableRows int64 `json:"table_rows"`
	// Bytes includes the dictionary of a column of text.
	Bytes  int64 `json:"bytes"`
	Pinned bool  `json:"pinned"`
}

// Resident lists the columns that are on the devices, by table and name. It waits for a query that has a device.
func (e *Engine) Resident(ctx context.Context) ([]ResidentColumn, error) {
	return e.resident(ctx, true)
}

func (e *Engine) resident(ctx context.Context, withPaths bool) (columns []ResidentColumn, err error) {
	for _, opened := range e.devices.Opened() {
		for _, d := range opened.Members() {
			holdings, err := d.Holdings(ctx)
			if err != nil {
				return nil, err
			}
			for _, h := range holdings {
				origin := e.executor.OriginOf(h.Table)
				if origin == nil {
					continue // the next run drops it
				}
				name, named, err := e.db.NameOf(ctx, origin)
				if err != nil {
					return nil, err
				} else if named || withPaths {
					columns = append(columns, ResidentColumn{name, h.Column, Device(d.Name()), d.GPU, h.Rows, h.Table.Rows(), h.Bytes, h.Pinned})
				}
			}
		}
	}
	slices.SortStableFunc(columns, func(a, b ResidentColumn) int {
		return cmp.Or(cmp.Compare(a.Table, b.Table), cmp.Compare(a.Column, b.Column))
	})
	return columns, nil
}

// MemoryUse says how much of Options.Memory is in use.
func (e *Engine) MemoryUse() (MemoryUse, error) { return e.db.Budget().Use() }
