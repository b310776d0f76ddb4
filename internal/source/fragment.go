package source

import (
	"fmt"
	"math/big"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
	"github.com/ducksplit/ducksplit/internal/sparsefile"
	"github.com/ducksplit/ducksplit/internal/sqltext"
)

// Fragment is consecutive rows of a table: a Parquet file, or else Arrow record batches.
type Fragment struct {
	Path    string
	Batches *Batches
	// Constants are further columns. One hides a stored column of its name.
	Constants []Constant
	// Fields, unless nil, are a Parquet file's columns, whatever it calls them itself.
	Fields []Field
	// Deleted has bit p%64 of word p/64 set if row p is not to be seen. It may be short, or nil. A
	// Reader gives those rows too.
	Deleted []uint64
}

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
func (p *Fragment) Constant(name string) (constant Constant, found bool) {
	for _, c := range p.Constants {
		if sqltext.SameName(c.Name, name) {
			return c, true
		}
	}
	return Constant{}, false
}

// fragment is a Fragment as it was when the table was opened.
type fragment struct {
	Fragment
	// These describe a Parquet file.
	identity
	footer *layout.Footer
	names  []string       // of footer.Fields, as the table knows them
	byName map[string]int // positions in footer.Fields, by the folded names that DuckDB gives
	// checksummed reports whether the file's pages may have checksums. Its first call reads the file.
	checksummed func() bool
}

// group is a row group. That of Arrow batches has only its Ordinal and Rows.
type group struct {
	*layout.Group
	fragment *fragment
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
	nullable bool
	empty    bool // no row has a value
	// low and high bound an exact type, or are nil.
	low, high *big.Int
}

// origin finds a top-level column that can be read.
func (p *fragment) origin(name string) (origin, error) {
	if c, found := p.Constant(name); found {
		if !c.Type.Portable() {
			return nil, unsupported("its type is %v", c.Type)
		}
		return constantColumn(c), nil
	}
	if p.Batches != nil {
		return p.Batches.column(name)
	}
	s, err := p.column(name)
	return &s, err
}

func (p *fragment) changed() error {
	if p.Batches != nil {
		return p.Batches.Changed()
	}
	return p.identity.changed()
}

// failure explains an error in reading a column. A file that has changed is not called damaged.
func (g *group) failure(column string, cause error) error {
	if err := g.fragment.changed(); err != nil {
		return err
	}
	if g.fragment.Batches != nil {
		return g.fragment.failure(column, cause)
	}
	return classify(fmt.Sprintf("%s, column %q, row group %d", sparsefile.Name(g.fragment.Path), column, g.Ordinal), cause)
}

func (p *fragment) failure(column string, cause error) error {
	if p.Batches != nil {
		return p.Batches.failure(column, cause)
	}
	return classify(fmt.Sprintf("%s, column %q", sparsefile.Name(p.Path), column), cause)
}
