package source

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"sync"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Fragment is consecutive rows of a table, in any of its forms. It stays its maker's, who releases it if
// it needs that. A Table holds nothing open, and so needs no closing.
type Fragment interface {
	// Name is the path of its file, or else what errors call it.
	Name() string
	// open reads what is known of the rows without reading any. It leaves First and Rows to the table.
	open() (File, store, error)
}

// store holds an open fragment's columns. It is safe for concurrent use.
type store interface {
	rowGroups() []layout.Group
	// column finds a top-level column that can be read.
	column(name string) (origin, error)
	// hold comes before a Reader takes any values, and release after the last. If the reader has paged
	// columns, it gets the file that they are in.
	hold(paged bool) (file io.ReaderAt, release func(), err error)
	// Changed returns an ErrChanged unless the rows are still those that were opened.
	Changed() error
	// failure gives a cause its exported error and its place, which is a row group unless g is nil.
	failure(column string, g *group, cause error) error
}

// File describes a Fragment in its Table, for those who read it by other means: DuckDB, or another machine.
type File struct {
	// The rows are in Batches or in Relation, unless those are nil, and then in the Parquet file at Path.
	Path     string
	Batches  *Batches
	Relation *Relation
	// Schema is the same for Parquet files whose columns have the same names and types.
	Schema uint64
	// Private says that only this process has the file, and Texts are the text files that it is a copy of.
	Private bool
	Texts   []string

	First, Rows int64
	// Columns are the top-level names in the file's order, those of nested columns too.
	Columns []string
	// Stored is what a Parquet file itself calls them, which differs only if it has Fields.
	Stored []string
	Fields []Field
	// Constants are further columns. One hides a stored column of its name.
	Constants []Constant
	// BinaryAsString says that a Parquet file has byte arrays with no annotation, and that they are text.
	BinaryAsString bool
	// Deleted has bit p%64 of word p/64 set if row p is not to be seen. It may be short, or nil. A
	// Reader gives those rows too.
	Deleted []uint64
	// Doubtful says that the statistics may be false, so that nothing should be skipped by them.
	Doubtful bool
}

// Index returns the position among Columns of the one that SQL knows by a name, or -1.
func (f *File) Index(name string) int { return indexOf(distinctNames(f.Columns), name) }

// Field is a column that a file holds under a field id. In a file that lacks it, it is the constant.
type Field struct {
	Constant
	ID int64
}

// Constant is a column with one value throughout a fragment, such as a hive partition.
type Constant struct {
	Name  string
	Type  plan.Type
	Value plan.Value
}

// Constant finds a constant column by its name.
func (f *File) Constant(name string) (constant Constant, found bool) {
	for _, c := range f.Constants {
		if sqltext.SameName(c.Name, name) {
			return c, true
		}
	}
	return Constant{}, false
}

// fragment is a Fragment as it was when the table was opened.
type fragment struct {
	File
	store
	// origins holds those that have been found, by name. Each is asked for again for every row group.
	origins sync.Map
}

// group is a row group. That of Arrow batches has only its Ordinal and Rows.
type group struct {
	*layout.Group
	fragment *fragment
	// first is the table's row with which it starts.
	first int64
	// dictionary plus a chunk's position is the Column.Dictionary of that chunk.
	dictionary uint64
}

// origin is where a fragment has one of its columns: *parquetColumn in pages, or else a filler.
type origin interface {
	dataType() plan.Type
	// summarise says what is known of the values in a row group, or why they cannot be read.
	summarise(g *group, useStatistics bool) (summary, error)
}

// filler is an origin in memory, whose summaries are always true.
type filler interface {
	origin
	// fill returns some rows of a row group, in the cursor's shape and memory or else in place.
	fill(c *cursor, g *group, row int64, rows int) (Column, error)
	// fit returns how many of those rows, at least one, a batch may hold.
	fit(g *group, row int64, rows int) (int, error)
}

// summary is what is known of a column in one row group.
type summary struct {
	plan.Bounds
	empty bool // no row has a value
}

// origin finds a top-level column, or a part of one, that can be read.
func (p *fragment) origin(name string) (origin, error) {
	known, _ := p.origins.Load(name)
	if o, found := known.(origin); found {
		return o, nil
	}
	o, err := p.findOrigin(name)
	if _, paged := o.(*parquetColumn); paged && err == nil && len(p.rowGroups()) > 1 {
		p.origins.Store(name, o)
	}
	return o, err
}

func (p *fragment) findOrigin(name string) (origin, error) {
	if name == plan.PositionColumn {
		return positionColumn{}, nil
	}
	if part, is := plan.PartNamed(name); is {
		return p.part(part)
	}
	if c, found := p.Constant(name); found {
		if !c.Type.Portable() {
			return nil, unsupported("its type is %v", c.Type)
		}
		return constantColumn(c), nil
	}
	return p.column(name)
}

// failure explains an error in reading a column. A file that has changed is not called damaged.
func (g *group) failure(column string, cause error) error {
	return cmp.Or(g.fragment.Changed(), g.fragment.failure(column, g, cause))
}

// distinctNames names columns as DuckDB does: a name that is taken gains _1, _2 and so on.
func distinctNames(names []string) []string {
	distinct, taken, repeats := make([]string, len(names)), make(map[string]bool, len(names)), map[string]int{}
	for i, name := range names {
		for key := sqltext.Fold(name); taken[key]; key = sqltext.Fold(name) {
			repeats[key]++
			name += "_" + strconv.Itoa(repeats[key])
		}
		distinct[i], taken[sqltext.Fold(name)] = name, true
	}
	return distinct
}

// indexOf returns the position of a name among some that are distinct, or -1.
func indexOf(names []string, name string) int {
	return slices.IndexFunc(names, func(own string) bool { return sqltext.SameName(own, name) })
}
