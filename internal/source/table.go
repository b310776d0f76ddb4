package source

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sparsefile"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Table is the rows of some Fragments, in order. It is immutable, safe for concurrent use, and
// holds no file open. The slices that its methods return are shared and must not be changed.
type Table struct {
	rows      int64
	files     []File
	rowGroups []RowGroup
	fragments []*fragment // for each of files
	groups    []group     // for each of rowGroups
	// The groups of fragment i are from firstGroups[i] to firstGroups[i+1].
	firstGroups []int
}

// RowGroup is the rows of a Table that one Parquet row group holds, or a like number of Batches'.
type RowGroup struct{ First, Rows int64 }

// dictionaries is the last Column.Dictionary that this process has handed out.
var dictionaries atomic.Uint64

// OpenParquet opens a table whose fragments are Parquet files.
func OpenParquet(ctx context.Context, paths []string) (*Table, error) {
	return Open(ctx, each.Of(paths, func(path string) Fragment { return ParquetFile{Path: path} }))
}

// Open reads the footers of the fragments that are files, in parallel. The table holds no reference to
// Batches: it has changed once they are released.
func Open(ctx context.Context, fragments []Fragment) (*Table, error) {
	if len(fragments) == 0 {
		return nil, errors.New("a table needs at least one file")
	}
	t := &Table{fragments: make([]*fragment, len(fragments)), firstGroups: []int{0}}
	// Threads beyond the cores overlap the waits of a cold disk.
	err := each.InParallel(ctx, len(fragments), 2*each.Cores(), func(_ context.Context, i int) error {
		file, columns, err := fragments[i].open()
		if err != nil {
			return classify(sparsefile.Name(fragments[i].Name()), err)
		}
		t.fragments[i] = &fragment{File: file, store: columns}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, p := range t.fragments {
		if err := t.add(p); err != nil {
			return nil, classify(sparsefile.Name(p.Path), err)
		}
	}
	return t, nil
}

// add puts a fragment's rows after those so far.
func (t *Table) add(p *fragment) error {
	p.First = t.rows
	groups := p.rowGroups()
	for i := range groups {
		g := &groups[i]
		chunks := uint64(len(g.Chunks))
		t.groups = append(t.groups, group{g, p, t.rows, dictionaries.Add(chunks) - chunks + 1})
		t.rowGroups = append(t.rowGroups, RowGroup{t.rows, g.Rows})
		if t.rows += g.Rows; t.rows < 0 {
			return errors.New("the row count overflows")
		}
	}
	p.Rows = t.rows - p.First
	t.files, t.firstGroups = append(t.files, p.File), append(t.firstGroups, len(t.groups))
	return nil
}

// UniteByName gives each file NULLs for the columns that only others have, as union_by_name does. It comes before any other use.
func (t *Table) UniteByName() {
	var all []Constant
	seen := map[string]bool{}
	for _, p := range t.fragments {
		for _, name := range p.Columns {
			if o, err := p.origin(name); err == nil && !seen[sqltext.Fold(name)] {
				all, seen[sqltext.Fold(name)] = append(all, Constant{name, o.dataType(), plan.Value{Null: true}}), true
			}
		}
	}
	for i, p := range t.fragments {
		for _, null := range all {
			if _, constant := p.Constant(null.Name); !constant && indexOf(p.Columns, null.Name) < 0 {
				p.Constants = append(slices.Clip(p.Constants), null)
			}
		}
		t.files[i].Constants = p.Constants
	}
}

// Rows returns the number of rows.
func (t *Table) Rows() int64 { return t.rows }

// Files returns the fragments, in order.
func (t *Table) Files() []File { return t.files }

// Columns returns the columns that read_parquet gives the table's files, or nil unless the first footer leaves no doubt of
// their names. Those of whose types it does, such as nested ones, have none.
func (t *Table) Columns() (columns []plan.Column) {
	first := t.fragments[0]
	if p, paged := first.store.(*parquetStore); paged && first.Fields == nil {
		columns = p.columns()
	}
	for _, partition := range first.Constants { // which are in DuckDB's order
		if columns == nil || first.Index(partition.Name) >= 0 || !partition.Type.Portable() {
			return nil
		}
		columns = append(columns, plan.Column{Name: partition.Name, Type: partition.Type})
	}
	return columns
}

// Checksummed reports whether VerifyPages may have anything to check.
func (t *Table) Checksummed() bool {
	return slices.ContainsFunc(t.fragments, func(f *fragment) bool {
		p, paged := f.store.(*parquetStore)
		return paged && len(p.footer.Groups) > 0 && p.checksummed()
	})
}

// RowGroups returns the row groups that have rows, in order.
func (t *Table) RowGroups() []RowGroup { return t.rowGroups }

// HasDeleted reports whether some fragment has deleted rows.
func (t *Table) HasDeleted() bool {
	return slices.ContainsFunc(t.fragments, func(p *fragment) bool { return p.Deleted != nil })
}

// Deleted returns the fragments' bitmaps as one for the whole table, and then 56 bytes or more of zeros.
func (t *Table) Deleted() []uint64 {
	bitmap := make([]uint64, t.rows/64+8)
	for _, file := range t.files {
		at, shift := file.First/64, file.First%64
		for i, word := range file.Deleted[:min(int64(len(file.Deleted)), (file.Rows+63)/64)] {
			bitmap[at+int64(i)] |= word << shift
			bitmap[at+int64(i)+1] |= word >> (64 - shift)
		}
	}
	return bitmap
}

// Changed returns an ErrChanged if a file's size, times or inode differ from when it was opened,
// or if batches have been released.
func (t *Table) Changed() error {
	const filesPerThread = 128
	threads := min(each.Cores(), len(t.fragments)/filesPerThread+1)
	return each.InParallel(context.Background(), len(t.fragments), threads, func(_ context.Context, i int) error { return t.fragments[i].Changed() })
}

// SharedRows returns the rows of the leading files that a later table has too, unchanged and with
// the same columns. Their deleted rows may differ.
func (t *Table) SharedRows(later *Table) (rows int64) {
	for i := range min(len(t.fragments), len(later.fragments)) {
		p, q := t.fragments[i], later.fragments[i]
		was, paged := p.store.(*parquetStore)
		now, still := q.store.(*parquetStore)
		if !paged || !still || p.Path != q.Path || was.compare(now.info, nil) != nil ||
			!reflect.DeepEqual(p.Fields, q.Fields) || !reflect.DeepEqual(p.Constants, q.Constants) {
			break
		}
		rows += t.files[i].Rows
	}
	return rows
}

// groupOf returns the row group that holds a row of the table.
func (t *Table) groupOf(row int64) int {
	return sort.Search(len(t.rowGroups), func(i int) bool { return t.rowGroups[i].First > row }) - 1
}
