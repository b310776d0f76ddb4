// Package cluster writes a Parquet file whose rows are in an order that lets filters skip row groups.
//
// A plain sort is DuckDB's. Interleaving takes these steps, which docs/design.md gives reasons for:
//
//	profile   quantiles of each column, from all its values or a sample     profile.go, quantiles.go
//	curve     a grid with a cell for each row group, and finer buckets      buckets.go, curve.go
//	keys      the device takes the leading rows and DuckDB the rest         load.go, keys.go, sql.go
//	runs      sorted within the cache, and spilled if memory is short       runs.go, sorter.go
//	cuts      where on the curve each row group ends                        cuts.go
//	file      DuckDB encodes each row group, and they are joined            interleave.go, join.go
//
// Keys decide only where rows go, so nothing that a device computes can change a file's contents.
package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"github.com/ducksplit/ducksplit/device/pool"
	"github.com/ducksplit/ducksplit/internal/duck"
	"github.com/ducksplit/ducksplit/internal/sqltext"
	"github.com/ducksplit/ducksplit/split"
)

// DefaultRowGroupRows is DuckDB's own.
const DefaultRowGroupRows = 122880

// The most that a Spec may ask for.
const (
	maxBits    = 64
	maxColumns = 16
)

// Spec is the order of a file's rows. The zero value keeps the query's.
type Spec struct {
	// Columns are interleaved, the most important first. One alone is sorted by.
	Columns []string
	// Sort sorts by the columns instead, and Unique says that no two rows agree in them all.
	Sort, Unique bool
	// Bits is the size of an interleaved key. Zero chooses it from the number of row groups.
	Bits int
	// RowGroupRows is the size to aim for. Zero means DefaultRowGroupRows.
	RowGroupRows int
}

func (s Spec) interleaves() bool { return len(s.Columns) > 1 && !s.Sort }

// Check returns what is wrong with the spec, whatever the table.
func (s Spec) Check() error {
	switch {
	case s.Bits < 0 || s.Bits > maxBits:
		return fmt.Errorf("a clustering key cannot have %d bits; give from 1 to %d, or leave the choice to the writer", s.Bits, maxBits)
	case s.RowGroupRows < 0:
		return fmt.Errorf("a row group cannot have %d rows", s.RowGroupRows)
	case s.interleaves() && len(s.Columns) > maxColumns:
		return fmt.Errorf("%d columns cannot be interleaved, only %d; list those that reads filter on most", len(s.Columns), maxColumns)
	}
	for i, name := range s.Columns {
		if slices.Contains(s.Columns[:i], name) {
			return fmt.Errorf("the column %s is listed twice for clustering", name)
		}
	}
	return nil
}

// File is what to write.
type File struct {
	// Query is a SELECT of exactly the file's columns. It may be run twice.
	Query string
	// Rows is how many it gives.
	Rows int64
	// Path is local. The file is not synced.
	Path string
	// FieldIDs, if not empty, is what stands between the braces of DuckDB's option FIELD_IDS.
	FieldIDs string
	// NoDictionary keeps apart the values of a column that differ and compare equal.
	NoDictionary bool
	// CopyOptions are further options of DuckDB's COPY, such as "COMPRESSION zstd".
	CopyOptions []string
}

// Options say how to do the work. They never change the file. The zero value works.
type Options struct {
	// Devices is the caller's pool, which queries may share. Without one DuckDB computes every key.
	Devices *pool.Pool
	// Device and Share say which of those computes keys, and for what part of the rows, as for a query.
	Device pool.Name
	Share  *float64
	// Progress, if not nil, is told how many rows' worth of the work is done. Calls do not overlap.
	Progress func(done, total int64)

	// memory is the bytes of rows that are held before they spill. Zero means an eighth of DuckDB's
	// memory_limit.
	memory int64
	// exactRows, if not zero, takes the place of the constant.
	exactRows int64
}

// Report accounts for an interleaved file.
type Report struct {
	RowGroups int
	// Bits is the size of the keys.
	Bits int
	// Arms computed the keys. A file that has spilled has some for each load of rows.
	Arms    []split.ArmReport
	Spilled bool
	// Handover is why the device gave its rows to DuckDB, if it did.
	Handover error
}

// Write writes a file. The same rows in the same order give the same layout. If it fails there is
// no file.
func Write(ctx context.Context, scratch *duck.Scratch, file File, spec Spec, opts Options) (report Report, err error) {
	if err := cmp.Or(spec.Check(), opts.Device.Check()); err != nil {
		return report, err
	}
	scope := scratch.NewScope()
	defer scope.Close()
	w := newWriter(scope, file, spec, opts)
	if err = w.describe(ctx); err == nil && spec.interleaves() && file.Rows > 0 {
		report, err = w.interleave(ctx)
	} else if err == nil {
		err = w.sort(ctx)
	}
	if err != nil {
		if removal := os.Remove(file.Path); !errors.Is(removal, os.ErrNotExist) {
			err = errors.Join(err, removal)
		}
		return report, err
	}
	w.progress.add(workUnits * file.Rows)
	return report, nil
}

// writer is one call of Write.
type writer struct {
	scope    *duck.Scope
	file     File
	spec     Spec
	opts     Options
	progress progress
	// fields are the file's columns, and by has the positions of the spec's among them. Neither is
	// known for a file that keeps the query's order.
	fields []duck.Field
	by     []int
}

func newWriter(scope *duck.Scope, file File, spec Spec, opts Options) *writer {
	spec.RowGroupRows = cmp.Or(spec.RowGroupRows, DefaultRowGroupRows)
	return &writer{scope: scope, file: file, spec: spec, opts: opts, progress: progress{tell: opts.Progress, rows: file.Rows}}
}

func (w *writer) describe(ctx context.Context) (err error) {
	if len(w.spec.Columns) == 0 {
		return nil
	}
	if w.fields, err = w.scope.Describe(ctx, w.file.Query); err != nil {
		return err
	}
	for _, name := range w.spec.Columns {
		at := slices.IndexFunc(w.fields, func(f duck.Field) bool { return f.Name == name })
		if at < 0 {
			return fmt.Errorf("there is no column %s to cluster by", name)
		}
		w.by = append(w.by, at)
	}
	return nil
}

// list joins what item gives for each number below count.
func list(count int, item func(int) string) string {
	return sqltext.Commas(sqltext.Numbered(count, item))
}

// input returns a FROM clause of the rows, whose columns are c0, c1 and on.
func (w *writer) input() string {
	return fmt.Sprintf("(%s) input(%s)", w.file.Query, list(len(w.fields), sqltext.ColumnName))
}

// named returns the query that gives such a clause's columns their names back.
func (w *writer) named(from string) string {
	return fmt.Sprintf("SELECT %s FROM %s", list(len(w.fields), func(i int) string { return sqltext.ColumnName(i) + " AS " + sqltext.Name(w.fields[i].Name) }), from)
}

func (w *writer) copy(ctx context.Context, query, path string, rowGroupRows int) error {
	options := fmt.Sprint(duck.ParquetFormat(w.file.NoDictionary), ", USE_TMP_FILE false, ROW_GROUP_SIZE ", rowGroupRows)
	for _, option := range w.file.CopyOptions {
		options += ", " + option
	}
	if w.file.FieldIDs != "" {
		options += ", FIELD_IDS {" + w.file.FieldIDs + "}"
	}
	return w.scope.Exec(ctx, fmt.Sprintf("COPY (%s) TO %s (%s)", query, sqltext.Text(path), options))
}

// sort leaves it all to DuckDB, whose sort spills but is not stable.
func (w *writer) sort(ctx context.Context) error {
	if len(w.by) == 0 {
		return w.copy(ctx, w.counted(w.file.Query, workUnits), w.file.Path, w.spec.RowGroupRows)
	}
	order := list(len(w.by), func(i int) string { return "input." + sqltext.ColumnName(w.by[i]) + " ASC NULLS LAST" })
	if !w.spec.Unique {
		order += ", row_number() OVER ()"
	}
	sorted := w.named("(" + w.counted("FROM "+w.input(), readUnits) + ") input")
	return w.copy(ctx, w.counted(sorted+" ORDER BY "+order, workUnits-readUnits), w.file.Path, w.spec.RowGroupRows)
}

// A row is so many units of work, of which reading it is some.
const workUnits, readUnits = 4, 1

type progress struct {
	mu          sync.Mutex
	tell        func(done, total int64)
	units, rows int64
}

func (p *progress) add(units int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.units / workUnits
	if p.units = min(p.units+units, workUnits*p.rows); p.tell != nil && p.units/workUnits > before {
		p.tell(p.units/workUnits, p.rows)
	}
}

// counted returns a query whose rows add to the progress as they pass.
func (w *writer) counted(query string, units int64) string {
	if w.opts.Progress == nil {
		return query
	}
	return fmt.Sprintf("FROM (%s) WHERE %s", query, w.scope.Notify(func(rows int) { w.progress.add(units * int64(rows)) }))
}
