package source

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/source/internal/buffer"
	"github.com/ducksplit/ducksplit/internal/source/internal/decode"
)

const (
	// gatherRows is the most rows that one task of Gather picks, so that the threads can share a
	// huge row group.
	gatherRows = 1 << 18
	// gatherGap is the distance between rows from which skipping beats decoding.
	gatherGap = 256
)

// picking is a task of Gather: some rows of one row group, for one column.
type picking struct {
	group  int
	shape  Shape
	column *Column
	at     int     // the position of rows[0] in the result
	rows   []int64 // of the table
	// text is the picked entries. Until Gather joins them, column.Offsets holds their lengths.
	text []byte
}

// Gather reads the named columns at the given rows, which must ascend. The columns are not Narrow,
// text has an entry for each row, and the batch owns its memory. Only the pages that hold the rows,
// and their dictionaries, are decompressed.
func (t *Table) Gather(ctx context.Context, names []string, rows []int64, threads int, supplier Supplier) (*Batch, error) {
	if !slices.IsSorted(rows) || len(rows) > 0 && (rows[0] < 0 || rows[len(rows)-1] >= t.rows) {
		return nil, fmt.Errorf("the rows to gather must ascend within a table of %d", t.rows)
	}
	batch := &Batch{Rows: len(rows), Columns: make([]Column, len(names))}
	if len(rows) > 0 {
		batch.First = rows[0]
	}
	var tasks []picking
	for i, name := range names {
		shape, err := t.Shape(name, false)
		if err != nil {
			return nil, err
		}
		if shape.Narrow {
			shape.Width, shape.Narrow, shape.Base = shape.Type.Size(), false, 0
		}
		batch.Columns[i] = newColumn(shape, len(rows))
		for at := 0; at < len(rows); {
			group := t.groupOf(rows[at])
			n, _ := slices.BinarySearch(rows[at:], t.rowGroups[group].First+t.rowGroups[group].Rows)
			n = min(n, gatherRows)
			tasks = append(tasks, picking{group: group, shape: shape, column: &batch.Columns[i], at: at, rows: rows[at:][:n]})
			at += n
		}
	}
	err := each.InParallel(ctx, len(tasks), threads, func(ctx context.Context, i int) error { return t.pick(ctx, &tasks[i], supplier) })
	if err != nil {
		return nil, err
	}
	for i := range batch.Columns {
		if err := joinText(&batch.Columns[i], tasks); err != nil {
			return nil, fmt.Errorf("%w: column %q: %w", ErrUnsupported, names[i], err)
		}
	}
	return batch, nil
}

// newColumn makes room for some rows, in memory of the column's own.
func newColumn(shape Shape, rows int) Column {
	column := shape.column()
	if shape.Width == 0 {
		column.Width, column.Offsets = codeWidth(rows), make([]uint32, max(rows, 1)+1)
	}
	// Go aligns an allocation whose size is a multiple of eight.
	size := rows * column.Width
	column.Data = make([]byte, size, (size+7)&^7)
	if shape.Nullable {
		column.Valid = make([]byte, rows)
	}
	return column
}

func (t *Table) pick(ctx context.Context, p *picking, supplier Supplier) error {
	g, first := &t.groups[p.group], t.rowGroups[p.group].First
	r := t.NewReader([]Shape{p.shape}, decode.Block)
	defer r.Close()
	r.supplier, r.ahead = supplier, p.rows[len(p.rows)-1]+1
	if err := r.open(g); err != nil {
		return err
	}
	c := r.cursors[0]
	for done := 0; done < len(p.rows); {
		if err := ctx.Err(); err != nil {
			return err
		}
		// Decode a span of close rows, all in the page of the first.
		rows := p.rows[done:]
		n, end := 1, rows[0]+decode.Block
		if c.filler == nil {
			if err := c.seek(r.file, g, rows[0]-first); err != nil {
				return g.failure(p.shape.Name, err)
			}
			end = min(end, rows[0]+int64(c.left))
		}
		for n < len(rows) && rows[n] < end && rows[n]-rows[n-1] < gatherGap {
			n++
		}
		r.Range(rows[0], rows[n-1]-rows[0]+1)
		span, err := r.Next()
		if err != nil {
			return err
		}
		n, _ = slices.BinarySearch(rows[:n], span.First+int64(span.Rows))
		p.copyRows(p.at+done, span, rows[:n])
		done += n
	}
	return nil
}

// copyRows copies rows of a span to the result, from a position onwards.
func (p *picking) copyRows(at int, span *Batch, rows []int64) {
	from, to := &span.Columns[0], p.column
	if from.Valid != nil {
		pickElements(to.Valid[at:], from.Valid, rows, span.First)
	}
	switch width := from.Width; {
	case from.Offsets != nil:
		for i, row := range rows {
			if row := int(row - span.First); from.Valid == nil || from.Valid[row] != 0 {
				entry := from.Text(row)
				p.text, to.Offsets[at+i+1] = append(p.text, entry...), uint32(len(entry))
			}
		}
	case width == 4:
		pickElements(buffer.As[uint32](to.Data)[at:], buffer.As[uint32](from.Data), rows, span.First)
	case width == 8:
		pickElements(buffer.As[int64](to.Data)[at:], buffer.As[int64](from.Data), rows, span.First)
	default:
		for i, row := range rows {
			copy(to.Data[(at+i)*width:], from.Data[int(row-span.First)*width:][:width])
		}
	}
}

func pickElements[T any](dst, src []T, rows []int64, first int64) {
	for i, row := range rows {
		dst[i] = src[row-first]
	}
}

// joinText completes a text column from the entries that its tasks picked.
func joinText(column *Column, tasks []picking) error {
	if column.Offsets == nil {
		return nil
	}
	var total uint64
	for i, length := range column.Offsets {
		total += uint64(length)
		column.Offsets[i] = uint32(total)
	}
	if total > math.MaxUint32 {
		return fmt.Errorf("%d bytes of text are more than one batch holds", total)
	}
	column.Bytes = make([]byte, 0, total)
	for i := range tasks {
		if tasks[i].column == column {
			column.Bytes, tasks[i].text = append(column.Bytes, tasks[i].text...), nil
		}
	}
	numberRows(column.Data, column.Width, column.Valid)
	return nil
}
