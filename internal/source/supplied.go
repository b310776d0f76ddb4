package source

import (
	"errors"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/plan"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/split"
)

// Supplier computes columns for some rows of one row group. They are not Narrow, and have Valid. Text has
// an entry for each row, and no Data.
type Supplier func(columns []plan.Computed, rows split.Range) ([]Column, error)

// ComputedShape returns the shape of a column of whose values nothing is known.
func ComputedShape(c plan.Computed) Shape {
	bounds := c.Expr.Type.Bounds()
	return Shape{Name: c.Name, Type: c.Expr.Type, Nullable: true, Min: bounds.Min, Max: bounds.Max, Width: c.Expr.Type.Size(), Computed: &c}
}

// SupplyBy says who computes the columns whose shapes have Computed.
func (r *Reader) SupplyBy(supplier Supplier) { r.supplier = supplier }

// supply has the next row's computed columns at hand, with the rest of the range's in its row group.
func (r *Reader) supply(group RowGroup) error {
	var lacking []*cursor
	var columns []plan.Computed
	for _, c := range r.cursors {
		if c.shape.Computed != nil && c.reading != Omitted && (r.next < c.suppliedRows.First || r.next >= c.suppliedRows.End()) {
			lacking, columns = append(lacking, c), append(columns, *c.shape.Computed)
		}
	}
	if lacking == nil {
		return nil
	} else if r.supplier == nil {
		return unsupported("only DuckDB can give column %q", columns[0].Description)
	}
	rows := split.Range{First: r.next, Rows: min(max(r.end, r.ahead), group.First+group.Rows) - r.next}
	supplied, err := r.supplier(columns, rows)
	if err != nil {
		return err
	}
	for i, c := range lacking {
		if len(supplied[i].Bytes) > math.MaxUint32 {
			return unsupported("%s has over 4 GiB of text in a row group", columns[i].Description)
		}
		supplied[i].Bytes = slices.Grow(supplied[i].Bytes, 16) // a kernel may load whole words
		c.supplied, c.suppliedRows = supplied[i], rows
	}
	return nil
}

// suppliedColumn is the filler of a column that a Supplier computes. Its bounds are statistics, which may be false.
type suppliedColumn struct {
	plan.Type
	plan.Bounds
	cursor *cursor
}

func (s suppliedColumn) dataType() plan.Type { return s.Type }

func (s suppliedColumn) summarise(_ *group, useStatistics bool) (summary, error) {
	if !useStatistics {
		return summary{Bounds: plan.Bounds{Nullable: true}}, nil
	}
	return summary{Bounds: s.Bounds}, nil
}

func (s suppliedColumn) fit(g *group, row int64, rows int) (int, error) {
	return int(min(int64(rows), s.cursor.suppliedRows.End()-g.first-row)), nil
}

func (suppliedColumn) fill(c *cursor, g *group, row int64, rows int) (Column, error) {
	from, at, column := &c.supplied, int(g.first+row-c.suppliedRows.First), c.shape.column()
	valid := from.Valid[at:][:rows]
	if c.shape.Nullable {
		column.Valid = valid
	} else if slices.Contains(valid, 0) {
		return Column{}, errNull
	}
	if c.text {
		column.Width, column.Offsets = codeWidth(rows), slices.Clone(from.Offsets[at:][:rows+1])
		column.Data, column.Bytes = c.memory.data.Bytes(rows*column.Width), from.Bytes[column.Offsets[0]:column.Offsets[rows]]
		for i := range column.Offsets {
			column.Offsets[i] -= from.Offsets[at]
		}
		numberRows(column.Data, column.Width, column.Valid)
		return column, nil
	}
	values := from.Data[at*from.Width:][:rows*from.Width]
	column.Data = c.memory.data.Bytes(rows * column.Width)
	if s := c.shape; s.Type.Exact() && s.Min.IsInt64() && s.Max.IsInt64() && from.Width <= 8 {
		return column, narrow(column.Data, values, valid, &s)
	} else if s.Narrow {
		return Column{}, errors.New("a wide column cannot be narrowed")
	}
	copy(column.Data, values)
	for i, present := range valid {
		if present == 0 {
			clear(column.Data[i*column.Width:][:column.Width])
		}
	}
	return column, nil
}

type integer interface {
	int8 | int16 | int32 | int64 | uint8 | uint16 | uint32 | uint64
}

// narrow stores values of up to 64 bits in a shape, and checks them against it.
func narrow(to, values, valid []byte, s *Shape) error {
	switch unsigned := s.Type.Unsigned(); len(values) / len(valid) {
	case 1:
		return either(unsigned, narrowFrom[uint8], narrowFrom[int8])(to, values, valid, s)
	case 2:
		return either(unsigned, narrowFrom[uint16], narrowFrom[int16])(to, values, valid, s)
	case 4:
		return either(unsigned, narrowFrom[uint32], narrowFrom[int32])(to, values, valid, s)
	}
	return narrowFrom[int64](to, values, valid, s)
}

func either[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}

func narrowFrom[From integer](to, values, valid []byte, s *Shape) error {
	from := view.As[From](values)
	switch s.Width {
	case 1:
		return narrowTo(to, from, valid, s)
	case 2:
		return narrowTo(view.As[uint16](to), from, valid, s)
	case 4:
		return narrowTo(view.As[uint32](to), from, valid, s)
	}
	return narrowTo(view.As[uint64](to), from, valid, s)
}

func narrowTo[To, From integer](to []To, from []From, valid []byte, s *Shape) error {
	least, base, farthest := s.Min.Int64(), s.Base, uint64(0)
	for i, value := range from {
		mask := -int64(valid[i])
		to[i], farthest = To((int64(value)-base)&mask), max(farthest, uint64((int64(value)-least)&mask))
	}
	if farthest > uint64(s.Max.Int64()-least) {
		return errOutsideShape
	}
	return nil
}

// positionColumn is the filler of plan.PositionColumn.
type positionColumn struct{}

var _ filler = positionColumn{}

func (positionColumn) dataType() plan.Type { return plan.Type{Kind: plan.Int64} }

func (positionColumn) summarise(g *group, _ bool) (summary, error) {
	return summary{Bounds: plan.Between(g.first, g.first+g.Rows-1)}, nil
}

func (positionColumn) fit(_ *group, _ int64, rows int) (int, error) { return rows, nil }

func (positionColumn) fill(c *cursor, g *group, row int64, rows int) (Column, error) {
	column, first := c.shape.column(), g.first+row-c.shape.Base
	switch column.Data = c.memory.data.Bytes(rows * column.Width); column.Width {
	case 1:
		countFrom(column.Data, first)
	case 2:
		countFrom(view.As[uint16](column.Data), first)
	case 4:
		countFrom(view.As[uint32](column.Data), first)
	default:
		countFrom(view.As[uint64](column.Data), first)
	}
	return column, nil
}

func countFrom[T integer](to []T, first int64) {
	for i := range to {
		to[i] = T(first) + T(i)
	}
}
