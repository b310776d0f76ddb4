// Package source holds the column batch, and reads a table of Parquet files and Arrow record
// batches as ordered chunks of such batches.
//
// Each form of table implements [Fragment]: [ParquetFile], [Batches], [TextCopy] and [LakeFile]. A [Table]
// is fragments in order, each cut into row groups, and is all that a scan sees. A fragment has each column
// from one origin: the pages of a file (parquetColumn), Arrow arrays (arrowColumn) or a constant. What the
// origins know of their values adds up to the column's Shape, for which kernels are compiled. A Reader
// then fills batches in that shape, with a cursor for each column, and verifies every value against it.
package source

import (
	"context"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/ducksplit/ducksplit/internal/each"
)

// Reader reads ranges of a Table's rows in batches. It is for one goroutine at a time. Its memory
// is a page and a batch for each column, however large the row groups are.
type Reader struct {
	table     *Table
	chunkRows int
	cursors   []*cursor
	invalid   error // of NewReader's arguments, or of use after Close

	next, end int64 // rows of the table
	badRange  error
	supplier  Supplier
	room      func(size int) ([]byte, error)
	// ahead is the end of the rows that later ranges will want, if that is known.
	ahead int64

	fragment *fragment
	// file and release are from the hold on fragment.
	file    io.ReaderAt
	release func()
	// paged are the cursors that read those pages.
	paged []*cursor
	// threads may load their pages.
	threads int
	batch   Batch
}

// NewReader returns a Reader of the given columns, with an empty range. With no shapes, its
// batches have only First and Rows, and it opens no file.
func (t *Table) NewReader(shapes []Shape, chunkRows int) *Reader {
	r := &Reader{table: t, chunkRows: chunkRows, batch: Batch{Columns: make([]Column, len(shapes))}}
	if chunkRows <= 0 {
		r.invalid = fmt.Errorf("a chunk cannot have %d rows", chunkRows)
	}
	for _, shape := range shapes {
		c, err := newCursor(shape)
		if err != nil {
			r.invalid = err
			break
		}
		r.cursors = append(r.cursors, c)
	}
	return r
}

// Range sets the rows of the table that Next reads. Going on from the last row read, or from a
// later one, decodes nothing twice.
func (r *Reader) Range(first, rows int64) {
	r.next, r.end, r.badRange = first, first+rows, nil
	if first < 0 || rows < 0 || rows > r.table.rows-first {
		r.badRange = fmt.Errorf("%d rows from row %d are not within a table of %d", rows, first, r.table.rows)
	}
}

// Next returns the range's next rows, and io.EOF after the last. A batch has at most chunkRows
// rows, all of one row group, and is valid until the next call or Close. It ends early where text
// would pass 64 MiB, and where a text column falls back from its dictionary.
func (r *Reader) Next() (*Batch, error) {
	switch {
	case r.invalid != nil:
		return nil, r.invalid
	case r.badRange != nil:
		return nil, r.badRange
	case r.next == r.end:
		return nil, io.EOF
	}
	index := r.table.groupOf(r.next)
	g := &r.table.groups[index]
	row := r.next - r.table.rowGroups[index].First
	rows := int(min(int64(r.chunkRows), r.end-r.next, g.Rows-row))
	if len(r.cursors) > 0 {
		if err := r.open(g); err != nil {
			return nil, err
		}
		if err := r.supply(r.table.rowGroups[index]); err != nil {
			return nil, err
		}
		var failed *cursor
		var err error
		if rows, failed, err = r.read(g, row, rows); err != nil {
			if r.closeFile(); failed == nil {
				return nil, err
			}
			return nil, g.failure(failed.shape.Name, err)
		}
	}
	r.batch.First, r.batch.Rows = r.next, rows
	r.next += int64(rows)
	return &r.batch, nil
}

// read fills the batch's columns with up to limit rows. An error of the table's comes with its cursor.
func (r *Reader) read(g *group, row int64, limit int) (int, *cursor, error) {
	for _, c := range r.cursors {
		if c.filler != nil && c.reading != Omitted {
			var err error
			if limit, err = c.filler.fit(g, row, limit); err != nil {
				return 0, c, err
			}
		}
	}
	room, err := r.pageRoom(g, limit)
	if err != nil {
		return 0, nil, err
	}
	for _, c := range r.paged {
		c.decodes = c.reading != Omitted && !c.takePages(r.file, g, row, limit, &room)
	}
	if failed, err := r.seek(g, row, limit); err != nil {
		return 0, failed, err
	}
	// Text columns go first and in step, because any of them may end the batch.
	rows := 0
	for step := limit; step > 0 && rows < limit; rows += step {
		step = limit - rows
		for _, c := range r.paged {
			if c.text && c.decodes && step > 0 {
				var err error
				if step, err = c.room(step); err != nil {
					return 0, c, err
				}
			}
		}
		for _, c := range r.paged {
			if c.text && c.decodes {
				if err := c.read(step); err != nil {
					return 0, c, err
				}
			}
		}
	}
	for i, c := range r.cursors {
		var err error
		switch {
		case c.reading == Omitted:
			r.batch.Columns[i] = c.shape.column()
		case c.filler != nil:
			r.batch.Columns[i], err = c.filler.fill(c, g, row, rows)
		case !c.decodes:
			r.batch.Columns[i] = c.finishEncoded(g)
		default:
			if err = c.read(rows - c.filled); err == nil {
				r.batch.Columns[i] = c.finish()
			}
		}
		if err != nil {
			return 0, c, err
		}
	}
	return rows, nil, nil
}

// Foresee returns the Width that each column of text is likely to have in the range's next batch, and 0 for the others. It reads
// only the headers of pages, and returns nil if those do not tell.
func (r *Reader) Foresee() []int {
	if r.invalid != nil || r.badRange != nil || r.next == r.end {
		return nil
	}
	g := &r.table.groups[r.table.groupOf(r.next)]
	defer r.closeFile()
	if r.open(g) != nil {
		return nil
	}
	widths := make([]int, len(r.cursors))
	for i, c := range r.cursors {
		if !c.text {
			continue
		}
		if c.filler != nil || c.open(r.file, g) != nil {
			return nil
		}
		switch header, err := c.pages.Next(); {
		case err != nil:
			return nil
		case header.Dictionary:
			widths[i] = codeWidth(header.Count)
		default:
			widths[i] = codeWidth(int(min(int64(r.chunkRows), r.end-r.next)))
		}
	}
	return widths
}

// UseThreads lets the reader load the pages of several columns at once, for a caller with too few row groups for its cores.
func (r *Reader) UseThreads(count int) { r.threads = count }

// seek starts a batch in each column that is decoded. An error comes with the first cursor that has had one.
func (r *Reader) seek(g *group, row int64, limit int) (*cursor, error) {
	var failures []error
	if r.threads > 1 && slices.ContainsFunc(r.paged, func(c *cursor) bool { return c.decodes && c.group != g }) {
		failures = r.seekAtOnce(g, row)
	}
	for i, c := range r.paged {
		if !c.decodes {
			continue
		}
		var err error
		if failures != nil {
			err = failures[i]
		} else {
			err = c.seek(r.file, g, row)
		}
		if err != nil {
			return c, err
		}
		c.begin(limit)
	}
	return nil, nil
}

// seekAtOnce returns the outcome for each of the paged cursors.
func (r *Reader) seekAtOnce(g *group, row int64) []error {
	failures := make([]error, len(r.paged))
	_ = each.InParallel(context.Background(), len(r.paged), r.threads, func(_ context.Context, i int) error {
		if c := r.paged[i]; c.decodes {
			failures[i] = c.seek(r.file, g, row)
		}
		return nil
	})
	return failures
}

// open moves to the fragment of a row group, and holds its file or its batches.
func (r *Reader) open(g *group) (err error) {
	p := g.fragment
	if p == r.fragment {
		return nil
	}
	r.closeFile()
	for _, c := range r.cursors {
		if err := c.enter(p); err != nil {
			return g.failure(c.shape.Name, err)
		}
		if c.filler == nil {
			r.paged = append(r.paged, c)
		}
	}
	if r.file, r.release, err = p.hold(len(r.paged) > 0); err == nil {
		r.fragment = p
	}
	return err
}

func (r *Reader) closeFile() {
	if r.fragment != nil {
		r.release()
	}
	r.fragment, r.file, r.paged = nil, nil, r.paged[:0]
	for _, c := range r.cursors {
		c.group = nil
	}
}

// Close closes the current file and gives the buffers to later Readers. It may be called again.
func (r *Reader) Close() {
	r.closeFile()
	for _, c := range r.cursors {
		c.release()
	}
	r.cursors, r.invalid = nil, os.ErrClosed
}

// Batch is a number of rows, held by column.
type Batch struct {
	// First is the position in the table of the batch's first row, if its rows are consecutive.
	First   int64
	Rows    int
	Columns []Column
}

// Results is what a function gives for each row of a batch.
type Results struct {
	// Column has Valid. Text has an entry for each row, and no Data.
	Column
	// Failed holds 1 for each row for which the function fails, and Failure is the error of one.
	Failed  []byte
	Failure string
}
