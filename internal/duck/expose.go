package duck

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	duckdb "github.com/duckdb/duckdb-go-bindings"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Expose returns a FROM clause for all of some rows, which have the same types, and the function to call
// once no statement has it. Its columns are c0, c1 and on. With ordered, one thread scans it, in order.
func (db *DB) Expose(ordered bool, all ...*Rows) (from string, end func()) {
	table := &chunkTable{types: all[0].Types, ordered: ordered}
	for _, r := range all {
		for i := range r.ChunkCount() {
			table.chunks = append(table.chunks, chunkOf{r, i})
		}
		table.count += duckdb.IdxT(r.count)
	}
	return db.whole.add(table)
}

// ExposeUnion is Expose for rows whose types may differ as those of a UNION ALL's branches do. A nested type has no
// name in a plan, so a NULL that stands for one cannot have been cast to it.
func (db *DB) ExposeUnion(all ...*Rows) (from string, end func()) {
	differs := func(r *Rows) bool { return !slices.EqualFunc(r.Types, all[0].Types, plainlySame) }
	if !slices.ContainsFunc(all[1:], differs) {
		return db.Expose(false, all...)
	}
	branches, ends := make([]string, len(all)), make([]func(), len(all))
	for i, r := range all {
		branches[i], ends[i] = db.Expose(false, r)
	}
	return "(FROM " + strings.Join(branches, " UNION ALL FROM ") + ")", EndAll(ends)
}

// plainlySame reports whether two types are the same one, which has no parts.
func plainlySame(a, b duckdb.LogicalType) bool {
	f := DescribeField("", a)
	return f.Children == nil && f.Type != "" && f.Type != "ENUM" && f.Type == DescribeField("", b).Type &&
		duckdb.LogicalTypeGetAlias(a) == duckdb.LogicalTypeGetAlias(b)
}

// ExposeChunks is Expose for chunks, which stay their owner's.
func (db *DB) ExposeChunks(ordered bool, types []duckdb.LogicalType, chunks []duckdb.DataChunk) (from string, end func()) {
	rows := &Rows{Types: types}
	for _, chunk := range chunks {
		rows.Append(chunk)
	}
	return db.Expose(ordered, rows)
}

// chunkOf names one chunk of some rows.
type chunkOf struct {
	rows  *Rows
	index int
}

// chunkTable is a Table that DuckDB scans without a copy of what is in memory.
type chunkTable struct {
	types   []duckdb.LogicalType
	chunks  []chunkOf
	count   duckdb.IdxT
	ordered bool
}

func (t *chunkTable) Bind(info duckdb.BindInfo) {
	for i, logical := range t.types {
		duckdb.BindAddResultColumn(info, sqltext.ColumnName(i), logical)
	}
	duckdb.BindSetCardinality(info, t.count, true)
}

func (t *chunkTable) Start(info duckdb.InitInfo) (Scan, error) {
	// A thread pays for itself only over a good many chunks.
	const chunksPerThread = 16
	if !t.ordered {
		duckdb.InitSetMaxThreads(info, duckdb.IdxT(1+len(t.chunks)/chunksPerThread))
	}
	return &chunkScan{chunkTable: t}, nil
}

type chunkScan struct {
	*chunkTable
	next atomic.Int64
}

func (s *chunkScan) NewThread() ScanThread { return s }

func (s *chunkScan) Fill(to duckdb.DataChunk) error {
	next := int(s.next.Add(1) - 1)
	if next >= len(s.chunks) {
		return nil
	}
	return s.chunks[next].rows.WithChunk(s.chunks[next].index, func(chunk duckdb.DataChunk) error {
		for column := range s.types {
			Share(to, column, chunk, column)
		}
		duckdb.DataChunkSetSize(to, duckdb.DataChunkGetSize(chunk))
		return nil
	})
}

// QueryFrom is Query for the rows from one on. The chunks before that row's are not read, and the statement is told
// how many rows it must still skip.
func (r *Rows) QueryFrom(ctx context.Context, first int64, statement func(from string, skip int64) string) (*Rows, error) {
	table := &chunkTable{types: r.Types, count: duckdb.IdxT(r.count), ordered: true}
	for i := range r.ChunkCount() {
		if len(table.chunks) > 0 || r.chunkRows(i) > first {
			table.chunks = append(table.chunks, chunkOf{r, i})
		} else {
			first, table.count = first-r.chunkRows(i), table.count-duckdb.IdxT(r.chunkRows(i))
		}
	}
	from, end := r.db.whole.add(table)
	defer end()
	return r.queryInSession(ctx, statement(from, first))
}

// Query runs a statement in the session, given the FROM clause that reads the rows in order. It works
// after the database's Close too.
func (r *Rows) Query(ctx context.Context, statement func(from string) string) (*Rows, error) {
	from, end := r.db.Expose(true, r)
	defer end()
	return r.queryInSession(ctx, statement(from))
}

func (r *Rows) queryInSession(ctx context.Context, sql string) (result *Rows, err error) {
	err = r.db.takeSession(ctx, func(s *Conn) error {
		result, err = s.Query(ctx, sql)
		return err
	})
	return result, err
}

// SQLTypes returns the columns' types as DuckDB spells them.
func (r *Rows) SQLTypes(ctx context.Context) ([]string, error) {
	rows, err := r.Query(ctx, func(from string) string { return "DESCRIBE FROM " + from })
	if err != nil {
		return nil, err
	}
	defer rows.Release()
	return each.Of(rows.Texts(), func(row []string) string { return row[1] }), nil
}

// Expose returns a query for the rows that any connection may run, until end is called.
func (r *Rows) Expose() (sql string, end func()) {
	from, end := r.db.Expose(true, r)
	return "SELECT " + r.NamedColumns() + " FROM " + from, end
}

// NamedColumns returns the list of outputs that gives c0, c1 and on the columns' names.
func (r *Rows) NamedColumns() string {
	columns := make([]string, len(r.Names))
	for i, name := range r.Names {
		columns[i] = sqltext.ColumnName(i) + " AS " + sqltext.Name(name)
	}
	return sqltext.Commas(columns)
}
