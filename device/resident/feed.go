package resident

import (
	"slices"

	"github.com/ducksplit/ducksplit/device/backend"
	"github.com/ducksplit/ducksplit/device/internal/alloc"
	"github.com/ducksplit/ducksplit/internal/each"
	"github.com/ducksplit/ducksplit/internal/source"
	"github.com/ducksplit/ducksplit/internal/view"
	"github.com/ducksplit/ducksplit/kernels"
	"github.com/ducksplit/ducksplit/split"
)

// Feed says where the columns of a run come from, and which of them it is to keep. Its calls come in
// this order: Add, Open, any others, and Close.
type Feed struct {
	cache   *Cache
	table   *Table
	Columns []*FeedColumn
	// Resident marks the units that all the columns had at Open.
	Resident []bool
	// Reads says that some unit is not resident, so that dictionaries may grow.
	Reads bool
	// Deleted is the address of the table's bitmap of deleted rows, if it has one.
	Deleted uint64
	// Reserved is the memory that keeping columns may take during the run.
	Reserved int64
}

// FeedColumn is a column as one run uses it. Several workers may call its methods at once.
type FeedColumn struct {
	*Column
	// Read is the shape in which the column is read. It is its own unless values of fixed width are coded.
	Read source.Shape
	// Coded says that every chunk needs codes, and Plain that it needs its text.
	Coded, Plain bool
	// Late says that only some rows get codes, so that none is kept.
	Late bool
	// keepRows is the end of the rows to keep, or 0.
	keepRows int64
	// reused says that an earlier query has read the column, and dictionaryRoom is the size up to which
	// its dictionary may grow only for it to be kept.
	reused         bool
	dictionaryRoom int64
}

// NewFeed returns a feed without columns. The table takes over the columns of its earlier versions.
func (s *Cache) NewFeed(table *Table) (*Feed, error) {
	return &Feed{cache: s, table: table}, s.carryOver(table)
}

// Add returns the index of a column, adding it if it is new.
func (f *Feed) Add(shape source.Shape) int {
	i := slices.IndexFunc(f.Columns, func(c *FeedColumn) bool { return c.Shape.Name == shape.Name })
	if i < 0 {
		i, f.Columns = len(f.Columns), append(f.Columns, &FeedColumn{Column: f.cache.column(f.table, shape), Read: shape})
		f.Columns[i].reused = f.table.History.Used([]string{shape.Name}) || f.Columns[i].rows > 0
	}
	return i
}

// CodeLate makes the column Late, unless it has resident rows or is about to get them on its second use.
func (c *FeedColumn) CodeLate(keep bool) { c.Late = c.rows == 0 && (!keep || !c.reused) }

// HasLate reports whether any column is Late.
func (f *Feed) HasLate() bool {
	return slices.ContainsFunc(f.Columns, func(c *FeedColumn) bool { return c.Late })
}

// Open makes room for the columns that are to be kept. If not all their rows fit, the leading ones
// are kept, which are those that the device takes first.
func (f *Feed) Open(keep bool) error {
	var fresh []*FeedColumn
	var rowBytes, entryBytes int64
	for _, c := range f.Columns {
		if c.outgrown && keep {
			if err := f.cache.empty(c.Column); err != nil {
				return err
			}
		}
		if c.Late {
			continue
		} else if c.rows == 0 {
			if fresh, rowBytes = append(fresh, c), rowBytes+c.rowBytes(); c.reused && c.Dictionary != nil {
				entryBytes += textBytes
			}
		} else if keep {
			c.keepRows = c.rows
		}
	}
	if portion := f.cache.portion.Of(f.table); keep && len(fresh) > 0 {
		spared := each.Of(f.Columns, func(c *FeedColumn) *Column { return c.Column })
		if err := f.cache.evict(f.cache.budget()-(rowBytes+entryBytes)*portion.Rows, spared); err != nil {
			return err
		}
		end := portion.End()
		if fit := max(0, f.cache.budget()-f.cache.Bytes()) / rowBytes; fit < portion.Rows {
			end = f.table.Units[f.table.UnitAt(portion.First+fit)].First
		}
		for _, c := range fresh {
			c.keepRows = end
		}
		f.Reserved = (end - portion.First) * rowBytes
	}
	f.shareAmongDictionaries()
	f.Resident = make([]bool, len(f.table.Units))
	first, end := f.cache.portion.units(f.table)
	for i := first; i < end; i++ {
		// A column that is here only to be kept is no reason to read a unit that it cannot take.
		f.Resident[i] = !slices.ContainsFunc(f.Columns, func(c *FeedColumn) bool {
			return !c.loaded[i] && (c.Coded || c.Plain || f.table.Units[i].End() <= c.keepRows)
		})
	}
	f.Reads = slices.Contains(f.Resident[first:end], false)
	return nil
}

// shareAmongDictionaries gives each an equal part of the budget that is left. Half of that is for the
// kernels' copy of it.
func (f *Feed) shareAmongDictionaries() {
	const most = 2 << 30 // well within what a dictionary can hold
	texts := slices.DeleteFunc(slices.Clone(f.Columns), func(c *FeedColumn) bool { return c.Dictionary == nil })
	for _, c := range texts {
		size := c.Dictionary.Size()
		left := f.cache.budget() - f.cache.Bytes() - f.Reserved - max(size-int64(c.bytes.Size), 0)
		c.dictionaryRoom = min(size+left/2/int64(len(texts)), most)
	}
}

// textBytes is a guess at the size of a text.
const textBytes = 32

// RowBytes estimates the memory that a row of a chunk takes.
func (f *Feed) RowBytes() (bytes int64) {
	for _, c := range f.Columns {
		if bytes += c.rowBytes(); c.Plain && c.Shape.Type.Textual() {
			bytes += textBytes
		}
	}
	return bytes
}

// Placer puts data into a buffer of the device's, which it makes large enough.
type Placer func(to *alloc.Buffer, data []byte) error

// UploadDictionaries gives the kernels the text of resident columns.
func (f *Feed) UploadDictionaries(place Placer) error {
	for _, c := range f.Columns {
		if !c.Plain || c.Dictionary == nil || c.rows == 0 || c.uploadedCodes == c.Dictionary.Len() {
			continue
		}
		offsets, bytes := c.Dictionary.Entries()
		if err := place(&c.offsets, view.As[byte](offsets)); err != nil {
			return err
		}
		if err := place(&c.bytes, bytes); err != nil {
			return err
		}
		c.uploadedCodes, c.emptyCode = len(offsets)-1, c.Dictionary.EmptyCode()
	}
	return nil
}

// UploadDeleted gives the kernels the bitmap of deleted rows. It stays resident as a column does.
func (f *Feed) UploadDeleted(place Placer, keep bool) error {
	if !f.table.HasDeleted() {
		return nil
	}
	c := f.cache.column(f.table, source.Shape{Name: "\x00deleted"})
	if !c.loaded[0] {
		if err := place(&c.Data, view.As[byte](f.table.Deleted())); err != nil {
			return err
		}
		c.loaded[0] = keep
	}
	f.Deleted = c.Data.Address()
	return nil
}

// Close ends the run's use of the columns. Only a run that has succeeded has surely stored the
// units that it has marked.
func (f *Feed) Close(succeeded bool) error {
	for _, c := range f.Columns {
		for i := range c.arrived {
			c.loaded[i], c.arrived[i] = c.loaded[i] || succeeded && c.arrived[i], false
		}
	}
	return f.cache.Tidy()
}

// KeptRows returns the end of the rows that all the columns have room for.
func (f *Feed) KeptRows() int64 {
	rows := f.cache.portion.Of(f.table).End()
	for _, c := range f.Columns {
		rows = min(rows, c.keepRows)
	}
	return rows
}

// Pin keeps the columns from being evicted. It reports whether a dictionary has outgrown the width of
// its column, which must then be read again.
func (f *Feed) Pin() (outgrown bool) {
	for _, c := range f.Columns {
		c.pinned, outgrown = true, outgrown || c.outgrown
	}
	return outgrown
}

// Spares reports whether a unit that has to be read can do without the column, whose resident rows will serve. Those of
// text will not, since they have another form than the rows that are read.
func (c *FeedColumn) Spares(unit int) bool { return c.loaded[unit] && c.Dictionary == nil }

// Wants reports whether the column lacks a unit and has room for it.
func (f *Feed) Wants(c *FeedColumn, unit int) bool {
	return !c.loaded[unit] && f.table.Units[unit].End() <= c.keepRows
}

// Store queues the copying of some uploaded rows into a column, and reports false if their width is not
// the column's. The first rows to come decide that.
func (f *Feed) Store(queue backend.Queue, c *FeedColumn, rows split.Range, width int, from kernels.Column) (bool, error) {
	if admitted, err := c.admit(f.cache.memory, width); !admitted {
		return false, err
	}
	first, count := backend.Address(rows.First-c.First), int(rows.Rows)
	err := queue.Copy(c.Data.At+first*backend.Address(width), backend.Address(from.Data), count*width)
	if err == nil && c.Shape.Nullable {
		err = queue.Copy(c.Valid.At+first, backend.Address(from.Valid), count)
	}
	return true, err
}

func (c *FeedColumn) admit(m *alloc.Allocator, width int) (bool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.rows == 0 {
		err := m.Ensure(&c.Data, int(c.keepRows-c.First)*width)
		if err == nil && c.Shape.Nullable {
			err = m.Ensure(&c.Valid, int(c.keepRows-c.First))
		}
		if err != nil {
			return false, err
		}
		c.rows, c.width = c.keepRows, width
	}
	c.outgrown = c.outgrown || width > c.width
	return width == c.width, nil
}

// Stored says that all of a unit's rows have been stored. They count once the run has succeeded.
func (c *FeedColumn) Stored(unit int) { c.arrived[unit] = true }

// TakesText reports whether a chunk of text is to be coded only to be kept. Text that is not cheap to
// code waits for the column's second use.
func (c *FeedColumn) TakesText(cheap bool) bool {
	return (cheap || c.reused) && c.Dictionary.Size() <= c.dictionaryRoom
}
