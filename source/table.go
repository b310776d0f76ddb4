package source

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"runtime"
	"slices"
	"sort"
	"sync/atomic"

	"github.com/parquet-go/parquet-go/format"
	"golang.org/x/sync/errgroup"

	"github.com/ducksplit/ducksplit/source/internal/layout"
)

// Table is the rows of some Parquet files, in order. It is immutable, safe for concurrent use, and
// holds no file open. The slices that its methods return are shared and must not be changed.
type Table struct {
	rows      int64
	files     []File
	rowGroups []RowGroup
	parts     []*part // for each of files
	groups    []group // for each of rowGroups
}

// File is one file of a Table.
type File struct {
	Path        string
	First, Rows int64
	// Columns are the top-level names in the file's order, those of nested columns too.
	Columns []string
	// Doubtful says that the statistics may be false, so that nothing should be skipped by them.
	Doubtful bool
}

// RowGroup is the rows of a Table that one Parquet row group holds.
type RowGroup struct{ First, Rows int64 }

// part is a file as it was when its footer was read.
type part struct {
	path   string
	info   fs.FileInfo
	footer *layout.Footer
	byName map[string]int // positions in footer.Fields, by the folded names that DuckDB gives
}

type group struct {
	*layout.Group
	part *part
	// dictionary plus a chunk's position is the Column.Dictionary of that chunk.
	dictionary uint64
}

// dictionaries is the last Column.Dictionary that this process has handed out.
var dictionaries atomic.Uint64

// OpenParquet reads the footers of the files, in parallel.
func OpenParquet(ctx context.Context, paths []string) (*Table, error) {
	if len(paths) == 0 {
		return nil, errors.New("a Parquet table needs at least one file")
	}
	t := &Table{parts: make([]*part, len(paths))}
	// Threads beyond the cores overlap the waits of a cold disk.
	err := inParallel(ctx, len(paths), 2*runtime.GOMAXPROCS(0), func(_ context.Context, i int) (err error) {
		if t.parts[i], err = openPart(paths[i]); err != nil {
			return classify(paths[i], err)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	for _, p := range t.parts {
		file := File{Path: p.path, First: t.rows, Columns: make([]string, len(p.footer.Fields)), Doubtful: p.doubtful()}
		for i := range file.Columns {
			file.Columns[i] = p.footer.Fields[i].Name
		}
		for i := range p.footer.Groups {
			g := &p.footer.Groups[i]
			chunks := uint64(len(g.Chunks))
			t.groups = append(t.groups, group{g, p, dictionaries.Add(chunks) - chunks + 1})
			t.rowGroups = append(t.rowGroups, RowGroup{t.rows, g.Rows})
			if t.rows += g.Rows; t.rows < 0 {
				return nil, classify(p.path, errors.New("the row count overflows"))
			}
		}
		file.Rows = t.rows - file.First
		t.files = append(t.files, file)
	}
	return t, nil
}

// inParallel runs tasks 0 to n-1, and starts no more after the first failure.
func inParallel(ctx context.Context, n, threads int, task func(context.Context, int) error) error {
	workers, ctx := errgroup.WithContext(ctx)
	var taken atomic.Int64
	for range max(min(threads, n), 1) {
		workers.Go(func() error {
			for ctx.Err() == nil {
				i := int(taken.Add(1) - 1)
				if i >= n {
					return nil
				}
				if err := task(ctx, i); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return workers.Wait()
}

func openPart(path string) (*part, error) {
	// Looking first avoids opening a pipe, which would block.
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.Mode().IsRegular() {
		return nil, unsupported("it is not a regular file")
	}
	p := &part{path: path, info: info}
	file, err := p.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if p.footer, err = layout.ReadFooter(file, info.Size()); err != nil {
		return nil, err
	}
	p.byName = nameColumns(p.footer.Fields)
	return p, nil
}

// earlyArrow matches the versions of Arrow's writer that could give dictionary-encoded text a count
// of no NULLs, whatever it held.
var earlyArrow = regexp.MustCompile(`^parquet-cpp(-arrow)? version [0-5]\.`)

func (p *part) doubtful() bool {
	return earlyArrow.MatchString(p.footer.Writer) && slices.ContainsFunc(p.footer.Fields, func(f layout.Field) bool {
		return f.Flat() && f.Physical == format.ByteArray && f.Repetition == format.Optional &&
			slices.ContainsFunc(p.footer.Groups, func(g layout.Group) bool { return g.Chunks[f.Leaf].Nulls == 0 })
	})
}

// open fails unless the file is unchanged.
func (p *part) open() (*os.File, error) {
	file, err := os.Open(p.path)
	if err != nil {
		return nil, p.compare(nil, err)
	}
	if err := p.compare(file.Stat()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// compare takes the result of a Stat.
func (p *part) compare(now fs.FileInfo, err error) error {
	var reason string
	switch {
	case errors.Is(err, fs.ErrNotExist):
		reason = "it is gone"
	case err != nil:
		return err
	case !os.SameFile(p.info, now):
		reason = "another file has replaced it"
	case now.Size() != p.info.Size() || !now.ModTime().Equal(p.info.ModTime()) || !sameChangeTime(p.info, now):
		reason = "it was modified"
	default:
		return nil
	}
	return &refusal{ErrChanged, reason}
}

func (p *part) changed() error {
	if err := p.compare(os.Stat(p.path)); err != nil {
		return classify(p.path, &refusal{ErrChanged, err.Error()})
	}
	return nil
}

// failure explains an error in reading a column. A file that has changed is not called damaged.
func (g *group) failure(column string, cause error) error {
	if err := g.part.changed(); err != nil {
		return err
	}
	return classify(fmt.Sprintf("%s, column %q, row group %d", g.part.path, column, g.Ordinal), cause)
}

// Rows returns the number of rows.
func (t *Table) Rows() int64 { return t.rows }

// Files returns the files, in order.
func (t *Table) Files() []File { return t.files }

// RowGroups returns the row groups that have rows, in order.
func (t *Table) RowGroups() []RowGroup { return t.rowGroups }

// Changed returns an ErrChanged if a file's size, times or inode differ from when it was opened.
func (t *Table) Changed() error {
	for _, p := range t.parts {
		if err := p.changed(); err != nil {
			return err
		}
	}
	return nil
}

// groupOf returns the row group that holds a row of the table.
func (t *Table) groupOf(row int64) int {
	return sort.Search(len(t.rowGroups), func(i int) bool { return t.rowGroups[i].First > row }) - 1
}
