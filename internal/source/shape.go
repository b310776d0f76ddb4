package source

import (
	"math/big"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/sparsefile"
)

// Shape is what holds for a column throughout a table, and so for each chunk that is read with it.
// Kernels are compiled for their columns' shapes.
type Shape struct {
	Name string
	Type plan.Type
	// Nullable columns have Valid in every chunk, and the others in none.
	Nullable bool
	// Min and Max bound the values of an exact type, and are nil for other types.
	Min, Max *big.Int
	// Width, Narrow and Base are those of each chunk's Column. Width is 0 for text, where it
	// varies by chunk. A column is Narrow only if that saves bytes and Min and Max fit an int64.
	Width  int
	Narrow bool
	Base   int64
	// Computed is nil unless the column's values come from a Supplier.
	Computed *plan.Computed
}

// Shape describes the top-level column that DuckDB knows by a name, or returns ErrUnsupported.
//
// With useStatistics, the footers give Nullable, Min and Max wherever every row group has
// statistics that can be trusted. A Reader verifies each value against the result. Constants and
// Arrow batches always give them, the latter by a pass over the column when it is first asked for.
func (t *Table) Shape(name string, useStatistics bool) (Shape, error) {
	shape := Shape{Name: name}
	var all plan.Bounds
	bounded := true
	for i, p := range t.fragments {
		o, err := p.origin(name)
		if err != nil {
			return Shape{}, p.failure(name, nil, err)
		}
		if i > 0 && o.dataType() != shape.Type {
			return Shape{}, p.failure(name, nil, unsupported("its type is %v, but %v in %s", o.dataType(), shape.Type, sparsefile.Name(t.fragments[0].Path)))
		}
		shape.Type = o.dataType()
		if _, supplied := o.(suppliedColumn); supplied {
			shape.Computed = new(plan.Copied(plan.Column{Name: name, Type: shape.Type}))
		}
		for group := t.firstGroups[i]; group < t.firstGroups[i+1]; group++ {
			s, err := o.summarise(&t.groups[group], useStatistics)
			if err != nil {
				return Shape{}, p.failure(name, nil, err)
			}
			all, bounded = all.Union(s.Bounds), bounded && (s.empty || s.Min != nil)
		}
	}
	shape.Width, shape.Nullable = shape.Type.Size(), all.Nullable
	if !shape.Type.Exact() {
		return shape, nil
	}
	shape.Min, shape.Max = shape.Type.Limits()
	if bounded = bounded && (useStatistics || t.rows > 0); bounded && all.Min == nil { // no row has a value
		shape.Min, shape.Max = new(big.Int), new(big.Int)
	} else if bounded && shape.contains(all.Min, all.Max) {
		shape.Min, shape.Max = all.Min, all.Max
	}
	if shape.Min.IsInt64() && shape.Max.IsInt64() {
		if width := WidthOf(uint64(shape.Max.Int64() - shape.Min.Int64())); width < shape.Width {
			shape.Width, shape.Narrow, shape.Base = width, true, shape.Min.Int64()
		}
	}
	return shape, nil
}

// GroupShape tightens Min, Max and Nullable to the statistics of one of RowGroups, where it has
// them. Width, Narrow and Base stay the table's. Nothing verifies the result unless it is read with.
func (t *Table) GroupShape(group int, table Shape) Shape {
	g := &t.groups[group]
	o, err := g.fragment.origin(table.Name)
	if err != nil || o.dataType() != table.Type {
		return table
	}
	s, err := o.summarise(g, true)
	if err != nil {
		return table
	}
	shape := table
	if shape.Nullable = table.Nullable && s.Nullable; s.Min != nil && table.contains(s.Min, s.Max) {
		shape.Min, shape.Max = s.Min, s.Max
	}
	return shape
}

// Certain reports whether what is said of a column is true whatever the files' statistics are worth:
// in every fragment it is a constant, or has been measured.
func (t *Table) Certain(name string) bool {
	return !slices.ContainsFunc(t.fragments, func(p *fragment) bool {
		o, _ := p.origin(name)
		_, certain := o.(filler)
		return !certain || p.Relation != nil
	})
}

// Has reports whether DuckDB finds a column in every fragment.
func (t *Table) Has(name string) bool {
	return !slices.ContainsFunc(t.fragments, func(p *fragment) bool {
		c, constant := p.Constant(name)
		return !constant && p.Index(name) < 0 || constant && !c.Type.Portable() && p.Fields == nil
	})
}

// column returns a Column of the shape, without rows.
func (s Shape) column() Column {
	return Column{Type: s.Type, Width: s.Width, Narrow: s.Narrow, Base: s.Base}
}

// Bounds returns what the shape says of the values.
func (s Shape) Bounds() plan.Bounds { return plan.Bounds{Min: s.Min, Max: s.Max, Nullable: s.Nullable} }

func (s Shape) contains(low, high *big.Int) bool {
	return s.Min != nil && s.Max != nil && s.Min.Cmp(low) <= 0 && high.Cmp(s.Max) <= 0
}

// consistent reports whether Data can hold every value of a shape that a caller has supplied.
func (s Shape) consistent() bool {
	if s.Type.Exact() && (s.Min == nil || s.Max == nil || s.Min.Cmp(s.Max) > 0 || !s.Bounds().Fits(s.Type)) {
		return false
	}
	if !s.Narrow {
		return s.Width == s.Type.Size() && s.Base == 0
	}
	return s.Type.Exact() && s.Min.IsInt64() && s.Max.IsInt64() && s.Base <= s.Min.Int64() &&
		slices.Contains([]int{1, 2, 4, 8}, s.Width) && WidthOf(uint64(s.Max.Int64()-s.Base)) <= s.Width
}

// Label returns what people call the column.
func (s Shape) Label() string {
	if s.Computed != nil {
		return s.Computed.Description
	}
	return plan.Label(s.Name)
}
