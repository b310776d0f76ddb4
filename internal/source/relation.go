package source

import (
	"fmt"
	"io"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/source/internal/layout"
)

// RelationGroupRows is the size of a Relation's row groups, each of which takes a statement to fetch. It is two of DuckDB's.
const RelationGroupRows = 2 * 122_880

// Relation is the Fragment of some rows of a table that DuckDB itself stores. A Supplier fetches them.
type Relation struct {
	*OwnTable
	// The rows are those whose rowid is from FirstID up to EndID. Unless Rows counts all of those, it is at most RelationGroupRows.
	FirstID, EndID, Rows int64
}

// OwnTable is one version of such a table.
type OwnTable struct {
	// SQL is its qualified name.
	SQL     string
	Columns []plan.Column
	// Bounds has the statistics of each column.
	Bounds []plan.Bounds
	// InSession says that only the session's connection sees these rows.
	InSession bool
	// Current reports whether no statement may have changed the rows.
	Current func() bool
}

// Name returns the table's.
func (r Relation) Name() string { return r.SQL }

// Dense reports whether each rowid of the range is a row's.
func (r Relation) Dense() bool { return r.Rows == r.EndID-r.FirstID }

var _ Fragment = Relation{}

func (r Relation) open() (File, store, error) {
	names := each.Of(r.Columns, func(c plan.Column) string { return c.Name })
	return File{Relation: &r, Columns: names, Private: true}, relationStore{r, names}, nil
}

type relationStore struct {
	Relation
	names []string
}

func (r relationStore) rowGroups() (groups []layout.Group) {
	for first := int64(0); first < r.Rows; first += RelationGroupRows {
		groups = append(groups, layout.Group{Ordinal: len(groups), Rows: min(RelationGroupRows, r.Rows-first)})
	}
	return groups
}

func (r relationStore) column(name string) (origin, error) {
	i := indexOf(r.names, name)
	if i < 0 || !r.Columns[i].Type.Portable() {
		return nil, unsupported("the table has no such column of a type that a device holds")
	}
	return suppliedColumn{Type: r.Columns[i].Type, Bounds: r.Bounds[i]}, nil
}

func (relationStore) hold(bool) (io.ReaderAt, func(), error) { return nil, func() {}, nil }

func (r relationStore) Changed() error {
	if r.Current() {
		return nil
	}
	return fmt.Errorf("%s: %w", r.SQL, ErrChanged)
}

func (r relationStore) failure(column string, _ *group, cause error) error {
	return classify(fmt.Sprintf("%s, column %q", r.SQL, column), cause)
}
